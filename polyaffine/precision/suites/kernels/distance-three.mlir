// A recurrence at distance 3. Knowing the distance lets three iterations overlap.
func.func @distance_three(%A: memref<256xf32>) {
  affine.for %i = 0 to 32 {
    %x = affine.load %A[%i] : memref<256xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[%i + 3] : memref<256xf32>
  }
  return
}
