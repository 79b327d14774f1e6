// 3a + 5b = 0 has rational solutions within these bounds, but no integer one other than 0.
func.func @integer_gap(%A: memref<256xf32>) {
  affine.for %i = 0 to 5 {
    affine.for %j = 0 to 3 {
      %x = affine.load %A[3 * %i + 5 * %j] : memref<256xf32>
      %y = arith.mulf %x, %x : f32
      affine.store %y, %A[3 * %i + 5 * %j] : memref<256xf32>
    }
  }
  return
}
