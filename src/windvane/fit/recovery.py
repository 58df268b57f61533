"""Whether a fit can be trusted: simulate participants, refit them, and see what comes back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from windvane._files import PathLike
from windvane._results import CHUNKS
from windvane._running import Workers
from windvane._settings import count
from windvane._store import Store
from windvane.errors import Error
from windvane.estimate.fitter import Fitter, Procedure
from windvane.estimate.methods import fit_all
from windvane.experiment.reading import Data
from windvane.experiment.tasks.base import UnknownWorldError
from windvane.fit.analysis import Analysis, timed_models
from windvane.fit.estimation import kept_in
from windvane.fit.power import USUAL_STUDIES, Plan, checked_effect, population_like, power_table
from windvane.fit.simulation import simulate_people
from windvane.fit.tasks import Models, TaskLike, chosen_models, task_of
from windvane.models.base import ChoiceModel

if TYPE_CHECKING:
    from distributed import Client

RECOVERS = 0.8  # the least correlation at which a parameter counts as recovered


@dataclass(frozen=True, eq=False)
class Recovery:
    """What `recover` returns.

    Attributes:
        parameters: A row per model and parameter: how its estimates correlate with the truth,
            and the `coverage` of their 95% intervals.
        confusion: For each model that made participants, the share for whom each is the best.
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


def recover(
    task: TaskLike,
    models: Models | None = None,
    participants: int = 40,
    trials: int | None = None,
    *,
    like: pd.DataFrame | None = None,
    effect: Mapping[str, float] | None = None,
    studies: int | None = None,
    method: str = "map",
    starts: int = 10,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    client: "Client | None" = None,
    times: str | None = None,
) -> Recovery:
    """Simulate participants from each model, and fit every model to them all.

    Args:
        task: As in `read`; or any world; or what `read` gave, to use those people's schedules.
        trials: For each. By default as many as those people had, or else 500.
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
        times,
    )


def recover_with(
    task: TaskLike,
    models: Models | None,
    participants: int,
    trials: int | None,
    like: pd.DataFrame | None,
    procedure: Procedure,
    workers: Workers,
    out: PathLike | None,
    overwrite: bool,
    effect: Mapping[str, float] | None = None,
    studies: int | None = None,
    times: str | None = None,
) -> Recovery:
    """The work of `recover`, for workers that may show their progress."""
    task, participants = task_of(task), count(3, 100_000)("participants", participants)
    chosen = timed_models(
        chosen_models(models, task), times or task.analysis.get("times"), baseline=False
    )
    trials = 500 if trials is None and not task.people else trials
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
        try:
            made[name] = simulate_people(
                task, model, participants, trials, given, procedure.seed, number
            )
        except UnknownWorldError as reason:
            raise Error(
                f"The design that was fitted cannot be simulated. {reason}, and fit again. Or, to "
                "simulate the task's usual design, add --usual-design (in Python, give data.world)."
            ) from None
        populations[name] = population_like(given, model) if given else model._space.prior
    sets = {name: Analysis.of(dict(data), chosen, procedure) for name, data in made.items()}
    length = round(np.mean([len(each) for data in made.values() for each in data.values()]))
    names = ("recovery", "confusion", "estimates", *["power"] * bool(plan))
    more = {"effect": plan.effect, "studies": studies} if plan else {}
    files = [f"{name}.csv" for name in names]
    with kept_in(out, "recovery", [*sets.values()], chosen, overwrite, files, more) as results:
        if results and results.finished:
            workers.announce("These results are already there, and stay as they are")
            return Recovery(*map(results.table, names))
        store, fits = Store(workers, results.path / CHUNKS if results else None), {}
        for number, (name, each) in enumerate(sets.items()):
            fitter = Fitter(chosen, procedure, store.within(str(number)))
            fits[name] = fit_all(fitter, each.trials, each.question)[0]
        recovery = _summarise(made, fits)
        if plan:
            fitter = Fitter(chosen, procedure, store.within("power"))
            recovery = replace(recovery, power=power_table(plan, fitter, populations))
        if results:
            for name, table in zip(names, vars(recovery).values(), strict=False):
                results.save_table(name, table, csv=True)
            results.save_note("data", {"participants": participants, "trials": length})
            results.finish()
    return recovery


def _values_like(fits: Any, name: str, model: ChoiceModel, participants: int) -> dict[str, Any]:
    columns = list(model.parameters)
    if not isinstance(fits, pd.DataFrame) or "model" not in fits:
        raise Error(f"The fits to simulate from need the columns model, {', '.join(columns)}.")
    rows = fits[fits["model"] == name]
    if len(rows) and (varied := [c for c in columns if any(n.startswith(f"{c}[") for n in fits)]):
        rows = rows.assign(
            **{c: rows.filter(regex=rf"^{re.escape(c)}\[.*\]$").mean(axis=1) for c in varied}
        )
    if len(rows) and (lacking := [column for column in columns if column not in rows]):
        raise Error(f"The fits to simulate from lack {lacking[0]}. Are they of another task?")
    rows = rows.reindex(columns=columns).dropna()
    if rows.empty:
        raise Error(f"The fits to simulate from have none of the model {name}. Fit it too.")
    if len(rows) == 1:
        raise Error(
            f"Only one person was fitted by {name}, so there are no differences between people to "
            "recover. Fit more people, or leave out --like to draw parameters from the priors."
        )
    return {column: np.resize(rows[column].to_numpy(), participants) for column in columns}


def _summarise(made: Mapping[str, Data], fits: Mapping[str, pd.DataFrame]) -> Recovery:
    estimates, rows, confusion = [], [], []
    for name, table in fits.items():
        truth, fitted = made[name].truth, table[table["model"] == name]
        assert truth is not None
        for parameter in truth:
            pair = pd.DataFrame(
                {"true": truth[parameter].to_numpy(), "estimated": fitted[parameter].to_numpy()}
            )
            estimates.append(pair.assign(model=name, parameter=parameter, participant=truth.index))
            linear, ranked = (pair.corr(method).iloc[0, 1] for method in ("pearson", "spearman"))
            low, high = (fitted[f"{parameter}_{end}"].to_numpy() for end in ("low", "high"))
            covered = pair["true"].between(low, high).mean()
            rows.append((name, parameter, linear, ranked, bool(linear >= RECOVERS), covered))
        ordered = table.dropna(subset="log_evidence").sort_values("log_evidence", ascending=False)
        best = ordered.groupby("participant")["model"].first()
        shares = best.value_counts(normalize=True)
        confusion += [(name, other, shares.get(other, 0.0)) for other in fits]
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
