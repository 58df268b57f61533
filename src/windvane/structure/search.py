"""Finding the states: split them all, fit, and merge them again while the evidence rises."""

import itertools
import math
from dataclasses import replace

import numpy as np

from windvane._jit import Floats, Ints2
from windvane.core.builder import afford
from windvane.core.outcomes import NOT_SEEN
from windvane.errors import Error
from windvane.structure.dirichlet import mean, pooling_gains
from windvane.structure.expectation import Smoother
from windvane.structure.fits import Fit, fit_of_states, improve
from windvane.structure.sequences import Sequences

PATIENCE = 5
_FEW_SYMBOLS = 32
_SHAKE = 0.05  # the share of a table that is spread evenly, so that EM can find new entries
_CROSSING = 0.02  # between the layers of a split
_WORKING_COPIES = 8  # of each table
_TRIES = 10  # of the most promising merges
_TIE = 1e-3  # nats: within this, fewer states are better
_GAIN = 1.0  # nats: less is no progress


class Search:
    """One search of some sequences.

    Args:
        noisy: Whether a state may show several outcomes, or None to let the evidence decide.

    Attributes:
        evidence: The best that it has met for each number of states.
    """

    def __init__(
        self, sequences: Sequences, noisy: bool | None, max_states: int, rng: np.random.Generator
    ) -> None:
        self.smoother, self._sequences = Smoother(sequences), sequences
        self._noisy, self._max_states, self._rng = noisy, max_states, rng
        self._layered = itertools.cycle((False, True))
        self.evidence: dict[int, float] = {}

    def start(self) -> Fit:
        """The fit that takes outcomes for states.

        Noise may make many rare symbols, and then a single state is a better start.
        """
        sizes, symbols = self._sequences.outcome_counts, len(self._sequences.symbols)
        exact = self._noisy is False or (len(sizes) == 1 and not self._noisy)
        if exact or symbols <= min(_FEW_SYMBOLS, self._max_states):
            return self._one_for_each_symbol()
        one = fit_of_states(self._sequences, [np.ones((1, size)) for size in sizes], noisy=True)
        grown = self.grow(self.settle(one), patience=1)
        if symbols > self._max_states:
            return grown
        return max(grown, self._one_for_each_symbol(), key=lambda fit: fit.evidence)

    def grow(self, best: Fit, patience: int) -> Fit:
        """Split and merge until so many rounds in a row have gained nothing."""
        idle = 0
        while idle < (min(patience, 2) if best.is_certain else patience):
            fit = self._split(best, layered=next(self._layered))
            fit = self._prune(self.merge(fit))
            if fit.evidence < best.evidence + _GAIN and idle == 0 and self._noisy is None:
                fit = max(fit, self._switch(best), key=lambda fit: fit.evidence)
            gain = fit.evidence - best.evidence
            idle, best = 0 if gain > _GAIN else idle + 1, fit if gain > _TIE else best
            self._check(best.states)
        return best

    def weigh_neighbours(self, best: Fit) -> Fit:
        """Try one state fewer and one more, and move on for as long as that is better."""
        while True:
            # A state that stands for two has a strong runner-up among its results.
            doubt = sum(np.sort(c)[:, -2:-1].sum(axis=1) for c in (*best.moves, *best.outcomes))
            merges = promising_pairs(best)[0][:3, None]
            fits = [self.settle(best.pooled(pair)) for pair in merges]
            for state in np.argsort(-doubt)[:4]:
                fits.append(self._prune(self._split_one(best, state)))
            if self._noisy is None:
                fits.append(self._switch(best))
            found = max(fits, key=lambda fit: fit.evidence)
            if found.evidence < best.evidence + _GAIN:
                best = found if found.evidence > best.evidence + _TIE else best
                self._check(best.states)
                return best
            best = found
            self._check(best.states)

    def settle(self, fit: Fit) -> Fit:
        """Learn the counts and the priors in turn."""
        for _ in range(2):
            fit = improve(self.smoother, fit, 6).with_best_priors()
        self.evidence[fit.states] = max(fit.evidence, self.evidence.get(fit.states, -math.inf))
        return fit

    def merge(self, fit: Fit) -> Fit:
        """Merge pairs of states while that raises the evidence (Stolcke and Omohundro, 1993).

        As many of the most promising pairs as will bear it are merged at once.
        """
        batch, evidence = fit.states, fit.evidence
        while True:
            pairs, gains = promising_pairs(fit)
            apart = _disjoint(pairs[gains > 0])
            batch = min(2 * batch, len(apart))
            batches = [apart[: batch >> halvings] for halvings in range(batch.bit_length() - 1)]
            for trial in [*batches, *pairs[:_TRIES, None]]:
                merged = improve(self.smoother, fit.pooled(trial), 2)
                if (found := merged.evidence) > evidence - _TIE:
                    fit, evidence, batch = merged, found, len(trial)
                    break
            else:
                return self.settle(fit)

    def _split(self, fit: Fit, *, layered: bool) -> Fit:
        """Give every state a clone, shake the tables so that clones can part, and fit.

        If `layered`, clones lead mostly to clones. Which of the two the walker is in then survives
        its moves, so that a whole row of look-alike states can come apart at once.
        """
        states = np.tile(np.arange(fit.states), 2)
        order = np.lexsort(fit.likeliest[states].T[::-1])
        is_clone, fit = order >= fit.states, fit.take(states[order])
        crossing, shake = (_CROSSING, _SHAKE / 5) if layered else (1.0, _SHAKE)
        moves = mean(fit.moves * np.where(is_clone[:, None] == is_clone, 1.0, crossing), 1e-6)
        draws = self._rng.gamma(2.0 if layered else 1.0, size=moves.shape)
        fit = replace(fit, moves=((1 - shake) * moves + shake / fit.states) * draws)
        if fit.noisy:
            shaken = [(c + 0.1) * self._rng.gamma(16, 1 / 16, c.shape) for c in fit.outcomes]
            fit = replace(fit, outcomes=shaken)
        return self.settle(improve(self.smoother, fit, 70, "plain"))

    def _split_one(self, fit: Fit, state: int) -> Fit:
        """Give one state a clone, and leave the others as they are."""
        fit = fit.take(np.append(np.arange(fit.states), state))
        for counts in fit.moves.swapaxes(0, 1), fit.moves.T, *fit.outcomes:
            shares = self._rng.beta(0.5, 0.5, counts.shape[1:])
            counts[state] *= shares
            counts[-1] *= 1 - shares
        return self.settle(improve(self.smoother, fit, 20, "mean"))

    def _prune(self, fit: Fit) -> Fit:
        """Try without the rarer moves, since one that explains a single step sustains itself."""
        for rare in () if fit.rare_moves < 0.9 else (math.inf, 1.0):
            lost = np.minimum(rare, fit.moves.max(axis=2, keepdims=True) / 2)
            pruned = replace(fit, moves=(fit.moves - lost).clip(min=0.0))
            pruned = self.settle(improve(self.smoother, pruned, 1, "mean"))
            fit = max(fit, pruned, key=lambda fit: fit.evidence)
        return fit

    def _switch(self, fit: Fit) -> Fit:
        """Try an exact fit as a noisy one, or a noisy one as exact."""
        if not fit.noisy:
            return self.merge(self.settle(improve(self.smoother, _blurred(fit), 30, "plain")))
        shown = {tuple(outcomes) for outcomes in fit.likeliest.tolist()}
        if not shown.issuperset(map(tuple, self._whole_symbols().tolist())):
            return fit
        priors = fit.priors._replace(outcomes=None)
        return self.settle(replace(fit, outcomes=self._showing(fit.likeliest), priors=priors))

    def _one_for_each_symbol(self) -> Fit:
        symbols = self._whole_symbols()
        self._check(len(symbols))
        fit = fit_of_states(self._sequences, self._showing(symbols), noisy=False)
        return self.settle(_blurred(fit) if self._noisy else fit)

    def _whole_symbols(self) -> Ints2:
        """Enough symbols to explain every step, with any outcome in place of one not seen."""
        symbols = self._sequences.symbols
        fillers = symbols.max(axis=0).clip(min=0)
        return np.unique(np.where(symbols == NOT_SEEN, fillers, symbols), axis=0)

    def _showing(self, symbols: Ints2) -> list[Floats]:
        sizes = self._sequences.outcome_counts
        return [1.0 * (symbols[:, [m]] == np.arange(size)) for m, size in enumerate(sizes)]

    def _check(self, states: int) -> None:
        if states > self._max_states:
            raise Error(
                f"These outcomes call for at least {states:,} states, but max_states is "
                f"{self._max_states:,}. Raise it, or group the outcomes more coarsely."
            )
        actions = self._sequences.action_count
        afford(
            8.0
            * _WORKING_COPIES
            * (2 * states)
            * (2 * states * actions + len(self._sequences.symbols)),
            f"Splitting {states:,} states under {actions:,} actions",
            "Number the actions from 0 without gaps, or group them more coarsely.",
        )


def promising_pairs(fit: Fit) -> tuple[Ints2, Floats]:
    """Pairs of states, and roughly what merging each would gain, from the best down."""
    moves, first, outcomes, _ = fit.priors
    states = fit.states
    leaving = fit.moves.swapaxes(0, 1)
    gains = pooling_gains(leaving.reshape(states, -1), moves / states)
    gains += pooling_gains(fit.moves.reshape(-1, states).T, moves / states)
    gains += pooling_gains(fit.first[:, None], first / states)
    gains -= pooling_gains(leaving.sum(axis=2), moves)
    if outcomes is None:
        allowed = (fit.likeliest[:, None] == fit.likeliest).all(axis=2)
    else:
        allowed = np.ones((states, states), bool)
        for counts, prior in zip(fit.outcomes, outcomes, strict=True):
            gains += pooling_gains(counts, prior / counts.shape[1])
            gains -= pooling_gains(counts.sum(axis=1, keepdims=True), prior)
    pairs = np.argwhere(np.triu(allowed, 1))
    order = np.argsort(-gains[*pairs.T], kind="stable")[: 4 * states]
    return pairs[order], gains[*pairs[order].T]


def _disjoint(pairs: Ints2) -> Ints2:
    """The pairs that share no state with an earlier one."""
    firsts = np.unique(pairs, return_index=True)[1]
    return pairs[np.bincount(firsts // 2, minlength=len(pairs)) == 2]


def _blurred(fit: Fit) -> Fit:
    """A start for a noisy fit."""
    outcomes = [c + _SHAKE * c.mean(axis=1, keepdims=True) for c in fit.outcomes]
    priors = fit.priors._replace(outcomes=np.ones(len(outcomes)))
    moves = fit.moves + _SHAKE * fit.moves.mean(axis=2, keepdims=True)
    return replace(fit, moves=moves, outcomes=outcomes, priors=priors)
