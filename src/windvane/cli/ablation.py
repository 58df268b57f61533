"""The command that says what each part of a model is worth."""

from pathlib import Path
from typing import Annotated

import typer

from windvane.cli import console, fitting


def ablate(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Tables of trials, or folders of them."),
    ],
    task: fitting.Task,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE.py", help="One of ours, or a file of yours. [default: full]"
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART|NAME=VALUE,...",
            help="A part to leave out; repeat for several. [default: the model's parts, or else "
            "each parameter that can be 0]",
        ),
    ] = None,
    column: fitting.Column = None,
    codes: fitting.Codes = None,
    missing: fitting.Missing = None,
    where: fitting.Where = None,
    restart: fitting.Restart = None,
    outcome_range: fitting.OutcomeRange = None,
    join: fitting.Join = None,
    derive: fitting.Derive = None,
    unit: fitting.Unit = None,
    world: fitting.World = None,
    common: fitting.Common = None,
    method: fitting.Method = "map",
    starts: fitting.Starts = 20,
    holdout: Annotated[
        float, typer.Option(help="Also refit without this share of the last trials, and score it.")
    ] = 0.2,
    seed: console.Seed = 0,
    out: console.Out = None,
    threads: console.Threads = None,
    scheduler: console.Scheduler = None,
    overwrite: console.Overwrite = False,
) -> None:
    """Fit a model with each of its parts left out, and report what each is worth."""
    from windvane.errors import Error
    from windvane.estimate.fitter import Procedure
    from windvane.fit.ablation import ablate_with
    from windvane.fit.reading import read

    if len(names := model or ["full"]) > 1:
        raise Error(f"Leave out the parts of one model at a time, as with --model {names[0]}")
    procedure, folder = Procedure(method, starts, holdout, seed), out or Path("results", "ablation")
    options = fitting.reading_options(
        column, codes, missing, where, restart, outcome_range, join, derive, unit, world
    )
    data = read(files, fitting._task(task, common), **options)
    print(data, flush=True)
    with console.workers(threads, scheduler) as workers:
        table = ablate_with(data, names[0], without or None, procedure, workers, folder, overwrite)
        fitting._report(folder, workers)
    console.print_table(table.round(2))
    print(
        "\nWithout a part, the log evidence falls by `evidence`, and the NLL of the last trials"
        " rises by `held_out`.\nA part earns its place where they are above 0 by about two standard"
        f" errors.\n\nTable: {folder / 'ablation.csv'}\nReport: {folder / 'report.html'}"
    )
