"""An agent in a seat of the loop: the engine's own step, with the trial's outcomes and actions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from windvane._jit import Cell, Floats, Floats2, Struct, in_lockstep, inline, part
from windvane._maths import copy
from windvane.agent import Agent
from windvane.core.choice import is_barred, log_probability
from windvane.engine import notices
from windvane.engine.config import Config
from windvane.engine.drivers.recording import Recording, take_step
from windvane.engine.loop.running import close_move, is_drawn, is_scored, wants_chances
from windvane.engine.loop.state import Trial
from windvane.engine.parameters import Target, assign
from windvane.engine.record import Record, RecordBuffer
from windvane.engine.restarts import restart
from windvane.engine.snapshot import Snapshot, restore
from windvane.engine.step import END, REFRESH, SUMMARISE, Handle, advance
from windvane.errors import Error
from windvane.experiment.trials import NONE, Trials
from windvane.inference import Exact
from windvane.models.regressors import regressors_of
from windvane.models.sitting import Occupant
from windvane.planning import Backward, Policies
from windvane.responses.number import add_number

RATING_SD = "response_sd"
_BARRED = (
    "the action that was taken is not available in the state that the agent infers. Mend the "
    "action, or the model's `available`."
)
_GUESSED = (
    "An upper level has a choice to make, which no record holds, so the likelihood is not known. "
    "Fit a hierarchy only where its upper levels have one action, or choose surely."
)


@dataclass(frozen=True)
class Rating:
    """A number that an agent gives at some step: sum_s q(s) values[s], over one factor's states."""

    step: int
    factor: int
    values: tuple[float, ...]


class _Agent(Struct):
    agent: Handle
    snapshot: Snapshot
    targets: list[Target]
    troubles: list[Cell]  # tallies of one trial
    trouble_totals: Floats  # in all that has been lived through
    recording: Recording  # the record's episodes are the rows of a batch
    needs_success: bool
    grades_end: int  # where the weights of a modality that a world grades end
    rating_step: int  # or -1
    rating_sd: int  # its place among the settings
    rated: Floats  # [state]: the beliefs
    rating_values: Floats


@inline
def _show(seat: _Agent, trial: Trial) -> None:
    evidence, history, row, move = seat.agent.evidence, trial.history, trial.row, trial.move
    for modality in range(history.outcomes.shape[2]):  # which may leave out those that are unseen
        evidence.shown[modality] = history.outcomes[row, move, modality]
    for outcome in range(history.weights.shape[2]):
        evidence.shown_weights[outcome] = history.weights[row, move, outcome]
    evidence.success = history.success[row]
    if trial.playing and history.play.graded >= 0:
        evidence.shown_weights[seat.grades_end - 2] = 1.0 - history.success[row]
        evidence.shown_weights[seat.grades_end - 1] = history.success[row]
    if evidence.has_offer and not trial.ended:
        copy(evidence.offer, history.offers[row, move])
    evidence.action = NONE if trial.ended or is_drawn(trial) else history.actions[row, move]


@inline
def _saw_nothing(trial: Trial) -> bool:
    for outcome in trial.history.outcomes[trial.row, trial.move]:
        if outcome != NONE:
            return False
    return not trial.feedback


@inline
def _rate(seat: _Agent, trial: Trial) -> None:
    advance(seat.agent, SUMMARISE)
    mean = 0.0
    for state in range(len(seat.rated)):
        mean += seat.rated[state] * seat.rating_values[state]
    add_number(
        trial, min(trial.move, trial.moves - 1), mean, trial.settings[seat.rating_sd], trial.playing
    )


@in_lockstep
@part
def _live(seat: _Agent, trial: Trial) -> None:
    agent, decision = seat.agent, seat.agent.decision
    if trial.opening:
        restore(seat.snapshot)
    if trial.first and not trial.opening:
        restart(seat.snapshot, seat.targets, trial.settings)
    elif trial.retuned:
        assign(seat.targets, trial.settings, trial.opening)
    if trial.first or trial.retuned:
        advance(agent, REFRESH)
    if seat.needs_success:  # a rule that depends on it would take none for a failure
        agent.evidence.learn = trial.history.feedback[trial.row] > 0
    while True:
        _show(seat, trial)
        if trial.ended and _saw_nothing(trial):  # to infer an outcome would be to count it
            advance(agent, END)
        else:
            row = trial.visit * (trial.moves + 1) + trial.move
            take_step(agent, seat.recording, row, trial.move == 0, trial.ended)
        if trial.move == seat.rating_step:
            _rate(seat, trial)
        if trial.ended:
            break
        action = agent.evidence.action
        if is_barred(decision, action):
            raise Error(_BARRED)
        if is_scored(trial):
            trial.scores[trial.move] += log_probability(decision, action)
        for option in range(trial.options if wants_chances(trial) else 0):
            trial.chances[option] = decision.action_probability[option]
            trial.inputs[option] = math.log(trial.chances[option])
        close_move(trial, action)
    for i in range(len(seat.troubles)):
        seat.trouble_totals[i] += seat.troubles[i].values[0]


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


class SeatedAgent(Occupant):
    """An agent that takes its `dotted` names from among the `settings` of a trial."""

    def __init__(
        self, agent: Agent, dotted: Sequence[str], trial: Trial, people: Sequence[Trials],
        recorded: bool, rating: Rating | None, settings: Sequence[str],
    ) -> None:  # fmt: skip
        history, self._model, self._trial = trial.history, agent.model, trial
        config = agent._config if recorded else _for_lanes(agent._config, dotted)
        self._runtime = runtime = config.build(trial.moves, agent._learned())
        if runtime.told:
            raise Error("Only a world can tell an agent the truth, so it cannot be replayed.")
        if runtime.needs_success and any(trials.success is None for trials in people):
            raise Error("A memory rule depends on success: give Choices(..., success=...).")
        self._assignment, self._places = runtime.assignment(dotted), [*map(settings.index, dotted)]
        for target in self._assignment.targets:
            target.parameter = self._places[target.parameter]
        self._seat = seat = _Agent(
            agent=runtime.handle,
            snapshot=runtime.snapshot(),
            targets=self._assignment.targets,
            troubles=[Cell(values=view) for view in runtime.troubles.values()],
            trouble_totals=np.zeros(len(runtime.troubles)),
            recording=Recording(),
            needs_success=runtime.needs_success,
            rating_step=rating.step if rating else -1,
            rating_sd=settings.index(RATING_SD) if rating else 0,
        )
        if rating:
            builder = runtime.levels[-1].builder
            first = int(builder.packed.marginal_start[rating.factor])
            seat.rated = builder.belief.marginals[first : first + len(rating.values)]
            seat.rating_values = np.array(rating.values, float)
        trial.stream, evidence = runtime.handle.stream, runtime.handle.evidence
        evidence.recorded, evidence.has_offer = True, hasattr(history, "offers")
        evidence.wants_surprise = runtime.needs_surprise
        history.success = np.nan_to_num(history.success)
        sizes = [len(modality) for modality in agent.model.modalities]
        if any(trials.soft is not None for trials in people):
            history.weights = np.concatenate([_weights(trials, sizes) for trials in people])
        self.live, self.tallies = _live.bind(seat), [seat.trouble_totals]
        self._buffer: RecordBuffer | None = None

    def begin_playing(self) -> None:
        self._runtime.handle.evidence.recorded = False
        graded = self._trial.history.play.graded
        self._seat.grades_end = sum(len(each) for each in self._model.modalities[: graded + 1])

    def keep(self, parts: tuple[str, ...], episodes: int) -> None:
        """Record some parts of each step of the next batch."""
        shape = episodes, len(self._trial.history.actions), self._trial.moves + 1
        self._buffer = RecordBuffer(self._runtime, parts, shape, 0)
        self._seat.recording = self._buffer.recording(self._runtime, np.zeros(0, np.int64))
        self._runtime.handle.evidence.wants_surprise = True

    def record(self) -> Record | None:
        """What was kept."""
        return self._buffer.record() if self._buffer else None

    def check(self, settings: Floats2) -> None:
        if self._places:
            self._assignment.checked(settings[:, self._places])

    def check_run(self) -> None:
        if "guessed" in self._troubles():
            raise Error(_GUESSED)

    def regressors(self) -> Mapping[str, Floats2]:
        record = self.record()
        return regressors_of(record, self._model) if record else {}

    def notices(self) -> list[str]:
        return [notices.TROUBLES[name] for name in self._troubles()]

    def _troubles(self) -> list[str]:
        totals = zip(self._runtime.troubles, self._seat.trouble_totals.tolist(), strict=True)
        return [name for name, total in totals if total]


def _weights(trials: Trials, sizes: Sequence[int]) -> Any:
    """`[trial, step, outcome]`, with the modalities' outcomes end to end."""
    sizes, soft = sizes[: trials.outcomes.shape[2]], trials.soft
    weights, starts = np.zeros((*trials.outcomes.shape[:2], sum(sizes))), np.cumsum([0, *sizes])
    for modality, size in enumerate(sizes) if soft is not None else ():
        given = soft[:, :, modality, :size]  # type: ignore[index]
        weights[..., starts[modality] : starts[modality] + given.shape[2]] = given
    return weights
