"""The command that solves an SPM model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from windvane.cli import console
from windvane.errors import Error, match

if TYPE_CHECKING:
    from windvane.model import Model


def replay(
    file: Annotated[Path, typer.Argument(metavar="MODEL.mat", help="A file with an MDP struct.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every result as JSON, indices from 0.")
    ] = False,
    mat: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the solved struct for MATLAB.")
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw one trial, as .svg, .pdf or .png.")
    ] = None,
    trial: Annotated[
        int | None, typer.Option(help="The trial to draw, from 0. [default: 0]")
    ] = None,
    variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The struct, if the file has several.")
    ] = None,
    seed: console.Seed = 0,
    overwrite: console.Overwrite = False,
) -> None:
    """Solve an SPM model as spm_MDP_VB_X does.

    The states, outcomes and actions that it holds are used, and the rest are drawn.
    """
    from windvane import report, spm
    from windvane._files import atomically, check_free
    from windvane._settings import count

    if trial is not None and figure is None:
        raise Error("--trial says which trial to draw, so it needs --figure FILE.")
    ending = figure and match("figure format", figure.suffix[1:], console.FIGURE_FORMATS)
    mdp = spm.read(file, variable)
    drawn = count(0, len(mdp) - 1)("--trial", trial or 0)
    for path in filter(None, (mat, figure)):
        check_free(path, overwrite)
    with console.workers(None) as workers:
        workers.announce("Solving")
        solved = mdp.solve(seed)
    if as_json:
        print(json.dumps({"trials": solved}, default=lambda array: array.tolist()))
    else:
        console.print_table(_overview(mdp.model, solved))
    if mat:
        mdp.save(mat, solved, overwrite=overwrite)
        console.remark(f"Wrote {mat}.")
    if figure:
        with atomically(figure, overwrite=overwrite) as temporary:
            report.spm_trial(mdp.model, solved[drawn]).savefig(temporary, format=ending, dpi=150)
        console.remark(f"Wrote {figure}.")


def _overview(model: "Model", solved: list[dict[str, Any]]) -> Any:
    import pandas as pd

    def row(number: int, trial: dict[str, Any]) -> dict[str, Any]:
        shown = [(f"actions: {model.factors[f].name}", model.actions[f], trial["actions"][f])
                 for f in model.controlled]  # fmt: skip
        shown += [(m.name, m, o) for m, o in zip(model.modalities, trial["outcomes"], strict=True)]
        named = {name: ", ".join(axis.labels[i] for i in each) for name, axis, each in shown}
        return {"trial": number, **named, "last precision": trial["w"][-1]}

    return pd.DataFrame(row(*each) for each in enumerate(solved))
