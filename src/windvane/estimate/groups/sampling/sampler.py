"""Sampling a group model: warming up, learning from each stretch, and when to stop."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from windvane._jit import Floats2, Floats3
from windvane.estimate.groups.population import Batch, Population, Posterior
from windvane.estimate.groups.sampling import surrogates
from windvane.estimate.groups.sampling.beginning import first_state, first_tuning
from windvane.estimate.groups.sampling.chain import STATE, run_segment
from windvane.estimate.steps import Arrays, Steps, in_batches, joined

CHAINS = 4
FIRST_DRAWS = 250  # of each chain, before the first check; there are at least twice as many
MOST_KEPT = 1000  # of each chain: a longer one is thinned
# Each stage's draws, and the power with which the surrogates then learn. The first are not exact.
_WARM_UP = (10, 0.3), (10, 0.3), (15, 0.3), (15, 0.4), (25, 0.5), (40, 0.6), *[(50, 0.7)] * 8
_ROUGH_STAGES, _FEWEST_STAGES = 4, 6
_FEW_TETHERED = 0.04  # the share of the people at which warming up may end
_LESSONS = 80  # draws of each chain from which the surrogates learn between checks
_FAR_SHORT = 5  # the first draws are dropped if so many times as many are needed
_SEGMENT = 250  # draws, so that a kill loses little
_DRAWN = ("positions", "people", "marginals", "modelled")


class Chains:
    """The chains, their tuning, and what that has yet to learn from."""

    def __init__(
        self, population: Population, tuning: Arrays, states: list[Arrays], seed: int
    ) -> None:
        self._population, self._seed, self._stages = population, seed, itertools.count()
        self.tuning, self.states, self._lessons = tuning, states, list[Arrays]()
        self.effort = max(len(population.spread_of) / 6, 1)  # more coefficients take more to learn

    def warm_up(self, length: int, power: float, exact: bool) -> Steps[float]:
        """One stage. Returns the share of the people who were tethered."""
        draws = round(length * self.effort)
        ended = yield from self.advance(draws, draws, exact=exact, warming=True)
        yield from self.learn(power)
        return float(np.mean([each["tethered"] for each in ended]))

    def advance(
        self, draws: int, lessons: int, *, exact: bool = True, warming: bool = False
    ) -> Steps[list[Arrays]]:
        """Each chain's draws, as `run_segment` makes them."""
        stage = next(self._stages)
        run = functools.partial(
            run_segment, self._population, self.tuning, exact=exact, warming=warming
        )
        ended = yield [
            functools.partial(run, state, (self._seed, chain, stage), draws, lessons)
            for chain, state in enumerate(self.states)
        ]
        self.states = [{name: each[name] for name in STATE} for each in ended]
        for name in "step", "duration":  # each chain alone has seen too little
            pooled = np.exp(np.log([state[name] for state in self.states]).mean())
            self.states = [state | {name: pooled} for state in self.states]
        names = *surrogates.LESSON, "gradients"
        self._lessons += [{name: each.pop(name) for name in names} for each in ended if lessons]
        return ended

    def learn(self, power: float) -> Steps[None]:
        """New tuning. Half of what it learns from is kept for the next time."""
        known, stage = joined(self._lessons), next(self._stages)
        self._lessons = [{name: values[::2].copy() for name, values in known.items()}]
        each = self.tuning | {name: known[name].swapaxes(0, 1) for name in surrogates.LESSON}
        del each["metric"]
        learned = yield [
            functools.partial(
                surrogates.learn,
                {name: values[people.start : people.stop] for name, values in each.items()},
                power,
                (self._seed, CHAINS + people.start, stage),
            )
            for people in in_batches(len(self._population.trials))
        ]
        self.tuning = joined(learned) | {"metric": _metric(self._population, known["gradients"])}


def sample(
    population: Population, alone: Arrays, seed: int, most_draws: int,
    shortfall: Callable[[Floats3], float], first_draws: int = FIRST_DRAWS,
) -> Steps[Posterior]:  # fmt: skip
    """Draw until the chains have converged, or each has `most_draws`.

    Args:
        alone: What `find_modes` gave.
        shortfall: From the positions so far, how many times as many are needed.
    """
    states = [
        first_state(population, alone, np.random.default_rng([seed, n])) for n in range(CHAINS)
    ]
    chains = Chains(population, first_tuning(population, alone), states, seed)
    for stage, (length, power) in enumerate(_WARM_UP):
        tethered = yield from chains.warm_up(length, power, stage >= _ROUGH_STAGES)
        if stage + 1 >= _FEWEST_STAGES and tethered < _FEW_TETHERED:
            break
    kept: list[Batch] = []
    count, wanted, stride = 0, min(first_draws, most_draws), 1
    while True:
        share = _LESSONS * chains.effort / (wanted - count)
        while more := min(wanted - count, _SEGMENT):
            ended = yield from chains.advance(more, math.ceil(more * share))
            new = [np.array([each[f"drawn_{n}"][::stride] for each in ended]) for n in _DRAWN]
            kept, count = (
                [*map(np.hstack, zip(kept, new, strict=True))] if kept else new,
                count + more,
            )
            if kept[0].shape[1] > MOST_KEPT:
                kept, stride = [each[:, ::2].copy() for each in kept], 2 * stride
        positions, people, marginals, modelled = kept
        guessing = 1 - modelled.mean(axis=(0, 1))
        posterior = Posterior(positions, people, marginals, guessing, chains.tuning, chains.states)
        if count == most_draws:
            return posterior
        if (lack := shortfall(posterior.positions)) <= 1 and count > first_draws:
            return posterior
        wanted = min(max(int(count * np.clip(lack, 1.25, 2)), 2 * first_draws), most_draws)
        if count == first_draws and lack > _FAR_SHORT and wanted == 2 * count:
            kept.clear()
        yield from chains.learn(_WARM_UP[-1][1])


def _metric(population: Population, gradients: Floats2) -> Floats2:
    """The gradients' covariance is the mean curvature, which the group's steps are scaled by."""
    limits = 5 * np.median(np.abs(gradients), axis=0)  # a rare narrow place is no guide to the rest
    gradients = gradients.clip(-limits, limits)
    count, size = gradients.shape
    curvature = gradients.T @ gradients
    curvature = (curvature + 2 * size * np.diag(curvature.diagonal()) / count) / (count + 2 * size)
    curvature += np.diag(population.prior[1] ** -2) / 4
    return np.linalg.inv(np.linalg.cholesky(curvature))
