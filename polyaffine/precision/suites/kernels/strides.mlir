// With a step of 3, the cells that are written and those that are read never meet.
func.func @strides(%A: memref<256xf32>) {
  affine.for %i = 0 to 30 step 3 {
    %x = affine.load %A[%i + 4] : memref<256xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[%i] : memref<256xf32>
  }
  return
}
