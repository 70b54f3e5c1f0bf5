// pass: cse
// why: In an unreachable block, a view may be a view of itself.
// expect: memref.cast = 1
func.func @f(%c: index) {
return
^dead:
%a = memref.cast %a : memref<2xf32> to memref<2xf32>
%x = memref.load %a[%c] : memref<2xf32>
return
}
