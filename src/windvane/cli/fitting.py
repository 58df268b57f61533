"""The commands that fit models to people's choices, and test whether fits can be trusted."""

import dataclasses
import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from windvane.cli import console
from windvane.errors import Error

Task = Annotated[
    str,
    typer.Option(
        metavar="NAME|FILE.toml",
        help="bandit, gambling, go-no-go, reversal, two-step, or a task file.",
    ),
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="A model; repeat for several, or 'all'. [default: the task's usual ones]",
    ),
]
Method = Annotated[
    str, typer.Option(metavar="ml|map|empirical-bayes|hierarchical", help="How to estimate.")
]
Starts = Annotated[int, typer.Option(help="Starting points for each search.")]
Common = Annotated[
    float | None, typer.Option(help="The two-step task's usual transition. [default: 0.7]")
]
Column = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=NAME", help="What a column is called, such as choice=response."),
]
Codes = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=A,B", help="A column's codes in order, such as outcome=-1,1."),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="CODE", help="Marks a missed trial, besides blank and NaN."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=A,B", help="Keep only rows with these values; != drops them."),
]
Restart = Annotated[
    str | None,
    typer.Option(
        metavar="block|session|never", help="Where learning starts afresh. [default: never]"
    ),
]
OutcomeRange = Annotated[
    str | None,
    typer.Option(
        metavar="LOW,HIGH", help="A bandit's worst and best outcome. [default: the data's]"
    ),
]


def fit(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="CSV, TSV or xlsx files, or folders of them."),
    ],
    task: Task,
    model: Models = None,
    column: Column = None,
    codes: Codes = None,
    missing: Missing = None,
    where: Where = None,
    restart: Restart = None,
    outcome_range: OutcomeRange = None,
    common: Common = None,
    method: Method = "ml",
    covariates: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with a row for each participant.")
    ] = None,
    formula: Annotated[
        str | None,
        typer.Option(help='For a hierarchy: covariates and trials\' columns, as "group + age".'),
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(help="The most from each chain, which stop once they agree. [default: 2000]"),
    ] = None,
    starts: Starts = 20,
    holdout: Annotated[
        float, typer.Option(help="Also refit without this share of the last trials, and score it.")
    ] = 0.2,
    seed: console.Seed = 0,
    out: console.Out = None,
    threads: console.Threads = None,
    scheduler: console.Scheduler = None,
    overwrite: console.Overwrite = False,
) -> None:
    """Fit models to participants' choices. If it is stopped, the same command resumes it."""
    from windvane.fit.estimation import fit_people
    from windvane.fit.group.fitter import Procedure
    from windvane.fit.reading import read

    procedure, folder = (
        Procedure(method, starts, holdout, seed, draws),
        out or Path("results", "fit"),
    )
    options = reading_options(column, codes, missing, where, restart, outcome_range)
    data = read(files, _task(task, common), **options)
    print(data, flush=True)
    say = functools.cache(lambda note: console.remark(f"Warning: {note}"))  # each once
    with console.workers(threads, scheduler) as workers:
        fits = fit_people(
            data, model or None, procedure, workers, folder, overwrite, covariates, formula, say
        )
        _report(folder, workers)
    for row in fits.table[fits.table["error"] != ""].drop_duplicates("participant").itertuples():
        console.remark(f"Participant {row.participant} was not fitted: {row.error}")
    if fits.effects is not None:
        from windvane.report.groups import effects_shown

        asked = fits.effects["term"] != "Intercept"
        console.print_table(effects_shown(fits.effects[asked] if asked.any() else fits.effects))
        print()
    console.show_results(folder)
    for note in fits.notes:
        say(note)


def recover(
    task: Task,
    model: Models = None,
    participants: Annotated[int, typer.Option(help="Simulated from each model.")] = 40,
    trials: Annotated[int, typer.Option(help="For each participant.")] = 500,
    like: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Use the parameters that `fit` found there. [default: the priors]"
        ),
    ] = None,
    effect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PARAMETER=D",
            help="Plant this difference, in SDs, between two halves, and report the power.",
        ),
    ] = None,
    studies: Annotated[
        int | None, typer.Option(help="How many to simulate with that effect. [default: 20]")
    ] = None,
    common: Common = None,
    hints: Annotated[bool, typer.Option("--hints", help="Give the reversal task hints.")] = False,
    method: Method = "ml",
    starts: Starts = 10,
    seed: console.Seed = 0,
    out: console.Out = None,
    threads: console.Threads = None,
    scheduler: console.Scheduler = None,
    overwrite: console.Overwrite = False,
) -> None:
    """Simulate participants, refit them, and show which parameters and models come back."""
    from windvane._results import Results
    from windvane.fit.group.fitter import Procedure
    from windvane.fit.reading import kept_schedules
    from windvane.fit.recovery import recover_with

    procedure, folder = Procedure(method, starts, 0.0, seed), out or Path("results", "recovery")
    try:
        sizes = {name: float(d) for name, d in _by_role(effect, "--effect").items()} or None
    except ValueError:
        raise Error("--effect takes a parameter and a number, such as forgetting=0.8.") from None
    earlier = Results(like) if like else None
    if earlier and not (earlier.kind == "fit" and earlier.finished):
        raise Error(f"{like} holds no finished fit. Run `windvane fit` first.")
    fits, world = earlier.table("fits") if earlier else None, _task(task, common, hints)
    world = kept_schedules(earlier, world) if earlier else world
    with console.workers(threads, scheduler) as workers:
        found = recover_with(
            world,
            model or None,
            participants,
            trials,
            fits,
            procedure,
            workers,
            folder,
            overwrite,
            sizes,
            studies,
        )
        _report(folder, workers)
    if found.power is not None:
        from windvane.report.recovery import power_sentences

        print(*power_sentences(found.power), "", sep="\n")
    console.show_results(folder)


def reading_options(
    column: Column, codes: Codes, missing: Missing, where: Where, restart: Restart,
    outcome_range: OutcomeRange,
) -> dict[str, Any]:  # fmt: skip
    """The arguments of `windvane.fit.read`."""
    return {
        "columns": _by_role(column, "--column"),
        "codes": {role: given.split(",") for role, given in _by_role(codes, "--codes").items()},
        "missing": missing or (),
        "where": _by_role(where, "--where"),
        "restart": restart,
        "outcome_range": None if outcome_range is None else outcome_range.split(","),
    }


def _task(name: str, common: float | None, hints: bool = False) -> Any:
    from windvane.fit.tasks import task_of
    from windvane.worlds import Reversal, TwoStep

    task = task_of(name)
    if (common is not None and task.name != TwoStep.kind) or (hints and task.name != Reversal.kind):
        raise Error("--common is for the two-step task, and --hints for the reversal task.")
    if common is None and not hints:
        return task
    world = Reversal(hints=True) if common is None else TwoStep(common)
    return dataclasses.replace(task, world=world, given=True)


def _by_role(given: list[str] | None, flag: str) -> dict[str, str]:
    parts = [item.partition("=") for item in given or ()]
    if not all(sign for _, sign, _ in parts) or len({role for role, _, _ in parts}) < len(parts):
        raise Error(
            f"{flag} takes NAME=VALUE, once for each name, not {' '.join(given or ())}."
            + " List several values with commas." * (flag in ("--where", "--codes"))
        )
    return {role: value for role, _, value in parts}


def _report(folder: Path, workers: Any) -> None:
    from windvane import report
    from windvane._results import REPORT

    if not (folder / REPORT).exists():
        workers.announce("Drawing the report")
        report.write(folder)
