"""The contract of a response.

A kind of response is a part, which reads `trial.inputs`, scores or draws the response, and closes
the move. A rival reaches it by a method of the trial, which fills in those inputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from windvane._jit import Cell, in_lockstep, inline, part
from windvane._jit.compiler import PartFunction
from windvane._jit.user import compiled_method
from windvane.engine.loop.running import RESPOND_ONCE
from windvane.engine.loop.state import Trial
from windvane.errors import Error

F = TypeVar("F", bound=Callable[..., Any])
MOST_INPUTS = 8  # or else one for each option


@dataclass(frozen=True)
class Response:
    """A part, the method of the trial that calls it, and the columns that it explains."""

    part: PartFunction
    method: str
    explains: tuple[str, ...]


RESPONSES: list[Response] = []


def add_response(function: PartFunction, method: str, *explains: str) -> int:
    """Add a kind, and return the number by which `trial.answer` calls it.

    It `explains` some of "choice", "response" and "rt". With none, it cannot be simulated.
    """
    RESPONSES.append(Response(function, method, explains))
    return len(RESPONSES) - 1


def trial_method(function: F) -> F:
    """Make a function a method of the trial, whether a rival is compiled or not."""
    setattr(Trial, function.__name__, function)
    return compiled_method(Trial, function.__name__)(function)


@inline
def check_open(trial: Trial) -> None:
    """Refuse a response to a trial that is over."""
    if trial.ended:
        raise Error(RESPOND_ONCE)


@in_lockstep
@part
def unnamed(_: Cell, trial: Trial) -> None:
    """Stands for a kind that the rival's code does not name, and so was not prepared for."""
    raise Error("Call the trial's responses by name, as in trial.choose(...), in a plain function.")
