// Four lanes at a step of 4: the iterations touch neighbouring cells, and share none.
func.func @vector_lanes(%A: memref<256xf32>) {
  affine.for %i = 0 to 32 step 4 {
    %x = affine.vector_load %A[%i] : memref<256xf32>, vector<4xf32>
    %y = arith.mulf %x, %x : vector<4xf32>
    affine.vector_store %y, %A[%i] : memref<256xf32>, vector<4xf32>
  }
  return
}
