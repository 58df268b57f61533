"""What is to be fitted: models, people's trials in their terms, and formulas, all checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from windvane._files import PathLike
from windvane.errors import Error, match, shown
from windvane.estimate.fitter import Key, Procedure
from windvane.estimate.formula import Factor, Question, by_parameter, parse
from windvane.estimate.groups.options import GroupOptions
from windvane.experiment.choices import Choices
from windvane.experiment.coding import folded, listed, quoted
from windvane.experiment.covariates import Covariates, Value
from windvane.experiment.reading import Data
from windvane.experiment.trials import Trials
from windvane.fit.checking import Splits, splits_of
from windvane.fit.tasks import Models, chosen_models
from windvane.model.forms import ByKey
from windvane.models.base import ChoiceModel
from windvane.models.times import TIMINGS, UNLINKED

_EXPLAINED = {"choice": "choices", "response": "numbers", "rt": "times"}
_FEW_CODES = 12
People = Data | Choices | Trials | Sequence[Choices | Trials] | ByKey[Choices | Trials]
Formula = str | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class Analysis:
    """An analysis that can be run.

    Attributes:
        trials: By person and model; or in their place, why `Choices` do not suit that model.
        splits: By person, their trials at each level of the columns `by`.
    """

    data: People
    models: dict[str, ChoiceModel]
    procedure: Procedure
    trials: dict[Key, Trials | str]
    question: Question
    times: str | None
    by: Sequence[str]
    splits: Mapping[str, Splits]

    @classmethod
    def of(
        cls, data: People, models: Models | None, procedure: Procedure,
        formula: Formula | None = None, covariates: PathLike | pd.DataFrame | None = None,
        covariate_id: str | None = None,
        covariate_ranges: Mapping[str, Sequence[float | str]] | None = None,
        times: str | None = None, by: str | Sequence[str] = (), options: GroupOptions | None = None,
    ) -> "Analysis":  # fmt: skip
        """From the arguments of `estimate`."""
        task, people = data._task if isinstance(data, Data) else None, _people(data)
        usual, by = task.analysis if task else {}, [by] if isinstance(by, str) else list(by)
        chosen = timed_models(chosen_models(models, task), times := times or usual.get("times"))
        trials = {
            (p, name): _prepared(model, each)
            for p, each in people.items()
            for name, model in chosen.items()
        }
        raw = {
            key[0]: given if isinstance(given := people[key[0]], Trials) else each
            for key, each in trials.items()
            if isinstance(each, Trials) and each.choices
        }
        if not raw:
            faults = (each for each in trials.values() if isinstance(each, str))
            raise Error(f"No participant could be fitted. {next(faults, 'There are no choices.')}")
        if covariates is not None and procedure.method != "hierarchical":
            raise Error("Covariates need --method hierarchical.")
        parameters = dict.fromkeys(name for model in chosen.values() for name in model.parameters)
        options = (options or GroupOptions()).checked(parameters)
        if options.chosen and procedure.method != "hierarchical":
            raise Error(f"--{next(iter(options.chosen))} needs --method hierarchical.")
        if options.mixture and any(model._explains != ("choice",) for model in chosen.values()):
            raise Error("--mixture is for models of choices alone, where guessing has a meaning.")
        about = Covariates(
            covariates, raw, people.keys() - raw.keys(), covariate_id, covariate_ranges
        )
        formulas = by_parameter(formula, parameters) or by_parameter(
            usual.get("formula"), parameters
        )
        return cls(
            data,
            chosen,
            procedure,
            trials,
            replace(question_of(formulas, about), options=options),
            times,
            by,
            splits_of(raw, by),
        )

    @property
    def columns(self) -> list[str]:
        """The names of the columns that its models, formulas and report read."""
        factors = (
            factor for terms in self.question.terms.values() for term in terms for factor in term
        )
        read = (
            name for model in self.models.values() for name in (*model._columns, *model._explains)
        )
        return [*read, *(factor.column for factor in factors), *self.by]

    @property
    def scales(self) -> dict[str, str]:
        """By model, what its values run over, where a precision must be read against that."""
        return {name: model._scale for name, model in self.models.items() if model._scale}

    def described(self) -> str:
        """What was read."""
        return self.data._described(self.columns) if isinstance(self.data, Data) else ""


def timed_models(
    models: Mapping[str, ChoiceModel], times: str | None, *, baseline: bool = True
) -> dict[str, ChoiceModel]:
    """Models that all explain the same. With `times`, the first comes again with unlinked times."""
    found = dict(models)
    if times is not None:
        times = match("model of times", times, TIMINGS)
        plain = [name for name, model in models.items() if "rt" not in model._explains]
        found |= {name: models[name].with_times(times) for name in plain}
        if plain and baseline and times != UNLINKED:
            found[f"{plain[0]}+{UNLINKED}"] = models[plain[0]].with_times(UNLINKED)
    kinds = {frozenset(model._explains): name for name, model in found.items() if model._explains}
    if len(kinds) > 1:
        told = [
            f"{name} explains {' and '.join(_EXPLAINED[n] for n in sorted(kind))}"
            for kind, name in kinds.items()
        ]
        raise Error(
            f"{', but '.join(told)}, so their likelihoods cannot be compared. Fit them apart "
            "or, to give times to the models of choices, add --times diffusion"
        )
    return found


def _people(data: Any) -> dict[str, Choices | Trials]:
    people = [data] if isinstance(data, Choices | Trials) else data
    people = dict(enumerate(people)) if isinstance(people, list | tuple) else people
    if not isinstance(people, Mapping) or not people or not all(
        isinstance(each, Choices | Trials) for each in people.values()
    ):  # fmt: skip
        raise Error(f"Expected data from windvane.fit.read, or Choices, not {shown(data)}.")
    if len(named := {str(name): each for name, each in people.items()}) < len(people):
        raise Error("Two participants have the same name. Give each their own.")
    return named


def _prepared(model: ChoiceModel, choices: Choices | Trials) -> Trials | str:
    """A fault in a table stops the fit, as one in reading it does."""
    try:
        return model._prepared(choices)
    except Error as error:
        if isinstance(choices, Trials):
            raise
        return str(error)


def question_of(formulas: Mapping[str, str], covariates: Covariates) -> Question:
    """Find and check the columns of some formulas."""
    people = covariates.people
    if covariates.source is not None and not formulas:
        example = " + ".join(n if n.isidentifier() else f"`{n}`" for n in covariates.listed[:2])
        raise Error(f"Say how to use the covariates, such as --formula {quoted(example)}.")
    try:
        terms = {name: parse(text, covariates.names) for name, text in formulas.items()}
    except Error as error:
        elsewhere = covariates.source is None and str(error).startswith("Unknown")
        raise Error(
            str(error) + " If it is in another file, give --covariates." * elsewhere
        ) from None
    terms = {
        n: [tuple(_declared(f, covariates) for f in term) for term in each]
        for n, each in terms.items()
    }
    factors = [factor for each in terms.values() for term in each for factor in term]
    values: dict[str, dict[str, list[Value]]] = {name: {} for name in people}
    for column in dict.fromkeys(factor.column for factor in factors):
        uses = [factor.category for factor in factors if factor.column == column]
        for name, held in (found := covariates.values(column, any(uses))).items():
            values[name][column] = held
        if set(uses) == {None}:
            _check_kind(column, found)
    return Question(
        dict(formulas), terms, values, {n: len(t) for n, t in people.items()}, covariates.notes
    )


def _declared(factor: Factor, covariates: Covariates) -> Factor:
    """A column stored as a category is one. If its levels have an order, the first leads."""
    if factor.category is False or not (levels := covariates.levels(factor.column)):
        return factor
    held = {str(v) for each in covariates.values(factor.column, True).values() for v in each}
    ordered = [level for level in levels if level in held] if list(levels) != sorted(levels) else []
    return replace(factor, category=True, reference=factor.reference or next(iter(ordered), None))


def _check_kind(column: str, values: Mapping[str, Sequence[Value]]) -> None:
    """Ask about a few numbers that count up from 0 or 1, which may well name groups."""
    levels = sorted({value for held in values.values() for value in held}, key=str)
    counts_up = set(levels) in ({*range(len(levels))}, {*range(1, len(levels) + 1)})
    shared = 2 * len(levels) <= len(values) or any(len(set(held)) > 1 for held in values.values())
    if (
        counts_up
        and shared
        and 2 < len(levels) <= _FEW_CODES
        and folded(column) not in ("session", "block", "trial")
    ):
        name = column if column.isidentifier() else f"`{column}`"
        raise Error(
            f"{column} holds {listed(sorted(levels))}. If those name groups or conditions, write "
            f"C({name}) in the formula; if they are a quantity, write I({name})."
        )
