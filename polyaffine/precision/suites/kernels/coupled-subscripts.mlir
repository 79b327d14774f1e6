// Either subscript alone allows a conflict, but they need the distances 1 and 2 at once.
func.func @coupled_subscripts(%A: memref<64x64xf32>) {
  affine.for %i = 0 to 16 {
    %x = affine.load %A[%i, %i] : memref<64x64xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[%i + 1, %i + 2] : memref<64x64xf32>
  }
  return
}
