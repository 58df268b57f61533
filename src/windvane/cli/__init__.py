"""The command line: arguments and messages, nothing else."""

import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from windvane import __version__
from windvane.cli import ablation, console, fitting, replay, studies

app = typer.Typer(
    help="Active inference agents for worlds that change.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: list[Callable[..., None]] = [
    studies.reproduce,
    studies.new,
    studies.check,
    studies.run,
    studies.report,
    replay.replay,
    fitting.fit,
    fitting.recover,
    ablation.ablate,
]
for _command in _COMMANDS:
    app.command()(console.guarded(_command))


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"windvane {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    warnings.showwarning = lambda message, *_, **__: console.remark(f"Warning: {message}")


def main() -> None:
    """The entry point."""
    # A label that the terminal cannot show must not end the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except SystemExit as leaving:
        if leaving.code == console.INTERRUPTED:  # do not wait for threads that are mid-job
            sys.stderr.flush()
            os._exit(console.INTERRUPTED)
        raise
