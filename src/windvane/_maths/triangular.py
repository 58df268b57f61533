"""Solving a small symmetric system by Cholesky's factor, in place."""

import math

from windvane._jit import Floats, Floats2, kernel


@kernel
def factorise(a: Floats2, size: int) -> None:
    """Replace a lower triangle by its factor. One that is not positive definite gives NaN."""
    for j in range(size):
        for i in range(j, size):
            total = a[i, j]
            for k in range(j):
                total -= a[i, k] * a[j, k]
            a[i, j] = math.sqrt(total) if i == j else total / a[j, j]


@kernel
def forward(root: Floats2, x: Floats, size: int) -> None:
    """x = solve(root, x)."""
    for i in range(size):
        total = x[i]
        for k in range(i):
            total -= root[i, k] * x[k]
        x[i] = total / root[i, i]


@kernel
def backward(root: Floats2, x: Floats, size: int) -> None:
    """x = solve(root', x)."""
    for i in range(size - 1, -1, -1):
        total = x[i]
        for k in range(i + 1, size):
            total -= root[k, i] * x[k]
        x[i] = total / root[i, i]
