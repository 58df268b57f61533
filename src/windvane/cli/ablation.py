"""The command that says what each part of a model is worth."""

from pathlib import Path
from typing import Annotated

import typer

from windvane.cli import console, fitting
from windvane.cli.reading import PLAIN, Files, Reading, spelt_out


@spelt_out
def ablate(
    files: Files,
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
    reading: Reading = PLAIN,
    common: fitting.Common = None,
    method: fitting.Method = "map",
    starts: fitting.Starts = 20,
    holdout: fitting.Holdout = 0.2,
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
    data = read(files, fitting.chosen_task(task, common), **reading.arguments())
    print(data, flush=True)
    with console.workers(threads, scheduler) as workers:
        table = ablate_with(data, names[0], without or None, procedure, workers, folder, overwrite)
        fitting.draw_report(folder, workers)
    console.print_table(table.round(2))
    print(
        "\nWithout a part, the log evidence falls by `evidence`, and the NLL of the last trials"
        " rises by `held_out`.\nA part earns its place where they are above 0 by about two standard"
        f" errors.\n\nTable: {folder / 'ablation.csv'}\nReport: {folder / 'report.html'}"
    )
