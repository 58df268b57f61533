"""Worlds that go as a participant's experiment went."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from windvane._jit import Floats2, Ints, Ints2, Ints3, Part, Struct, call, kernel, part
from windvane._maths import copy, uniform
from windvane.worlds import two_step
from windvane.worlds.base import Interface, Port, World
from windvane.worlds.two_step import TwoStep, _Walks

_NEAREST, _FARTHEST = 5, 200  # how many trials to draw from, and how far away they may lie
_ENOUGH = 20  # of those from elsewhere


@dataclass(frozen=True, eq=False)
class RecordedTwoStep(TwoStep):
    """The two-step task with given `chances[trial, 2 * second place + option]` of a win."""

    chances: Any = field(default=None, kw_only=True)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def _build(self, port: Port) -> tuple[Part, Part]:
        walks = _Walks(common=self.common, low=0.0, high=1.0, chances=np.zeros(4))
        begin, move = two_step._begin.bind(walks), two_step._move.bind(walks)
        own = _Chances(walks=walks, begin=begin, chances=np.ascontiguousarray(self.chances, float))
        return _begin_two_step.bind(own), move


class _Chances(Struct):
    walks: _Walks
    begin: Part
    chances: Floats2


@part
def _begin_two_step(own: _Chances, port: Port) -> None:
    call(own.begin, port)
    copy(own.walks.chances, own.chances[port.trial % len(own.chances)])


@dataclass(frozen=True, eq=False)
class Records:
    """Trials that took place. A negative action was not taken."""

    outcomes: Ints3  # [trial, step, modality]
    actions: Ints2  # [trial, move]: joint actions
    measures: Floats2  # [trial, measure]: the success, and then any gain and loss
    runs: Ints  # [trial]: those with the same number share their options


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(World):
    """Shows what a participant was shown, and answers each move as their records suggest.

    A move that they made in that very trial has the outcome that they got. Any other has that of
    one of the nearest few trials in the same run that went the same way so far; failing that, of
    any such trial, theirs or `others`'; and failing that, of one with the same last move.

    Args:
        like: The world whose actions and outcomes it has.
        graded: As in `Interface`.
    """

    like: World
    own: Records
    others: Records
    graded: int

    @property
    def moves(self) -> int:  # type: ignore[override]
        """Those of a trial."""
        return int(self.own.actions.shape[1])

    @property
    def _interface(self) -> Interface:
        names = ("reward", "gain", "loss")[: self.own.measures.shape[1]]
        like, modalities = self.like._interface, self.own.outcomes.shape[2]
        return Interface(
            like.actions, like.outcomes[:modalities], dict.fromkeys(names, float), "reward",
            has_success=True, graded=self.graded,
        )  # fmt: skip

    def _build(self, port: Port) -> tuple[Part, Part]:
        own, others = (
            _Records(**{name: np.ascontiguousarray(array) for name, array in vars(each).items()})
            for each in (self.own, self.others)
        )
        lookup = _Lookup(
            own=own,
            others=others,
            sizes=np.array(self._interface.actions, np.int64),
            outcomes=np.zeros(own.outcomes.shape[1:], np.int64),
            actions=np.zeros(self.moves, np.int64),
        )
        return _begin_as_recorded.bind(lookup), _move_as_recorded.bind(lookup)


class _Records(Struct):
    outcomes: Ints3
    actions: Ints2
    measures: Floats2
    runs: Ints


class _Lookup(Struct):
    own: _Records
    others: _Records
    sizes: Ints  # [controlled factor]
    outcomes: Ints2  # of the trial so far
    actions: Ints


@part
def _begin_as_recorded(lookup: _Lookup, port: Port) -> None:
    copy(port.outcomes, lookup.own.outcomes[port.trial % len(lookup.own.runs), 0])
    copy(lookup.outcomes[0], port.outcomes)


@kernel
def _went_alike(lookup: _Lookup, records: _Records, trial: int, move: int, strictness: int) -> bool:
    """Whether a trial got as far as a move: in any way (0), by that move (1) or all alike."""
    if strictness < 2:
        action = records.actions[trial, move]
        return bool(action == lookup.actions[move] if strictness else action >= 0)
    for step in range(move + 1):
        if records.actions[trial, step] != lookup.actions[step]:
            return False
        for modality in range(lookup.outcomes.shape[1]):
            if records.outcomes[trial, step, modality] != lookup.outcomes[step, modality]:
                return False
    return True


@kernel
def _near(lookup: _Lookup, port: Port, move: int) -> int:
    """One of the participant's nearest trials that went alike, or -1."""
    own, found, chosen = lookup.own, 0, -1
    now = port.trial % len(own.runs)
    if _went_alike(lookup, own, now, move, 2):
        return int(now)
    for distance in range(1, _FARTHEST):
        for trial in now - distance, now + distance:
            inside = 0 <= trial < len(own.runs) and own.runs[trial] == own.runs[now]
            if inside and _went_alike(lookup, own, trial, move, 2):
                found += 1
                chosen = trial if uniform(port.stream) * found < 1.0 else chosen
        if found >= _NEAREST or distance >= len(own.runs):
            break
    return int(chosen)


@kernel
def _any(lookup: _Lookup, records: _Records, port: Port, move: int, strictness: int) -> int:
    """Any trial that went alike, or -1."""
    found, chosen = 0, -1
    start = int(uniform(port.stream) * len(records.runs))
    for offset in range(len(records.runs)):
        trial = (start + offset) % len(records.runs)
        if _went_alike(lookup, records, trial, move, strictness):
            found += 1
            chosen = trial if uniform(port.stream) * found < 1.0 else chosen
            if found == _ENOUGH:
                break
    return int(chosen)


@part
def _move_as_recorded(lookup: _Lookup, port: Port) -> None:
    move, action = port.move - 1, 0
    for factor in range(len(lookup.sizes)):
        action = action * lookup.sizes[factor] + port.actions[factor]
    lookup.actions[move] = action
    records, trial = lookup.own, _near(lookup, port, move)
    for attempt in range(6):
        if trial < 0:
            records = lookup.others if attempt % 2 else lookup.own
            trial = _any(lookup, records, port, move, 2 - attempt // 2)
    if trial >= 0:
        copy(port.outcomes, records.outcomes[trial, move + 1])
        copy(port.measures, records.measures[trial])
        port.success = port.measures[0]
    copy(lookup.outcomes[move + 1], port.outcomes)
