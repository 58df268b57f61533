"""People's normal distributions, multiplied by quadratic surrogates for their log-likelihoods.

With the surrogate `pull . w - w . curvature . w / 2` and w = centre + root @ u, u is normal, with
the standard score e:

    u = whitener' (offset + e),   whitener' whitener = inverse(I + root' curvature root)

If the surrogates were exact, e would be independent of the group. So the group is moved with e
held, which is a non-centred move for what the data say little about and a centred one for the rest
(Papaspiliopoulos, Roberts and Skold, 2007). A poor surrogate costs speed, and never correctness.
"""

import math

import numpy as np

from windvane._jit import Floats2, Floats3, entry
from windvane.estimate.groups.population import Batch


@entry
def _whiten(matrices: Floats3) -> None:
    """Replace each A by the inverse of the Cholesky factor of I + A."""
    size = matrices.shape[1]
    for a in matrices:
        for j in range(size):
            for i in range(j, size):
                total = a[i, j]
                for k in range(j):
                    total -= a[i, k] * a[j, k]
                a[i, j] = 1 / math.sqrt(1 + max(total, 0.0)) if i == j else total * a[j, j]
        for j in range(size):
            for i in range(j + 1, size):
                total = 0.0
                for k in range(j, i):
                    total -= a[i, k] * a[k, j]
                a[i, j], a[j, i] = total * a[i, i], 0.0


def times(matrices: Batch, vectors: Batch) -> Batch:
    """Each matrix times its vector."""
    return np.einsum("...dc,...c->...d", matrices, vectors)


class Conditioned:
    """Any number of such normals, along the leading axes."""

    def __init__(self, curvatures: Batch, pulls: Batch, centres: Batch, roots: Batch) -> None:
        self.bent, self.slopes = curvatures @ roots, pulls - times(curvatures, centres)
        self.whiteners = np.ascontiguousarray(roots.mT) @ self.bent
        _whiten(self.whiteners.reshape(-1, *roots.shape[-2:]))
        self.offsets = times(self.whiteners, times(roots.mT, self.slopes))
        self.log_volumes = np.log(self.whiteners.diagonal(axis1=-2, axis2=-1)).sum(axis=-1)

    def u_of(self, e: Batch) -> Batch:
        """A person's deviation, from its standard score."""
        return times(self.whiteners.mT, self.offsets + e)

    def e_of(self, u: Batch) -> Batch:
        """The inverse of `u_of`."""
        return np.linalg.solve(self.whiteners.mT, u[..., None])[..., 0] - self.offsets

    def pull_back(
        self, e: Floats2, u: Floats2, by_w: Floats2, by_e: Floats2
    ) -> tuple[Floats2, Floats3]:
        """With e held, the gradients by the centres and roots of ln L(w) - u . u / 2 + log_volume.

        `by_w` is that of ln L, and `by_e` that of the whole. The Cholesky factor is differentiated
        as in Murray (2016).
        """
        size, back = e.shape[1], np.ascontiguousarray(self.whiteners.mT)
        lower = np.tri(size) - np.eye(size) / 2
        inner = lower * e[:, :, None] * by_e[:, None] + by_e[:, :, None] * self.offsets[:, None]
        by_precision = back @ (inner + inner.mT + np.eye(size)) @ self.whiteners
        by_pull = times(back, by_e)
        by_roots = by_w[:, :, None] * u[:, None] + self.slopes[:, :, None] * by_pull[:, None]
        return by_w - times(self.bent, by_pull), by_roots - self.bent @ by_precision
