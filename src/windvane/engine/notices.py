"""Warnings about what happened in a run, or is bound to."""

import inspect
import itertools
import traceback
import warnings

import numpy as np

from windvane.engine.config import Config
from windvane.errors import Error, ModelWarning
from windvane.model import Model, copies
from windvane.model.table import MAX_DENSE

# By the column of the trial table that counts the steps at which it happened.
TROUBLES = {
    "ruled_out": "The model ruled out something that was seen, so the agent trusted its senses "
    "there. Widen the model's support or give it a floor, if that was not meant.",
    "unsettled": "Beliefs did not converge at some steps. Allow the inference scheme more sweeps.",
    "cut_short": "The planner's budget ended some searches short of the horizon. Raise the budget, "
    "prune, or shorten the horizon.",
    "guessed": "A record does not hold an upper level's actions, so it took its likeliest, which "
    "was at times under 99% probable. The likelihood is exact only if that level chooses surely.",
}


def warn(message: str) -> None:
    """Warn on behalf of the nearest caller outside this package."""
    inside = itertools.takewhile(
        lambda place: place[0].f_globals.get("__name__", "").startswith("windvane."),
        traceback.walk_stack(inspect.currentframe()),
    )
    warnings.warn(message, ModelWarning, stacklevel=len(list(inside)) + 1)


def check_edits(model: Model) -> None:
    """Say so if a copy of one of a model's tables was edited, and never made into a model."""
    for kind, still_held in copies.take_edits(model).items():
        message = (
            f"model.{kind} was edited, but it is a copy, so the model is as it was. Write "
            f"{kind} = model.{kind}, edit that, and use model.replace({kind}={kind})."
        )
        if not still_held:
            raise Error(message)
        warn(message)


def idle_weight_notice(config: Config) -> str | None:
    """Say so if a weight was set on something that the agent does not have."""
    model, kinds = config.model, config.inference._novel_tables
    if config.novelty and not model._has_counts(kinds):
        return f"novelty has no effect: it needs learned counts in {' or '.join(kinds)}."
    if np.any(np.not_equal(config.habit_weight, 1)) and model._arguments["E"] is None:
        return "habit_weight has no effect: the model has no habits, E."
    return None


def symmetry_notice(model: Model) -> str | None:
    """Say so if A is to be learned for a factor whose states nothing will ever tell apart."""
    likelihoods, transitions = model._tables_of("A"), model._tables_of("B")
    if not model._has_counts("A"):
        return None
    if max(np.prod(table.shape, dtype=float) for table in likelihoods + transitions) > MAX_DENSE:
        return None
    for f, factor in enumerate(model.factors):
        readers = [
            (table, parents.index(f) + 1)
            for table, parents in zip(
                likelihoods + transitions, model.A_dependencies + model.B_dependencies, strict=True
            )
            if f in parents and table is not transitions[f]
        ]
        if len(factor) == 1 or not any(table.kind == "A" and table.counts for table, _ in readers):
            continue
        moves = transitions[f].scatter(transitions[f].value)
        if f in model.B_dependencies[f]:
            moves = moves.mean(axis=model.B_dependencies[f].index(f) + 1)
        spreads = [np.ptp(table.scatter(table.value), axis=axis).max() for table, axis in readers]
        if max(np.ptp(model.D[f]), np.ptp(moves, axis=0).max(), *spreads) < 1e-12:
            return (
                f"The states of factor {factor.name!r} cannot be told apart: A, B and D treat them "
                "alike, so their columns of A will stay equal. Break the symmetry in A or D."
            )
    return None
