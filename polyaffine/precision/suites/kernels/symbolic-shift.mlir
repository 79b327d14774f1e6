// There is a conflict for most values of k, so one run that shows none proves nothing.
func.func @symbolic_shift(%A: memref<?xf32>, %n: index, %k: index) {
  affine.for %i = 0 to %n {
    %x = affine.load %A[%i] : memref<?xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[%i + symbol(%k)] : memref<?xf32>
  }
  return
}
