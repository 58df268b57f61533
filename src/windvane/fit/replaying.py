"""The likelihood of recorded choices under an agent, through the engine's own step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from windvane._jit import Cell, Floats2, Floats3, Ints
from windvane._jit.lockstep import Batches
from windvane.agent import Agent
from windvane.core.builder import afford
from windvane.engine import notices
from windvane.engine.config import Config
from windvane.engine.drivers.playing import Play
from windvane.engine.drivers.recording import Recording
from windvane.engine.drivers.replay import ReplayLoop, run_replay
from windvane.engine.record import Record, RecordBuffer, parts_to_record
from windvane.errors import Error, shown
from windvane.fit.data.choices import Choices
from windvane.fit.data.trials import Trials
from windvane.inference import Exact
from windvane.planning import Backward, Policies


@dataclass(frozen=True, eq=False)
class Replay:
    """What `replay` returns. With a batch of parameters, each array has that axis first.

    Attributes:
        nll: The negative log-likelihood of all the choices.
        log_probabilities: `[trial, move]`: ln P of each choice, or NaN if missed or forced.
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
    replayer = Replayer(agent, trials, list(parameters))
    values = np.column_stack(columns)[:, 1:]
    scores, kept = replayer.watch(values, parts_to_record(record))
    for notice in replayer.notices:
        notices.warn(notice)
    scores = scores if columns[0].ndim else scores[0]
    return Replay(-scores.sum(axis=(-2, -1)), np.where(trials.scored, scores, np.nan), kept)


def _for_lanes(config: Any, names: Sequence[str]) -> Any:
    """`Policies` has policies in its lanes, which leaves none for a batch of parameter vectors.

    One move ahead and without epistemic terms, `Backward` makes the very same choices.
    """
    if not isinstance(config, Config) or config.planner not in (Policies(), Policies(1)):
        return config
    named = {name.casefold().partition(".")[0] for name in (*names, *config.parameters)}
    epistemic = config.information_gain or config.novelty or named & {"information_gain", "novelty"}
    if epistemic or "planner" in named or config.inference != Exact():
        return config
    return replace(config, planner=Backward(1))


class Replayer:
    """An agent, some trials and the names of some parameters, ready to score. For one thread.

    `conditions[trial]` says which of several parameter vectors holds in each trial. With `play`,
    the agent makes the choices, from its `stream`, and a world fills in the trials.
    `scores_only` promises that no record will be asked for.
    """

    def __init__(
        self, agent: Agent, trials: Trials, names: Sequence[str], conditions: Ints | None = None,
        play: Play | None = None, *, scores_only: bool = False,
    ) -> None:  # fmt: skip
        self._shape = trials.actions.shape
        config = _for_lanes(agent._config, names) if scores_only else agent._config
        self._runtime = runtime = config.build(self._shape[1], agent._learned())
        if runtime.told:
            raise Error("Only a world can tell an agent the truth, so it cannot be replayed.")
        if runtime.needs_success and trials.success is None:
            raise Error("A memory rule depends on success: give Choices(..., success=...).")
        self._reads_surprise, self.needs_success = runtime.needs_surprise, runtime.needs_success
        self.stream = runtime.handle.stream
        self._assignment = runtime.assignment(names)
        none = np.zeros(self._shape[0], np.int64)
        given = {
            "outcomes": trials.outcomes,
            "actions": trials.actions,
            "offers": trials.available,
            "forced": trials.forced,
            "restarts": none if trials.restarts is None else trials.restarts,
            "conditions": none if conditions is None else conditions,
        }
        self._loop = ReplayLoop(
            **{n: np.ascontiguousarray(a, np.int64) for n, a in given.items() if a is not None},
            agent=runtime.handle,
            snapshot=runtime.snapshot(),
            targets=self._assignment.targets,
            success=np.zeros(self._shape[0]) if trials.success is None else trials.success,
            troubles=[Cell(values=view) for view in runtime.troubles.values()],
            trouble_totals=np.zeros(len(runtime.troubles)),
            barred=np.full(2, -1),
            recording=Recording(),
        )
        self._batches = Batches(
            run_replay, self._loop, self._shape, [self._loop.trouble_totals, self._loop.barred]
        )
        runtime.handle.evidence.recorded = play is None
        runtime.handle.evidence.has_offer = trials.available is not None
        sizes = [len(modality) for modality in agent.model.modalities]
        if play:
            self._loop.playing, self._loop.play = True, play
            self._loop.grades_end = sum(sizes[: play.graded + 1])
        if trials.soft is not None:
            by_modality = enumerate(sizes[: trials.soft.shape[2]])
            self._loop.weights = np.dstack([trials.soft[:, :, m, :size] for m, size in by_modality])

    def __call__(self, values: Floats2 | Floats3) -> Floats3:
        """ln P `[batch, trial, move]`, 0 where not scored, for `values[batch, condition, name]`.

        With one condition, its axis may be left out.
        """
        loop = self._loop
        loop.agent.evidence.wants_surprise = loop.recording.active or self._reads_surprise
        values = values[:, None] if values.ndim == 2 else values
        alone = loop.recording.active or loop.playing
        scores = (self._batches.singly if alone else self._batches)(values)
        if loop.barred[0] >= 0:
            trial, move = loop.barred.tolist()
            loop.barred[:] = -1
            label = self._runtime.builder.model._joint_action_axis().labels[
                loop.actions[trial, move]
            ]
            raise Error(
                f"Trial {trial}, move {move}: the action {label!r} was taken, but is not available "
                "in the state that the agent infers. Mend the action, or the model's `available`."
            )
        return scores

    def watch(
        self, values: Floats2 | Floats3, parts: tuple[str, ...]
    ) -> tuple[Floats3, Record | None]:
        """As a call, but the values are checked, and a record is kept of any `parts`."""
        trials, moves = self._shape
        afford(8.0 * len(values) * trials * moves, "The scores", "Replay a smaller batch.")
        if values.size:
            self._assignment.checked(values)
        if not parts:
            return self(values), None
        buffer = RecordBuffer(self._runtime, parts, (len(values), trials, moves + 1), 0)
        self._loop.recording = buffer.recording(self._runtime, np.zeros(0, np.int64))
        scores = self(values)
        self._loop.recording = Recording()
        return scores, buffer.record()

    @property
    def rows_in_lanes(self) -> int:
        """How many parameter vectors have been scored in lockstep."""
        return self._batches.rows_in_lanes

    @property
    def notices(self) -> list[str]:
        """What a user should be told about all that has been replayed."""
        totals = zip(self._runtime.troubles, self._loop.trouble_totals, strict=True)
        return [notices.TROUBLES[name] for name, total in totals if total]
