// A cell is used again every fourth iteration, which leaves room to pipeline the loop.
func.func @ring_buffer(%A: memref<256xf32>) {
  affine.for %i = 0 to 32 {
    %x = affine.load %A[%i mod 4] : memref<256xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[%i mod 4] : memref<256xf32>
  }
  return
}
