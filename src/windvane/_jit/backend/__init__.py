"""All that imports Numba. It turns functions into machine code."""
