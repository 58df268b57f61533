"""Inductive planning: a cost for not getting nearer to a goal state."""

from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Part, Read, Struct, call, kernel, part
from windvane._jit.lanes import load, store
from windvane._maths import fill, peak
from windvane.core import UTILITY, Builder, Decision, Tables
from windvane.core.builder import afford
from windvane.core.prediction import Prediction, targets
from windvane.core.state import StateMap, case_weight
from windvane.core.tables import B
from windvane.errors import Error
from windvane.inference.mean_field.marginals import columns_of
from windvane.model.entries import numeric
from windvane.model.shapes import as_list
from windvane.pymdp.logs import guarded_log
from windvane.pymdp.sampling import ROUNDING


class _Goal(Struct):
    """What one factor aims at."""

    states: Read[StateMap]
    reach: Floats2  # [moves, state]: whether a goal can be reached in just so many
    belief: Floats  # [state]


class _Induction(Struct):
    predict: Part
    decision: Read[Decision]
    goals: list[_Goal]
    legacy: bool
    threshold: float
    epsilon: float
    value: Floats  # [belief]: of being there after a move


def add_induction(builder: Builder, goals: Any, reach: Any, depth: int, legacy: bool) -> Struct:
    """Add the term to the builder's predictions."""
    model, name = builder.model, "reach" if goals is None else "goals"
    given = as_list(reach if goals is None else goals, name, "factor", len(model.factors))
    aims = []
    for f, factor in enumerate(model.factors):
        rows = numeric(given[f], f"{name}[{f}]")
        shaped = rows.ndim == 1 + (goals is None) and rows.shape[-1] == len(factor) and rows.size
        if not shaped or not np.all((rows >= 0) & (rows < np.inf)):
            raise Error(
                f"{name}[{f}] must be {'[moves, state]' if goals is None else '[state]'} for "
                f"{len(factor)} states, finite and not negative. Its shape is {rows.shape}."
            )
        if goals is not None:
            if model.B_dependencies[f] != (f,):
                raise Error(
                    f"Inductive planning follows each factor on its own, but B_dependencies has "
                    f"{factor.name!r} depend on others. Use windvane.planning.Backward."
                )
            afford(8.0 * depth * len(factor), f"A depth of {depth:,}", "Lower it.")
            rows = np.tile(rows, (depth, 1))
        states = builder.state_map([f])
        aims.append(_Goal(states=states, reach=rows.copy(), belief=np.zeros(len(factor))))
    induction = _Induction(
        predict=builder.predict,
        decision=builder.decision,
        goals=aims,
        legacy=legacy,
        value=np.zeros(builder.belief.history.shape[1]),
    )
    if goals is not None:
        builder.on_change.append(_induce.bind(induction))
    builder.predict = _predict.bind(induction)
    return induction


@part
def _induce(induction: _Induction, tables: Read[Tables]) -> None:
    """I[k + 1][s] = 1 if some action may lead from s to a state that I[k] marks."""
    for factor in range(len(induction.goals) if tables.changed & (1 << B) else 0):
        reach, first = induction.goals[factor].reach, tables.marginal_start[factor]
        for moves in range(1, len(reach)):
            fill(reach[moves], 0.0)
            for column in columns_of(tables, tables.first[B] + factor):
                for entry in range(tables.start[column], tables.start[column + 1]):
                    possible = tables.value[entry] > induction.threshold
                    if possible and reach[moves - 1, tables.row[entry]] > 0.0:
                        reach[moves, tables.parents[column, 0] - first] = 1.0


@kernel
def _aim(induction: _Induction, goal: _Goal) -> None:
    """Add the cost of missing the row before the first that marks the likeliest present state."""
    states, now = goal.states, induction.decision.belief.history[induction.decision.evidence.row]
    fill(goal.belief, 0.0)
    for case in range(len(states.column)):
        goal.belief[states.column[case]] += case_weight(states, case, now)
    least, state = peak(goal.belief) * (1.0 - ROUNDING), 0
    while goal.belief[state] < least:
        state += 1
    nearest, best, paths = 0, 0.0, 0.0
    for moves in range(len(goal.reach)):
        mark = goal.reach[moves, state]
        mark = 0.0 if induction.legacy and mark != 1.0 else mark
        paths += mark
        if mark > best:
            nearest, best = moves, mark
    cost, target = min(paths, 1.0) * guarded_log(induction.epsilon, False), max(nearest - 1, 0)
    for case in range(len(states.column)):
        induction.value[states.entries[case, 0]] += cost * (
            1.0 - goal.reach[target, states.column[case]]
        )


@part
def _predict(induction: _Induction, prediction: Prediction) -> None:
    if prediction.from_root and prediction.first:
        fill(induction.value, 0.0)
        for factor in range(len(induction.goals)):
            _aim(induction, induction.goals[factor])
    call(induction.predict, prediction)
    for target in targets(prediction):
        terms, after = (
            prediction.terms[target],
            prediction.beliefs[target + prediction.belief_shift],
        )
        utility = load(terms, UTILITY)
        for i in range(len(induction.value)):
            utility += induction.value[i] * load(after, i)
        store(terms, UTILITY, utility)
