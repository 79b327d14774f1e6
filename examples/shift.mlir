// Copies each element k places along. Whether that is parallel depends on k and n.
func.func @shift(%A: memref<?xf32>, %n: index, %k: index) {
  affine.for %i = 0 to %n {
    %x = affine.load %A[%i] : memref<?xf32>
    affine.store %x, %A[%i + symbol(%k)] : memref<?xf32>
  }
  return
}
