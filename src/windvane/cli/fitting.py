"""The commands that fit models to people's choices, and test whether fits can be trusted."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from windvane.cli import console
from windvane.cli.reading import PLAIN, Files, Reading, by_name, spelt_out
from windvane.errors import Error

if TYPE_CHECKING:
    from windvane._running import Workers
    from windvane.experiment.tasks import base as experiment

Task = Annotated[
    str,
    typer.Option(
        metavar="NAME|FILE.toml",
        help="table for any table; bandit, gambling, go-no-go, reversal, two-step, or a task file.",
    ),
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME|FILE.py",
        help="One of ours, or a file of yours; repeat for several, or 'all'. "
        "[default: the task's usual ones]",
    ),
]
Method = Annotated[
    str, typer.Option(metavar="map|ml|empirical-bayes|hierarchical", help="How to estimate.")
]
Starts = Annotated[int, typer.Option(help="Starting points for each search.")]
Common = Annotated[
    float | None, typer.Option(help="The two-step task's usual transition. [default: 0.7]")
]
Holdout = Annotated[
    float, typer.Option(help="Also refit without this share of the last trials, and score it.")
]
Times = Annotated[
    str | None,
    typer.Option(metavar="diffusion|log-normal", help="Have the models explain the column rt too."),
]


@spelt_out
def fit(
    files: Files,
    task: Task,
    model: Models = None,
    reading: Reading = PLAIN,
    common: Common = None,
    method: Method = "map",
    covariates: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with a row for each participant.")
    ] = None,
    covariate_id: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Its column of people, if not evident.")
    ] = None,
    covariate_range: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=LOW,HIGH", help="A covariate's real values, if one looks like a code."
        ),
    ] = None,
    formula: Annotated[
        list[str] | None,
        typer.Option(
            help='For all parameters, "group + age"; or for one, "rate ~ frame". Repeatable.'
        ),
    ] = None,
    times: Times = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Split the report's figures of behaviour."),
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(help="The most from each chain, which stop once they agree. [default: 10000]"),
    ] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EFFECT", help='Named in advance, such as "rate ~ group". Repeatable.'
        ),
    ] = None,
    quantity: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SUM", help='Also find effects on it: "gain=beta * rate".'),
    ] = None,
    shared: Annotated[
        list[str] | None,
        typer.Option(metavar="PARAMETER", help="It has one value for the whole group."),
    ] = None,
    heavy_tails: Annotated[
        bool, typer.Option("--heavy-tails", help="Let outlying people weigh less.")
    ] = False,
    mixture: Annotated[
        bool, typer.Option("--mixture", help="Allow for people who respond at random.")
    ] = False,
    prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=WIDTH", help="Of the group, such as effect=0.5 or rate.spread=1."
        ),
    ] = None,
    rope: Annotated[
        float, typer.Option(help="The largest negligible effect, in SDs between people.")
    ] = 0.1,
    starts: Starts = 20,
    holdout: Holdout = 0.2,
    seed: console.Seed = 0,
    out: console.Out = None,
    threads: console.Threads = None,
    scheduler: console.Scheduler = None,
    overwrite: console.Overwrite = False,
) -> None:
    """Fit models to participants' choices. If it is stopped, the same command resumes it."""
    from windvane.estimate.fitter import Procedure
    from windvane.estimate.groups.options import GroupOptions
    from windvane.fit.analysis import Analysis
    from windvane.fit.estimation import fit_people
    from windvane.fit.reading import read

    procedure, folder = (
        Procedure(method, starts, holdout, seed, draws),
        out or Path("results", "fit"),
    )
    data = read(files, chosen_task(task, common), **reading.arguments())
    ranges = {
        n: ends.split(",") for n, ends in by_name(covariate_range, "--covariate-range").items()
    }
    priors, derived = _numbers(prior, "--prior", "effect=0.5"), by_name(quantity, "--quantity")
    group = GroupOptions(shared or (), heavy_tails, mixture, priors, test or (), derived, rope)
    about = formula, covariates, covariate_id, ranges
    try:
        analysis = Analysis.of(data, model or None, procedure, *about, times, by or (), group)
    except Error:
        print(data, flush=True)
        raise
    print(analysis.described(), flush=True)
    say = functools.cache(lambda note: console.remark(f"Warning: {note}"))  # each once
    with console.workers(threads, scheduler) as workers:
        fits = fit_people(analysis, workers, folder, overwrite, say)
        draw_report(folder, workers)
    for row in fits.table[fits.table["error"] != ""].drop_duplicates("participant").itertuples():
        console.remark(f"Participant {row.participant} was not fitted: {row.error}")
    if fits.effects is not None:
        from windvane.report.groups import effects_shown

        asked = fits.effects["term"] != "Intercept"
        shown = effects_shown(fits.effects[asked] if asked.any() else fits.effects)
        brief = shown.drop(columns=["negligible", "BF for none"])
        console.print_table(brief.loc[:, (brief != "").any()])
        print()
    console.show_results(folder)
    for note in fits.notes:
        say(note)


def recover(
    task: Task,
    model: Models = None,
    participants: Annotated[int, typer.Option(help="Simulated from each model.")] = 40,
    trials: Annotated[
        int | None, typer.Option(help="For each participant. [default: as in --like, or 500]")
    ] = None,
    like: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Use the design that `fit` had there, and the parameters that it found.",
        ),
    ] = None,
    usual_design: Annotated[
        bool, typer.Option("--usual-design", help="With --like, simulate the task's usual design.")
    ] = False,
    times: Times = None,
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
    method: Method = "map",
    starts: Starts = 10,
    seed: console.Seed = 0,
    out: console.Out = None,
    threads: console.Threads = None,
    scheduler: console.Scheduler = None,
    overwrite: console.Overwrite = False,
) -> None:
    """Simulate participants, refit them, and show which parameters and models come back."""
    from windvane._results import Results
    from windvane.estimate.fitter import Procedure
    from windvane.fit.reading import kept_design
    from windvane.fit.recovery import recover_with

    procedure, folder = Procedure(method, starts, 0.0, seed), out or Path("results", "recovery")
    sizes = _numbers(effect, "--effect", "forgetting=0.8") or None
    earlier = Results(like) if like else None
    if earlier and not (earlier.kind == "fit" and earlier.finished):
        raise Error(f"{like} holds no finished fit. Run `windvane fit` first.")
    fits, world = earlier.table("fits") if earlier else None, chosen_task(task, common, hints)
    if usual_design and not earlier:
        raise Error("--usual-design replaces the design of --like. Give both, or neither.")
    design = kept_design(earlier, world) if earlier and not usual_design else world
    fitted = list(earlier.settings["models"]) if earlier else []
    model = model or [name for name in fitted if not name.endswith("+unlinked")]
    times = times or (earlier.settings.get("times") if earlier else None)
    with console.workers(threads, scheduler) as workers:
        found = recover_with(
            design,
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
            times,
        )
        draw_report(folder, workers)
    if found.power is not None:
        from windvane.report.recovery import power_sentences

        print(*power_sentences(found.power), "", sep="\n")
    console.show_results(folder)


def chosen_task(name: str, common: float | None, hints: bool = False) -> "experiment.Task":
    """The task that `--task` names, in the world that `--common` or `--hints` asks for."""
    from windvane.fit.tasks import task_of
    from windvane.worlds import Reversal, TwoStep

    task = task_of(name)
    if (common is not None and task.family != TwoStep.kind) or (
        hints and task.family != Reversal.kind
    ):
        raise Error("--common is for the two-step task, and --hints for the reversal task.")
    if common is None and not hints:
        return task
    world = Reversal(hints=True) if common is None else TwoStep(common)
    return dataclasses.replace(task, world=world, given=True)


def _numbers(given: list[str] | None, flag: str, example: str) -> dict[str, float]:
    texts = by_name(given, flag)
    try:
        return {name: float(text) for name, text in texts.items()}
    except ValueError:
        raise Error(f"{flag} takes a name and a number, such as {example}.") from None


def draw_report(folder: Path, workers: "Workers") -> None:
    """Write the folder's report, unless it is there."""
    from windvane import report
    from windvane._results import REPORT

    if not (folder / REPORT).exists():
        workers.announce("Drawing the report")
        report.write(folder)
