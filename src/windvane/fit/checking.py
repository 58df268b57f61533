"""What fitted models do: their hidden variables, predictions and simulated behaviour."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats2, Ints
from windvane._running import Workers
from windvane.errors import unknown
from windvane.estimate.fitter import Key
from windvane.experiment import behaviour
from windvane.experiment.coding import as_cells
from windvane.experiment.tasks.base import Task, UnknownWorldError
from windvane.experiment.trials import Flags, Trials
from windvane.models.base import ChoiceModel
from windvane.models.playing import play_episodes, why_not_playable
from windvane.models.sitting import Sitting

REPEATS = 10  # simulations of each participant
_MOST_LEVELS, _BINS = 8, 10
_SUMMARY = ["measure", "condition", "by", "level", "value"]
Splits = Mapping[tuple[str, str], Flags]  # by column and level


@dataclass(frozen=True)
class Fitted:
    """One participant's fitted model.

    Attributes:
        x, conditions: `[condition, parameter]`, and `[trial]` which holds.
        number: Gives each participant their own random draws.
        task: If their behaviour is to be summed up, with no `people`, which a job need not carry.
    """

    model: ChoiceModel
    trials: Trials
    x: Floats2
    conditions: Ints
    seed: int
    number: int
    task: Task | None = None
    splits: Splits = field(default_factory=dict)


@dataclass(frozen=True)
class Checked:
    """What one fitted model does. Summaries are rows of `_SUMMARY`.

    Attributes:
        choice_nll: That of the choices alone.
        calibration: For each option on offer, or each number: what was predicted, and what came.
        unplayed: Why nothing was simulated, if that is so.
    """

    regressors: pd.DataFrame
    notices: list[str]
    choice_nll: float
    calibration: Floats2
    observed: list[tuple[Any, ...]]
    predicted: list[tuple[Any, ...]]
    simulated: list[tuple[Any, ...]]
    unplayed: str


def splits_of(people: Mapping[str, Trials], by: Sequence[str]) -> dict[str, Splits]:
    """For each person, their trials at each level of some columns. Many numbers are put in bins."""
    found: dict[str, dict[tuple[str, str], Flags]] = {name: {} for name in people}
    first, ends = next(iter(people.values())), np.cumsum([*map(len, people.values())])
    for name in by:
        if (title := first.find(name)) is None:
            raise unknown("column for --by:", name, first.columns)
        values = pd.Series(np.concatenate([trials.columns[title] for trials in people.values()]))
        if values.dtype.kind in "if" and values.nunique() > _MOST_LEVELS:
            bins = values.groupby(pd.qcut(values, 5, labels=False, duplicates="drop"))
            levels = {f"{each.min():.3g} to {each.max():.3g}": each.index for _, each in bins}
        else:
            groups = values.replace("", None).groupby(values)
            levels = {as_cells(each)[0]: each.index for _, each in groups if each.notna().all()}
        if len(levels) > 3 * _MOST_LEVELS:
            raise unknown(f"column for --by, with at most {3 * _MOST_LEVELS} levels:", name, ())
        for level, rows in levels.items():
            for splits, kept in zip(
                found.values(), np.split(values.index.isin(rows), ends[:-1]), strict=True
            ):
                splits[title, level] = kept
    return dict(found)


def check(fitted: Fitted) -> Checked:
    """Replay a person's trials at their estimates and, if the world is known, play them again."""
    model, trials = fitted.model, fitted.trials
    sitting = Sitting(model, [trials], [fitted.conditions], noting=True)
    scores, predictions = sitting.scores(fitted.x[None])[0], sitting.trial.predictions
    trial, move = made = np.nonzero(trials.scored)
    table = {
        **{
            role: trials.columns[role][trial]
            for role in ("session", "block")
            if role in trials.columns
        },
        "trial": trials.numbers[trial],
        "move": move,
        "action": trials.actions[made],
        "log_probability": scores[made],
        **{name: values[made] for name, values in sitting.occupant.regressors().items()},
    }
    number = next(
        (
            trials.find(n)
            for n in ("response", "rt", "rt1")
            if n.rstrip("1") in model._explains and trials.find(n)
        ),
        None,
    )
    given = behaviour.responses_of(trials, number)
    with np.errstate(divide="ignore"):
        choice_nll = -np.log(predictions[trial, move, trials.actions[made]]).sum()
    wanted = slice(-1) if "choice" in model._explains else slice(-1, None)
    pairs = np.column_stack(
        [each[trials.scored[:, 0], wanted].ravel() for each in (predictions[:, 0], given)]
    )
    observed, predicted, simulated, unplayed = [], [], [], ""
    if task := fitted.task:
        measures = list(_measures(task, trials, number))
        observed = _summary(measures, given, fitted.splits)
        predicted = _summary(
            [m for m in measures if m.worth is None or m.worth.ndim > 1],
            predictions[:, 0],
            fitted.splits,
        )
        try:
            unplayed = why_not_playable(model, trials)
            simulated = [] if unplayed else _simulated(task, fitted, number)
        except UnknownWorldError as reason:
            unplayed = str(reason)
    calibration = pairs[~np.isnan(pairs).any(axis=1) & (pairs != 0).any(axis=1)]
    notices = sitting.occupant.notices()
    return Checked(
        pd.DataFrame(table),
        notices,
        choice_nll,
        calibration,
        observed,
        predicted,
        simulated,
        unplayed,
    )


def _measures(task: Task, trials: Trials, number: str | None) -> Iterator[behaviour.Measure]:
    yield from task.measures(trials)
    if number:
        yield behaviour.curve(trials, "response" if number == "response" else "time", None)


def _summary(
    measures: Sequence[behaviour.Measure], responses: Floats2, splits: Splits
) -> list[Any]:
    """A split has one mean for a whole curve."""
    rows = []
    for measure in measures:
        rows += [
            (measure.name, label, "", "", v)
            for label, v in zip(measure.labels, measure.means(responses), strict=True)
        ]
        whole = measure.is_curve and replace(measure, labels=[""], condition=0 * measure.condition)
        for split, kept in splits.items():
            each = whole or measure
            rows += [
                (measure.name, label, *split, v)
                for label, v in zip(each.labels, each.means(responses, kept), strict=True)
            ]
    return rows


def _simulated(task: Task, fitted: Fitted, number: str | None) -> list[Any]:
    """The summaries, averaged over simulations in the world that the participant met."""
    model, episodes = fitted.model, range(REPEATS * fitted.number, REPEATS * (fitted.number + 1))
    world = task.as_met(fitted.trials, model._learns)
    played = play_episodes(
        model, world, fitted.x, fitted.conditions, fitted.trials, fitted.seed, episodes
    )
    chooses = "choice" in model._explains  # otherwise the choices are the person's own
    each = [
        _summary(
            [m for m in _measures(task, trials, number) if chooses or m.worth is None],
            behaviour.responses_of(trials, number),
            {},
        )
        for trials in played
    ]
    values = np.array([[row[-1] for row in rows] for rows in each if len(rows) == len(each[0])])
    means = np.nansum(values, axis=0) / np.where(
        np.isnan(values).all(axis=0), np.nan, (~np.isnan(values)).sum(axis=0)
    )
    return [(*row[:-1], mean) for row, mean in zip(each[0], means, strict=True)]


def check_all(fitted: Mapping[Key, Fitted], workers: Workers) -> dict[Key, Checked]:
    """`check` for each."""
    ended = dict(workers.map(check, list(fitted.values()), "Checking the fitted models"))
    return {key: ended[position] for position, key in enumerate(fitted)}


def behaviour_tables(checked: Mapping[Key, Checked]) -> dict[str, pd.DataFrame]:
    """For the report: `predictions`, simulated `behaviour` and `calibration`.

    The people's own rows have no `model`.
    """
    people = {person: each.observed for (person, _), each in checked.items()}
    real = [(*row, person, None) for person, rows in people.items() for row in rows]
    tables = {}
    for name, part in ("predictions", "predicted"), ("behaviour", "simulated"):
        if rows := [(*row, *key) for key, each in checked.items() for row in getattr(each, part)]:
            table = pd.DataFrame(real + rows, columns=[*_SUMMARY, "participant", "model"])
            tables[name] = table if name == "predictions" else table[table["by"] == ""]
    binned = []
    for model in dict.fromkeys(model for _, model in checked):
        pairs = np.vstack([each.calibration for key, each in checked.items() if key[1] == model])
        frame = pd.DataFrame(pairs, columns=["predicted", "observed"])
        bins = frame.groupby(
            frame["predicted"].rank(method="first", pct=True).mul(_BINS).apply(np.ceil)
        )
        binned.append(bins.mean().assign(model=model))
    calibration = pd.concat(binned, ignore_index=True)
    return tables | ({"calibration": calibration} if len(calibration) else {})
