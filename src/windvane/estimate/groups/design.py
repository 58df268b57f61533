"""A formula and its data as matrices.

In a cell c of person i, a parameter's unbounded value is

    z = basis[i, c] @ w[i],    w[i] ~ Normal(loadings[i] @ effects, spread^2)

A cell is a combination of the columns that vary within people. `basis` is 1 and then centred
contrasts, so no level is special; `basis @ loadings` is the formula's usual treatment coding.
"""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import helmert, qr

from windvane._jit import Floats2, Floats3, Ints
from windvane.errors import Error, match, shown
from windvane.estimate.formula import MAX_TERMS, Factor, Term

INTERCEPT = "Intercept"
FEWEST_PEOPLE, MAX_SLOPES = 3, 12
_COUNTERS = ("session", "block")  # numbers that name things
_USUAL_REFERENCES = ("control", "controls", "ctrl", "hc", "healthy", "placebo", "baseline", "pre")
People = Sequence[tuple[int, Mapping[str, Any]]]


@dataclass(frozen=True)
class Design:
    """Everything about a group model but the people's choices.

    Attributes:
        terms, units: Each effect's name, and what it is a change for.
        loadings: `[person, slope, term]`.
        basis: `[person, cell, slope]`. People with fewer cells repeat their last.
        cell_of: For each person, `[trial]`.
        cells: A row for each person's cell: indexed by their numbers, with the formula's columns.
        sources, source_of: What has a spread between people, and the one that each slope has.
        categories: The columns that were taken as categories, with their levels.
    """

    terms: list[str]
    units: list[str]
    loadings: Floats3
    basis: Floats3
    cell_of: list[Ints]
    cells: pd.DataFrame = field(repr=False)
    sources: list[str]
    source_of: Ints
    categories: dict[str, list[str]]


@dataclass(frozen=True)
class Coded:
    """A factor as numbers, for each row of the cells."""

    name: str
    values: Any  # standardised, or the number of a level
    levels: list[str] | None  # the reference first
    unit: str
    within: bool


def design_of(terms: Sequence[Term], people: People) -> Design:
    """`people` gives each person's number of trials, and each column's values `[trial]`."""
    if len(people) < FEWEST_PEOPLE:
        raise Error(f"A group model needs {FEWEST_PEOPLE} participants or more, not {len(people)}.")
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    cells, cell_of = cells_of(list(dict.fromkeys(factor.column for factor in factors)), people)
    coded = {factor: code_factor(factor, cells) for factor in factors}
    person, first = cells.index.get_level_values(0), cells.index.get_level_values(1) == 0
    sources, contrasts = _contrasts(terms, coded, len(cells))
    basis = np.hstack(contrasts)
    if basis.shape[1] > MAX_SLOPES:
        raise Error(
            f"{', '.join(sources[1:])} would give each person {basis.shape[1] - 1} slopes for each "
            f"parameter; the limit is {MAX_SLOPES - 1}. Use fewer levels or terms."
        )
    matrix, names, units = formula_matrix(
        terms, coded, np.arange(len(cells)), np.arange(len(cells))
    )
    _check_rank(matrix, names)
    # Each person's own covariates, in a few cells that between them show every slope.
    spanning = qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]]
    own, shown_cells = (
        np.repeat(np.flatnonzero(first), len(spanning)),
        np.tile(spanning, len(people)),
    )
    crossed = formula_matrix(terms, coded, own, shown_cells)[0].reshape(
        len(people), len(spanning), -1
    )
    loadings = np.linalg.pinv(basis[spanning]) @ crossed
    loadings[np.abs(loadings) < 1e-10] = 0
    if (between := np.linalg.matrix_rank(loadings[:, 0])) >= len(people):
        raise Error(
            f"The formula has {between} effects between people, which {len(people)} participants "
            "cannot estimate. Use fewer terms."
        )
    counts = np.bincount(person)
    rows = np.flatnonzero(first)[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
    return Design(
        names,
        units,
        np.ascontiguousarray(loadings),
        basis[rows],
        cell_of,
        cells,
        sources,
        np.repeat(np.arange(len(sources)), [each.shape[1] for each in contrasts]),
        {factor.column: own.levels for factor, own in coded.items() if own.levels},
    )


def cells_of(columns: list[str], people: People) -> tuple[pd.DataFrame, list[Ints]]:
    """Each person's combinations of some columns, and `[trial]` which holds."""
    places, cell_of = [], []
    rows: list[tuple[Any, ...]] = []
    for person, (length, own) in enumerate(people):
        numbers: dict[tuple[Any, ...], int] = {}
        trials = zip(range(length), *(own[column] for column in columns), strict=True)
        cell_of.append(np.array([numbers.setdefault(row[1:], len(numbers)) for row in trials]))
        places += [(person, cell) for cell in range(len(numbers))]
        rows += numbers
    index = pd.MultiIndex.from_tuples(places)
    return pd.DataFrame([list(row) for row in rows], index, columns, dtype=object), cell_of


def code_factor(factor: Factor, cells: pd.DataFrame) -> Coded:
    """A factor as a category or as a standardised quantity."""
    name, values = factor.column, cells[factor.column]
    if values.nunique() < 2:
        raise Error(f"{name} is {shown(values.iloc[0])} for everyone, so it can have no effect.")
    within = bool(values.groupby(level=0).nunique().max() > 1)
    numeric = all(isinstance(value, float) for value in values)
    if factor.power > 1 and not (numeric and values.nunique() > factor.power):
        raise Error(f"I({name}**{factor.power}) needs numbers, with over {factor.power} values.")
    named = factor.category is None and (name.casefold() in _COUNTERS or values.nunique() == 2)
    if numeric and not (factor.category or named):
        numbers = values.to_numpy(float)
        sample = numbers if within else values.groupby(level=0).first().to_numpy(float)
        mean, spread = sample.mean(), sample.std(ddof=1)
        unit = f"one SD of {name} ({spread:.3g}) from its mean ({mean:.4g})"
        if factor.power > 1:
            name, unit = f"{name}^{factor.power}", f"{unit}, to the power {factor.power}"
        return Coded(name, ((numbers - mean) / spread) ** factor.power, None, unit, within)
    ordered = sorted(set(values), key=lambda value: value if numeric else label(value).casefold())
    if len(levels := [label(value) for value in ordered]) > MAX_TERMS:
        raise Error(f"{name} has {len(levels)} categories; the limit is {MAX_TERMS}.")
    usual = next((level for level in levels if level.casefold() in _USUAL_REFERENCES), levels[0])
    reference = match(f"level of {name}:", factor.reference or usual, levels)
    levels.sort(key=lambda level: level != reference)
    codes = pd.Categorical([levels.index(label(value)) for value in values], range(len(levels)))
    return Coded(name, codes, levels, f"against {reference}", within)


def label(value: float | str) -> str:
    """A covariate's value as it is shown."""
    return f"{value:.12g}" if isinstance(value, float) else value


def _contrasts(
    terms: Sequence[Term], coded: Mapping[Factor, Coded], rows: int
) -> tuple[list[str], list[Floats2]]:
    """What varies within people, each with its columns of mean 0 and mean square 1."""

    def columns(own: Coded) -> Floats2:
        if own.levels:
            return np.sqrt(len(own.levels)) * helmert(len(own.levels)).T[own.values.codes]
        return ((own.values - own.values.mean()) / own.values.std())[:, None]

    def product(left: Floats2, right: Floats2) -> Floats2:
        return (left[:, :, None] * right[:, None]).reshape(rows, -1)

    found = {INTERCEPT: np.ones((rows, 1))}
    for term in terms:
        inner = [own for factor, own in coded.items() if factor in term and own.within]
        for size in range(1, len(inner) + 1):
            for some in itertools.combinations(inner, size):
                name = ":".join(own.name for own in some)
                found[name] = functools.reduce(product, map(columns, some))
    return list(found), list(found.values())


def formula_matrix(
    terms: Sequence[Term], coded: Mapping[Factor, Coded], between: Ints, within: Ints
) -> tuple[Floats2, list[str], list[str]]:
    """The formula's matrix, with each row made from one cell's person and another's conditions."""
    from formulaic import model_matrix

    # The library sees only names and levels of our own making.
    factors, owns = list(coded), list(coded.values())
    table = pd.DataFrame(
        {f"f{n}": own.values[within if own.within else between] for n, own in enumerate(owns)},
        index=range(len(between)),
    )
    products = [":".join(f"f{factors.index(factor)}" for factor in term) for term in terms]
    matrix = model_matrix(" + ".join(["1", *products]), table, context={})
    if matrix.shape[1] > MAX_TERMS:
        raise Error(f"The formula has {matrix.shape[1]} effects; the limit is {MAX_TERMS}.")
    names, units = [INTERCEPT], ["the reference levels, at the covariates' means"]
    for column in matrix.columns[1:]:
        parts = [
            (owns[int(n)], t, level)
            for n, t, level in re.findall(r"f(\d+)(?:\[(T\.)?(\d+))?", column)
        ]
        names.append(
            ":".join(
                f"{o.name}[{o.levels[int(level)]}]" if o.levels else o.name for o, _, level in parts
            )
        )
        changes = [
            f"{o.name} {o.levels[int(level)]} {o.unit}" if o.levels else o.unit
            for o, against, level in parts
            if against or not o.levels
        ]
        units.append(", by ".join(changes))
    return matrix.to_numpy(float), names, units


def _check_rank(matrix: Floats2, names: list[str]) -> None:
    for column, name in enumerate(names[1:], 1):
        weights = np.linalg.lstsq(matrix[:, :column], matrix[:, column])[0]
        if np.allclose(matrix[:, :column] @ weights, matrix[:, column], rtol=0, atol=1e-7):
            others = [names[i] for i in np.flatnonzero(np.abs(weights) > 1e-7)]
            cause = f"it follows exactly from {' and '.join(others)}" if others else "nobody has it"
            raise Error(
                f"The effect {name} cannot be estimated: {cause}. Drop a term from the formula."
            )
