// The upper half is read and the lower half is written. Bounds show it; divisibility does not.
func.func @disjoint_halves(%A: memref<256xf32>) {
  affine.for %i = 0 to 16 {
    %x = affine.load %A[%i + 16] : memref<256xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[%i] : memref<256xf32>
  }
  return
}
