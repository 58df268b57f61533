"""The command that solves an SPM model."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from windvane.cli import console
from windvane.errors import Error, match

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from windvane.model import Axis, Model

FIGURES = ("trial", "responses", "spectra", "erp", "summary")
ARRAY_FORMATS = ("npz", "mat", "json")


def replay(
    file: Annotated[Path, typer.Argument(metavar="MODEL.mat", help="A file with an MDP struct.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every result as JSON, indices from 0.")
    ] = False,
    mat: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the solved struct for MATLAB.")
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a figure, as .svg, .pdf or .png.")
    ] = None,
    trial: Annotated[
        int | None, typer.Option(help="The trial to draw, from 0. [default: 0; of responses, all]")
    ] = None,
    variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The struct, if the file has several.")
    ] = None,
    seed: console.Seed = 0,
    overwrite: console.Overwrite = False,
    solver: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="spm12, tutorial-2021 or tutorial-2024. [default: as the struct shows, or spm12]",
        ),
    ] = None,
    show: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"The figure: {', '.join(FIGURES)}. [default: trial]"),
    ] = None,
    responses: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write simulated neural responses: .npz, .mat or .json."),
    ] = None,
    factor: Annotated[int, typer.Option(help="The factor whose responses are read, from 0.")] = 0,
    lower_factor: Annotated[int, typer.Option(help="The same for the level beneath.")] = 0,
    as_it_stands: Annotated[
        bool,
        typer.Option(
            "--as-it-stands", help="Count a solved struct's first trial again, as SPM would."
        ),
    ] = False,
) -> None:
    """Solve an SPM model as spm_MDP_VB_X or the tutorial's solver does.

    The states, outcomes and actions that it holds are used, and the rest are drawn.
    """
    from windvane import spm
    from windvane._files import atomically, check_free
    from windvane._settings import count

    if figure is None and (trial is not None or show):
        option = "--show says what" if show else "--trial says which trial"
        raise Error(f"{option} to draw, so it needs --figure FILE.")
    show = match("figure", show or "trial", FIGURES)
    if (factor or lower_factor) and not responses and show in ("trial", "summary"):
        raise Error("--factor and --lower-factor serve --responses, or --show responses or erp.")
    ending = figure and match("figure format", figure.suffix[1:], console.FIGURE_FORMATS)
    form = match("format", responses.suffix[1:], ARRAY_FORMATS) if responses else None
    mdp = spm.read(file, variable, solver=solver, as_it_stands=as_it_stands)
    models = [level.model for level in mdp.levels]
    if show == "erp" and len(models) == 1:
        raise Error("--show erp needs a struct with levels. For one level, use --show responses.")
    first = count(0, len(mdp) - 1)("--trial", trial or 0)
    for path in filter(None, (mat, figure, responses)):
        check_free(path, overwrite)
    with console.workers(None) as workers:
        workers.announce("Solving")
        solved = mdp.solve(seed)
    if as_json:
        print(_as_json({"solver": mdp.solver, "trials": solved}))
    else:
        console.print_table(_overview(models[0], solved))
    if mat:
        mdp.save(mat, solved, overwrite=overwrite)
        console.remark(f"Wrote {mat}.")
    if responses:
        arrays = spm.responses(solved, factor, lower_factor)
        with atomically(responses, overwrite=overwrite) as temporary:
            _write_arrays(arrays, temporary, form)
        console.remark(f"Wrote {responses}.")
    if figure:
        drawn = solved if trial is None else [solved[first]]
        picture = _figure(show, models, drawn, factor, lower_factor, seed)
        with atomically(figure, overwrite=overwrite) as temporary:
            picture.savefig(temporary, format=ending, dpi=150)
        console.remark(f"Wrote {figure}.")


def _as_json(results: object) -> str:
    return json.dumps(results, default=lambda array: array.tolist())


def _write_arrays(arrays: dict[str, Any], path: Path, form: str | None) -> None:
    import numpy as np
    from scipy.io import savemat

    with path.open("wb") as file:
        if form == "json":  # which has no infinity, the log of a silent unit's spectrum
            plain = {
                name: np.where(np.isfinite(a), a, np.array(None)) for name, a in arrays.items()
            }
            file.write(_as_json(plain).encode())
        elif form == "mat":
            arrays = arrays | {name: arrays[name] + 1 for name in ("first_states", "last_outcomes")}
            savemat(file, {name: 1.0 * a for name, a in arrays.items()}, oned_as="column")
        else:
            np.savez_compressed(file, **arrays)


def _figure(
    name: str, models: list["Model"], solved: list[Any], factor: int, lower_factor: int, seed: int
) -> "Figure":
    from windvane import report

    if name == "trial":
        return report.spm_trial(models[0], solved[0])
    if name == "summary":
        return report.spm_summary(models[0], solved)
    if name == "erp":
        return report.spm_erp(models[0], models[1], solved, factor, lower_factor)
    return report.spm_responses(models[0], solved, factor, spectra=name == "spectra", seed=seed)


def _named(axis: "Axis", indices: Iterable[int]) -> str:
    return ", ".join(axis.labels[i] for i in indices)


def _overview(model: "Model", solved: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    def row(number: int, trial: dict[str, Any]) -> dict[str, Any]:
        if "outcomes" not in trial:  # they were given in O
            pairs = zip(model.factors, trial["X"], strict=True)
            likeliest = {
                f"likeliest {axis.name}": _named(axis, X.argmax(axis=0)) for axis, X in pairs
            }
            return {"trial": number, **likeliest, "F": trial["H"][-1]}
        shown = [(f"actions: {model.factors[f].name}", model.actions[f], trial["actions"][f])
                 for f in model.controlled]  # fmt: skip
        shown += [(m.name, m, o) for m, o in zip(model.modalities, trial["outcomes"], strict=True)]
        named = {name: _named(axis, each) for name, axis, each in shown}
        return {"trial": number, **named, "last precision": trial["w"][-1]}

    return pd.DataFrame(row(*each) for each in enumerate(solved))
