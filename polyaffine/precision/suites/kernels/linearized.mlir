// Rows of 8 in a flat array: no two iterations share a cell.
func.func @linearized(%A: memref<256xf32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %x = affine.load %A[8 * %i + %j] : memref<256xf32>
      %y = arith.mulf %x, %x : f32
      affine.store %y, %A[8 * %i + %j] : memref<256xf32>
    }
  }
  return
}
