"""Habits beside the model's E, each a fading trace of past actions with a weight of its own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Read, Struct, in_lockstep, inline, part
from windvane._jit.compiler import PartFunction
from windvane._jit.lanes import any_positive
from windvane._maths import fill, total
from windvane._settings import FINITE, FRACTION, Settings, setting
from windvane.core import Builder, Decision, Learning
from windvane.core.builder import afford
from windvane.core.state import StateMap, read_states
from windvane.errors import Error, shown
from windvane.model.axis import names_axis


def _factors(name: str, value: object) -> tuple[int | str, ...]:
    listed = [value] if isinstance(value, str) else value
    if not isinstance(listed, list | tuple) or not all(isinstance(f, int | str) for f in listed):
        raise Error(f'{name} must list factors, such as ["stimulus"], not {shown(value)}.')
    return tuple(listed)


@dataclass(frozen=True)
class Habit(Settings, ABC):
    """Adds a term to the log prior of the next action, and learns from each action taken.

    It keeps a trace and a last action for each context. A context that is believed with
    probability q has that share in the term and in the learning, and the others do not fade.

    Args:
        weight: Of either sign.
        keep: The share of the trace that is left after each choice in its context.
        per: The factors whose states are the contexts. By default each move of a trial is one, or
            all are the same one if the model has no `moves`.
    """

    weight: float = setting(1.0, FINITE)
    keep: float = setting(0.7, FRACTION)
    _: KW_ONLY
    per: Sequence[int | str] | None = setting(None, _factors, kw_only=True)

    @abstractmethod
    def _form(self, actions: int) -> tuple[tuple[int, int], PartFunction, PartFunction]:
        """The shape of one context's trace, the part that adds the term and the one that learns."""

    def _build(self, builder: Builder, name: str) -> None:
        model, actions = builder.model, len(builder.decision.action_score)
        shape, weigh, learn = self._form(actions)
        habit, contexts = builder.tune(name, _Trace(), self), model.moves or 1
        habit.states = StateMap()
        if self.per is not None:
            named = names_axis("the model", model.factors)
            factors = [named.index(factor, "factor") for factor in self.per]
            if len(set(factors)) < len(factors):
                raise Error(f"{name} is per {shown(self.per)}, which has a factor twice. Drop one.")
            contexts = math.prod(len(model.factors[f]) for f in factors)
            habit.states = builder.state_map(factors)
        size = 8.0 * contexts * (math.prod(shape) + actions)
        afford(size, f"The habit {name}", "Give it a `per` with fewer states.")
        habit.context, habit.last = np.zeros(contexts), np.zeros((contexts, actions))
        habit.trace = np.zeros((contexts, *shape))
        builder.lasting |= {f"{name}.trace": habit.trace, f"{name}.last": habit.last}
        builder.carriable[name] = habit.trace.reshape(-1)
        builder.biases.append(weigh.bind(habit))
        builder.after_action.append(learn.bind(habit))


@dataclass(frozen=True)
class Repetition(Habit):
    """Do what was done often and lately. Action k gains weight ln(1 + e[k]), and after action a,

        e <- keep e + [a]

    The arguments are those of `Habit`.
    """

    kind = "repetition"

    def _form(self, actions: int) -> tuple[tuple[int, int], PartFunction, PartFunction]:
        return (1, actions), _weigh_repetition, _learn_repetition


@dataclass(frozen=True)
class Succession(Habit):
    """On leaving an action l, go where one went from it before. Of K actions, k other than l gains

        weight ln((K - 1) (1 + q[l, k]) / sum_{j != l} (1 + q[l, j])),   q <- keep q + [l, a]

    With two actions there is only one way to leave, so it adds nothing. The arguments are those of
    `Habit`.
    """

    kind = "succession"
    keep: float = setting(0.95, FRACTION)

    def _form(self, actions: int) -> tuple[tuple[int, int], PartFunction, PartFunction]:
        return (actions, actions), _weigh_succession, _learn_succession


@dataclass(frozen=True)
class Staying(Habit):
    """Stay after staying, and switch after switching. The last action l gains weight (m - 1/2):

        m <- keep m + (1 - keep) [a = l],   from m = 1/2

    The arguments are those of `Habit`.
    """

    kind = "staying"

    def _form(self, actions: int) -> tuple[tuple[int, int], PartFunction, PartFunction]:
        return (1, 1), _weigh_staying, _learn_staying


class _Trace(Struct):
    weight: float
    keep: float
    states: Read[StateMap]  # empty if the contexts are the moves
    context: Floats  # [context]: its probability at the last decision
    last: Floats2  # [context, action]: P(it was the last there); all 0 before the first
    trace: Floats3  # [context, ...]: 0 before any learning


@inline
def _find_context(habit: _Trace, decision: Decision) -> None:
    evidence = decision.evidence
    if len(habit.states.column):
        read_states(habit.states, decision.belief.history[evidence.row], habit.context)
    else:
        fill(habit.context, 0.0)
        habit.context[min(evidence.step, len(habit.context) - 1)] = 1.0


@inline
def _fade(habit: _Trace, context: int, share: float) -> None:
    keep, trace = 1.0 - share * (1.0 - habit.keep), habit.trace[context]
    for row in range(trace.shape[0]):
        for column in range(trace.shape[1]):
            trace[row, column] *= keep


@inline
def _note_action(habit: _Trace, context: int, action: int) -> None:
    share, last = habit.context[context], habit.last[context]
    for other in range(len(last)):
        last[other] *= 1.0 - share
    last[action] += share


@in_lockstep
@part
def _weigh_repetition(habit: _Trace, decision: Decision) -> None:
    _find_context(habit, decision)
    for context in range(len(habit.context)):
        if any_positive(habit.context[context]):
            weight = habit.weight * habit.context[context]
            for action in range(len(decision.bias)):
                decision.bias[action] += weight * math.log(1.0 + habit.trace[context, 0, action])


@in_lockstep
@part
def _learn_repetition(habit: _Trace, learning: Learning) -> None:
    for context in range(len(habit.context) if learning.evidence.learn else 0):
        if any_positive(habit.context[context]):
            _fade(habit, context, habit.context[context])
            habit.trace[context, 0, learning.evidence.action] += habit.context[context]


@inline
def _weigh_successors(counts: Floats, last: int, weight: float, bias: Floats) -> None:
    others = len(bias) - 1.0
    scale = others / (others + total(counts) - counts[last])
    for action in range(len(bias)):
        if action != last:
            bias[action] += weight * math.log(scale * (1.0 + counts[action]))


@in_lockstep
@part
def _weigh_succession(habit: _Trace, decision: Decision) -> None:
    _find_context(habit, decision)
    for context in range(len(habit.context) if len(decision.bias) > 2 else 0):
        for last in range(len(decision.bias)):
            share = habit.context[context] * habit.last[context, last]
            if any_positive(share):
                counts = habit.trace[context, last]
                _weigh_successors(counts, last, habit.weight * share, decision.bias)


@in_lockstep
@part
def _learn_succession(habit: _Trace, learning: Learning) -> None:
    action = learning.evidence.action
    for context in range(len(habit.context)):
        share = habit.context[context]
        if any_positive(share):
            if learning.evidence.learn:
                _fade(habit, context, share)
                for last in range(habit.last.shape[1]):
                    habit.trace[context, last, action] += share * habit.last[context, last]
            _note_action(habit, context, action)


@in_lockstep
@part
def _weigh_staying(habit: _Trace, decision: Decision) -> None:
    """The trace is m - 1/2."""
    _find_context(habit, decision)
    for context in range(len(habit.context)):
        if any_positive(habit.context[context]):
            term = habit.weight * habit.context[context] * habit.trace[context, 0, 0]
            for action in range(len(decision.bias)):
                decision.bias[action] += term * habit.last[context, action]


@in_lockstep
@part
def _learn_staying(habit: _Trace, learning: Learning) -> None:
    action = learning.evidence.action
    for context in range(len(habit.context)):
        share, last = habit.context[context], habit.last[context]
        if any_positive(share):
            if learning.evidence.learn:
                error = last[action] - total(last) * (0.5 + habit.trace[context, 0, 0])
                habit.trace[context, 0, 0] += share * (1.0 - habit.keep) * error
            _note_action(habit, context, action)
