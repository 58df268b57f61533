"""What the loop, a seat and a response share."""

from windvane._jit import (
    Floats,
    Floats2,
    Floats3,
    Ints,
    Ints2,
    Ints3,
    Part,
    Shared,
    Struct,
    call,
    entry,
)
from windvane._jit.user import compiled_method
from windvane._maths import Stream
from windvane.worlds.base import Port

# What a column of a trial that is played holds, once the world has answered.
AS_RECORDED, NET, GAIN, LOSS, FORGONE = range(5)


class Play(Shared):
    """A world, which writes a history as it is played."""

    port: Port
    begin: Part
    move: Part
    sizes: Ints  # [controlled factor]
    graded: int  # the modality that is soft where a success is partial, or -1
    paid: Ints  # the measures that are the gain and the loss; empty if there is only the success
    forgone: Floats2  # [trial, action]: what would be shown of the other option; optional
    answers: Ints  # [column]: such as NET
    states: Ints  # [trial]: the world's first, as it starts


class History(Shared):
    """Some people's trials, end to end, with indices that have been checked.

    A trial ends at its first negative action, and one with none is skipped whole. Arrays that are
    marked as optional may be left empty.
    """

    starts: Ints  # [person + 1]
    outcomes: Ints3  # [trial, step, modality]
    weights: Floats3  # [trial, step, outcome]: of soft outcomes; optional
    strides: Ints  # [modality]: from outcomes to the situation
    stimuli: Ints  # [trial]: optional, where the situation is the stimulus
    offers: Ints3  # [trial, move, action]: optional
    actions: Ints2  # [trial, move]: while playing, only the sign and forced ones count
    forced: Ints2  # [trial, move]
    scored: Ints2  # [trial, move]
    responses: Floats  # [trial]: optional
    times: Floats2  # [trial, move]: in seconds; optional
    slowest: Floats  # [trial]: the person's longest time; optional
    feedback: Ints  # [trial]: whether its outcome was shown
    success: Floats  # [trial]
    amounts: Floats2  # [trial, (gain, loss)]
    columns: Floats2  # [trial, column]
    restarts: Ints  # [trial]
    conditions: Ints  # [trial]: which of a row's settings hold
    reached: int  # the latest trial, and its move, for a message
    reached_move: int
    playing: bool
    play: Play


class Trial(Struct):
    """What a seat knows of the present trial. `Rival` describes the fields that a user sees."""

    _constants = ("options", "moves")
    _uniform = ("reward", "gain", "loss", "columns")

    options: int
    moves: int
    number: int
    first: bool
    move: int
    ended: bool
    stimulus: int
    outcome: int
    feedback: bool
    reward: float
    gain: float
    loss: float

    history: History
    row: int  # of the history
    visit: int  # counts the trials of all the rows of a batch
    opening: bool  # whether this is a person's first trial, and not just the first since a restart
    retuned: bool  # whether the settings have just changed
    playing: bool  # whether responses are to be drawn
    situation: int  # a number for all that is seen before the move
    settings: Floats
    columns: Floats
    stream: Stream

    responses: list[Part]  # each takes this struct, and reads its `inputs`
    inputs: Floats
    result: float
    chances: Floats  # [option]: of the present move, in proportion
    choice: int
    scores: Floats  # [move]
    timed: bool  # whether `timing` explains how long each choice took
    timing: Part
    predictions: Floats3  # [row, move, option and then the expected number or time]; optional

    def answer(self, kind: int) -> float:
        """Score or draw a response of some kind, from the `inputs`."""
        return _answer_from_python(self, kind)


@compiled_method(Trial, "answer")
def _answer(trial: Trial, kind: int) -> float:
    call(trial.responses[kind], trial)
    return trial.result


@entry
def _answer_from_python(trial: Trial, kind: int) -> float:
    call(trial.responses[kind], trial)
    return trial.result
