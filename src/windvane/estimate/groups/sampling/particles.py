"""Everyone's particles, one for each part of their surrogate."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from windvane._jit import Floats, Ints
from windvane._jit.lanes import WIDTH
from windvane.estimate.groups.population import Batch, Population
from windvane.estimate.groups.sampling.marginal import Marginal, locate


class Particles(NamedTuple):
    """Each is `[..., person, part]`, or `[..., person, d, part]`, in the terms of `marginal`."""

    tails: Batch
    e: Batch
    v: Batch
    w: Batch
    masses: Batch  # their logarithms, with `offsets`
    offsets: Batch  # ln of e's normal density, over the density that it is drawn from
    surrogates: Batch  # ln F


@functools.cache
def _students_t(size: int) -> tuple[Floats, Floats]:
    """Each part's freedom and constant. Such tails reach a plateau. The flat part's are normal."""
    freedom = np.where(np.arange(WIDTH), 5 + size / 2, 1e8)
    constant = gammaln(freedom / 2) - gammaln((freedom + size) / 2)
    return freedom, constant + size / 2 * np.log(freedom / 2)


def fresh(
    population: Population, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[Batch, Batch]:
    """New `tails[*shape, part]` and `e[*shape, d, part]`."""
    freedom, _ = _students_t(size := len(population.spread_of))
    stretch = np.sqrt(freedom / rng.chisquare(freedom, (*shape, 1, WIDTH)))
    e = stretch * rng.standard_normal((*shape, size, WIDTH))
    return population.draw_tails((*shape, WIDTH), rng), e


def particles_at(
    marginal: Marginal, position: Batch, tails: Batch, given: Batch, *, by_v: bool = False
) -> Particles:
    """Under a position, or under each of several. They are `given` by their e, or by their v."""
    *draws, people, size, _ = given.shape
    (other, w), logs = np.empty((2, *given.shape)), np.empty((*draws, 3, people, WIDTH))
    e, v = (other, given) if by_v else (given, other)
    at = ... if draws else None  # one position is a batch of one
    locate(marginal, position[at], tails[at], e[at], v[at], w[at], logs[at], by_v)
    (masses, surrogates, squares), (freedom, constant) = logs.swapaxes(0, -3), _students_t(size)
    offsets = constant + (freedom + size) / 2 * np.log1p(squares / freedom) - squares / 2
    return Particles(tails, e, v, w, masses + offsets, offsets, surrogates)


def log_sum(logs: Batch) -> Batch:
    """ln sum exp along the last axis, at a tenth of SciPy's overhead."""
    return np.logaddexp.reduce(logs, axis=-1)


def pick(logs: Batch, rng: np.random.Generator) -> Ints:
    """A place along the last axis, in proportion to exp(logs), by Gumbel's maximum."""
    return (logs - np.log(rng.standard_exponential(logs.shape))).argmax(axis=-1)
