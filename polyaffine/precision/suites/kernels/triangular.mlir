// The strict lower triangle is written from the upper one. Their bounding boxes overlap.
func.func @triangular(%A: memref<64x64xf32>) {
  affine.for %i = 0 to 12 {
    affine.for %j = 0 to affine_map<(d) -> (d)>(%i) {
      %x = affine.load %A[%j, %i] : memref<64x64xf32>
      %y = arith.mulf %x, %x : f32
      affine.store %y, %A[%i, %j] : memref<64x64xf32>
    }
  }
  return
}
