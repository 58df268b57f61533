"""What a caller has told an agent lately, so that its last decision can be made again.

Keeping every decision's terms would slow planning down, and the state that they rest on is soon
overwritten. So a stepped agent keeps a recent copy of its state, and the commands since.
"""

import numpy as np
from numpy.typing import NDArray

from windvane.core.builder import State
from windvane.engine.drivers.stepping import NO_SEED, command
from windvane.engine.step import ACT, DECIDE, END, OBSERVE, SMOOTH, SUMMARISE, Handle
from windvane.errors import Error

_LEAST_ENTRIES = 256
_BYTES_PER_ENTRY = 4096  # so that the copies cost little beside the steps, however large they are
_READERS = OBSERVE | DECIDE | END  # of which a caller gives one at a time
_REPORTS = SMOOTH | SUMMARISE  # which change nothing


def _inputs_of(agent: Handle) -> dict[int, tuple[NDArray[np.generic], NDArray[np.generic]]]:
    """What each command reads of the evidence."""
    evidence, nothing = agent.evidence, np.zeros(0)
    return {
        OBSERVE: (evidence.shown, evidence.shown_weights),
        DECIDE: (evidence.offer, evidence.view("has_offer")),
        END: (evidence.view("success"), nothing),
        0: (nothing, nothing),
    }


class Journal:
    """The commands to an `agent` since it had a `config` and a `state`, just before a decision."""

    def __init__(self, agent: Handle, config: object, state: State) -> None:
        self.config, self.state = config, state
        self.room = _LEAST_ENTRIES + sum(a.nbytes for a in state.values()) // _BYTES_PER_ENTRY
        self.action = -1  # the one that followed the last decision, if any has
        self.stands = False  # whether that decision may still be acted on. The caller sets it.
        self._inputs, self._chances = _inputs_of(agent), agent.decision.action_probability
        self._entries: list[tuple[int, int, bytes, bytes]] = []
        self._decision, self._decided = -1, b""

    def note(self, commands: int, given: int, taken: int) -> None:
        """Keep a command that has just been carried out. Once there is no `room`, start another."""
        if commands & _REPORTS:
            return
        self.stands = False
        if commands & DECIDE:
            self._decision, self._decided = len(self._entries), self._chances.tobytes()
            self.action = taken
        elif commands & ACT and self.action < 0:
            self.action = taken
        if self.room:
            self.room -= 1
            first, second = self._inputs[commands & _READERS]
            self._entries.append((commands, given, first.tobytes(), second.tobytes()))

    def repeat(self, agent: Handle) -> None:
        """Take an agent from the `state` to the last decision, explained but not acted on."""
        evidence, inputs = agent.evidence, _inputs_of(agent)
        for number, (commands, given, *kept) in enumerate(self._entries[: self._decision + 1]):
            for view, values in zip(inputs[commands & _READERS], kept, strict=True):
                view[:] = np.frombuffer(values, view.dtype)
            evidence.explain = number == self._decision
            command(agent, commands & ~ACT if evidence.explain else commands, given, NO_SEED)
        if not np.allclose(agent.decision.action_probability, np.frombuffer(self._decided)):
            raise Error(
                "The last decision came out differently when it was made again. Have your own rule "
                "or planner keep nothing outside its arguments, and draw no random numbers."
            )
