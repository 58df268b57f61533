"""A task that a file describes: its trials, its rival and its behaviour."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from windvane.fit.data import options
from windvane.fit.data.coding import FLAGS, Role, Scheme, codes_of, listed, option
from windvane.fit.data.people import Person, Remarks
from windvane.fit.data.trials import NONE, Trials, with_grades
from windvane.fit.models.rivals.fading import FADING, LEARNING, TRACE, fading
from windvane.fit.tasks.base import Models, Task
from windvane.fit.tasks.behaviour import Behaviour, mean_where
from windvane.model import Axis
from windvane.worlds.base import World

_SHOWN_ACTIONS = 8


@dataclass(frozen=True, eq=False)
class DescribedTask(Task):
    """A task of a user's own.

    Attributes:
        steps: Its `Steps`.
        goal: `[modality]`: the outcome on which a trial must end to succeed, or -1.
    """

    steps: Any = None
    goal: Any = None
    title: str = ""
    follows_people = True

    @property
    def name(self) -> str:
        return self.title

    @property
    def roles(self) -> Mapping[str, Role]:
        return self.steps.roles | {n: r for n, r in FLAGS.items() if n not in self.steps.roles}

    @property
    def usual_models(self) -> Sequence[str]:
        return [*self.own_models, *self.built_in_models()]

    @property
    def takes_range(self) -> bool:
        return self.steps.graded is not None

    @property
    def plain_options(self) -> dict[str, Any]:
        return {"outcome_range": self.outcome_range}

    def read(
        self, people: Sequence[Person], scheme: Scheme, remarks: Remarks
    ) -> tuple[Self, list[Trials]]:
        for name, labels in self.steps.labels.items():
            if (codes := people[0].tables[0].codes[name] if len(people[0]) else ()) != codes_of(
                labels
            ):
                pairs = [
                    f"{listed([code])} is {label}"
                    for code, label in zip(codes, labels, strict=False)
                ]
                remarks.add(f"In {name!r}, {', '.join(pairs[:20])}.")
            elif codes == tuple(range(len(labels))) and not any(
                (person.columns[name] == 0).any() for person in people
            ):
                from_one = ",".join(str(code + 1) for code in range(len(labels)))
                remarks.add(
                    f"Codes count from 0, which {name!r} never holds. If it counts from 1, as "
                    f"MATLAB does, give {option('codes', name, from_one)}."
                )
        found = [self._trials(person) for person in people]
        if not self.steps.graded:
            return self, found
        m, column = self.steps.graded
        amounts = [person.columns[column] for person in people]
        ended = [
            (t.actions[:, -1] != NONE) & ~np.isnan(a) for t, a in zip(found, amounts, strict=True)
        ]
        low, high = self.range_of(people, column, amounts, ended)
        remarks.add(f"Outcomes from {low:g} to {high:g} count as rewards from 0 to 1.")
        for at, (trials, amount, known) in enumerate(zip(found, amounts, ended, strict=True)):
            reward = np.where(known, (amount - low) / (high - low), 0.0)
            trials.outcomes[:, -1, m] = np.where(
                known, trials.outcomes[:, -1, m] - (reward < 1), NONE
            )
            found[at] = with_grades(replace(trials, success=reward), m)
        return replace(self, outcome_range=(low, high)), found

    def _trials(self, person: Person) -> Trials:
        steps, model = self.steps, self.steps.model

        def indices(column: str, axis: Axis) -> Any:
            return steps.indices(column, axis)[
                np.nan_to_num(person.columns[column], nan=-1).astype(int)
            ]

        actions = np.zeros((len(person), steps.moves), np.int64)
        made = np.ones(actions.shape, bool)
        for (move, place), column in steps.done.items():
            own = indices(column, axis := model.actions[model.controlled[place]])
            actions[:, move] = actions[:, move] * len(axis) + own
            made[:, move] &= own != NONE
        made &= (person.columns.get("missed", np.zeros(len(person))) != 1)[:, None]
        if (made != (reached := np.logical_and.accumulate(made, axis=1))).any():
            person.remark("Choices that follow a blank one in their trial were not used")
        outcomes = np.full((len(person), steps.moves + 1, len(model._seen)), NONE)
        there = np.column_stack([reached[:, 0], reached])
        for (step, m), source in steps.seen.items():
            own = indices(source, model.modalities[m]) if isinstance(source, str) else source
            outcomes[:, step, m] = np.where(there[:, step], own, NONE)
            if (there[:, step] & (own == NONE)).any():
                person.remark(f"A blank {source!r} after a choice counts as not seen")
        actions = np.where(reached, actions, NONE)
        last = outcomes[np.arange(len(person)), reached.sum(axis=1)]
        success = 1.0 * ((last == self.goal) | (self.goal < 0)).all(axis=1)
        return Trials(
            outcomes,
            actions,
            success if (self.goal >= 0).any() else None,
            available=self._offers(person, actions),
            sizes=(len(model._joint_actions), *map(len, model._seen)),
        )

    def _offers(self, person: Person, actions: Any) -> Any:
        steps, model = self.steps, self.steps.model
        available = np.ones((*actions.shape, len(model._joint_actions)), bool)
        for move, role in steps.offers.items() if len(person) else ():
            if role not in person.columns:
                raise person.tables[0].no_column(role)
            chosen, made = steps.done[move, 0], actions[:, move] != NONE
            codes = person.tables[0].codes[chosen]
            offers = options.listed_offers([person.columns[role]], codes)[0]
            own = options.offered(
                person, offers, codes, person.columns[chosen], made, (role, chosen)
            )
            available[:, move] = False
            available[:, move, steps.indices(chosen, model.actions[model.controlled[0]])[:-1]] = own
        return None if available.all() else available

    def columns(self, trials: Trials) -> dict[str, Any]:
        steps, model = self.steps, self.steps.model
        columns: dict[str, Any] = {}

        def write(column: str, axis: Axis, indices: Any) -> None:
            codes = np.full(len(axis) + 1, None, object)
            codes[steps.indices(column, axis)[:-1]] = [
                listed([c]) for c in steps.roles[column].codes
            ]
            columns.setdefault(column, codes[indices.clip(NONE)])

        taken = model._joint_actions[trials.actions][..., list(model.controlled)]
        for (move, place), column in steps.done.items():
            own = np.where(trials.actions[:, move] == NONE, NONE, taken[:, move, place])
            write(column, model.actions[model.controlled[place]], own)
        for (step, m), source in steps.seen.items():
            if isinstance(source, str):
                write(source, model.modalities[m], trials.outcomes[:, step, m])
        for move, column in steps.offers.items():
            role, axis = steps.done[move, 0], model.actions[model.controlled[0]]
            codes = np.array([listed([code]) for code in steps.roles[role].codes])
            flags = (
                np.ones((len(taken), len(axis)), bool)
                if trials.available is None
                else trials.available[:, move]
            )
            columns[column] = [
                ",".join(codes[own]) for own in flags[:, steps.indices(role, axis)[:-1]]
            ]
        if steps.graded:
            (low, high), seen = (
                self.outcome_range or (0, 1),
                trials.outcomes[:, -1, steps.graded[0]],
            )
            columns[steps.graded[1]] = np.where(
                seen == NONE, np.nan, low + (high - low) * np.asarray(trials.success)
            )
        return columns

    def built_in_models(self) -> Models:
        if not ((self.goal >= 0).any() or self.steps.graded):
            return {}
        actions, moves = self.steps.model._joint_action_axis().labels, self.steps.moves
        return {"fading-trace": lambda: fading(actions, LEARNING | FADING | TRACE, moves)}

    def behaviour(self, trials: Trials) -> Behaviour:
        """Its signature is how often each first action is taken."""
        actions = self.steps.model._joint_action_axis().labels[:_SHOWN_ACTIONS]
        first, scored = trials.actions[:, 0], trials.scored[:, 0]
        shares = {
            ("choice", name): mean_where(first == a, scored) for a, name in enumerate(actions)
        }
        return super().behaviour(trials) | shares

    def as_met(self, trials: Trials) -> tuple[World, int | Trials]:
        return self.resampled(trials, self.steps.graded[0] if self.steps.graded else -1), trials
