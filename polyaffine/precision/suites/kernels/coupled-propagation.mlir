// The first subscript fixes the distance of %i at 1. Put into the second, that leaves an odd
// difference between even numbers.
func.func @coupled_propagation(%A: memref<64x64xf32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %x = affine.load %A[%i, %i + 2 * %j] : memref<64x64xf32>
      %y = arith.mulf %x, %x : f32
      affine.store %y, %A[%i + 1, %i + 2 * %j] : memref<64x64xf32>
    }
  }
  return
}
