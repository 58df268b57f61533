"""The processor's arithmetic limit, as a loop that does nothing else."""

from windvane._jit import Floats2, entry
from windvane._jit.lanes import load, store


@entry
def multiply_and_add(rows: Floats2, turns: int) -> None:
    """Eight chains that do not wait for each other, which keep the arithmetic units full.

    They use no constant, for which AVX2 would have no register left. Start them at zero.
    """
    a, b, c = load(rows, 0), load(rows, 1), load(rows, 2)
    d, e, f = load(rows, 3), load(rows, 4), load(rows, 5)
    g, h = load(rows, 6), load(rows, 7)
    for _ in range(turns):
        a, b, c, d = a * a + a, b * b + b, c * c + c, d * d + d
        e, f, g, h = e * e + e, f * f + f, g * g + g, h * h + h
    store(rows, 0, a + b + c + d + e + f + g + h)
