// The same, from a start that is not known.
func.func @strides_symbolic_start(%A: memref<256xf32>, %n: index) {
  affine.for %i = %n to 40 step 3 {
    %x = affine.load %A[%i + 4] : memref<256xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[%i] : memref<256xf32>
  }
  return
}
