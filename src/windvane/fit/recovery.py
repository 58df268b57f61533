"""Whether a fit can be trusted: simulate participants, refit them, and see what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._files import PathLike
from windvane._results import CHUNKS
from windvane._running import Workers
from windvane._settings import SEED, count
from windvane.errors import Error, match, shown
from windvane.fit.data.sheets import MAX_ROWS
from windvane.fit.estimation import fit_all, indexed, kept_in, question_for
from windvane.fit.group.fitter import Fitter, Procedure
from windvane.fit.models.base import ChoiceModel
from windvane.fit.power import USUAL_STUDIES, Plan, checked_effect, population_like, power_table
from windvane.fit.reading import Data
from windvane.fit.tasks import chosen_models, task_of
from windvane.fit.tasks.base import Task

RECOVERS = 0.8  # the least correlation at which a parameter counts as recovered


@dataclass(frozen=True, eq=False)
class Recovery:
    """What `recover` returns.

    Attributes:
        parameters: A row per model and parameter: how its estimates correlate with the truth,
            and the `coverage` of their 95% intervals.
        confusion: For each model that made participants, the share that each fits best by BIC.
        estimates: Each simulated participant's `true` and `estimated` parameters.
        power: With an `effect`, the share of studies that found a difference in each parameter.
    """

    parameters: pd.DataFrame
    confusion: pd.DataFrame
    estimates: pd.DataFrame = field(repr=False)
    power: pd.DataFrame | None = None

    def _repr_html_(self) -> str:
        shown_tables = [t for t in (self.parameters, self.confusion, self.power) if t is not None]
        return "".join(table.round(3).to_html(index=False) for table in shown_tables)


def simulate(
    task: Any,
    model: Any = "active-inference",
    participants: int = 20,
    trials: int = 200,
    *,
    parameters: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Data:
    """Simulated participants, whose parameters are in `.truth`.

    Args:
        task: As in `read`; or any world; or what `read` gave, to use those people's schedules.
        model: One of the task's models by name, or a `Candidate`.
        parameters: Values by name, each one number or one per participant. The others are drawn
            from their priors.
    """
    task = task_of(task)
    models = chosen_models(model, task)
    if len(models) != 1:
        raise Error(f"Simulate one model at a time, not {shown(model)}.")
    return _simulate(task, models.popitem()[1], participants, trials, parameters or {}, seed, 0)


def recover(
    task: Any,
    models: Any = None,
    participants: int = 40,
    trials: int = 500,
    *,
    like: pd.DataFrame | None = None,
    effect: Mapping[str, float] | None = None,
    studies: int | None = None,
    method: str = "ml",
    starts: int = 10,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> Recovery:
    """Simulate participants from each model, and fit every model to them all.

    Args:
        task: As in `read`; or any world; or what `read` gave, to use those people's schedules.
        like: A table of fits, whose participants' parameters are used in turn. By default they
            are drawn from their priors. The other arguments are as in `estimate`.
        effect: Differences to plant between two halves of the participants, by parameter, in
            standard deviations between people. Each is tested as `method="hierarchical"` would.
            With no `models`, only the first that has these parameters is used.
        studies: How many such studies to simulate. By default 20.
    """
    procedure, workers = Procedure(method, starts, 0.0, seed), Workers(threads, client)
    return recover_with(
        task,
        models,
        participants,
        trials,
        like,
        procedure,
        workers,
        out,
        overwrite,
        effect,
        studies,
    )


def recover_with(
    task: Any,
    models: Any,
    participants: int,
    trials: int,
    like: pd.DataFrame | None,
    procedure: Procedure,
    workers: Workers,
    out: PathLike | None,
    overwrite: bool,
    effect: Any = None,
    studies: int | None = None,
) -> Recovery:
    """The work of `recover`, for workers that may show their progress."""
    task, participants = task_of(task), count(3, 100_000)("participants", participants)
    chosen = chosen_models(models, task)
    plan = None
    if effect is not None:
        studies = count(2, 10_000)("studies", USUAL_STUDIES if studies is None else studies)
        count(4)("For two groups, participants", participants)
        plan = Plan(task, participants, trials, checked_effect(effect, chosen), studies)
        if models is None:  # studies are slow, so by default only one model has them
            first = max(chosen, key=lambda name: len(plan.effect.keys() & chosen[name].parameters))
            chosen = {first: chosen[first]}
    elif studies is not None:
        raise Error("--studies counts those with a planted effect. Give --effect too.")
    workers.announce("Simulating participants")
    made, populations = {}, {}
    for number, (name, model) in enumerate(chosen.items()):
        given = {} if like is None else _values_like(like, name, model, participants)
        made[name] = _simulate(task, model, participants, trials, given, procedure.seed, number)
        populations[name] = population_like(given, model) if given else model._space.prior
    sets = {
        name: indexed({f"{name} {person}": own for person, own in data.items()}, chosen)
        for name, data in made.items()
    }
    everyone = {key: own for each in sets.values() for key, own in each.items()}
    names = ("recovery", "confusion", "estimates", *["power"] * bool(plan))
    more = {"effect": plan.effect, "studies": studies} if plan else {}
    files = [f"{name}.csv" for name in names]
    with kept_in(out, "recovery", chosen, everyone, procedure, overwrite, files, more) as results:
        if results and results.finished:
            workers.announce("These results are already there, and stay as they are")
            return Recovery(*map(results.table, names))
        fits = {}
        for number, (name, own) in enumerate(sets.items()):
            folder = results.path / CHUNKS / str(number) if results else None
            question = question_for(own, procedure, None, None)
            fits[name] = fit_all(Fitter(chosen, procedure, workers, folder), own, question)[0]
        recovery = _summarise(made, fits, "log_evidence" if question else "bic")
        if plan:
            fitter = Fitter(chosen, procedure, workers, folder and folder.with_name("power"))
            recovery = replace(recovery, power=power_table(plan, fitter, populations))
        if results:
            for name, table in zip(names, vars(recovery).values(), strict=False):
                results.save_table(name, table, csv=True)
            results.save_note("data", {"participants": participants, "trials": trials})
            results.finish()
    return recovery


def _simulate(
    task: Task,
    model: ChoiceModel,
    participants: int,
    trials: int,
    given: Mapping[str, Any],
    seed: int,
    number: int,
) -> Data:
    participants, space = count()("participants", participants), model._space
    count(1, MAX_ROWS)("Participants times trials", participants * count()("trials", trials))
    x = space.x_of_z(space.prior.draw(participants, [SEED("seed", seed), number]))
    for name, values in given.items():
        column = space.names.index(match("parameter", name, space.names))
        try:
            x[:, column] = values
        except (TypeError, ValueError):
            raise Error(
                f"Give {name} one number, or {participants}, not {shown(values)}."
            ) from None
        low, high = space.low[column], space.high[column]
        if not ((x[:, column] >= low) & (x[:, column] <= high)).all():
            raise Error(f"{name} must be from {low:g} to {high:g}, not {shown(values)}.")
    people = {}
    for person in range(participants):
        episode = number * participants + person
        people[str(person)] = task.play(model, x[person], trials, seed, episode)
    truth = pd.DataFrame(x, pd.Index(people, name="participant"), space.names)
    return Data(task, people, truth=truth)


def _values_like(fits: Any, name: str, model: ChoiceModel, participants: int) -> dict[str, Any]:
    columns = list(model.parameters)
    if not isinstance(fits, pd.DataFrame) or "model" not in fits:
        raise Error(f"The fits to simulate from need the columns model, {', '.join(columns)}.")
    own = fits[fits["model"] == name]
    if len(own) and (lacking := [column for column in columns if column not in fits]):
        raise Error(f"The fits to simulate from lack {lacking[0]}. Are they of another task?")
    rows = own.reindex(columns=columns).dropna()
    if rows.empty:
        raise Error(f"The fits to simulate from have none of the model {name}. Fit it too.")
    return {column: np.resize(rows[column].to_numpy(), participants) for column in columns}


def _summarise(made: Mapping[str, Data], fits: Mapping[str, pd.DataFrame], by: str) -> Recovery:
    estimates, rows, confusion = [], [], []
    for name, table in fits.items():
        truth, own = made[name].truth, table[table["model"] == name]
        assert truth is not None
        for parameter in truth:
            pair = pd.DataFrame(
                {"true": truth[parameter].to_numpy(), "estimated": own[parameter].to_numpy()}
            )
            estimates.append(pair.assign(model=name, parameter=parameter, participant=truth.index))
            linear, ranked = (pair.corr(method).iloc[0, 1] for method in ("pearson", "spearman"))
            low, high = (own[f"{parameter}_{end}"].to_numpy() for end in ("low", "high"))
            covered = pair["true"].between(low, high).mean()
            rows.append((name, parameter, linear, ranked, bool(linear >= RECOVERS), covered))
        ordered = table.dropna(subset=by).sort_values(by, ascending=by == "bic")
        best = ordered.groupby("participant")["model"].first()
        shares = best.value_counts(normalize=True)
        confusion += [(name, fitted, shares.get(fitted, 0.0)) for fitted in fits]
    return Recovery(
        pd.DataFrame(
            rows,
            columns=[
                "model",
                "parameter",
                "correlation",
                "rank_correlation",
                "recovers",
                "coverage",
            ],
        ),
        pd.DataFrame(confusion, columns=["simulated", "best_fit", "share"]),
        pd.concat(estimates, ignore_index=True)[
            ["model", "participant", "parameter", "true", "estimated"]
        ],
    )
