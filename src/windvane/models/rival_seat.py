"""A rival in a seat of the loop: its state, and the arguments that its function is given."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from windvane._jit import (
    Cell,
    Floats,
    Floats2,
    Floats3,
    Ints,
    Part,
    Struct,
    call,
    in_lockstep,
    inline,
    part,
)
from windvane._maths import copy, fill
from windvane.engine.loop.running import open_trial
from windvane.engine.loop.state import Trial
from windvane.errors import Error
from windvane.experiment.trials import Trials
from windvane.models.regressors import MAX_COLUMNS
from windvane.models.sitting import Occupant
from windvane.responses import RESPONSES
from windvane.responses.base import unnamed

if TYPE_CHECKING:
    from windvane.models.rivals import Rival

MAX_CELLS = 2**22  # of one state
UNCHOSEN, FORGONE_REWARD = "unchosen", "forgone_reward"  # arguments that any rival may take
AFTER_THE_RESPONSE = ("outcome", "reward", "gain", "loss", "forgone")  # roles
Size = tuple[int | str, ...]  # each axis is a length, or "options"


@dataclass(frozen=True)
class State:
    """Something that a rival learns.

    Attributes:
        starts: A number or a setting's name: one for all the items, or one for each.
        size: None for an array `[option]` for each stimulus.
        lasting: Whether it outlasts a restart.
    """

    starts: tuple[float | str, ...]
    size: Size | None = None
    lasting: bool = False


def column_of(argument: str) -> str:
    """The name of the column that an argument is read from."""
    return "forgone" if argument == FORGONE_REWARD else argument


class _Arguments(Struct):
    """What the function's arguments are taken from, besides the trial."""

    by_stimulus: Floats3  # [name, stimulus, option]
    plain: Floats
    notes: Floats
    unchosen: int


class _Rival(Struct):
    function: Part
    arguments: _Arguments
    reads_unchosen: bool
    state: Floats  # all of it
    saved: Floats
    restarting: int  # how much of it starts afresh
    starts: Floats
    start_settings: Ints  # [item]: the setting that it starts at, or -1
    undoes: bool  # whether a trial without feedback leaves the state as it was
    reads_outcomes: bool  # whether some column is known only after the response
    notes: Floats
    kept_notes: Floats2  # [row, item]: optional, as is the next
    kept_state: Floats2  # [row, item]: before each trial
    kept_items: Ints  # for the first stimulus
    kept_strides: Ints  # from one stimulus to the next
    by_identity: bool  # whether the state's rows are stimuli, and not situations


@inline
def _run(rival: _Rival, trial: Trial) -> None:
    history, row = trial.history, trial.row
    for option in range(trial.options if rival.reads_unchosen else 0):
        offered = not len(history.offers) or history.offers[row, 0, option] > 0
        if offered and option != history.actions[row, 0]:
            rival.arguments.unchosen = option
    call(rival.function, trial)


@in_lockstep
@part
def _live(rival: _Rival, trial: Trial) -> None:
    state, row = rival.state, trial.row
    for item in range((len(state) if trial.opening else rival.restarting) if trial.first else 0):
        setting = rival.start_settings[item]
        state[item] = rival.starts[item] if setting < 0 else trial.settings[setting]
    if len(rival.kept_notes):
        fill(rival.notes, math.nan)
        shown = trial.stimulus if rival.by_identity else trial.situation
        for i in range(len(rival.kept_items)):
            rival.kept_state[row, i] = state[rival.kept_items[i] + shown * rival.kept_strides[i]]
    undone = rival.undoes and not trial.history.feedback[row]
    twice = rival.reads_outcomes and trial.playing
    if undone or twice:
        copy(rival.saved, state)
    _run(rival, trial)
    if twice:  # the first time only drew the response, and now its outcomes are known
        copy(state, rival.saved)
        trial.playing = False
        open_trial(trial)
        _run(rival, trial)
        trial.playing = True
    if undone:
        copy(state, rival.saved)
    if len(rival.kept_notes):
        copy(rival.kept_notes[row], rival.notes)


class SeatedRival(Occupant):
    """A rival with its state laid out for some people's trials."""

    def __init__(
        self, rival: "Rival", trial: Trial, people: Sequence[Trials], noting: bool
    ) -> None:
        self._rival, self._trial, history = rival, trial, trial.history
        self._labels = people[0].options or tuple(map(str, range(trial.options)))
        self._sources, rows = {"trial": "shared"}, len(history.actions)
        self._sources |= {n: f"shared.settings[{i}]" for i, n in enumerate(rival._links.names)}
        self._seat = seat = _Rival(undoes=not rival._heeds_blanks and bool(rival._reads_feedback))
        seat.by_identity = hasattr(history, "stimuli") and any(
            f"all_{name}" in rival._asked for name in rival._state
        )
        stimuli = (
            history.stimuli.max(initial=0) + 1 if seat.by_identity else self._situations(people)
        )
        seat.arguments = arguments = self._lay_out_state(int(stimuli))
        self._lay_out_notes(arguments)
        self._lay_out_columns(people)
        if rival._reads_unchosen(people[0]):
            self._sources[UNCHOSEN] = "struct.unchosen"
            seat.reads_unchosen = seat.reads_outcomes = True
        if not rival._heeds_blanks:
            history.success, history.amounts = map(
                np.nan_to_num, (history.success, history.amounts)
            )
        if noting:
            seat.kept_notes = np.full((rows, len(seat.notes)), np.nan)
            seat.kept_state = np.full((rows, len(seat.kept_items)), np.nan)
        trial.responses = [
            (each.part if each.method in rival._names else unnamed).bind(Cell())
            for each in RESPONSES
        ]
        sources = {name: self._sources[name] for name in rival._asked if name in self._sources}
        seat.function = rival._traced.bind(sources, arguments, trial)
        self.live = _live.bind(seat)

    def _situations(self, people: Sequence[Trials]) -> int:
        """How many a response may be made in. Before a task's one choice, that is the stimulus."""
        sizes = people[0].sizes[1:]
        return sizes[0] if people[0].stimuli is not None else math.prod(sizes)

    def _shape(self, size: Size) -> tuple[int, ...]:
        return tuple(self._trial.options if isinstance(axis, str) else axis for axis in size)

    def _lay_out_state(self, stimuli: int) -> _Arguments:
        """By stimulus first, and what outlasts a restart last."""
        seat, options, settings = self._seat, self._trial.options, self._rival._links.names
        states = sorted(
            self._rival._state.items(), key=lambda s: (s[1].size is not None, s[1].lasting)
        )
        tables = sum(state.size is None for _, state in states)
        shown, first = (
            "shared.stimulus" if seat.by_identity else "shared.situation",
            tables * stimuli * options,
        )
        starts: list[float | str] = []
        self._kept: dict[str, tuple[int, int]] = {}
        for number, (name, state) in enumerate(states):
            shape = (stimuli, options) if state.size is None else self._shape(state.size)
            if (size := math.prod(shape)) > MAX_CELLS:
                raise Error(
                    f"A rival's state may hold {MAX_CELLS:,} values, but {name} has {size:,}."
                )
            if state.size is None:
                self._sources[f"all_{name}"] = f"struct.by_stimulus[{number}]"
                self._sources[name], items = f"struct.by_stimulus[{number}, {shown}]", options
            else:
                self._sources[name], items = _view("plain", len(starts) - first, shape), size
            if items <= MAX_COLUMNS and not self._rival._regressors:
                stride = options * (state.size is None)
                self._kept |= {f"{name}.{i}": (len(starts) + i, stride) for i in range(items)}
            starts += state.starts * (size // len(state.starts))
            seat.restarting = seat.restarting if state.lasting else len(starts)
        seat.starts = np.array([0 if isinstance(each, str) else each for each in starts], float)
        places = [settings.index(each) if isinstance(each, str) else -1 for each in starts]
        seat.start_settings = np.array(places, np.int64)
        seat.state, seat.saved = np.zeros(len(starts)), np.zeros(len(starts))
        kept = np.array(list(self._kept.values()), np.int64).reshape(-1, 2)
        seat.kept_items, seat.kept_strides = kept[:, 0].copy(), kept[:, 1].copy()
        by_stimulus = seat.state[:first].reshape(tables, stimuli, options)
        return _Arguments(by_stimulus=by_stimulus, plain=seat.state[first:])

    def _lay_out_notes(self, arguments: _Arguments) -> None:
        moves, first = self._trial.moves, 0
        self._noted: dict[str, Ints] = {}
        for name, by_option in self._rival._regressors.items():
            shape = (moves, self._trial.options) if by_option else (moves,)
            self._sources[name] = _view("notes", first, shape)
            items = np.arange(first, first := first + math.prod(shape)).reshape(moves, -1)
            names = [f"{name}.{label}" for label in self._labels] if by_option else [name]
            self._noted |= zip(names, items.T, strict=True) if len(names) <= MAX_COLUMNS else ()
        self._seat.notes = arguments.notes = np.zeros(first)

    def _lay_out_columns(self, people: Sequence[Trials]) -> None:
        rival, trial = self._rival, self._trial
        found = [rival._column_values(trials) for trials in people]
        names = list(found[0])
        self.columns = [people[0].find(column_of(name)) or name for name in names]
        if names:
            trial.history.columns = np.vstack([np.column_stack([*each.values()]) for each in found])
        trial.columns = np.zeros(len(names))
        for place, (name, title) in enumerate(zip(names, self.columns, strict=True)):
            answered = people[0].roles.get(title) in AFTER_THE_RESPONSE
            whole = not answered and not (trial.history.columns[:, place] % 1).any()
            self._sources[name] = ("int({})" if whole else "{}").format(f"shared.columns[{place}]")
            self._seat.reads_outcomes |= answered
        if FORGONE_REWARD in names:  # the column stays in its units, in which a world writes it
            (low, high), amount = people[0].outcome_range, self._sources[FORGONE_REWARD]
            self._sources[FORGONE_REWARD] = f"({amount} - {low}) / {high - low}"

    def regressors(self) -> Mapping[str, Floats2]:
        seat, found = self._seat, {}
        for name, values in zip(self._kept, seat.kept_state.T, strict=True):
            found[name] = np.full((len(values), self._trial.moves), np.nan)
            found[name][:, 0] = values
        return found | {name: seat.kept_notes[:, items] for name, items in self._noted.items()}


def _view(array: str, first: int, shape: tuple[int, ...]) -> str:
    """The source of some of an array's items, in a shape."""
    return f"struct.{array}[{first}:{first + math.prod(shape)}]" + f".reshape{shape}" * (
        len(shape) > 1
    )
