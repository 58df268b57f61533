"""Independent proposals for a person, from a surrogate of several parts.

Each part is exp(height + quadratic), so that together they know of bent ridges and second modes.
Given the group, a part is a normal with a mass, and particles come from Student's t about those.

The particles' mean weight estimates p(responses | group). When one of them is the chain's present
value, the posterior mean of its reciprocal is exactly 1 / p(responses | the other people), for any
number of particles (the extended target of Andrieu, Doucet and Holenstein, 2010).
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import gammaln

from windvane._jit import Floats2, Floats3, Ints
from windvane.estimate.groups.population import Batch
from windvane.estimate.groups.sampling.conditioning import Conditioned, times

_FREEDOM = 8  # tails that reach any plateau


def log_sum(logs: Batch) -> Batch:
    """ln sum exp along the first axis, at a tenth of SciPy's overhead."""
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))


def pick(logs: Batch, rng: np.random.Generator, count: int = 1) -> Ints:
    """`[count, ...]`: places along the first axis, in proportion to exp(logs)."""
    sums = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
    return (sums[:-1, None] < sums[-1] * rng.random((count, *logs.shape[1:]))).sum(axis=0)


def particles(
    parts: Mapping[str, Batch], centres: Floats2, roots: Floats3, u: Floats2, count: int,
    rng: np.random.Generator,
) -> tuple[Floats3, Floats3, Floats2]:  # fmt: skip
    """`u[person, d]` and so many new particles, each as `[particle, person, ...]`.

    Returns their u, their w, and their log weights but for the likelihood.
    """
    (people, size), pulls = u.shape, parts["part_pulls"]
    normals = Conditioned(parts["part_curvatures"], pulls, centres[:, None], roots[:, None])
    masses = (centres[:, None] * (pulls + normals.slopes) + normals.offsets**2).sum(axis=2) / 2
    masses = (masses + parts["part_heights"] + normals.log_volumes).T
    chosen = np.arange(people), pick(masses, rng, count)
    e = rng.standard_normal((count, people, size))
    e *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, people, 1)))
    u = np.vstack([u[None], times(normals.whiteners[chosen].mT, normals.offsets[chosen] + e)])
    gaps = u.swapaxes(0, 1)[:, None] - times(normals.whiteners.mT, normals.offsets)[:, :, None]
    moved = gaps @ np.ascontiguousarray(roots.mT)[:, None]
    squares = np.einsum("ipkd,ipkd->pki", gaps, gaps)
    squares += np.einsum("ipkd,ipkd->pki", moved @ parts["part_curvatures"], moved)
    half = (_FREEDOM + size) / 2
    logs = (masses - log_sum(masses) - normals.log_volumes.T)[:, None]
    density = log_sum(logs - half * np.log1p(squares / _FREEDOM))
    density += gammaln(half) - gammaln(_FREEDOM / 2) - size / 2 * np.log(_FREEDOM / 2)
    return u, centres + times(roots, u), -(u**2).sum(axis=2) / 2 - density


def leave_first(weights: Floats2, rng: np.random.Generator) -> Ints:
    """For log `weights[particle, person]`: another by its weight, or else 0 (Liu, 1996)."""
    shares = np.exp(weights - log_sum(weights))
    other = 1 + pick(weights[1:], rng)[0]
    rest = 1 - shares[other, np.arange(len(other))]
    return other * (rng.random(len(other)) * rest < 1 - shares[0])
