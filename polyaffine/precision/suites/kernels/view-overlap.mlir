// %ahead[i] is %A[i + 2], which is read two iterations later.
func.func @view_overlap(%A: memref<256xf32>) {
  %ahead = memref.subview %A[2] [16] [1] : memref<256xf32> to memref<16xf32, strided<[1], offset: 2>>
  affine.for %i = 0 to 16 {
    %x = affine.load %A[%i] : memref<256xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %ahead[%i] : memref<16xf32, strided<[1], offset: 2>>
  }
  return
}
