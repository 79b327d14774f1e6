// A flat loop over a matrix: the quotient and the remainder together tell iterations apart.
func.func @mod_floordiv(%A: memref<64x64xf32>) {
  affine.for %i = 0 to 32 {
    %x = affine.load %A[%i floordiv 4, %i mod 4] : memref<64x64xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[%i floordiv 4, %i mod 4] : memref<64x64xf32>
  }
  return
}
