"""Summaries of a study, gathered chunk by chunk so that the trials need not fit in memory."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from windvane.study.reading import Study
from windvane.study.statistics import mann_whitney, mean_interval, quantiles

CURVE_POINTS = 256
STEPS = "steps_to_goal"
WHOLE = ""  # the phase of an episode that has none


class Tally:
    """One condition: each episode's means by phase, the mean curve, and steps to the goal."""

    def __init__(self, measures: list[str], trials: int, headline: str) -> None:
        self._measures, self._headline = measures, headline
        self._bin = -(-trials // CURVE_POINTS)
        self._episodes: list[pd.DataFrame] = []
        self._curve = np.zeros((4, -(-trials // self._bin)))  # count, sum, squares; and trial
        self._curve[3] = np.arange(self._curve.shape[1]) * self._bin + (self._bin - 1) / 2
        self.steps: dict[str, Counter[float]] = {}
        self.grain: dict[str, float] = {}  # by phase: the least change in an episode's headline
        self.limits = (-np.inf, np.inf)  # of the headline

    def add(self, trials: pd.DataFrame) -> None:
        """Take in whole episodes."""
        phase = trials["phase"].astype(str) if "phase" in trials else pd.Series(WHOLE, trials.index)
        values = trials[self._measures].astype(float)
        self._episodes.append(
            values.groupby([phase.rename("phase"), trials["episode"]], sort=False).mean()
        )
        if self._headline in values:
            self._note_scale(trials[self._headline], phase, trials["episode"].nunique())
            binned = (
                values[self._headline]
                .groupby([trials["trial"] // self._bin, trials["episode"]])
                .mean()
            )
            points, means = binned.dropna().index.get_level_values(0), binned.dropna().to_numpy()
            for power in range(3):
                self._curve[power] += np.bincount(points, means**power, self._curve.shape[1])
        if STEPS in values:
            for (name, steps), times in values[STEPS].groupby(phase).value_counts().items():
                self.steps.setdefault(name, Counter())[steps] += times

    def _note_scale(self, headline: pd.Series, phase: pd.Series, episodes: int) -> None:
        if headline.dtype.kind in "biu":
            self.grain = (episodes / phase.value_counts()).to_dict()
        if headline.dtype.kind == "b":
            self.limits = (0.0, 1.0)

    def episodes(self) -> pd.DataFrame:
        """Mean measures, indexed by phase and episode."""
        if len(self._episodes) > 1:
            self._episodes = [pd.concat(self._episodes)]
        return self._episodes[0]

    def curve(self) -> pd.DataFrame:
        """The headline measure by trial: its mean over episodes, and the standard error of that."""
        count, total, squares, trial = self._curve
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = total / count
            error = np.sqrt(np.maximum(squares / count - mean**2, 0) / (count - 1))
        return pd.DataFrame({"trial": trial, "mean": mean, "error": error})


def by_player(study: Study) -> Study:
    """With a condition for each player of each, so that players are summarised apart."""
    sizes = [len(simulation.players) for simulation in study.simulations]
    if max(sizes) == 1:
        return study
    seats = [(number, player) for number, size in enumerate(sizes) for player in range(size)]
    places: dict[tuple[int | None, int], int] = {seat: place for place, seat in enumerate(seats)}
    return replace(
        study,
        conditions=[
            replace(study.conditions[n], labels={**study.conditions[n].labels, "player": player})
            for n, player in seats
        ],
        simulations=[study.simulations[number] for number, _ in seats],
        baselines=[places.get((study.baselines[number], player)) for number, player in seats],
    )


def label_table(study: Study) -> pd.DataFrame:
    """A row of labels per condition. Whole numbers stay whole where some are blank."""
    labels = [condition.labels for condition in study.conditions]
    columns = {name: pd.array([row[name] for row in labels]) for name in labels[0]}
    return pd.DataFrame(columns, index=range(len(labels)))


def summarise(study: Study, tallies: list[Tally]) -> dict[str, pd.DataFrame]:
    """The tables `summary`, `episodes`, `curves` and `steps`. Each has a column `condition`."""
    rows, steps = [], []
    for number, tally in enumerate(tallies):
        like = study.baselines[number]
        for phase in tally.episodes().index.unique("phase"):
            baseline = None if like is None else tallies[like]
            rows.append(
                {"condition": number, "phase": phase, **_row(study, tally, baseline, phase)}
            )
            steps += [(number, phase, *pair) for pair in sorted(tally.steps.get(phase, {}).items())]
    summary = pd.DataFrame(rows)
    labels = label_table(study).iloc[summary["condition"]].reset_index(drop=True)
    if (summary["phase"] == WHOLE).all():
        summary = summary.drop(columns="phase")
    order = sorted(summary.columns, key=lambda name: name == "condition")

    def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(dict(enumerate(tables)), names=["condition"]).reset_index("condition")

    return {
        "summary": pd.concat([labels, summary[order]], axis=1),
        "episodes": stacked([tally.episodes() for tally in tallies]).reset_index(),
        "curves": stacked([tally.curve() for tally in tallies]),
        "steps": pd.DataFrame(steps, columns=["condition", "phase", "steps", "arrivals"]),
    }


def _row(study: Study, tally: Tally, baseline: Tally | None, phase: str) -> dict[str, Any]:
    measure, in_phase = study.measure, tally.episodes().loc[phase]
    row: dict[str, Any] = {"episodes": len(in_phase)}
    grain = tally.grain.get(phase, 0.0)
    if "arrived" in in_phase:
        row["arrivals_per_1024"] = 1024 * in_phase["arrived"].mean()
    if measure in in_phase:
        found = mean_interval(in_phase[measure].to_numpy(), grain)
        row[measure], row["low"], row["high"] = np.clip(found, *tally.limits)
    if baseline and phase not in baseline.episodes().index:
        baseline = None
    if baseline and measure in in_phase and measure in baseline.episodes():
        # Episodes of the same number share their random streams, so they are compared in pairs.
        gaps = in_phase[measure] - baseline.episodes().loc[phase, measure]
        names = ("difference", "difference_low", "difference_high")
        row |= dict(zip(names, mean_interval(gaps.to_numpy(), grain), strict=True))
    if STEPS in in_phase:
        against = baseline.steps.get(phase) if baseline else None
        row |= _steps(tally.steps.get(phase, Counter()), against)
    return row | {
        name: in_phase[name].mean() for name in in_phase if name not in row and name != STEPS
    }


def _steps(tallied: Counter[float], baseline: Counter[float] | None) -> dict[str, float]:
    values = np.array(sorted({*tallied, *(baseline or ())}))
    counts = np.array([tallied[value] for value in values], float)
    median, low, high = quantiles(values[counts > 0], counts[counts > 0], [0.5, 0.25, 0.75])
    row = {"steps_median": median, "steps_q1": low, "steps_q3": high}
    if baseline:
        row["steps_p"] = mann_whitney(
            counts, np.array([baseline[value] for value in values], float)
        )
    return row
