"""Players that are not agents. They take the same commands, so the one loop drives them too."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Floats2, Ints, Ints2, Struct, part
from windvane._maths import Stream, copy, draw, normalise, total
from windvane.core import Decision, Evidence
from windvane.core.builder import afford
from windvane.engine.drivers.recording import Recording
from windvane.engine.record import Axes, Record
from windvane.engine.snapshot import Snapshot, take_snapshot
from windvane.engine.step import ACT, END, OBSERVE, Handle
from windvane.errors import Error
from windvane.model import Axis
from windvane.worlds.base import Interface, Port, SharedWorld
from windvane.worlds.partners import Partner, Script, next_chances, note_outcome

_NONE_ON_OFFER = "None of the actions that a partner would take is on offer. Use another partner."


@dataclass(frozen=True, eq=False)
class SeatedGuest:
    """A guest in compiled form. A restart puts back what is `kept`, but not what is `spared`."""

    handle: Handle
    kept: Sequence[NDArray[np.generic]]
    spared: Sequence[NDArray[np.generic]] = ()

    def snapshot(self) -> Snapshot:
        """As in `Runtime`."""
        return take_snapshot([*self.kept, *self.spared], [], [], self.spared)

    def columns(self) -> dict[str, Floats]:
        """It adds none to the table of trials."""
        return {}


class Guest(ABC):
    """A player that is not an agent."""

    @abstractmethod
    def _sit(self, world: SharedWorld, player: int, port: Port) -> SeatedGuest:
        """It in one of a world's seats, or an `Error` if it does not suit that."""


def guest_handle(interface: Interface) -> Handle:
    """A handle that lacks only its `step`, which is to fill the decision's `action_probability`."""
    actions = math.prod(interface.actions)
    return Handle(
        evidence=Evidence(
            shown=np.zeros(len(interface.outcomes), np.int64), offer=np.ones(actions, np.uint8)
        ),
        decision=Decision(action_probability=np.zeros(actions)),
        stream=Stream(),
    )


@dataclass(frozen=True)
class PartnerGuest(Guest):
    """A partner with a fixed strategy."""

    partner: Partner

    def _sit(self, world: SharedWorld, player: int, port: Port) -> SeatedGuest:
        handle, script = (
            guest_handle(world._interfaces[player]),
            self.partner._script(world, player),
        )
        seated = _Partner(
            script=script, chances=handle.decision.action_probability, stream=handle.stream
        )
        handle.step = _step.bind(seated)
        return SeatedGuest(handle, [script.view("last")], [seated.view("trials")])


class _Partner(Struct):
    script: Script
    chances: Floats  # [joint action]
    stream: Stream
    trials: int  # that it has played


@part
def _step(partner: _Partner, evidence: Evidence) -> None:
    if evidence.commands & OBSERVE:
        note_outcome(partner.script, evidence.shown[0])
    if evidence.commands & ACT:
        next_chances(partner.script, partner.trials, partner.chances)
        if evidence.has_offer:
            for action in range(len(partner.chances)):
                partner.chances[action] *= evidence.offer[action]
            if total(partner.chances) == 0.0:
                raise Error(_NONE_ON_OFFER)
            normalise(partner.chances)
        evidence.action = draw(partner.stream, partner.chances)
    if evidence.commands & END:
        partner.trials += 1


def joint_axis(world: SharedWorld, player: int) -> Axis:
    """The labels of a player's joint actions."""
    actions = world._axes_for(player)[0]
    size = math.prod(world._interfaces[player].actions)
    return actions[0] if len(actions) == 1 else Axis.numbered("action", size)


class ChoiceBuffer:
    """As `RecordBuffer`, for a guest: it has only outcomes, actions and their probabilities."""

    def __init__(
        self, world: SharedWorld, player: int, shape: tuple[int, int, int], held: float
    ) -> None:
        self._interface, self._shape, rows = world._interfaces[player], shape, math.prod(shape)
        sizes, actions = self._interface.outcomes, joint_axis(world, player)
        named = world._axes_for(player)[1]
        numbered = [Axis.numbered(str(m), size) for m, size in enumerate(sizes)]
        self._axes = Axes([*named, *numbered[len(named) :]], actions)
        self.size = 8.0 * rows * (len(sizes) + len(actions) + self._interface.states + 2)
        afford(held + self.size, "The record", "Record fewer things, or fewer episodes.")
        self._arrays = {
            "outcomes": np.full((rows, len(sizes)), -1),
            "true_states": np.full((rows, self._interface.states), -1),
            "actions": np.full(rows, -1),
            "probabilities": np.full((rows, len(actions)), np.nan),
        }

    def recording(self, guest: SeatedGuest, states: Ints) -> Recording:
        """A recording of one seat."""
        writer = _Choices(**self._arrays, guest=guest.handle, states=states)
        return Recording(active=True, writers=[_write.bind(writer)])

    def record(self, first_episode: int) -> Record:
        """The finished record."""
        kept = {name: a.reshape(*self._shape, *a.shape[1:]) for name, a in self._arrays.items()}
        joint = kept["actions"][:, :, :-1]
        by_factor = np.array(list(np.ndindex(self._interface.actions)), np.int64)
        return Record(
            outcomes=kept["outcomes"],
            actions=np.where(joint[..., None] < 0, -1, by_factor[joint]),
            states=kept["true_states"],
            joint_actions=joint,
            action_probabilities=kept["probabilities"][:, :, :-1],
            surprise=np.full(self._shape, np.nan),
            ruled_out=np.zeros(self._shape, bool),
            _axes=self._axes,
            _first_episode=first_episode,
        )


class _Choices(Struct):
    guest: Handle
    states: Ints  # the world's
    outcomes: Ints2
    true_states: Ints2
    actions: Ints
    probabilities: Floats2


@part
def _write(choices: _Choices, recording: Recording) -> None:
    guest, row = choices.guest, recording.row
    if recording.chosen:
        choices.actions[row] = guest.evidence.action
        copy(choices.probabilities[row], guest.decision.action_probability)
    else:
        copy(choices.outcomes[row], guest.evidence.shown)
        copy(choices.true_states[row], choices.states)
