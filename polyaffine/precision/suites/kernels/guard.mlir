// Only the guard keeps the cells that are written below those that are read.
func.func @guard(%A: memref<64x64xf32>) {
  affine.for %i = 0 to 12 {
    affine.for %j = 0 to 12 {
      affine.if affine_set<(i, j) : (i - j - 1 >= 0)>(%i, %j) {
        %x = affine.load %A[%j, %i] : memref<64x64xf32>
        %y = arith.mulf %x, %x : f32
        affine.store %y, %A[%i, %j] : memref<64x64xf32>
      }
    }
  }
  return
}
