"""The two-step task as a participant met it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from windvane._jit import Floats2, Part, Struct, call, part
from windvane._maths import copy
from windvane.worlds import two_step
from windvane.worlds.base import Port
from windvane.worlds.two_step import TwoStep, _Walks


@dataclass(frozen=True, eq=False)
class RecordedTwoStep(TwoStep):
    """The two-step task with given `chances[trial, 2 * second place + option]` of a win."""

    chances: ArrayLike | None = field(default=None, kw_only=True)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def _build(self, port: Port) -> tuple[Part, Part]:
        walks = _Walks(common=self.common, low=0.0, high=1.0, chances=np.zeros(4))
        begin, move = two_step._begin.bind(walks), two_step._move.bind(walks)
        recorded = _Chances(
            walks=walks, begin=begin, chances=np.ascontiguousarray(self.chances, float)
        )
        return _begin_two_step.bind(recorded), move


class _Chances(Struct):
    walks: _Walks
    begin: Part
    chances: Floats2


@part
def _begin_two_step(recorded: _Chances, port: Port) -> None:
    call(recorded.begin, port)
    copy(recorded.walks.chances, recorded.chances[port.trial % len(recorded.chances)])
