"""Summaries of behaviour. Each serves real people, simulated ones, and a model's predictions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Floats2, Ints
from windvane.experiment.trials import Flags, Trials

STAGES = 10
_MOST_OPTIONS = 12  # whose shares are shown


@dataclass(frozen=True)
class Measure:
    """The mean, in each of some conditions, of what a trial's first response is worth.

    Attributes:
        rows, condition: The trials that count, and the condition of each. A trial may come twice.
        worth: `[row, option]` for choices; or `[row]` for an outcome, which no model predicts; or
            None for the number that was given.
    """

    name: str
    labels: Sequence[str]
    rows: Ints
    condition: Ints
    worth: Floats | Floats2 | None
    is_curve: bool = False

    def means(self, responses: Floats2, kept: Flags | None = None) -> Floats:
        """By condition, given `responses[trial]`: each option's chance, and then the number."""
        given = responses[self.rows]
        if self.worth is None or self.worth.ndim == 1:
            values = given[:, -1] if self.worth is None else self.worth
        else:
            values = (self.worth * given[:, :-1]).sum(axis=1)
        counted = ~np.isnan(values) if kept is None else ~np.isnan(values) & kept[self.rows]
        sums, counts = (
            np.bincount(self.condition[counted], w, len(self.labels))
            for w in (values[counted], None)
        )
        return np.where(counts, sums, np.nan) / np.maximum(counts, 1)


Measures = Callable[[Trials], Iterator[Measure]]


def responses_of(trials: Trials, number: str | None) -> Floats2:
    """What was really done, as `Measure.means` takes it. `number` is the column of that."""
    given = trials.columns[trials.find(number) or ""] if number else np.full(len(trials), np.nan)
    return np.column_stack([one_hot(trials, trials.actions[:, 0]), np.asarray(given, float)])


def one_hot(trials: Trials, options: Ints | Floats) -> Floats2:
    """`[row, option]`: 1 for the given one, and NaN for all where that is."""
    return np.where(
        np.isnan(options)[:, None], np.nan, options[:, None] == np.arange(trials.sizes[0])
    )


def curve(trials: Trials, name: str, worth: Floats | Floats2 | None) -> Measure:
    """Over scored trials, in each tenth of the way between restarts, unless that is short."""
    rows = np.flatnonzero(trials.scored[:, 0])
    run = trials.runs[rows]
    run = run if len(rows) >= 3 * len(set(run)) else 0 * run
    stage = STAGES * (np.arange(len(run)) - np.searchsorted(run, run)) // np.bincount(run)[run]
    labels = [str(tenth + 1) for tenth in range(STAGES)]
    return Measure(name, labels, rows, stage, None if worth is None else worth[rows], True)


def shares(trials: Trials, name: str, labels: Sequence[str]) -> Measure:
    """How often each option is taken."""
    rows, options = np.flatnonzero(trials.scored[:, 0]), np.arange(min(len(labels), _MOST_OPTIONS))
    condition = np.tile(options, len(rows))
    return Measure(
        name,
        labels[: len(options)],
        rows.repeat(len(options)),
        condition,
        one_hot(trials, condition),
    )


def repeats(trials: Trials) -> tuple[Ints, Ints]:
    """Each free choice that could repeat the last for its stimulus; and where that last one was."""
    made = np.flatnonzero(trials.made)
    keys = np.column_stack([trials.runs, trials.outcomes[:, 0]])[made]
    order = np.lexsort(keys.T[::-1])
    paired = (np.diff(keys[order], axis=0) == 0).all(axis=1)
    before, now = made[order[:-1][paired]], made[order[1:][paired]]
    free = trials.scored[now, 0]
    if trials.available is not None:
        free &= trials.available[now, 0, trials.actions[before, 0]]
    return now[free], before[free]


def staying(trials: Trials, labels: Sequence[str], after: Ints) -> Measure:
    """How often a first choice is repeated, by `after[trial]`: how the last went, or -1."""
    now, before = repeats(trials)
    now, before = now[after[before] >= 0], before[after[before] >= 0]
    return Measure("stay", labels, now, after[before], one_hot(trials, trials.actions[before, 0]))


def learning(trials: Trials) -> Iterator[Measure]:
    """The reward, and staying after a win or a loss. A graded win is above the person's mean."""
    reward = trials.success
    if reward is None and trials.amounts is not None:
        reward = trials.amounts @ np.array([1.0, -1.0])
    if reward is None or not (seen := trials.made & trials.feedback).any():
        return
    yield curve(trials, "reward", reward)
    graded = not np.isin(reward[seen], (0, 1)).all()
    lost = reward <= (reward[seen].mean() if graded else 0.5)
    if trials.sizes[0] > 1:
        yield staying(trials, ("win", "loss"), np.where(seen, lost, -1))
