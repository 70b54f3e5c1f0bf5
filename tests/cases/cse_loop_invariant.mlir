// pass: cse
// why: A value that the loop passes on unchanged is the value outside it.
// expect: math.exp = 1
func.func @main(%x: f32, %w: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %before = math.exp %w : f32
  %a:2 = scf.for %i = %c0 to %c4 step %c1 iter_args(%h = %x, %v = %w) -> (f32, f32) {
    %0 = math.exp %v : f32
    %1 = arith.subf %0, %h : f32
    scf.yield %1, %v : f32, f32
  }
  return %before, %a#0 : f32, f32
}
