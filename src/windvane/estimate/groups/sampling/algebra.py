"""Small dense algebra and random draws, for compiled code that allocates nothing."""

import math

from windvane._jit import Floats, Floats2, inline, kernel
from windvane._maths import Stream, normal, uniform


@kernel
def factorise(a: Floats2, size: int) -> None:
    """Cholesky's lower factor, in place."""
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


@kernel
def chi_squared(stream: Stream, freedom: int) -> float:
    """For a freedom of at least 1, by Marsaglia and Tsang's (2000) method."""
    if freedom == 1:
        return normal(stream) ** 2
    d = freedom / 2 - 1 / 3
    while True:
        x = normal(stream)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(1 - uniform(stream)) < x * x / 2 + d - d * v + d * math.log(v):
            return 2 * d * v


@inline
def accepts(stream: Stream, ratio: float) -> bool:
    """Metropolis's test of a log ratio. NaN is refused."""
    return math.log(1.0 - uniform(stream)) < ratio


@kernel
def quadratic(curvature: Floats2, pull: Floats, w: Floats) -> float:
    """pull . w - w . curvature . w / 2."""
    total = 0.0
    for d in range(len(w)):
        bent = 0.0
        for c in range(len(w)):
            bent += curvature[d, c] * w[c]
        total += w[d] * (pull[d] - bent / 2)
    return total


@kernel
def condition(
    curvature: Floats2, pull: Floats, centre: Floats, sigma: Floats, root: Floats2, offset: Floats
) -> float:
    """Fill in the `root` and `offset` of Normal(centre, sigma^2) times exp(quadratic).

    Returns the ln of that product's integral.
    """
    size, mass, volume = len(centre), 0.0, 1.0
    for d in range(size):
        total = pull[d]
        for c in range(size):
            total -= curvature[d, c] * centre[c]
            root[d, c] = sigma[d] * curvature[d, c] * sigma[c]
        root[d, d] += 1.0
        offset[d] = sigma[d] * total
        mass += centre[d] * (pull[d] + total) / 2
    factorise(root, size)
    forward(root, offset, size)
    for d in range(size):
        mass, volume = mass + offset[d] ** 2 / 2, volume * root[d, d]
    return mass - math.log(volume)


@kernel
def place(centre: Floats, sigma: Floats, root: Floats2, offset: Floats, w: Floats) -> None:
    """Turn `w` from a standard score in that normal into the point itself."""
    for d in range(len(w)):
        w[d] += offset[d]
    backward(root, w, len(w))
    for d in range(len(w)):
        w[d] = centre[d] + sigma[d] * w[d]


@kernel
def standardise(centre: Floats, sigma: Floats, root: Floats2, offset: Floats, w: Floats) -> None:
    """The inverse of `place`."""
    for d in range(len(w)):
        w[d] = (w[d] - centre[d]) / sigma[d]
    for d in range(len(w)):
        total = -offset[d]
        for c in range(d, len(w)):
            total += root[c, d] * w[c]
        w[d] = total
