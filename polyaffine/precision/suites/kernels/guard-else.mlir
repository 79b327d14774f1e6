// The else region runs for every %i but 0, and writes one cell each time.
func.func @guard_else(%A: memref<256xf32>, %B: memref<256xf32>, %x: f32) {
  affine.for %i = 0 to 8 {
    affine.if affine_set<(i) : (i == 0)>(%i) {
      affine.store %x, %B[0] : memref<256xf32>
    } else {
      affine.store %x, %A[0] : memref<256xf32>
    }
  }
  return
}
