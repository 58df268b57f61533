"""Parameters that differ by condition, for people who are fitted one at a time.

Each term within people adds a parameter to each person. The parameters are a person's values in
some anchor conditions, each with the usual bounds and prior. For categories those are the levels,
as far as the formula leaves them free. For a quantity they are the person's mean, less and plus one
standard deviation. In any other condition, the unbounded z follows from the anchors' linearly.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from windvane._jit import Floats2, Floats3, Ints
from windvane.errors import Error
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.formula import Factor, Question, Term
from windvane.estimate.groups.design import Coded, cells_of, code_factor, formula_matrix, label
from windvane.estimate.parameters import Parameter, Space
from windvane.estimate.search.person import Estimate

_MOST_CONDITIONS = 4096
_SCORES = (-1, 1, 0, -2, 2)  # where a quantity's anchors may be, in standard deviations
_FAR = 30.0  # in z


@dataclass(frozen=True)
class InConditions:
    """A person's trials, with `weights[cell, anchor]` from the anchors' z to each cell's."""

    trials: Any
    cell_of: Ints
    weights: Floats2

    def __len__(self) -> int:
        return len(self.trials)

    @property
    def scored(self) -> Any:
        """As `Responses` has it."""
        return self.trials.scored

    @property
    def choices(self) -> int:
        """Likewise."""
        return self.trials.choices

    def first(self, trials: int) -> Self:
        """Likewise."""
        return replace(self, trials=self.trials.first(trials), cell_of=self.cell_of[:trials])


class ByCondition:
    """A model, with the anchors of some formulas for its parameters."""

    def __init__(self, model: Likelihood, question: Question) -> None:
        self.model, people = model, list(question.values)
        terms = [question.terms_of(name) for name in model._space.names]
        factors = dict.fromkeys(factor for each in terms for term in each for factor in term)
        columns = list(dict.fromkeys(factor.column for factor in factors))
        cells, cell_of = cells_of(
            columns, [(question.lengths[p], question.values[p]) for p in people]
        )
        coded = {factor: _within(factor, cells) for factor in factors}
        found = [_anchored(each, coded, len(cells)) for each in terms]
        self.anchors = [
            (n, anchor)
            for n, (anchors, _) in zip(model._space.names, found, strict=True)
            for anchor in anchors
        ]
        self._parameter_of = np.array([model._space.names.index(name) for name, _ in self.anchors])
        declared = model._space.declared
        self._space = Space(
            {f"{n}[{a}]" if a else n: Parameter(**declared[n]) for n, a in self.anchors}
        )
        weights, person = np.hstack([each for _, each in found]), cells.index.get_level_values(0)
        self._people = {name: (cell_of[i], weights[person == i]) for i, name in enumerate(people)}

    def prepared(self, person: str, trials: Responses) -> InConditions:
        """A person's trials, as `likelihood` takes them."""
        return InConditions(trials, *self._people[person])

    def values(self, trials: InConditions, x: Floats2) -> Floats3:
        """The model's parameters `[batch, cell, parameter]` from the anchors' `x[batch]`."""
        z = self._space.z_of_x(x).clip(-_FAR, _FAR)[:, None] * trials.weights
        return self.model._space.x_of_z(
            np.add.reduceat(z, np.unique(self._parameter_of, return_index=True)[1], axis=2)
        )

    def likelihood(
        self, choices: InConditions, conditions: None = None
    ) -> Callable[[Any], Floats3]:
        """As `Likelihood` has it."""
        score = self.model.likelihood(choices.trials, choices.cell_of)
        return lambda x: score(self.values(choices, np.asarray(x, float)))

    def _guessing(self, trials: InConditions) -> Floats2 | None:
        return self.model._guessing(trials.trials)

    def without_unmet(self, trials: InConditions, estimate: Estimate) -> Estimate:
        """With NaN for the anchors that none of a person's trials depends on."""
        unmet = ~(np.abs(trials.weights) > 1e-9).any(axis=0)
        names = set(np.array(self._space.names)[unmet])
        x, low, high = np.where(unmet, np.nan, [estimate.x, estimate.low, estimate.high]).tolist()
        at_bound, ridge = (
            [name for name in flagged if name not in names]
            for flagged in (estimate.at_bound, estimate.ridge)
        )
        return replace(estimate, x=x, low=low, high=high, at_bound=at_bound, ridge=ridge)

    def rows(self, estimate: Estimate) -> list[tuple[str, str, float, float, float]]:
        """The condition, name, estimate and interval of each anchor that is one of several."""
        ends = zip(self.anchors, estimate.x, estimate.low, estimate.high, strict=True)
        return [
            (anchor, name, x, low, high)
            for (name, anchor), x, low, high in ends
            if anchor and not np.isnan(x)
        ]


def _within(factor: Factor, cells: pd.DataFrame) -> Coded:
    """A quantity is standardised for each person, so that no fit depends on another's values."""
    coded = code_factor(factor, cells)
    if factor.cluster or not coded.within:
        raise Error(f"An effect of {factor.column} between people needs --method hierarchical.")
    if coded.levels:
        return coded
    by_person = cells[factor.column].astype(float).groupby(level=0)
    scores = (
        cells[factor.column].astype(float) - by_person.transform("mean")
    ) / by_person.transform("std")
    return replace(coded, values=scores.fillna(0).to_numpy() ** factor.power)


def _anchored(
    terms: Sequence[Term], coded: Mapping[Factor, Coded], cells: int
) -> tuple[list[str], Floats2]:
    """The anchors' names, and `weights[cell, anchor]`."""
    if not (
        used := {factor: each for factor, each in coded.items() if any(factor in t for t in terms)}
    ):
        return [""], np.ones((cells, 1))
    levels: dict[str, Sequence[str | int]] = {
        f.column: each.levels or _SCORES for f, each in used.items()
    }
    if np.prod([*map(len, levels.values())], dtype=float) > _MOST_CONDITIONS:
        raise Error(
            f"{', '.join(levels)} have too many combinations; the limit is {_MOST_CONDITIONS:,}."
        )
    grid = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))

    def extended(factor: Factor, each: Coded) -> Coded:
        if not each.levels:
            return replace(each, values=np.append(each.values, grid[factor.column] ** factor.power))
        codes = np.append(each.values.codes, grid[factor.column].map(each.levels.index))
        return replace(each, values=pd.Categorical(codes, range(len(each.levels))))

    rows = np.arange(cells + len(grid))
    matrix = formula_matrix(terms, {f: extended(f, each) for f, each in used.items()}, rows, rows)[
        0
    ]
    chosen: list[int] = []
    for row in range(cells, len(matrix)):
        if np.linalg.matrix_rank(matrix[[*chosen, row]]) > len(chosen):
            chosen.append(row)
    names = [
        ",".join(
            f"{c}={v}" if isinstance(v, str) else f"{c}={label(float(v))}sd"
            for c, v in grid.iloc[row - cells].items()
        )
        for row in chosen
    ]
    weights = matrix[:cells] @ np.linalg.pinv(matrix[chosen])
    return [name.replace(" ", "_") for name in names], np.where(np.abs(weights) < 1e-9, 0, weights)
