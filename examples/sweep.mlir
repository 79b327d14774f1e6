// Sweeps a grid in place, then sums each row.
!grid = memref<64x64xf32>

func.func @sweep(%A: !grid, %sums: memref<64xf32>) {
  affine.for %i = 1 to 64 {
    affine.for %j = 1 to 63 {
      %left = affine.load %A[%i, %j - 1] : !grid
      %above = affine.load %A[%i - 1, %j + 1] : !grid
      %old = affine.load %A[%i, %j] : !grid
      %part = arith.mulf %above, %old : f32
      %new = arith.addf %left, %part : f32
      affine.store %new, %A[%i, %j] : !grid
    }
  }
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      %a = affine.load %A[%i, %j] : !grid
      %sum = affine.load %sums[%i] : memref<64xf32>
      %next = arith.addf %sum, %a : f32
      affine.store %next, %sums[%i] : memref<64xf32>
    }
  }
  return
}
