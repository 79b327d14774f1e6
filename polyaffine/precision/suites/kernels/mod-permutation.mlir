// Multiplying by 3 permutes the remainders of 8, so each iteration has a cell of its own.
func.func @mod_permutation(%A: memref<256xf32>) {
  affine.for %i = 0 to 8 {
    %x = affine.load %A[(3 * %i) mod 8] : memref<256xf32>
    %y = arith.mulf %x, %x : f32
    affine.store %y, %A[(3 * %i) mod 8] : memref<256xf32>
  }
  return
}
