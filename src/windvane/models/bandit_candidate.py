"""An agent in a bandit, which takes more from a trial than a win or a loss."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from windvane._jit import Floats, Ints3, Part, Struct, call, in_lockstep, inline, part
from windvane.agent import Agent
from windvane.core import Evidence
from windvane.core.outcomes import SOFT
from windvane.engine.loop.state import Trial
from windvane.engine.step import OBSERVE, PEEK, Handle
from windvane.errors import Error
from windvane.estimate.parameters import Parameter
from windvane.experiment.choices import Choices
from windvane.experiment.trials import Trials
from windvane.models import columns
from windvane.models.agent_seat import SeatedAgent
from windvane.models.candidates import Candidate
from windvane.models.links import Link
from windvane.worlds.experiments import FEEDBACK, LOSS, WIN

_FEEDBACK = 1  # the modality
CLASSIC_UNIT = 100.0  # what the gambling task's richer decks pay


class BanditCandidate(Candidate):
    """An agent on a `Bandit`'s model, which also counts what the option that it passed over paid.

    That is the column `forgone`. It is judged against the same reference point as the agent's own
    outcome, and moves neither that point nor any habit.

    Args:
        saturating: For the gambling task, take an amount x as the reward sigmoid(x / unit).
    """

    def __init__(
        self, agent: Agent, parameters: Mapping[str, Parameter], links: Mapping[str, Link],
        *, saturating: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(agent, parameters, links)
        self._saturating = saturating

    def _indexed(self, choices: Choices | Trials) -> Trials:
        trials = super()._indexed(choices)
        if isinstance(choices, Trials) and trials.success is None:
            raise Error(
                "The model learns from rewards. Name their column with --column outcome=NAME and, "
                "if they are amounts, the worst and the best with --outcome-range LOW,HIGH"
            )
        if self._saturating and isinstance(choices, Choices):
            raise Error("The model needs each card's amount. Read a table with windvane.fit.read.")
        _check_forgone(trials)
        return trials

    def _occupant(self, trial: Trial, people: Sequence[Trials], noting: bool) -> SeatedAgent:
        seated, first = super()._occupant(trial, people, noting), people[0]
        forgone = "forgone" in first.roles
        if not forgone and not self._saturating:
            return seated
        if forgone:
            shown = [columns.numbers_in(trials, "forgone", "column") for trials in people]
            trial.history.columns, trial.columns = np.concatenate(shown)[:, None], np.zeros(1)
            seated.columns = ["forgone"]
        handle, builder = seated._runtime.handle, seated._runtime.levels[-1].builder
        tables, (low, high) = builder.packed, first.outcome_range
        table = builder.tables[_FEEDBACK]
        slots = np.zeros((len(FEEDBACK), table.columns), np.int64)
        entry = tables.start[tables.first_column[_FEEDBACK]]
        slots[table.row, table.column] = tables.slot[entry : entry + len(table.row)]
        feedback = _Feedback(
            step=handle.step,
            trial=trial,
            experience=builder.learning.experience,
            slots=slots.reshape(table.shape),
            first=tables.outcome_start[_FEEDBACK],
            low=low,
            high=high,
            unit=unit_of(first) if self._saturating else 0.0,
        )
        seated._seat.agent = Handle(
            step=_step.bind(feedback),
            evidence=handle.evidence,
            decision=handle.decision,
            stream=handle.stream,
        )
        return seated

    def _code(self) -> list[object]:
        return [*super()._code(), self._saturating]


def unit_of(trials: Trials) -> float:
    """What stands for the classic 100 in a gambling task."""
    return float(np.max(trials.columns.get("amount_unit", CLASSIC_UNIT), initial=0.0))


def _check_forgone(trials: Trials) -> None:
    """Refuse a forgone outcome that is out of range, or that may be any of several options'."""
    if "forgone" not in trials.roles:
        return
    forgone = np.where(trials.made, columns.numbers_in(trials, "forgone", "column"), np.nan)
    offered = trials.sizes[0] if trials.available is None else trials.available[:, 0].sum(axis=1)
    if (unclear := ~np.isnan(forgone) & (offered != 2)).any():
        raise Error(
            f"{trials.place(unclear)} has a forgone outcome, but not just two options on offer. "
            "Name those with --column available=A,B or leave it unread with --column forgone="
        )
    low, high = trials.outcome_range
    if (outside := (forgone < low) | (forgone > high)).any():
        raise Error(
            f"{trials.place(outside)}: the forgone outcome {forgone[outside][0]:g} is outside the "
            f"outcome range, {low:g} to {high:g}. Widen --outcome-range, or leave the cell blank."
        )


class _Feedback(Struct):
    step: Part  # the agent's
    trial: Trial
    experience: Floats  # [slot]
    slots: Ints3  # [feedback, stimulus, 1 + option]
    first: int  # where the modality starts in a vector of weights
    low: float
    high: float
    unit: float  # 0 unless amounts saturate


@inline
def _show(feedback: _Feedback, evidence: Evidence, reward: float) -> None:
    evidence.shown[_FEEDBACK] = SOFT
    evidence.shown_weights[feedback.first + LOSS] = 1.0 - reward
    evidence.shown_weights[feedback.first + WIN] = reward


@inline
def _count_forgone(feedback: _Feedback, evidence: Evidence, amount: float) -> None:
    """A peek has the agent appraise the outcome, and learn nothing from it."""
    history, row = feedback.trial.history, feedback.trial.row
    commands, shown = evidence.commands, evidence.shown[_FEEDBACK]
    _show(feedback, evidence, (amount - feedback.low) / (feedback.high - feedback.low))
    evidence.commands = PEEK
    call(feedback.step, evidence)
    for option in range(feedback.trial.options):
        offered = len(history.offers) == 0 or history.offers[row, 0, option] > 0
        if offered and option != history.actions[row, 0]:
            for outcome in range(LOSS, WIN + 1):
                slot = feedback.slots[outcome, history.outcomes[row, 0, 0], 1 + option]
                feedback.experience[slot] += evidence.weights[
                    evidence.row, feedback.first + outcome
                ]
    _show(feedback, evidence, history.success[row])
    evidence.commands, evidence.shown[_FEEDBACK] = commands, shown


@in_lockstep
@part
def _step(feedback: _Feedback, evidence: Evidence) -> None:
    trial = feedback.trial
    if trial.ended and trial.feedback and evidence.commands & OBSERVE:
        for amount in trial.history.columns[trial.row]:  # the one column, if it is there
            if not math.isnan(amount):
                _count_forgone(feedback, evidence, amount)
        if feedback.unit > 0.0:
            net = (trial.gain - trial.loss) / feedback.unit
            _show(feedback, evidence, 1.0 / (1.0 + math.exp(-net)))
    call(feedback.step, evidence)
