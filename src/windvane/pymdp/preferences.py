"""Preferences that differ along a policy, and start again with each plan."""

from typing import Any

import numpy as np

from windvane._jit import Floats2, Part, Read, Struct, call, part
from windvane._jit.lanes import load, splat, store
from windvane.core import UTILITY, Builder, Evidence, Tables
from windvane.core.prediction import Prediction, targets
from windvane.core.state import StateMap
from windvane.core.tables import A
from windvane.errors import Error
from windvane.model.entries import numeric
from windvane.model.shapes import as_list


class _Later(Struct):
    """What one modality's preferences gain over the model's."""

    predict: Part
    evidence: Read[Evidence]
    modality: int
    states: Read[StateMap]
    gains: Floats2  # [step, outcome]: the last serves for all later steps
    expected: Floats2  # [step, column of A]


def add_later_preferences(builder: Builder, preferences: Any) -> None:
    """Add their utility to the builder's predictions."""
    model = builder.model
    given = as_list(preferences, "preferences", "modality", len(model.modalities))
    for m, table in enumerate(model._tables_of("C")):
        if given[m] is None:
            continue
        steps = numeric(given[m], f"preferences[{m}]")
        if steps.shape[1:] != table.shape[:1] or not steps.size or not np.isfinite(steps).all():
            raise Error(
                f"preferences[{m}] must be finite, and [step, outcome] for {table.shape[0]} "
                f"outcomes. Its shape is {steps.shape}."
            )
        if np.array_equal(table.value, steps[0]):
            schedule = _Later(
                predict=builder.predict,
                evidence=builder.evidence,
                modality=m,
                states=builder.state_map(model.A_dependencies[m]),
                gains=np.ascontiguousarray(steps - steps[0]),
                expected=np.zeros((len(steps), builder.tables[m].columns)),
            )
            builder.on_change.append(_expect.bind(schedule))
            builder.predict = _predict.bind(schedule)


@part
def _expect(schedule: _Later, tables: Read[Tables]) -> None:
    first = tables.first_column[schedule.modality]
    for step in range(len(schedule.gains) if tables.changed & (1 << A) else 0):
        for column in range(schedule.expected.shape[1]):
            gain = 0.0
            for entry in range(tables.start[first + column], tables.start[first + column + 1]):
                gain += tables.value[entry] * schedule.gains[step, tables.row[entry]]
            schedule.expected[step, column] = gain


@part
def _predict(schedule: _Later, prediction: Prediction) -> None:
    call(schedule.predict, prediction)
    expected = schedule.expected[
        min(prediction.time - schedule.evidence.step, len(schedule.expected)) - 1
    ]
    for target in targets(prediction):
        terms, after = (
            prediction.terms[target],
            prediction.beliefs[target + prediction.belief_shift],
        )
        utility, states = load(terms, UTILITY), schedule.states
        for case in range(len(states.column)):
            gain = splat(expected[states.column[case]])
            for entry in states.entries[case]:
                gain *= load(after, entry)
            utility += gain
        store(terms, UTILITY, utility)
