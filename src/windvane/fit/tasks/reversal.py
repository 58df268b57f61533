"""Reversal learning: its files, its models and its curves."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from windvane.errors import Error
from windvane.fit.data.coding import (
    BINARY,
    FLAGS,
    WORST_FIRST,
    Layout,
    Role,
    Scheme,
    listed,
    option,
)
from windvane.fit.data.people import Person, Remarks
from windvane.fit.data.trials import Trials
from windvane.fit.models.agents import (
    HABITS,
    SIGNED_HABITS,
    Piece,
    candidate,
    counting_agents,
    hazard,
    information,
    recent,
)
from windvane.fit.models.base import ChoiceModel
from windvane.fit.models.parameters import Link, Parameter
from windvane.fit.models.rivals.reversal import rivals
from windvane.fit.tasks.base import Models, Task, blanked, completed, indices
from windvane.fit.tasks.behaviour import Behaviour, learning_curve, mean_where, runs_of
from windvane.worlds.base import World
from windvane.worlds.reversal import HINT, HINTED, LOSS, START, WIN, Reversal

AROUND = range(-4, 12)  # trials since a reversal
_RELIABILITY = Piece(
    {"reliability": Parameter(0.5, 0.999, 0.8, 1)},
    {
        f"A.feedback.win.{chosen}.{better}": (
            "reliability" if chosen == better else lambda reliability: 1 - reliability
        )
        for chosen in "01"
        for better in "01"
    },
)


_BANDIT = "For more options, or for amounts, use --task bandit."
_ROLES = {
    "choice": Role(
        ("choice", "response", "action"), (0.0, 1.0, 2.0), True, (2, 3), otherwise=_BANDIT
    ),
    "outcome": Role(
        ("outcome", "reward", "feedback"),
        (0.0, 1.0, 2.0, 3.0),
        True,
        (2, 4),
        otherwise=_BANDIT,
        order=WORST_FIRST,
    ),
    "better": Role(("better",), BINARY),
    "correct": Role(("correct",), BINARY),
    **FLAGS,
}
_REITER = Layout(
    "Reiter",
    (("S", "A", "R"),),
    columns={"choice": "A", "outcome": "R", "better": "S"},
    codes={"choice": (1.0, 2.0), "outcome": (-1.0, 1.0), "better": (1.0, 2.0)},
)
_HBAYESDM = [
    Layout(
        "hBayesDM",
        (("subjID", "choice", "outcome"),),
        codes={"choice": (1.0, 2.0), "outcome": (-amount, amount)},
        by_codes=True,
    )
    for amount in (1.0, 25.0)
]


class ReversalTask(Task):
    """The published layouts are those of Marković, Reiter and Kiebel (2019), and of hBayesDM."""

    roles, layouts = _ROLES, (_REITER, *_HBAYESDM)
    usual_models = (
        "active-inference", "no-forgetting", "no-habits", "hidden-state", "recency",
        "dual-rw-trace", "fading-trace",
    )  # fmt: skip

    def read(
        self, people: Sequence[Person], scheme: Scheme, remarks: Remarks
    ) -> tuple[Self, list[Trials]]:
        used = any((own.columns["choice"] == HINT).any() for own in people)
        world = Reversal(hints=used or len(scheme.codes.get("choice", ())) > HINT)
        task = self if self.given else dataclasses.replace(self, world=world)
        return task, [task._trials(person, people, scheme) for person in people]

    def _trials(self, person: Person, people: Sequence[Person], scheme: Scheme) -> Trials:
        columns = person.columns
        choice, outcome = columns["choice"], columns["outcome"]
        complete = completed(person, choice, outcome)
        hinted, told = choice == HINT, outcome >= HINTED - LOSS
        for role, wrong in (
            ("choice", hinted & (~told | (not self.world.hints))),
            ("outcome", told & ~hinted),
        ):
            if (wrong & complete).any():
                raise Error(
                    f"{person.cell(role, wrong & complete)}: {_no_hint(role, people, scheme)}"
                )
        seen = indices([np.full(len(choice), START), LOSS + outcome], complete)
        better = columns.get("better")
        if better is None and "correct" in columns:
            better = np.where(hinted, outcome + LOSS - HINTED, 1.0 * (choice == columns["correct"]))
            better[~complete | (~hinted & np.isnan(columns["correct"]))] = np.nan
        extras = {}
        if better is not None and not np.isnan(better).all():
            extras["state"] = pd.Series(better).ffill().bfill().to_numpy(np.int64)
        return Trials(
            seen[..., None], indices([choice], complete), 1.0 * (seen[:, 1] == WIN), extras
        )

    def columns(self, trials: Trials) -> dict[str, Any]:
        missed = trials.actions[:, 0] < 0
        columns = {"choice": trials.actions[:, 0], "outcome": trials.outcomes[:, 1, 0] - LOSS}
        return {
            **blanked(columns, missed),
            **({"better": trials.extras["state"]} if "state" in trials.extras else {}),
        }

    def built_in_models(self) -> Models:
        world = self.world
        base = Piece({"precision": Parameter(0, 100, 10, 0.8)})
        if world.hints:
            worth: dict[str, Link] = {f"C.feedback.hint{i}": "hint_value" for i in range(2)}
            base += Piece({"hint_value": Parameter(-3, 2, 0.3, 0.4)}, worth)
        inferring = base + hazard("better", 2) + HABITS
        family = {"hidden-state": inferring + _RELIABILITY, "hidden-state-known": inferring}
        if world.hints:
            family["hidden-state-information"] = family["hidden-state"] + information(
                "information_gain"
            )

        def builder(pieces: Piece) -> Callable[[], ChoiceModel]:
            return lambda: candidate(world.model(hidden_state=True), pieces)

        return {
            **counting_agents(world.model(), base + _optimism(world), HABITS),
            **{name: builder(pieces) for name, pieces in family.items()},
            "recency": lambda: candidate(
                world.model(), base + _optimism(world) + recent("B") + SIGNED_HABITS
            ),
            **rivals(world),
        }

    def behaviour(self, trials: Trials) -> Behaviour:
        """Staying after a win and a loss, and choosing the newly better option around reversals."""
        choice, seen = trials.actions[:, 0], trials.outcomes[:, 1, 0]
        chose = (choice >= 0) & (choice != HINT)
        stayed, paired = choice[1:] == choice[:-1], chose[1:] & chose[:-1]
        paired &= trials.scored[1:, 0] & (np.diff(runs_of(trials)) == 0)
        found = learning_curve(trials) | {
            ("stay", result): mean_where(stayed, paired & (seen[:-1] == outcome))
            for result, outcome in (("win", WIN), ("loss", LOSS))
        }
        if (better := trials.extras.get("state")) is not None:
            reversals = np.flatnonzero(np.diff(better)) + 1
            for since in AROUND:
                kept = reversals[(reversals + since >= 0) & (reversals + since < len(choice))]
                right = choice[kept + since] == better[kept]
                found["reversal", str(since)] = mean_where(right, chose[kept + since])
        return found

    def as_met(self, trials: Trials) -> tuple[World, int | Trials]:
        world, like = self.world, super().as_met(trials)[1]
        if (better := trials.extras.get("state")) is None:
            return world, like
        choice, won = trials.actions[:, 0], trials.outcomes[:, 1, 0] == WIN
        reliability = mean_where(won == (choice == better), (choice >= 0) & (choice != HINT))
        return dataclasses.replace(
            world,
            reliability=world.reliability if np.isnan(reliability) else reliability,
            first=int(better[0]),
            change_at=(np.flatnonzero(np.diff(better)) + 1).tolist(),
            timing="periodic",
        ), like


def _no_hint(role: str, people: Sequence[Person], scheme: Scheme) -> str:
    """What is most likely meant by a code that would be a hint, in a trial that is not one."""
    held = {
        role: np.unique(np.concatenate([own.columns[role] for own in people]))
        for role in ("choice", "outcome")
    }
    codes = scheme.codes.get(role, _ROLES[role].codes or ())
    used = [codes[int(index)] for index in held[role][~np.isnan(held[role])]]
    if len(used) <= 2:
        order = "the two options" if role == "choice" else "a loss and a win"
        pair = listed(used if len(used) == 2 else (1.0, 2.0))
        declare = option("codes", role, pair)
        return f"{listed(used[-1:])} is not one of {order}. Declare those, in order: {declare}"
    if HINT in held["choice"] and (held["outcome"] >= HINTED - LOSS).any():
        return (
            "a hint is choice 2 with outcome 2 or 3, but this trial has only one of those. Mend "
            f"it. {_BANDIT}"
        )
    return (
        f"the column holds {listed(used)}, but reversal learning has two options, which win or "
        f"lose. {_BANDIT} If one code marks a missed trial, add --missing CODE and "
        f"--codes {role}=A,B for the other two."
    )


def _optimism(world: Reversal) -> Piece:
    """Prior counts of 2 optimism on a win and the rest of 2 on a loss, for each option."""
    links: dict[str, Link] = {
        "B.feedback.win.start": lambda optimism: 2 * optimism,
        "B.feedback.loss.start": lambda optimism: 2 - 2 * optimism,
    }
    if world.hints:  # by what a trial holds in store: two losses, one win, or two
        by_wins: list[Link] = [
            lambda optimism: (1 - optimism) ** 2,
            lambda optimism: 2 * optimism * (1 - optimism),
            lambda optimism: optimism**2,
        ]
        links = {f"B.feedback.{effect}": by_wins[effect // 2] for effect in range(6)}
    return Piece({"optimism": Parameter(0.001, 0.999, 0.6, 0.7)}, links)
