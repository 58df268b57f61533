"""Go/no-go learning, to win and to avoid losing: its files, its models and its accuracies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from windvane.errors import Error
from windvane.fit.data.coding import BINARY, FLAGS, WORST_FIRST, Layout, Role, Scheme, code_of
from windvane.fit.data.people import Person, Remarks
from windvane.fit.data.table import each_cell
from windvane.fit.data.trials import NONE, Trials
from windvane.fit.models.agents import pressing_agents
from windvane.fit.models.rivals.fading import FADING, LEARNING, PRESSING, TRACE, fading
from windvane.fit.models.rivals.pavlovian import pavlovian
from windvane.fit.tasks.bandit import BanditTask, choice_trials, stimuli_of
from windvane.fit.tasks.base import Models, blanked, completed
from windvane.fit.tasks.behaviour import Behaviour, curve, mean_where, runs_of, staying
from windvane.worlds.base import World

_HOLD_FIRST = "holding back and then pressing"
_ROLES = {
    "choice": Role(
        ("choice", "key_pressed", "response", "action"), BINARY, required=True, order=_HOLD_FIRST
    ),
    "outcome": Role(
        ("outcome", "reward", "feedback"), required=True, sizes=(3,), order=WORST_FIRST
    ),
    "stimulus": Role(("stimulus", "cue"), required=True, sizes=(), kind="text", several=True),
    "valence": Role(("valence",), (-1.0, 1.0), order="first that of trials which can cost"),
    "better": Role(("better",), BINARY, order=_HOLD_FIRST),
    **FLAGS,
}
_CONDITIONS = ("go to win", "go to avoid", "no-go to win", "no-go to avoid")


class GoNoGoTask(BanditTask):
    """A choice is 0 to hold back and 1 to press. A valence is -1 or 1: it can cost, or can pay."""

    roles, takes_range = _ROLES, False
    layouts = (Layout("hBayesDM", (("subjID", "cue", "keyPressed"),)),)
    usual_models = (
        "active-inference",
        "no-habits",
        "slow-habits",
        "fading-trace",
        "fading",
        "pavlovian",
    )

    @property
    def plain_options(self) -> dict[str, Any]:
        return {}

    def read(
        self, people: Sequence[Person], scheme: Scheme, remarks: Remarks
    ) -> tuple[Self, list[Trials]]:
        amounts = [p.columns["outcome"] - ("outcome" in scheme.codes) for p in people]
        made = [completed(p, p.columns["choice"], a) for p, a in zip(people, amounts, strict=True)]
        costly = _costly(people, amounts, made, remarks)
        every, kinds = (
            np.concatenate([own[m] for own, m in zip(each, made, strict=True)])
            for each in (amounts, costly)
        )
        ends = np.array([_ends(every[kinds == kind], kind) for kind in (0, 1)])
        remarks.add(
            f"Rewards of 0 and 1 are the outcomes {ends[0, 0]:g} and {ends[0, 1]:g} where a trial "
            f"can pay, and {ends[1, 0]:g} and {ends[1, 1]:g} where it can cost."
        )
        found = []
        for person, amount, own, kind in zip(people, amounts, made, costly, strict=True):
            (low, high), choice = ends[kind].T, person.columns["choice"]
            stimuli, paid = stimuli_of(person, own, kind), (amount.clip(0), (-amount).clip(0))
            trials = choice_trials(choice, (amount - low) / (high - low), paid, stimuli, own)
            trials = replace(trials, restarts=person.restarts)
            better = person.columns.get("better")
            extras = {**trials.extras, "better": _better(trials) if better is None else better}
            found.append(replace(trials, extras=extras))
        most = max(int(trials.outcomes[:, 0, 0].max(initial=0)) for trials in found)
        return self._suited(found, stimuli=2 * (most // 2 + 1))

    def columns(self, trials: Trials) -> dict[str, Any]:
        columns, missed = super().columns(trials), trials.actions[:, 0] == NONE
        columns |= blanked({"valence": 1 - 2 * (trials.outcomes[:, 0, 0] % 2)}, missed)
        return columns | {name: trials.extras[name] for name in ["better"] if name in trials.extras}

    def built_in_models(self) -> Models:
        labels, learning = self.world.options, LEARNING | FADING | PRESSING
        return pressing_agents(self.world) | {
            "fading-trace": lambda: fading(labels, learning | TRACE),
            "fading": lambda: fading(labels, learning),
            "pavlovian": lambda: pavlovian(labels),
        }

    def behaviour(self, trials: Trials) -> Behaviour:
        """Pressing is easier to learn for a win, and holding back to avoid a loss."""
        better = trials.extras["better"] if "better" in trials.extras else _better(trials)
        right = np.where(np.isnan(better), np.nan, trials.actions[:, 0] == better)
        condition = 2 * (1 - better) + trials.outcomes[:, 0, 0] % 2
        accuracies = {
            ("accuracy", name): mean_where(right, trials.scored[:, 0] & (condition == number))
            for number, name in enumerate(_CONDITIONS)
        }
        return curve(trials, "correct", right) | staying(trials) | accuracies

    def as_met(self, trials: Trials) -> tuple[World, int | Trials]:
        return self.resampled(trials, self.world._interface.graded), trials


def _ends(outcomes: Any, costly: int) -> tuple[float, float]:
    """The worst and best outcome of a valence. If only one was met, the other is the usual one."""
    if len(outcomes) and np.ptp(outcomes):
        return outcomes.min(), outcomes.max()
    size = np.abs(outcomes).max(initial=0) or 1.0
    return (-size, 0.0) if costly else (0.0, size)


def _costly(
    people: Sequence[Person], amounts: Sequence[Any], made: Sequence[Any], remarks: Remarks
) -> list[Any]:
    """For each person, `[trial]`: 1 where it can cost. Without a column, the outcomes show it."""
    signs = [np.where(own, np.sign(amount), 0) for amount, own in zip(amounts, made, strict=True)]
    cues = [
        each_cell(person.columns["stimulus"], lambda cell: str(code_of(cell))) for person in people
    ]
    usual = pd.Series(np.concatenate(signs)).groupby(np.concatenate(cues)).sum()
    found = []
    for person, sign, cue, own in zip(people, signs, cues, made, strict=True):
        if (valence := person.columns.get("valence")) is not None:
            if (blank := own & np.isnan(valence)).any():
                raise Error(
                    f"{person.cell('valence', blank)} is blank. Fill it in for every choice."
                )
            if sign[valence == 0].sum() > 0 > sign[valence == 1].sum():
                raise Error(
                    f"{person.cell('valence', valence == 0)}: trials with this code pay, and the "
                    "others cost. Declare the code for costing first, with --codes valence=A,B"
                )
            found.append((valence == 0).astype(np.int64))
            continue
        remarks.add("Whether a stimulus can pay or can cost was told from its outcomes.")
        run = np.zeros(len(person)) if person.restarts is None else person.restarts.cumsum()
        by_cue = pd.Series(sign).groupby([run, cue])
        lowest, highest = by_cue.transform("min").to_numpy(), by_cue.transform("max").to_numpy()
        if (both := (lowest < 0) & (highest > 0)).any():
            raise Error(
                f"{person.cell('stimulus', both)}: this stimulus both pays and costs. If each "
                "block has its own, add --restart block. Otherwise name a column for it with "
                "--column valence=NAME, or use --task bandit."
            )
        told = np.where(lowest + highest == 0, usual.reindex(cue).to_numpy(), lowest + highest)
        found.append((told < 0).astype(np.int64))
    return found


def _better(trials: Trials) -> Any:
    """`[trial]`: the response that did better for its stimulus, or NaN if that cannot be told."""
    groups, choice = [runs_of(trials), trials.outcomes[:, 0, 0]], trials.actions[:, 0]
    held, pressed = (
        pd.Series(np.where(choice == response, np.asarray(trials.success), np.nan))
        .groupby(groups)
        .transform("mean")
        .fillna(0.5)
        .to_numpy()
        for response in (0, 1)
    )
    return np.where(held == pressed, np.nan, pressed > held)
