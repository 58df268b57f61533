"""The options that say how to read a table, which several commands take."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from windvane.errors import Error

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Tables of trials, or folders of them.")
]


@dataclasses.dataclass(frozen=True)
class Reading:
    """A command with an argument of this type has each field as an option: see `spelt_out`."""

    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME", help="What a column is called, such as choice=response."),
    ] = None
    codes: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=A,B", help="A column's codes in order, such as outcome=-1,1."),
    ] = None
    missing: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODE", help="Marks a missed response, besides blank; or COLUMN=CODE."
        ),
    ] = None
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=A,B", help="Keep only rows with these values; != drops them."),
    ] = None
    restart: Annotated[
        str | None,
        typer.Option(metavar="block|session|COLUMN|never", help="Where learning starts afresh."),
    ] = None
    outcome_range: Annotated[
        str | None,
        typer.Option(metavar="LOW,HIGH", help="The worst and the best amount that there could be."),
    ] = None
    join: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Where a trial lies on several rows, what tells them apart."
        ),
    ] = None
    derive: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SUM", help="A new column, such as rt=rt/1000 or scored=trial==5."
        ),
    ] = None
    unit: Annotated[
        float | None, typer.Option(help="In the gambling task, what stands for the classic 100.")
    ] = None
    world: Annotated[
        str | None,
        typer.Option(
            metavar="fixed", help="No column depends on the response, so it can be simulated."
        ),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Those of `windvane.fit.read`."""
        codes, ends = by_name(self.codes, "--codes"), self.outcome_range
        return {
            "columns": by_name(self.column, "--column"),
            "codes": {role: given.split(",") for role, given in codes.items()},
            "missing": self.missing or (),
            "where": by_name(self.where, "--where"),
            "restart": self.restart,
            "outcome_range": None if ends is None else ends.split(","),
            "join": self.join,
            "derive": by_name(self.derive, "--derive"),
            "unit": self.unit,
            "world": self.world,
        }


PLAIN = Reading()  # no option is given


def spelt_out(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer should see it, with the fields of `Reading` in place of `reading`."""
    fields, signature = inspect.signature(Reading).parameters, inspect.signature(command)

    @functools.wraps(command)
    def run(**options: Any) -> None:
        reading = Reading(**{name: options.pop(name) for name in fields})
        command(**options, reading=reading)

    parameters = list(signature.parameters.values())
    place = list(signature.parameters).index("reading")
    parameters[place : place + 1] = fields.values()
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def by_name(given: list[str] | None, flag: str) -> dict[str, str]:
    """The values of an option that is repeated, each time as NAME=VALUE."""
    parts = [item.partition("=") for item in given or ()]
    if not all(sign for _, sign, _ in parts) or len({name for name, _, _ in parts}) < len(parts):
        raise Error(
            f"{flag} takes NAME=VALUE, once for each name, not {' '.join(given or ())}."
            + " List several values with commas." * (flag in ("--where", "--codes"))
        )
    return {name: value for name, _, value in parts}
