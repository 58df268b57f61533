"""Which columns hold what is seen and done at each step of a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from windvane._jit import Ints
from windvane._settings import FINITE
from windvane.errors import Error, shown
from windvane.experiment.coding import codes_of, folded
from windvane.experiment.roles import WHO_AND_WHEN, Role
from windvane.experiment.trials import NONE
from windvane.model import Axis, Model
from windvane.model.axis import names_axis
from windvane.study.design import spelt, table

MAX_STEPS = 1_000


@dataclass
class Steps:
    """The map from columns to a model's outcomes and actions.

    Attributes:
        labels: For each column with codes, what they stand for.
        seen: By step and modality: a column, or the index of an outcome that never varies.
        done: By move, and place among the controlled factors: a column.
        offers: By move: the column that lists the actions on offer.
        graded: The modality that is graded at the last step, and its column.
        rating: The step at which a number is given, its column, the factor that it is about, and
            what each of that factor's states is worth.
    """

    model: Model
    moves: int
    roles: dict[str, Role] = field(default_factory=dict)
    labels: dict[str, Sequence[str]] = field(default_factory=dict)
    seen: dict[tuple[int, int], str | int] = field(default_factory=dict)
    done: dict[tuple[int, int], str] = field(default_factory=dict)
    offers: dict[int, str] = field(default_factory=dict)
    graded: tuple[int, str] | None = None
    rating: tuple[int, str, int, tuple[float, ...]] | None = None

    @classmethod
    def described(cls, model: Model, written: object, codes: Mapping[str, Any]) -> "Steps":
        """From a file's `[[steps]]`, and those of its `[codes]` that are given by label."""
        if not isinstance(written, list) or not 2 <= len(written) <= MAX_STEPS:
            raise Error(
                "Write [[steps]] for each choice in a trial, and once more for its outcome."
            )
        keys = ("outcomes", "always", "actions", "available", "graded", "rating")
        given = [spelt(step, keys, "[[steps]]") for step in written]
        steps = cls(model, len(given) - 1)
        for part in (
            steps._actions,
            steps._outcomes,
            steps._rating,
        ):  # a column's codes are its action's, if any
            for number, step in enumerate(given):
                try:
                    part(number, step, codes)
                except Error as error:
                    raise Error(f"Step {number + 1}: {error}") from None
        if idle := set(map(folded, codes)) - set(map(folded, steps.labels)):
            raise Error(f"[codes] has {min(idle)!r}, which no step reads by label.")
        return steps

    def _actions(self, move: int, step: Mapping[str, Any], codes: Mapping[str, Any]) -> None:
        model, given = self.model, step.get("actions", {})
        controlled = [model.factors[f] for f in model.controlled]
        if move == self.moves:
            if given or "available" in step:
                raise Error("The last step only shows what came of the last choice. Add another.")
            return
        if isinstance(given, str) and len(controlled) == 1:
            given = {controlled[0].name: given}
        names = names_axis("the model", controlled)
        by_place = {
            names.find(n, "controlled factor"): c for n, c in table(given, "actions").items()
        }
        for place, factor in enumerate(controlled):
            if place not in by_place:
                raise Error(f'Name the column of its choice: actions = {{ {factor.name} = "..." }}')
            axis = model.actions[model.controlled[place]]
            self.done[move, place] = column = self._column(by_place[place], axis, codes)
            self.roles[column] = replace(self.roles[column], response=move == 0)
        if "available" in step:
            if len(controlled) > 1:
                raise Error("available needs a model in which only one factor is controlled.")
            self.offers[move] = self._role(
                step["available"], Role((), None, False, (), "list", True)
            )

    def _outcomes(self, number: int, step: Mapping[str, Any], codes: Mapping[str, Any]) -> None:
        modalities = self.model._seen
        for key in "outcomes", "always", "graded":
            for name, value in table(step.get(key, {}), key).items():
                m = names_axis("the model", modalities).find(name, "modality")
                if (number, m) in self.seen:
                    raise Error(f"The modality {name!r} is given twice. Remove one.")
                if key == "always":
                    self.seen[number, m] = modalities[m].find(str(value), "outcome")
                elif key == "outcomes":
                    self.seen[number, m] = self._column(value, modalities[m], codes)
                elif number < self.moves or self.graded or len(modalities[m]) < 2:
                    raise Error(
                        "One modality can be graded, at the last step, between two outcomes."
                    )
                else:
                    self.seen[number, m] = len(modalities[m]) - 1
                    self.graded = m, self._role(value, Role((), required=True, sizes=()))

    def _rating(self, number: int, step: Mapping[str, Any], _: Mapping[str, Any]) -> None:
        if "rating" not in step:
            return
        given = spelt(step["rating"], ("column", "factor", "values"), "rating")
        if self.rating or len(given) < 3:
            raise Error("A trial may have one rating, with a column, a factor and its values.")
        f = names_axis("the model", self.model.factors).find(str(given["factor"]), "factor")
        factor, values = self.model.factors[f], [0.0] * len(self.model.factors[f])
        for label, value in table(given["values"], "A rating's values").items():
            values[factor.find(label, "state")] = FINITE(f"The value of {label}", value)
        column = self._role(given["column"], Role((), required=True, sizes=(), response=True))
        self.rating = number, column, f, tuple(values)

    def _role(self, column: Any, role: Role) -> str:
        if not isinstance(column, str) or not folded(column) or folded(column) in WHO_AND_WHEN:
            raise Error(
                f"Expected the name of a column of choices or outcomes, not {shown(column)}."
            )
        name = next((known for known in self.roles if folded(known) == folded(column)), column)
        if self.roles.setdefault(name, replace(role, names=(name,))).kind != role.kind:
            raise Error(f"The column {name!r} is read in two ways. Give each its own.")
        return name

    def _column(self, column: Any, axis: Axis, codes: Mapping[str, Any]) -> str:
        coded = next(
            (given_codes for name, given_codes in codes.items() if folded(name) == folded(column)),
            None,
        )
        known = next(
            (
                given_codes
                for name, given_codes in self.labels.items()
                if folded(name) == folded(column)
            ),
            None,
        )
        labels = known or [axis.labels[axis.find(label, "label")] for label in coded or axis.labels]
        given_codes = codes_of(coded.values() if coded else labels)
        if len(set(given_codes)) < len(given_codes):
            raise Error(f"The codes of {column!r} must differ, and not just in letter case.")
        name = self._role(
            column,
            Role(
                (),
                given_codes,
                True,
                (len(given_codes),),
                otherwise=_BY_LABEL,
                order=f"for {', '.join(labels)}",
            ),
        )
        self.labels[name] = labels
        for label in labels:
            axis.find(label, f"label of the column {name!r}, as a label")
        return name

    def indices(self, column: str, axis: Axis) -> Ints:
        """For each code of a column, its place on an axis; and last, for a blank, -1."""
        return np.array([*(axis.find(label, "label") for label in self.labels[column]), NONE])


_BY_LABEL = "In the task file's [codes], give each label its code: NAME = { LABEL = CODE, ... }."
