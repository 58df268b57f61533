"""One step of a compiled loop, and any record of it."""

from windvane._jit import Part, Struct, call, inline
from windvane.engine.step import ACT, BEGIN, DECIDE, END, OBSERVE, Handle, advance


class Recording(Struct):
    """Where in a record the next thing goes."""

    active: bool
    looks: int  # any further command that the record needs after an observation
    writers: list[Part]  # for each level; they take this struct
    row: int
    chosen: bool  # whether to keep the choice just made, or else the observation


@inline
def _keep(recording: Recording, row: int, chosen: bool) -> None:
    recording.row, recording.chosen = row, chosen
    for i in range(len(recording.writers)):
        call(recording.writers[i], recording)


@inline
def take_step(agent: Handle, recording: Recording, row: int, first: bool, last: bool) -> None:
    """Observe, and then act, or end the trial if this is its `last` step."""
    seeing = OBSERVE | (BEGIN if first else 0) | (END if last else 0)
    if not recording.active:
        advance(agent, seeing | (0 if last else DECIDE | ACT))
        return
    advance(agent, seeing | recording.looks)
    _keep(recording, row, False)
    if not last:
        advance(agent, DECIDE | ACT)
        _keep(recording, row, True)
