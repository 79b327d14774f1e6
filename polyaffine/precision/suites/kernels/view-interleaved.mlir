// Two views of one buffer, with no cell in common.
func.func @view_interleaved(%A: memref<256xf32>) {
  %even = memref.subview %A[0] [16] [2] : memref<256xf32> to memref<16xf32, strided<[2]>>
  %odd = memref.subview %A[1] [16] [2] : memref<256xf32> to memref<16xf32, strided<[2], offset: 1>>
  affine.for %i = 0 to 15 {
    %x = affine.load %odd[%i] : memref<16xf32, strided<[2], offset: 1>>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %even[%i + 1] : memref<16xf32, strided<[2]>>
  }
  return
}
