"""Ten PolyBench kernels, written from their mathematics. Try `polyaffine analyze` on this file."""

import math


def gemm(alpha, beta, C, A, B):
    """C = alpha A B + beta C"""
    rows, columns = C.shape
    for i in range(rows):
        for j in range(columns):
            C[i, j] *= beta
        for k in range(len(B)):
            for j in range(columns):
                C[i, j] += alpha * A[i, k] * B[k, j]


def atax(A, x, y, Ax):
    """y = transpose(A) A x"""
    for j in range(len(y)):
        y[j] = 0
    for i in range(len(A)):
        Ax[i] = 0
        for j in range(len(x)):
            Ax[i] += A[i, j] * x[j]
        for j in range(len(y)):
            y[j] += A[i, j] * Ax[i]


def mvt(n, x1, x2, y1, y2, A):
    """x1 += A y1, and x2 += transpose(A) y2"""
    for i in range(n):
        for j in range(n):
            x1[i] += A[i][j] * y1[j]
    for i in range(n):
        for j in range(n):
            x2[i] += A[j][i] * y2[j]


def syrk(alpha, beta, C, A):
    """The lower triangle of C = alpha A transpose(A) + beta C"""
    for i in range(len(C)):
        for j in range(i + 1):
            C[i, j] *= beta
        for k in range(A.shape[1]):
            for j in range(i + 1):
                C[i, j] += alpha * A[i, k] * A[j, k]


def trisolv(L, x, b):
    """Solve L x = b, for a lower triangular L."""
    for i in range(len(b)):
        x[i] = b[i]
        for j in range(i):
            x[i] -= L[i, j] * x[j]
        x[i] /= L[i, i]


def cholesky(A):
    """Overwrite the lower triangle of A with the L for which A = L transpose(L)."""
    for i in range(len(A)):
        for j in range(i):
            for k in range(j):
                A[i, j] -= A[i, k] * A[j, k]
            A[i, j] /= A[j, j]
        for k in range(i):
            A[i, i] -= A[i, k] ** 2
        A[i, i] = math.sqrt(A[i, i])


def floyd_warshall(n, distance):
    """The length of the shortest path between each two nodes."""
    for k in range(n):
        for i in range(n):
            for j in range(n):
                distance[i, j] = min(distance[i, j], distance[i, k] + distance[k, j])


def jacobi_2d(steps, n, A, B):
    """Replace each inner point with the mean of itself and its four neighbours, twice a step."""
    for _ in range(steps):
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                B[i, j] = (A[i, j] + A[i - 1, j] + A[i + 1, j] + A[i, j - 1] + A[i, j + 1]) / 5
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                A[i, j] = (B[i, j] + B[i - 1, j] + B[i + 1, j] + B[i, j - 1] + B[i, j + 1]) / 5


def seidel_2d(steps, n, A):
    """Replace each inner point, in place, with the mean of the 3 by 3 block around it."""
    for _ in range(steps):
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                above = A[i - 1, j - 1] + A[i - 1, j] + A[i - 1, j + 1]
                level = A[i, j - 1] + A[i, j] + A[i, j + 1]
                below = A[i + 1, j - 1] + A[i + 1, j] + A[i + 1, j + 1]
                A[i, j] = (above + level + below) / 9


def doitgen(A, C, row):
    """A[r, q, :] = A[r, q, :] C"""
    for r in range(A.shape[0]):
        for q in range(A.shape[1]):
            for p in range(len(C)):
                row[p] = 0
                for s in range(len(C)):
                    row[p] += A[r, q, s] * C[s, p]
            for p in range(len(C)):
                A[r, q, p] = row[p]
