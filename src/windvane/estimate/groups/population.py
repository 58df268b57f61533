"""A group model, and draws from its posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Ints
from windvane._jit.lanes import WIDTH
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.groups.design import Design
from windvane.estimate.search.optimum import IMPOSSIBLE


@dataclass(frozen=True)
class Member:
    """One person of a population: all that a job about them needs."""

    model: Likelihood
    trials: Responses
    basis: Floats2  # [cell, slope]
    cell_of: Ints  # [trial]

    def values(self, w: Any) -> Any:
        """The parameters `[..., cell, parameter]` from `w[..., d]`."""
        by_slope = w.reshape(*w.shape[:-1], self.basis.shape[1], -1)
        return self.model._space.x_of_z(self.basis @ by_slope)

    def scorer(self) -> Callable[[Floats2], Floats3]:
        """A function from `w[batch, d]` to ln P `[batch, trial, move]`."""
        score = self.model.likelihood(self.trials, self.cell_of)
        return lambda w: np.fmax(score(self.values(w)), -IMPOSSIBLE)

    def runs_in_lanes(self, w: Floats) -> bool:
        """Whether points scattered about `w` are scored together, for about the price of one."""
        score = self.model._score_people([self.trials], [self.cell_of])
        scattered = np.random.default_rng(0).normal(w, 0.5, (4 * WIDTH, len(w)))
        score(self.values(scattered)[:, None])
        return score.rows_in_lanes > len(scattered) / 2


@dataclass(frozen=True)
class Population:
    """A model of each person, their trials, and the design that ties them together.

    Priors, on each parameter's unbounded scale, with the mean m and spread s of its `Parameter`:
    intercept ~ Normal(m, s), every other effect ~ Normal(0, s), every spread ~ HalfNormal(s).
    """

    model: Likelihood
    trials: Sequence[Responses]
    design: Design

    @property
    def shape(self) -> tuple[int, int, int]:
        """People, slopes (the first is the intercept) and parameters."""
        return len(self.trials), self.design.loadings.shape[1], len(self.model._space)

    @property
    def spread_of(self) -> Ints:
        """`[d]`: the spread of each of a person's coefficients."""
        parameters = self.shape[2]
        return (self.design.source_of[:, None] * parameters + np.arange(parameters)).ravel()

    def member(self, person: int) -> Member:
        """One of the people."""
        cells = self.design.cell_of[person]
        basis = self.design.basis[person, : cells.max() + 1]
        return Member(self.model, self.trials[person], basis, cells)

    def centres(self, effects: Floats2, person: int) -> Floats2:
        """A person's expected w, `[draw, d]`, from `effects[draw, term * parameter]`."""
        by_term = effects.reshape(len(effects), -1, self.shape[2])
        return (self.design.loadings[person] @ by_term).reshape(len(effects), -1)

    def log_likelihoods(self) -> Callable[[Floats3], Floats2]:
        """A function from `w[batch, person, d]` to `[batch, person]`, for one thread."""
        model, design, shape = self.model, self.design, self.shape
        score = model._score_people(self.trials, design.cell_of)

        def log_likelihoods(w: Floats3) -> Floats2:
            x = model._space.x_of_z(design.basis @ w.reshape(-1, *shape))
            return np.fmax(score(x), -IMPOSSIBLE)

        return log_likelihoods


@dataclass(frozen=True)
class Posterior:
    """Draws `[chain, draw, ...]`, and the quadratic stand-in for each person's log-likelihood."""

    effects: Floats3  # [..., term * parameter]
    spreads: Floats3  # [..., source * parameter]
    people: Any  # [..., person, d], in single precision
    curvatures: Floats3
    pulls: Floats2
