"""A fit of some number of states to sequences, its evidence, and the EM that improves it.

With N the expected counts under tables theta, the evidence is that of Cheeseman and Stutz (1996):

    L = sum_columns [ln Beta(prior + N) - ln Beta(prior)] + ln P(outcomes | theta) - sum N ln theta

To that is added ln n!, for the n! ways of numbering the n states that are visited.
"""

import functools
import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Ints, Ints2
from windvane.structure.dirichlet import Tally, geometric_mean, mean
from windvane.structure.expectation import Smoother
from windvane.structure.sequences import Sequences

UNUSED = 0.01  # a state with fewer expected visits is dropped
LEAST_PRIOR = 0.1  # a smaller one would make a search cling to its mistakes
FINAL_PRIOR = 0.025  # the least, once the search is over
_SHARING = np.array([0.0, 0.3, 1.0, 3.0, 10.0])
_SETTLED = 0.01  # nats
Method = Literal["variational", "plain", "mean"]


class Priors(NamedTuple):
    """The total prior count of each distribution."""

    moves: float
    first: float
    outcomes: Floats | None  # [modality]; None if each state shows just one outcome
    sharing: float = 0.0  # how far a state's other actions say where this one may lead


@dataclass(frozen=True)
class Fit:
    """Expected counts, with the axis that sums to 1 last."""

    moves: Floats3  # [action, state, next state]
    first: Floats  # [state]
    outcomes: list[Floats2]  # per modality, [state, outcome]
    priors: Priors
    last: Floats = field(default_factory=lambda: np.zeros(0))  # the belief at the very last step
    entropy: float = -math.inf  # of the posterior over paths
    log_likelihood: float = -math.inf  # under the tables that gave these counts

    @property
    def states(self) -> int:
        return len(self.first)

    @property
    def noisy(self) -> bool:
        return self.priors.outcomes is not None

    @property
    def visits(self) -> Floats:
        """`[state]`."""
        return self.first + self.moves.sum(axis=(0, 1))

    @property
    def likeliest(self) -> Ints2:
        """`[state, modality]`: the outcome that a state shows most often."""
        return np.column_stack([counts.argmax(axis=1) for counts in self.outcomes])

    @functools.cached_property
    def evidence(self) -> float:
        """L. Naming the one outcome that a state shows costs ln(outcomes)."""
        moves, first, outcomes, sharing = self.priors
        tally = Tally(self.moves)
        numberings = math.lgamma(1 + np.minimum(self.visits, 1.0).sum())
        total = numberings + self.entropy + Tally(self.first).log_evidence(first)
        total += tally.log_evidence(moves, self._bases(tally, sharing) if sharing else None)
        for m, counts in enumerate(self.outcomes):
            naming = -len(counts) * math.log(counts.shape[1])
            total += naming if outcomes is None else Tally(counts).log_evidence(outcomes[m])
        return float(total)

    @property
    def rare_moves(self) -> float:
        """How many moves did not have their commonest result."""
        return float(self.moves.sum() - self.moves.max(axis=2).sum())

    @property
    def is_certain(self) -> bool:
        """Whether each state shows just one outcome, and each move has just one result."""
        return not self.noisy and self.rare_moves < 0.9

    @property
    def base(self) -> Floats3 | None:
        """How the prior on moves is shared out, or None if it is even.

        A move that slips lands where another would have led. So each next state has the weight
        1 / states, plus `sharing` for each other action that has led there.
        """
        if not self.priors.sharing:
            return None
        led = np.minimum(self.moves, 1.0)
        return mean(led.sum(axis=0) - led, 1 / self.priors.sharing)

    def _bases(self, tally: Tally, sharing: float | Floats) -> Floats:
        """The same at the entries held. Evidence may not use any count twice, so here an action
        knows only of those before it.
        """
        (action, pair), led = np.divmod(tally.held, self.states**2), np.minimum(tally.counts, 1.0)

        def earlier(keys: Ints) -> Floats:
            keys = np.unique(keys, return_inverse=True)[1]
            size = len(self.moves) * (keys.max(initial=0) + 1)
            sums = np.bincount(keys * len(self.moves) + action, led, size).reshape(
                -1, len(self.moves)
            )
            return (sums.cumsum(axis=1) - sums)[keys, action]

        weight = np.asarray(sharing)[..., None]
        return (1 / self.states + weight * earlier(pair)) / (
            1 + weight * earlier(pair // self.states)
        )

    def take(self, states: Ints) -> "Fit":
        """The counts of some states, which may be repeated."""
        return replace(
            self,
            moves=self.moves.take(states, axis=1).take(states, axis=2),
            first=self.first[states],
            outcomes=[counts[states] for counts in self.outcomes],
            last=self.last[states] if len(self.last) else self.last,
        )

    def pooled(self, pairs: Ints2) -> "Fit":
        """With the second state of each pair merged into the first. No state is in two pairs."""
        kept, gone = pairs.T
        whole = self.take(np.arange(self.states))
        whole.moves[:, :, kept] += whole.moves[:, :, gone]
        for counts in (whole.moves.swapaxes(0, 1), whole.first, *whole.outcomes):
            counts[kept] += counts[gone]
        return whole.take(np.delete(np.arange(self.states), gone))

    def with_best_priors(self, least: float = LEAST_PRIOR) -> "Fit":
        """The priors are learned too, as those under which the counts have the most evidence.

        Those on moves and outcomes are bounded, or else a state would cost nothing where there is
        nothing to learn.
        """
        tally, first = Tally(self.moves), Tally(self.first).best_prior(LEAST_PRIOR, 10.0)
        bases = self._bases(tally, _SHARING)
        sharing = np.argmax(tally.log_evidence(self.priors.moves, bases))
        moves = tally.best_prior(least, 0.5, bases[sharing] if sharing else None)
        outcomes = [Tally(counts).best_prior(0.01, 1.0) for counts in self.outcomes if self.noisy]
        priors = Priors(moves, first, np.array(outcomes) if outcomes else None, _SHARING[sharing])
        return replace(self, priors=priors)


def posterior(fit: Fit) -> tuple[list[Floats2], Floats3, Floats]:
    """The counts with their priors, as a model has them: A, B and D."""
    fit = fit.with_best_priors(FINAL_PRIOR)
    (moves, first, outcomes, _), base = fit.priors, fit.base
    if outcomes is None:
        shown = [counts.T for counts in fit.outcomes]
    else:
        shown = [(c + p / c.shape[1]).T for c, p in zip(fit.outcomes, outcomes, strict=True)]
    moved = fit.moves + moves * (1 / fit.states if base is None else base)
    return shown, moved.T, fit.first + first / fit.states


def fit_of_states(sequences: Sequences, outcomes: list[Floats2], noisy: bool) -> Fit:
    """Where EM starts, for states that show these outcomes and move at random."""
    states = len(outcomes[0])
    priors = Priors(LEAST_PRIOR, 1.0, np.ones(len(outcomes)) if noisy else None)
    moves = np.ones((sequences.action_count, states, states))
    return Fit(moves, np.ones(states), outcomes, priors)


def _expect(
    smoother: Smoother, fit: Fit, move: Floats3, first: Floats, shows: list[Floats2]
) -> Fit:
    """The expected counts under some tables."""
    sequences = smoother.sequences
    table = np.hstack(shows)
    logs = sequences.parts @ np.log(np.maximum(table, 1e-300)).T  # [symbol, state]
    peaks = logs.max(axis=1)  # with many modalities a likelihood would underflow
    logs -= peaks[:, None]
    found = smoother.expect(move, first, np.exp(logs) * (logs > -600))
    # Where each state shows one outcome, no lack of sightings may wipe out which that is.
    shown = (sequences.parts.T @ found.symbols).T + (0.0 if fit.noisy else 1e-9 * table)
    outcomes = [shown[:, start:end] for start, end in itertools.pairwise(sequences.offsets)]
    held = np.flatnonzero(found.moves > 1e-12)
    entropy = found.log_likelihood - found.moves.ravel()[held] @ np.log(move.ravel()[held])
    entropy -= found.first @ np.log(first) + np.vdot(found.symbols, logs)
    log_likelihood = found.log_likelihood + found.symbols.sum(axis=1) @ peaks
    return Fit(
        found.moves, found.first, outcomes, fit.priors, found.last, float(entropy), log_likelihood
    )


def improve(smoother: Smoother, fit: Fit, iterations: int, method: Method = "variational") -> Fit:
    """Run EM from a fit's counts, and drop the states that fall out of use.

    "variational" EM climbs the evidence, and starves weak transitions. "plain" EM climbs the
    likelihood, and so leaves new states time to find a use. "mean" predicts with posterior means,
    which lets what the priors expect back in.
    """
    before, weigh = -math.inf, geometric_mean if method == "variational" else mean
    for _ in range(iterations):
        priors = fit.priors
        if method == "plain":
            priors = Priors(1e-3, 1.0, np.full(len(fit.outcomes), 0.04) if fit.noisy else None)
        if priors.outcomes is None:
            shows = [mean(counts, 0.0) for counts in fit.outcomes]
        else:
            shows = list(map(weigh, fit.outcomes, priors.outcomes))
        move = weigh(fit.moves, priors.moves, None if method == "plain" else fit.base)
        fit = _expect(smoother, fit, move, weigh(fit.first, priors.first), shows)
        if not (used := fit.visits > UNUSED).all():
            fit = fit.take(np.flatnonzero(used))
        if abs(fit.log_likelihood - before) < _SETTLED:
            break
        before = fit.log_likelihood
    return fit
