// Even cells are written and odd cells are read. The GCD test sees it; bounds alone do not.
func.func @parity(%A: memref<256xf32>) {
  affine.for %i = 0 to 16 {
    %x = affine.load %A[4 * %i + 1] : memref<256xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[2 * %i] : memref<256xf32>
  }
  return
}
