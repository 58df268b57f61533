"""The likelihood of recorded choices under an agent, through the engine's own step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Floats2, Floats3
from windvane.agent import Agent
from windvane.core.builder import afford
from windvane.engine import notices
from windvane.engine.build import Runtime
from windvane.engine.drivers.replay import ReplayLoop, run_replay
from windvane.engine.parameters import Assignment
from windvane.engine.record import Record, RecordBuffer, parts_to_record, write
from windvane.errors import Error, shown
from windvane.fit.data.choices import Choices
from windvane.fit.data.trials import NONE, Trials


@dataclass(frozen=True, eq=False)
class Replay:
    """What `replay` returns. With a batch of parameters, each array has that axis first.

    Attributes:
        nll: The negative log-likelihood of all the choices.
        log_probabilities: `[trial, move]`: ln P of each choice, or NaN where none was made.
        record: Every step, if that was asked for. Its episodes are the parameter vectors.
    """

    nll: Any
    log_probabilities: Any
    record: Record | None = None


def replay(
    agent: Agent,
    choices: Choices | Trials,
    parameters: Mapping[str, Any] | None = None,
    *,
    record: bool | Sequence[str] = False,
) -> Replay:
    """Take an agent through a participant's trials, scoring each choice before it learns from it.

    The agent starts as it is now, and is left unchanged.

    Args:
        agent: Any agent. Its `action_precision` applies, and is 16 unless you set it.
        choices: What the participant saw and did.
        parameters: Values by dotted name. Any may be a list, to score a batch in one call.
        record: As in `simulate`.
    """
    if not isinstance(choices, Choices | Trials):
        raise Error(f"Expected windvane.fit.Choices, not {shown(choices)}.")
    if not isinstance(agent, Agent):
        raise Error(f"Expected a windvane.Agent, not {shown(agent)}.")
    parameters = {} if parameters is None else parameters
    try:
        columns = np.broadcast_arrays(0.0, *(np.asarray(v, float) for v in parameters.values()))
    except (AttributeError, TypeError, ValueError):
        columns = ()
    if not columns or columns[0].ndim > 1 or not columns[0].size:
        raise Error("parameters must map names to numbers, or to lists of one length, not "
                    f"{shown(parameters)}.")  # fmt: skip
    trials = choices._indexed(agent.model)
    player = Player(agent, trials, list(parameters))
    values = np.column_stack(columns)[:, 1:]
    scores, kept = player.watch(values, parts_to_record(record))
    for notice in player.notices:
        notices.warn(notice)
    scores = scores if columns[0].ndim else scores[0]
    return Replay(
        -scores.sum(axis=(-2, -1)), np.where(trials.actions == NONE, np.nan, scores), kept
    )


class Player:
    """An agent, some trials and the names of some parameters, ready to score. For one thread."""

    def __init__(self, agent: Agent, trials: Trials, names: Sequence[str]) -> None:
        self._shape = trials.actions.shape
        self._runtime = runtime = Runtime(agent._config, self._shape[1], agent._learned())
        if runtime.told:
            raise Error("Only a world can tell an agent the truth, so it cannot be replayed.")
        if runtime.needs_success and trials.success is None:
            raise Error("A memory rule depends on success: give Choices(..., success=...).")
        self._reads_surprise = runtime.needs_surprise
        self._assignment = Assignment(runtime.builder, names)
        self._loop = ReplayLoop(
            mind=runtime.mind,
            snapshot=runtime.snapshot(),
            targets=self._assignment.targets,
            outcomes=np.ascontiguousarray(trials.outcomes),
            actions=np.ascontiguousarray(trials.actions),
            success=np.zeros(self._shape[0]) if trials.success is None else trials.success,
        )

    def __call__(self, values: Floats2) -> Floats3:
        """ln P `[batch, trial, move]`, 0 where no choice was made, for `values[batch, name]`."""
        scores = np.zeros((len(values), *self._shape))
        self._runtime.mind.wants_surprise = self._loop.recording or self._reads_surprise
        run_replay(self._loop, np.ascontiguousarray(values, np.float64), scores)
        return scores

    def watch(self, values: Floats2, parts: tuple[str, ...]) -> tuple[Floats3, Record | None]:
        """As a call, but the values are checked, and a record is kept of any `parts`."""
        trials, moves = self._shape
        afford(8.0 * len(values) * trials * moves, "The scores", "Replay a smaller batch.")
        if values.size:
            self._assignment.checked(values)
        if not parts:
            return self(values), None
        loop, buffer = (
            self._loop,
            RecordBuffer(self._runtime, parts, (len(values), trials, moves + 1), 0),
        )
        loop.recorder = buffer.recorder(self._runtime, np.zeros(0, np.int64))
        loop.write, loop.recording = write.bind(loop.recorder), True
        scores = self(values)
        loop.recording = False
        return scores, buffer.record()

    @property
    def notices(self) -> list[str]:
        """What a user should be told about all that has been replayed."""
        return [text for name, text in notices.TROUBLES.items() if getattr(self._loop, name)]
