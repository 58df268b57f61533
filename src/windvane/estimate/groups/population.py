"""A group model: how people's coefficients vary, and the priors of that.

    w[i] = centre[i] + root[i] @ u[i],    u[i] ~ Normal(0, I),    root[i] = diag(sigma[i]) factor

w has a person's level of each parameter and then their slopes, along one axis d. `factor` is the
Cholesky factor of the correlations among the levels. Everything about the group is one unbounded
vector, its `position`. A spread is kept with a sign, so that 0 is no boundary.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit

from windvane._jit import Floats, Floats2, Floats3, Ints
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.groups.design import Design, Mask
from windvane.estimate.groups.options import GroupOptions
from windvane.estimate.search.optimum import IMPOSSIBLE

Batch = NDArray[np.float64]  # with any leading axes
TAIL_FREEDOM = 4
GUESSING_PRIOR = -2.5, 1.5  # normal, for the log odds of responding at random
_MOST_VALUES = 2**21  # of the parameters that are handed to the lanes at once


class Group(NamedTuple):
    """A position's parts. What a parameter does not have is 0."""

    effects: Batch  # [term, parameter]; a random intercept is in units of its spread
    spreads: Batch  # [source, parameter]
    log_ratios: Batch  # [level, source * parameter]: of a level's spread
    cluster_spreads: Batch  # [cluster, parameter]
    partials: Batch  # [parameter, earlier one]: artanh of the canonical partial correlations
    guessing: Batch  # [1]: log odds


class Distribution(NamedTuple):
    """Of the people's w, `[person, d]`."""

    centres: Batch
    sigma: Batch
    factor: Batch

    @property
    def roots(self) -> Batch:
        """`[person, d, d]`."""
        return self.sigma[..., None] * self.factor[..., None, :, :]


@dataclass(frozen=True)
class Member:
    """One person of a population: all that a job about them needs."""

    model: Likelihood
    trials: Responses
    basis: Floats3  # [cell, d, parameter]
    cell_of: Ints  # [trial]

    def values(self, w: Batch) -> Batch:
        """The parameters `[..., cell, parameter]` from `w[..., d]`."""
        return self.model._space.x_of_z(np.tensordot(w, self.basis, (-1, 1)))

    def scorer(self) -> Callable[[Floats2], Floats3]:
        """A function from `w[batch, d]` to ln P `[batch, trial, move]`."""
        score = self.model.likelihood(self.trials, self.cell_of)
        return lambda w: np.fmax(score(self.values(w)), -IMPOSSIBLE)


@dataclass(frozen=True)
class Population:
    """A model of each person, their trials, and the design that ties them together.

    Attributes:
        powers: `[person]`: to which their likelihoods are raised, if not all to 1.
    """

    model: Likelihood
    trials: Sequence[Responses]
    design: Design
    options: GroupOptions
    powers: Floats | float = 1.0

    def only(self, people: Sequence[int]) -> Self:
        """The same group model, with some of the people."""
        trials = [self.trials[person] for person in people]
        powers = np.broadcast_to(self.powers, len(self.trials))[list(people)]
        return replace(self, trials=trials, design=self.design.only(people), powers=powers)

    @functools.cached_property
    def coefficients(self) -> tuple[Ints, Ints]:
        """`[d]`: the slope and the parameter of each."""
        slope, parameter = np.nonzero(self.design.has_source[self.design.source_of])
        return slope, parameter

    @functools.cached_property
    def spread_of(self) -> Ints:
        """`[d]`: each coefficient's place among the flattened `spreads`."""
        slope, parameter = self.coefficients
        return self.design.source_of[slope] * len(self.model._space) + parameter

    @functools.cached_property
    def varies(self) -> Mask:
        """`[parameter]`: whether it has a spread between people."""
        space = self.model._space
        return ~(space.shared | np.isin(space.names, self.options.shared))

    @functools.cached_property
    def in_cluster(self) -> Floats2:
        """`[term, cluster]`."""
        return 1.0 * (self.design.cluster_of[:, None] == np.arange(len(self.design.clusters)))

    @functools.cached_property
    def free(self) -> tuple[Mask, ...]:
        """For each part of a `Group`, the entries that a position holds."""
        design, varies = self.design, self.varies
        spreads = design.has_source & varies
        return (
            design.has_term,
            spreads,
            (design.has_level[:, None] & spreads).reshape(-1, spreads.size),
            self.in_cluster.T @ design.has_term > 0,
            np.tril(np.outer(varies, varies), -1),
            np.array([self.options.mixture]),
        )

    @functools.cached_property
    def _places(self) -> list[slice]:
        ends = np.cumsum([mask.sum() for mask in self.free]).tolist()
        return list(map(slice, [0, *ends], ends))

    def unpack(self, position: Batch) -> Group:
        """The parts of `position[..., entry]`."""
        parts = [np.zeros(position.shape[:-1] + mask.shape) for mask in self.free]
        for part, mask, place in zip(parts, self.free, self._places, strict=True):
            part[..., mask] = position[..., place]
        return Group(*parts)

    def pack(self, group: Sequence[Batch]) -> Floats:
        """The inverse of `unpack`."""
        pairs = zip(group, self.free, strict=True)
        return np.concatenate([part[..., mask] for part, mask in pairs], axis=-1)

    @functools.cached_property
    def prior(self) -> tuple[Floats, Floats, Floats]:
        """Each entry's normal mean and scale; or, for a partial correlation, its beta shape.

        Those shapes give the LKJ distribution (Lewandowski, Kurowicka and Joe, 2009).
        """
        prior, names = self.model._space.prior, self.model._space.names
        mean, scale, shape = (
            Group(*(np.full(mask.shape, value) for mask in self.free)) for value in (0.0, 1.0, 0.0)
        )
        widths = {
            kind: self.options.widths(kind, names, prior.spread) for kind in ("effect", "spread")
        }
        scale.effects[self.design.cluster_of < 0] = widths["effect"]
        mean.effects[0], scale.effects[0] = prior.mean, prior.spread
        scale.spreads[:] = scale.cluster_spreads[:] = widths["spread"]
        scale.log_ratios[:] = self.options.prior("ratio")
        mean.guessing[:], scale.guessing[:] = GUESSING_PRIOR
        later = self.varies.sum() - self.varies.cumsum()
        shape.partials[:] = self.options.prior("correlation") + (later - 1) / 2
        scale.partials[:] = (2 * shape.partials.clip(0.5)) ** -0.5
        return self.pack(mean), self.pack(scale), self.pack(shape)

    def log_prior(self, position: Batch) -> Batch:
        """Each entry's, but for a constant."""
        mean, scale, shape = self.prior
        normal = -(((position - mean) / scale) ** 2) / 2
        return np.where(shape > 0, -2 * shape * np.logaddexp(position, -position), normal)

    def draw_position(self, rng: np.random.Generator) -> Floats:
        """One from the prior."""
        mean, scale, shape = self.prior
        partials = np.arctanh(2 * rng.beta(*[np.where(shape > 0, shape, 1)] * 2) - 1)
        return np.where(shape > 0, partials, rng.normal(mean, scale))

    def signs(self, position: Batch) -> Batch:
        """The position times these is the same group, with no negative spread."""
        given, signs = self.unpack(position), self.unpack(np.ones(position.shape))
        signs.spreads[:] = np.copysign(1, given.spreads)
        signs.cluster_spreads[:] = np.copysign(1, given.cluster_spreads)
        signs.effects[:] = self.effect_units(signs)
        signs.partials[:] = signs.spreads[..., 0, :, None] * signs.spreads[..., 0, None, :]
        return self.pack(signs)

    def draw_tails(self, shape: tuple[int, ...], rng: np.random.Generator) -> Batch:
        """What multiplies a person's sigma, so that people follow Student's t if they are to."""
        if not self.options.heavy_tails:
            return np.ones(shape)
        return np.sqrt(TAIL_FREEDOM / rng.chisquare(TAIL_FREEDOM, shape))

    def effect_units(self, group: Group) -> Batch:
        """`[term, parameter]`: 1, or a random intercept's spread."""
        return (self.design.cluster_of < 0)[:, None] + self.in_cluster @ group.cluster_spreads

    def distribution(self, group: Group, tails: Batch) -> Distribution:
        """Of the people, who have `tails[..., person]`."""
        (slope, parameter), design = self.coefficients, self.design
        effects = group.effects * self.effect_units(group)
        centres = (design.loadings @ effects[..., None, :, :])[..., slope, parameter]
        ratios = np.exp(design.level_of @ group.log_ratios[..., self.spread_of])
        stretch, leading = ratios * tails[..., None], effects.shape[:-2]
        sigma = stretch * group.spreads.reshape(*leading, 1, -1)[..., self.spread_of]
        size = effects.shape[-1]
        factor = np.zeros((*leading, 1, 1)) + np.eye(len(slope))
        factor[..., :size, :size] = factor_of(group.partials)
        return Distribution(centres, sigma, factor)

    @functools.cached_property
    def at_random(self) -> Floats:
        """`[person]`: the log-likelihood of responding at random."""
        found = [self.model._guessing(trials) for trials in self.trials]
        return self.powers * np.array([np.sum(each) for each in found if each is not None])

    def mixed(self, scores: Batch, log_odds: Batch | float) -> Batch:
        """Log-likelihoods `[..., person]`, allowing for those who respond at random."""
        if not self.options.mixture:
            return scores
        return log_expit(-log_odds) + np.logaddexp(scores, log_odds + self.at_random)

    def _basis(self, people: slice) -> Batch:
        """`[person, cell, d, parameter]`."""
        slope, parameter = self.coefficients
        return self.design.basis[people][..., slope, None] * np.eye(len(self.varies))[parameter]

    def member(self, person: int) -> Member:
        """One of the people."""
        cells = self.design.cell_of[person]
        basis = self._basis(slice(person, person + 1))[0, : cells.max() + 1]
        return Member(self.model, self.trials[person], basis, cells)

    def log_likelihoods(self) -> Callable[[Floats3], Floats2]:
        """A function from `w[batch, person, d]` to `[batch, person]`, for one thread."""
        model, design, (slope, parameter) = self.model, self.design, self.coefficients
        (people, cells, slopes), size = design.basis.shape, len(self.varies)
        step = max(_MOST_VALUES // (cells * size * (len(slope) + 8)), 1)
        blocks = [slice(first, first + step) for first in range(0, people, step)]
        scorers = [model._score_people(self.trials[b], design.cell_of[b]) for b in blocks]

        def log_likelihoods(w: Floats3) -> Floats2:
            by_slope, scores = np.zeros((len(w), people, slopes, size)), np.empty(w.shape[:2])
            by_slope[..., slope, parameter] = w
            for block, score in zip(blocks, scorers, strict=True):
                z = design.basis[block] @ by_slope[:, block] if slopes > 1 else by_slope[:, block]
                scores[:, block] = score(model._space.x_of_z(z))
            return self.powers * np.fmax(scores, -IMPOSSIBLE)

        return log_likelihoods


def factor_of(partials: Batch) -> Batch:
    """The Cholesky factor of a correlation matrix."""
    return (np.sinh(partials) + np.eye(partials.shape[-1])) / np.cosh(partials).cumprod(axis=-1)


@dataclass(frozen=True)
class Posterior:
    """Draws `[chain, draw, ...]`.

    Attributes:
        people: `[..., person, d]`: w, in single precision.
        marginals: `[..., person]`: an estimate of ln p(responses | group), as `chain` explains.
        guessing: `[person]`: the probability that they responded at random.
        tuning, states: With which the chains could go on.
    """

    positions: Floats3
    people: Batch
    marginals: Floats3
    guessing: Floats
    tuning: dict[str, Batch]
    states: list[dict[str, Batch]]

    def thinned(self, most: int) -> Self:
        """With at most so many draws of each chain, evenly spaced."""
        kept = slice(None), slice(None, None, -(-self.positions.shape[1] // most))
        names = "positions", "people", "marginals"
        return replace(self, **{name: getattr(self, name)[kept] for name in names})

    def only(self, people: range) -> Self:
        """What concerns some of the people. The chains cannot go on from it."""
        some = slice(people.start, people.stop)
        tuning = {name: values[some] for name, values in self.tuning.items() if name != "metric"}
        drawn = self.people[:, :, some], self.marginals[:, :, some], self.guessing[some]
        return type(self)(self.positions, *drawn, tuning, [])

    def of_person(self, person: int) -> Floats2:
        """`w[draw, d]`, from all the chains."""
        return np.concatenate(self.people[:, :, person], dtype=float)
