// pass: cse
// why: An unused all-reduce in a callee is awaited by the device that takes the other branch.
// expect: shard.all_reduce = 2
shard.grid @g(shape = 2)
func.func private @contribute(%a: tensor<2xi32>) {
  %p = shard.all_reduce %a on @g grid_axes = [0] : tensor<2xi32> -> tensor<2xi32>
  return
}
func.func @main(%a: tensor<2xi32>) -> tensor<2xi32> {
  %c0 = arith.constant 0 : index
  %me = shard.process_linear_index on @g : index
  %first = arith.cmpi eq, %me, %c0 : index
  %r = scf.if %first -> tensor<2xi32> {
    %p = shard.all_reduce %a on @g grid_axes = [0] : tensor<2xi32> -> tensor<2xi32>
    scf.yield %p : tensor<2xi32>
  } else {
    func.call @contribute(%a) : (tensor<2xi32>) -> ()
    scf.yield %a : tensor<2xi32>
  }
  return %r : tensor<2xi32>
}
