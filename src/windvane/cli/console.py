"""What all commands share: common options, messages, the progress bar and tables."""

import contextlib
import functools
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer

from windvane.errors import Error

if TYPE_CHECKING:
    import pandas as pd

    from windvane._running import Workers

P = ParamSpec("P")
BAD_INPUT, INTERRUPTED = 2, 130
FIGURE_FORMATS = ("svg", "pdf", "png")
_ROWS_SHOWN = 60
_LIBRARIES = ("stdlib", "purelib", "platlib")
_COMPILING = "Compiling (first run only)"

Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Folder for results. [default: under results/]")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already there.")]
RunCode = Annotated[
    bool, typer.Option("--run-code", help="Run any Python code that the file names.")
]
Seed = Annotated[int, typer.Option(help="For all random draws.")]
Threads = Annotated[int | None, typer.Option(help="Local threads. [default: one per processor]")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the cluster of this Dask scheduler.")
]


def remark(text: str) -> None:
    """Tell the user something, on standard error."""
    print(text, file=sys.stderr)


def guarded(command: Callable[P, None]) -> Callable[P, None]:
    """A command whose expected failures are a line of text, not a traceback."""

    @functools.wraps(command)
    def run(*arguments: P.args, **options: P.kwargs) -> None:
        try:
            command(*arguments, **options)
        except Error as error:
            remark(f"Error: {error}")
            raise typer.Exit(BAD_INPUT) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            remark(f"Error: {error}. Mend that, then repeat the command: finished work is kept.")
            raise typer.Exit(BAD_INPUT) from None
        except KeyboardInterrupt:
            remark("Stopped. Repeat the command to carry on.")
            raise typer.Exit(INTERRUPTED) from None
        except Exception as failure:
            if not (account := _in_users_code(failure)):
                raise
            remark(f"Error in your code:\n{account.rstrip()}")
            raise typer.Exit(BAD_INPUT) from None

    return run


def _in_users_code(failure: Exception) -> str:
    """The part of a traceback that lies in the user's own files, if any does."""
    installed = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, _LIBRARIES))
    frames = traceback.extract_tb(failure.__traceback__)
    users_frames = [
        f for f in frames if not f.filename.startswith(installed) and Path(f.filename).is_file()
    ]
    if not users_frames and not isinstance(failure, SyntaxError):
        return ""
    return "".join(
        [*traceback.format_list(users_frames), *traceback.format_exception_only(failure)]
    )


@contextlib.contextmanager
def workers(threads: int | None, scheduler: str | None = None) -> Iterator["Workers"]:
    """Workers whose progress shows as a bar, or as plain lines where there is no terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from windvane._jit.compiler import watching_compiler
    from windvane._running import Workers, connected

    screen = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)
    task, said, doing = bar.add_task("Starting", total=None), set(), ["Starting"]

    def describe(text: str) -> None:
        bar.update(task, description=text)
        if not screen.is_terminal and text not in said:
            said.add(text)
            remark(f"{text}...")

    def show(text: str, done: int, total: int) -> None:
        doing[0] = text
        bar.update(task, completed=done, total=total or 1)
        describe(text)

    def compiling(busy: bool) -> None:
        describe(_COMPILING if busy else doing[0])

    with connected(scheduler) as client, bar, watching_compiler(compiling):
        yield Workers(threads, client, show)


def print_table(table: "pd.DataFrame") -> None:
    """Print a table on standard output, never cutting a cell short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from windvane.report.page import cell

    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in table.columns:
        shown.add_column(Text(str(name)))
    row: Any
    for row in table.head(_ROWS_SHOWN).itertuples(index=False):
        shown.add_row(*(Text(cell(value)) for value in row))
    Console(width=10_000).print(shown)
    if len(table) > _ROWS_SHOWN:
        print(f"... and {len(table) - _ROWS_SHOWN:,} more rows")


def show_results(folder: Path) -> None:
    """Print a finished run's summary, and where its report is."""
    from windvane._results import REPORT, Results
    from windvane.report.drawing import page_of

    if (summary := page_of(Results(folder)).summary) is not None:
        print_table(summary)
    print(f"\nReport: {folder / REPORT}")
