// pass: fuse
// why: One body multiplies by its own argument and the other by a captured value, so both stay.
// expect: linalg.generic = 2
#id = affine_map<(d0) -> (d0)>
func.func @main(%a: tensor<2x4xf32>, %k: tensor<2xf32>) -> (tensor<2x4xf32>, tensor<2x4xf32>) {
  %e = tensor.empty() : tensor<2x4xf32>
  %r:2 = scf.forall (%i) in (2) shared_outs(%o0 = %e, %o1 = %e) -> (tensor<2x4xf32>, tensor<2x4xf32>) {
    %s = tensor.extract %k[%i] : tensor<2xf32>
    %row = tensor.extract_slice %a[%i, 0] [1, 4] [1, 1] : tensor<2x4xf32> to tensor<4xf32>
    %t = tensor.empty() : tensor<4xf32>
    %square = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]} ins(%row : tensor<4xf32>) outs(%t : tensor<4xf32>) {
    ^bb0(%x: f32, %y: f32):
      %m = arith.mulf %x, %x : f32
      linalg.yield %m : f32
    } -> tensor<4xf32>
    %scaled = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]} ins(%row : tensor<4xf32>) outs(%t : tensor<4xf32>) {
    ^bb0(%x: f32, %y: f32):
      %m = arith.mulf %x, %s : f32
      linalg.yield %m : f32
    } -> tensor<4xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %o0[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<2x4xf32>
      tensor.parallel_insert_slice %scaled into %o1[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<2x4xf32>
    }
  }
  return %r#0, %r#1 : tensor<2x4xf32>, tensor<2x4xf32>
}
