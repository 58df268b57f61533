"""Formulas and their data as matrices.

In a cell c of person i, a parameter's unbounded value is

    z = basis[i, c] @ w[i],    where w[i] varies about loadings[i] @ effects

A cell is a combination of the columns that vary within people. `basis` is 1 and then centred
contrasts, so no level is special; `basis @ loadings` is the formula's usual treatment coding.
The matrices cover every parameter's formula, and masks say which parts each parameter has.
"""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import helmert, qr

from windvane._jit import Floats, Floats2, Floats3, Ints
from windvane.errors import Error, match, shown
from windvane.estimate.formula import MAX_TERMS, Factor, Term

INTERCEPT = "Intercept"
FEWEST_PEOPLE, MAX_SLOPES, MAX_EFFECTS = 3, 12, 2000
_COUNTERS = ("session", "block")  # numbers that name things
_USUAL_REFERENCES = ("control", "controls", "ctrl", "hc", "healthy", "placebo", "baseline", "pre")
Mask = NDArray[np.bool_]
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
        clusters, cluster_of: The columns with random intercepts, and each term's one, or -1.
        levels, level_of: Those of the categories between people, and `[person, level]`, which is
            1 for a member, less the mean over the category's levels.
        has_term, has_source, has_level: `[term, parameter]`, and so on.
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
    clusters: list[str]
    cluster_of: Ints
    levels: list[str]
    level_of: Floats2
    has_term: Mask
    has_source: Mask
    has_level: Mask

    @property
    def contrasts(self) -> Floats2:
        """`[level, level]`: as `level_of`, for one who is in that level and average otherwise."""
        columns = np.array([level.partition("[")[0] for level in self.levels])
        alike = columns[:, None] == columns
        return np.eye(len(alike)) - alike / alike.sum(axis=0)

    def only(self, people: Sequence[int]) -> Self:
        """With the same effects, for some of the people. `cells` is left as it is."""
        names = "loadings", "basis", "level_of"
        rest: dict[str, Any] = {name: getattr(self, name)[list(people)] for name in names}
        return replace(self, cell_of=[self.cell_of[person] for person in people], **rest)


@dataclass(frozen=True)
class Coded:
    """A factor as numbers, for each row of the cells."""

    name: str
    values: Any  # standardised, or the number of a level
    levels: list[str] | None  # the reference first
    unit: str
    within: bool


def design_of(formulas: Sequence[Sequence[Term]], people: People) -> Design:
    """From each parameter's terms, and each person's number of trials and columns `[trial]`."""
    if len(people) < FEWEST_PEOPLE:
        raise Error(f"A group model needs {FEWEST_PEOPLE} participants or more, not {len(people)}.")
    factors = list(dict.fromkeys(factor for terms in formulas for t in terms for factor in t))
    cells, cell_of = cells_of(list(dict.fromkeys(factor.column for factor in factors)), people)
    coded = {factor: code_factor(factor, cells) for factor in factors}
    person = cells.index.get_level_values(0).to_numpy()
    first = np.flatnonzero(cells.index.get_level_values(1) == 0)
    for factor, each in coded.items():
        _check_levels(factor, each, person)
    slopes = [_contrasts(terms, coded, len(cells)) for terms in formulas]
    contrasts = {name: columns for each in slopes for name, columns in each.items()}
    basis = np.hstack(list(contrasts.values()))
    if basis.shape[1] > MAX_SLOPES:
        raise Error(
            f"{', '.join(list(contrasts)[1:])} would give each person {basis.shape[1] - 1} slopes "
            f"for each parameter; the limit is {MAX_SLOPES - 1}. Use fewer levels or terms."
        )
    source_of = np.repeat(np.arange(len(contrasts)), [c.shape[1] for c in contrasts.values()])
    has_source = _mask(list(contrasts), slopes)
    found = {
        terms: _effects(terms, coded, basis * has_source[source_of, k], first)
        for terms, k in {tuple(terms): k for k, terms in enumerate(formulas)}.items()
    }
    effects = {name: effect for each in found.values() for name, effect in each.items()}
    has_term = _mask(list(effects), [found[tuple(terms)] for terms in formulas])
    if has_term.sum() > MAX_EFFECTS:
        raise Error(
            f"The parameters have {has_term.sum():,} effects and random intercepts in all; the "
            f'limit is {MAX_EFFECTS:,}. Give the formula to some of them: "rate ~ (1 | family)".'
        )
    levels = [_levels(terms, coded, first) for terms in formulas]
    members = {name: column for each in levels for name, column in each.items()}
    clusters, counts = [factor.column for factor in factors if factor.cluster], np.bincount(person)
    return Design(
        terms=list(effects),
        units=[effect.unit for effect in effects.values()],
        loadings=np.stack([effect.loadings for effect in effects.values()], axis=2),
        basis=basis[first[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)],
        cell_of=cell_of,
        cells=cells,
        sources=list(contrasts),
        source_of=source_of,
        categories={f.column: c.levels for f, c in coded.items() if c.levels and not f.cluster},
        clusters=clusters,
        cluster_of=np.array(
            [clusters.index(e.cluster) if e.cluster else -1 for e in effects.values()]
        ),
        levels=list(members),
        level_of=np.reshape(list(members.values()), (-1, len(people))).T,
        has_term=has_term,
        has_source=has_source,
        has_level=_mask(list(members), levels),
    )


def _mask(names: list[str], held: Sequence[Mapping[str, object]]) -> Mask:
    return np.array([[name in each for name in names] for each in held], bool).T


@dataclass(frozen=True)
class _Effect:
    loadings: Floats2  # [person, slope]
    unit: str
    cluster: str = ""


def _effects(
    terms: Sequence[Term], coded: Mapping[Factor, Coded], basis: Floats2, first: Ints
) -> dict[str, _Effect]:
    """One formula's effects by name, once the data can tell them apart."""
    fixed, rows = [term for term in terms if not term[0].cluster], np.arange(len(basis))
    matrix, names, units = formula_matrix(fixed, coded, rows, rows)
    _check_rank(matrix, names)
    # Each person's covariates, in a few cells that between them show every slope.
    spanning = qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]]
    pairs = np.repeat(first, len(spanning)), np.tile(spanning, len(first))
    crossed = formula_matrix(fixed, coded, *pairs)[0].reshape(len(first), len(spanning), -1)
    loadings = np.linalg.pinv(basis[spanning]) @ crossed
    loadings[np.abs(loadings) < 1e-10] = 0
    between = loadings[:, 0]
    if (rank := np.linalg.matrix_rank(between)) >= len(first):
        raise Error(
            f"The formula has {rank} effects between people, which {len(first)} participants "
            "cannot estimate. Use fewer terms."
        )
    inverse = np.linalg.pinv(between)
    if (alone := np.flatnonzero((between * inverse.T).sum(axis=1) > 1 - 1e-9)).size:
        name = names[np.flatnonzero(np.abs(inverse[:, alone[0]]) > 1e-9)[-1]]
        raise Error(
            f"The effect {name} rests on a single participant, so it cannot be told from how "
            "people differ. Drop that term from the formula."
        )
    effects = {name: _Effect(loadings[..., t], units[t]) for t, name in enumerate(names)}
    for factor in (term[0] for term in terms if term[0].cluster):
        levels, column = coded[factor].levels or [], factor.column
        members = np.eye(len(levels))[coded[factor].values.codes[first]]
        if np.allclose(between @ (weights := inverse @ members), members):
            others = [n for n, w in zip(names[1:], weights[1:], strict=True) if abs(w).max() > 1e-9]
            raise Error(
                f"(1 | {column}) cannot be estimated: {column} follows exactly from "
                f"{' and '.join(others)}. Drop one of them from the formula."
            )
        for level, member in zip(levels, members.T, strict=True):
            intercept = np.outer(member, np.arange(basis.shape[1]) == 0)
            effects[f"1|{column}[{level}]"] = _Effect(intercept, "", column)
    return effects


def _levels(terms: Sequence[Term], coded: Mapping[Factor, Coded], first: Ints) -> dict[str, Floats]:
    """For each level of a formula's categories between people, its column of `level_of`."""
    return {
        f"{each.name}[{level}]": (each.values.codes[first] == number) - 1 / len(each.levels)
        for factor, each in coded.items()
        if each.levels and not (each.within or factor.cluster) and any(factor in t for t in terms)
        for number, level in enumerate(each.levels)
    }


def _check_levels(factor: Factor, coded: Coded, person: Ints) -> None:
    if not coded.levels:
        return
    name, sizes = factor.column, pd.Series(person).groupby(coded.values.codes).nunique()
    if factor.cluster and (coded.within or len(sizes) < 3):
        cause = "changes within people" if coded.within else "has only two levels"
        raise Error(f"{name} {cause}. In place of (1 | {name}), write C({name}).")
    if sizes.max() == 1:
        raise Error(
            f"No two participants have the same {name}, so its levels cannot be told from how "
            "people differ. Drop it from the formula or, if it is a quantity, write it plainly."
        )
    if sizes.min() == 1 and not factor.cluster:
        raise Error(
            f"Only one participant has {name} {shown(coded.levels[sizes.idxmin()])}, and a group "
            "of one cannot be told from how people differ. Join it to another, or leave them out."
        )


def cells_of(columns: list[str], people: People) -> tuple[pd.DataFrame, list[Ints]]:
    """Each person's combinations of some columns, and `[trial]` which holds."""
    places, cell_of = [], []
    rows: list[tuple[Any, ...]] = []
    for person, (length, held) in enumerate(people):
        numbers: dict[tuple[Any, ...], int] = {}
        trials = zip(range(length), *(held[column] for column in columns), strict=True)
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
    if len(levels := [label(value) for value in ordered]) > MAX_TERMS and not factor.cluster:
        raise Error(f"{name} has {len(levels)} categories; the limit is {MAX_TERMS}.")
    usual = next((level for level in levels if level.casefold() in _USUAL_REFERENCES), levels[0])
    reference = match(f"level of {name}:", factor.reference or usual, levels)
    levels.sort(key=lambda level: level != reference)
    codes = pd.Categorical(pd.Index(levels).get_indexer(values.map(label)), range(len(levels)))
    return Coded(name, codes, levels, f"against {reference}", within)


def label(value: float | str) -> str:
    """A covariate's value as it is shown."""
    return f"{value:.12g}" if isinstance(value, float) else value


def _contrasts(
    terms: Sequence[Term], coded: Mapping[Factor, Coded], rows: int
) -> dict[str, Floats2]:
    """What varies within people, each with its columns of mean 0 and mean square 1."""

    def columns(each: Coded) -> Floats2:
        if each.levels:
            return np.sqrt(len(each.levels)) * helmert(len(each.levels)).T[each.values.codes]
        return ((each.values - each.values.mean()) / each.values.std())[:, None]

    def product(left: Floats2, right: Floats2) -> Floats2:
        return (left[:, :, None] * right[:, None]).reshape(rows, -1)

    found = {INTERCEPT: np.ones((rows, 1))}
    for term in terms:
        inner = [each for factor, each in coded.items() if factor in term and each.within]
        for size in range(1, len(inner) + 1):
            for some in itertools.combinations(inner, size):
                name = ":".join(each.name for each in some)
                found[name] = functools.reduce(product, map(columns, some))
    return found


def formula_matrix(
    terms: Sequence[Term], coded: Mapping[Factor, Coded], between: Ints, within: Ints
) -> tuple[Floats2, list[str], list[str]]:
    """The formula's matrix, with each row made from one cell's person and another's conditions."""
    from formulaic import model_matrix

    # The library sees only names and levels of our making.
    factors, codings = list(coded), list(coded.values())
    table = pd.DataFrame(
        {
            f"f{n}": each.values[within if each.within else between]
            for n, each in enumerate(codings)
        },
        index=range(len(between)),
    )
    products = [":".join(f"f{factors.index(factor)}" for factor in term) for term in terms]
    matrix = model_matrix(" + ".join(["1", *products]), table, context={})
    if matrix.shape[1] > MAX_TERMS:
        raise Error(f"The formula has {matrix.shape[1]} effects; the limit is {MAX_TERMS}.")
    names, units = [INTERCEPT], ["the reference levels, at the covariates' means"]
    for column in matrix.columns[1:]:
        parts = [
            (codings[int(n)], t, level)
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
