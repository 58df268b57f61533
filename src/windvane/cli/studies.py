"""The commands that write, check, run and report on studies."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from windvane.cli import console, fitting
from windvane.cli.reading import PLAIN, Reading, spelt_out
from windvane.errors import Error, match

REPRODUCTIONS = ("wind", "habits", "adaptation", "expertise", "structure")
STARTERS = {"grid": "study/grid.toml", "task": "study/task.toml", "fit": "fit/tasks/levers.toml"}
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="A study file.")]


def reproduce(
    name: Annotated[str, typer.Argument(metavar="|".join(REPRODUCTIONS))],
    episodes: Annotated[
        int | None, typer.Option(help="Episodes per condition. [default: the study's own]")
    ] = None,
    seed: console.Seed = 0,
    out: console.Out = None,
    threads: console.Threads = None,
    overwrite: console.Overwrite = False,
) -> None:
    """Rerun one of the studies that come with windvane."""
    name = match("reproduction", name, REPRODUCTIONS)
    folder = out or Path("results", name)
    with console.workers(threads) as workers:
        module = importlib.import_module(f"windvane.reproduce.{name}")
        module.reproduce(folder, episodes, seed, workers, overwrite)
    console.show_results(folder)


def new(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml|FILE.py", help="The file to write.")],
    starter: Annotated[
        str,
        typer.Option(
            help="A study: 'grid' with your own map, or 'task' with your own model. "
            "A task file: 'fit' with an agent, or a built-in one's name. For FILE.py, a standard "
            "model's."
        ),
    ] = "grid",
    overwrite: console.Overwrite = False,
) -> None:
    """Write a commented study, task file or model to start from."""
    from windvane._files import atomically

    starters = {name: Path(__file__).parents[1] / path for name, path in STARTERS.items()}
    then = (
        f"check {file} YOUR_DATA.csv" if starter.lower() not in ("grid", "task") else f"run {file}"
    )
    if file.suffix.lower() == ".py":
        from windvane.models.catalogue import standard_files

        starters, then = standard_files(), f"fit YOUR_DATA.csv --task TASK --model {file}"
    elif starter.lower() not in starters:
        from windvane.fit.tasks import FILES

        starters |= FILES
    source = starters[match("starter", starter, starters)]
    with atomically(file, overwrite=overwrite) as temporary:
        temporary.write_bytes(source.read_bytes())
    print(f"Wrote {file}. Edit it, then: windvane {then}")


@spelt_out
def check(
    file: Annotated[
        Path, typer.Argument(metavar="FILE.toml", help="A study, a task file, or a task's name.")
    ],
    data: Annotated[
        list[Path] | None, typer.Argument(help="For a task file: tables to check it against.")
    ] = None,
    reading: Reading = PLAIN,
    model: fitting.Models = None,
    run_code: console.RunCode = False,
) -> None:
    """Validate a study and estimate its size, or a task file and its data, without running it."""
    from windvane.fit.tasks import TASKS
    from windvane.fit.tasks.task_file import is_task_file
    from windvane.study.outline import outline
    from windvane.study.reading import read_study

    options = reading.arguments()
    if reading != PLAIN and not data:
        raise Error("Those options say how to read a table. Name one after the task.")
    if (named := str(file) in TASKS and not file.is_file()) or is_task_file(file):
        from windvane.fit.outline import task_outline

        print(task_outline(str(file) if named else file, data, options, model or None, run_code))
    elif data or model:
        raise Error(
            f"{file} has no [[steps]], so it is no task file, and takes no data or --model."
        )
    else:
        print(outline(read_study(file, run_code=run_code)))


def run(
    file: StudyFile,
    out: console.Out = None,
    threads: console.Threads = None,
    scheduler: console.Scheduler = None,
    overwrite: console.Overwrite = False,
) -> None:
    """Run a study. If it is stopped, the same command resumes it."""
    from windvane.study.reading import read_study
    from windvane.study.running import run_study

    study, folder = read_study(file), out or Path("results", file.stem)
    with console.workers(threads, scheduler) as workers:
        run_study(study, folder, workers, overwrite)
    console.show_results(folder)


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of results.")],
    figures: Annotated[
        str | None,
        typer.Option(
            metavar="|".join(console.FIGURE_FORMATS), help="Also save each figure in DIR/figures."
        ),
    ] = None,
) -> None:
    """Redraw a report from saved results, without simulating or fitting."""
    import windvane.report
    from windvane._files import atomically
    from windvane._results import Results, locked

    ending = figures and match("figure format", figures, console.FIGURE_FORMATS)
    Results(folder)
    with locked(folder):
        print(f"Report: {windvane.report.write(folder)}")
        if ending:
            destination = Results(folder).output_path("figures")
            for name, figure in windvane.report.figures(folder).items():
                with atomically(destination / f"{name}.{ending}") as temporary:
                    figure.savefig(temporary, format=ending, dpi=200)
            print(f"Figures: {destination}")
