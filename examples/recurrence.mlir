// A[i + 2] = A[i] + c
func.func @recurrence(%A: memref<?xf32>, %c: f32, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %A[%i] : memref<?xf32>
    %y = arith.addf %x, %c : f32
    %j = arith.addi %i, %c2 : index
    memref.store %y, %A[%j] : memref<?xf32>
  }
  return
}
