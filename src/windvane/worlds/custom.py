"""A user's own world, written as plain functions."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from windvane._jit import Floats, Ints, Part, Struct, call, part
from windvane._jit.user import UserFunction, arguments_of
from windvane._maths import copy
from windvane._settings import REQUIRED, count, setting
from windvane.errors import Error, shown, unknown
from windvane.model.entries import numeric
from windvane.model.model import MAX_MOVES
from windvane.worlds.base import Interface, Port, World

_OFFERED = {
    "state": "own.state",
    "actions": "shared.actions",
    "trial": "shared.trial",
    "move": "shared.move",
    "rng": "shared.stream",
    "measures": "shared.measures",
    "available": "shared.offer",
    "ended": "own.ended",
}
_BAD_OUTCOMES = "A world's function must return one outcome per modality, each within its size."


def _sizes(name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, list | tuple):
        raise Error(f"{name} must be a list of sizes, such as [2], not {shown(value)}.")
    return tuple(count()(f"Each of {name}", size) for size in value)


@dataclass(frozen=True, eq=False)
class Custom(World):
    """A world of your own. It is compiled if Numba can, and otherwise runs as it is.

    Both functions return a list or tuple with one outcome per modality. They name what they need:
    `state`, an array of floats that lasts through an episode; `actions`, one per controlled factor;
    `trial`, from 0; `move`, from 1; `rng`, whose `random()` is uniform in [0, 1); and `measures`,
    an array to write into, zero at the start of each trial. To hold actions back from the next
    move, take `available`, which has a 1 for each joint action, and write 0 there. To end a
    trial early, take `ended` and set `ended[0] = 1`.

    Args:
        start: Starts a trial.
        step: Makes a move.
        actions: The number of actions of each controlled factor.
        outcomes: The number of outcomes of each modality.
        moves: Moves in a trial.
        state: The state at the start of an episode.
        measures: Their names. A trial succeeds if one called "success" is above 0.
    """

    start: Callable[..., Sequence[int]]
    step: Callable[..., Sequence[int]]
    _: KW_ONLY
    actions: Sequence[int] = setting(REQUIRED, _sizes, kw_only=True)
    outcomes: Sequence[int] = setting(REQUIRED, _sizes, kw_only=True)
    moves: int = setting(1, count(1, MAX_MOVES), kw_only=True)
    state: Sequence[float] = (0.0,)
    measures: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        numeric(self.state, "A world's state")
        if isinstance(self.measures, str):
            raise Error(f"measures must be a list of names, such as [{self.measures!r}].")
        for function in self.start, self.step:
            for name in arguments_of(function, _OFFERED)[1]:
                raise unknown(f"argument of {function.__name__}:", name, _OFFERED)

    @property
    def _interface(self) -> Interface:
        names = list(self.measures)
        return Interface(
            actions=tuple(self.actions),
            outcomes=tuple(self.outcomes),
            measures=dict.fromkeys(names, float),
            headline="success" if "success" in names else next(iter(names), None),
            has_success="success" in names,
            offers=any(
                "available" in arguments_of(f, _OFFERED)[0] for f in (self.start, self.step)
            ),
        )

    def _build(self, port: Port) -> tuple[Part, Part]:
        first_state = numeric(self.state, "A world's state").ravel()
        custom = _CustomWorld(
            first_state=first_state,
            state=first_state.copy(),
            ended=np.zeros(1, np.int64),
            sizes=np.array(self.outcomes, np.int64),
            success=[*self.measures, "success"].index("success"),
        )

        def bound(function: Callable[..., Any]) -> Part:
            sources = {name: _OFFERED[name] for name in arguments_of(function, _OFFERED)[0]}
            return UserFunction(function, sources, _show, (_CustomWorld, Port)).bind(custom, port)

        custom.start = bound(self.start)
        return _begin.bind(custom), bound(self.step)


class _CustomWorld(Struct):
    start: Part
    first_state: Floats
    state: Floats
    ended: Ints
    sizes: Ints
    success: int  # its place among the measures, or their number


@part
def _begin(custom: _CustomWorld, port: Port) -> None:
    if port.trial == 0:
        copy(custom.state, custom.first_state)
    call(custom.start, port)


def _show(outcomes: Any, custom: _CustomWorld, port: Port) -> None:
    if outcomes is None or len(outcomes) != len(custom.sizes):
        raise Error(_BAD_OUTCOMES)
    for modality in range(len(custom.sizes)):
        outcome = outcomes[modality]
        if not 0 <= outcome < custom.sizes[modality] or outcome != int(outcome):
            raise Error(_BAD_OUTCOMES)
        port.outcomes[modality] = int(outcome)
    port.ended, custom.ended[0] = custom.ended[0] != 0, 0
    if custom.success < len(port.measures):
        port.success = 1.0 if port.measures[custom.success] > 0.0 else 0.0
