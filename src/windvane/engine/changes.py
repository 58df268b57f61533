"""Changing an agent between two steps: a new runtime takes over the old one's state."""

import dataclasses
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from windvane._jit import Floats
from windvane.core.builder import State
from windvane.engine.build import BY_STEP_RANGES, Runtime
from windvane.engine.config import Config
from windvane.engine.memories import slots_of
from windvane.errors import Error, shown
from windvane.model import Axis, Counts, Model
from windvane.model.axis import names_axis
from windvane.model.entries import numeric
from windvane.model.labels import labelled_distribution, labelled_preferences
from windvane.model.shapes import as_list
from windvane.model.table import SUM_TOLERANCE


def changed_config(
    config: Config, parameters: Mapping[str, Any], tables: Mapping[str, Any]
) -> tuple[Config, set[int]]:
    """The config with some dotted names and whole tables set, and the positions of those tables."""
    model, replaced = _with_tables(config.model, tables) if tables else (config.model, set())
    tunable = {*config._ranges(), *BY_STEP_RANGES}
    options = {str(n).casefold(): v for n, v in parameters.items() if str(n).casefold() in tunable}
    dotted = {str(n): v for n, v in parameters.items() if str(n).casefold() not in tunable}

    def still_holds(name: str) -> bool:
        head, *rest = str(name).split(".")
        if head.upper() not in tuple("ABCDE"):
            return name not in dotted and head.casefold() not in options
        table = ".".join([head, *rest[: head.upper() != "E"]])
        return name not in dotted and not replaced & set(config.model._find(table))

    kept = {name: value for name, value in config.parameters.items() if still_holds(name)}
    options |= {"model": model, "planner": config.planner._once_set(replaced, model)}
    return dataclasses.replace(config, parameters=kept | dotted, **options), replaced


def _with_tables(model: Model, given: Mapping[str, Any]) -> tuple[Model, set[int]]:
    changes, replaced = dict(given), set()
    for kind, tables in given.items():
        if kind == "E":
            pairs = [("E", model._first("E"), model._arguments["E"], tables)]
        else:
            axes, old = [axis for _, axis in model._each(kind)], model._arguments[kind]
            new = _by_axis(tables, axes, kind, "modality" if kind in "AC" else "factor")
            new = {i: _from_labels(kind, axes[i], table) for i, table in new.items()}
            changes[kind] = [new.get(i, table) for i, table in enumerate(old)]
            pairs = [
                (f"{kind}.{axes[i].name}", model._first(kind) + i, old[i], new[i]) for i in new
            ]
        for name, position, before, after in pairs:
            if isinstance(before, Counts) and not isinstance(after, Counts):
                raise Error(f"{name} is learned, so set it as windvane.Counts(...).")
            if isinstance(after, Counts) and not isinstance(before, Counts):
                raise Error(f"{name} is not learned. Set it as a plain array, or make a new agent.")
            replaced.add(position)
    changed = model.replace(**changes)
    for what in "factors", "modalities", "actions":
        sizes = [list(map(len, getattr(each, what))) for each in (model, changed)]
        if sizes[0] != sizes[1]:
            raise Error(
                f"The agent's {what} have the sizes {sizes[0]}, not {sizes[1]}. Keep those."
            )
    return changed, replaced


def _from_labels(kind: str, axis: Axis, given: Any) -> Any:
    """A C, D or belief may be written as in `Model.from_labels`."""
    if kind == "C" and isinstance(given, Mapping):
        return labelled_preferences(axis, given)
    if kind in ("D", "beliefs") and isinstance(given, Mapping | str):
        return labelled_distribution(axis, given, f"{kind}.{axis.name}")
    return given


def _by_axis(given: Any, axes: Sequence[Axis], name: str, per: str) -> dict[int, Any]:
    """Items by position, from a list with one for each axis, or a mapping from some names."""
    if isinstance(given, Mapping):
        return {names_axis(name, axes).find(str(key), per): item for key, item in given.items()}
    return dict(enumerate(as_list(given, name, per, len(axes))))


def carried_over(old: Runtime, new: Runtime, replaced: Set[int]) -> State:
    """The old state for a fresh runtime.

    A table that was replaced starts from its new counts, and its rules forget what else they
    held. Any other keeps what it has learned, on top of its present prior.
    """
    state, before, after = old.state(passing=True), old.builder.packed, new.builder.packed
    counts, pinned, experience = (
        after.counts.copy(),
        after.pinned.copy(),
        np.zeros_like(after.counts),
    )
    for rule_set in old.rule_sets:
        if replaced & set(rule_set.tables):
            owned = f"memory.{rule_set.name}."
            state = {name: view for name, view in state.items() if not name.startswith(owned)}
        for t in set(rule_set.tables) - replaced:
            was, now = slots_of(old.builder, t), slots_of(new.builder, t)
            counts[now] = np.maximum(before.counts[was] + (after.prior[now] - before.prior[was]), 0)
            pinned[now] = np.where(after.pinned[now] < 0, before.pinned[was], after.pinned[now])
            experience[now] = state["experience"][was]
    if replaced:  # a kept plan may no longer have the model's shape
        state = {name: view for name, view in state.items() if not name.startswith("planner.kept.")}
    if old.config.model._first("E") in replaced:
        state.pop("planner.credited", None)
    return new.state() | state | {"counts": counts, "pinned": pinned, "experience": experience}


def read_beliefs(given: Any, runtime: Runtime) -> dict[int, Floats]:
    """Checked marginals by factor, for an agent that can take them. Each may be one label."""
    beliefs: dict[int, Floats] = {}
    model, scheme, evidence = (
        runtime.config.model,
        runtime.config.inference,
        runtime.handle.evidence,
    )
    if given is None:
        return beliefs
    if scheme._passes_messages and (evidence.observed or evidence.step):
        raise Error(
            f"{type(scheme).__name__} infers its beliefs from the whole trial, so they can be set "
            "only before the first observation. Use Exact or MeanField."
        )
    for f, belief in _by_axis(given, model.factors, "beliefs", "factor").items():
        factor = model.factors[f]
        values = numeric(
            _from_labels("beliefs", factor, belief), f"The belief about {factor.name!r}"
        )
        normal = (values >= 0).all() and abs(values.sum() - 1) <= SUM_TOLERANCE
        if values.shape != (len(factor),) or not normal:
            raise Error(
                f"The belief about {factor.name!r} must be {len(factor)} probabilities that sum "
                f"to 1, or a label, not {shown(belief)}."
            )
        beliefs[f] = values / values.sum()
    return beliefs


def believe(runtime: Runtime, beliefs: Mapping[int, Floats]) -> None:
    """Replace some factors' latest beliefs, which leaves them independent of the rest.

    Before a trial's first observation, those are its prior, which must be in place.
    """
    builder, starts = runtime.builder, runtime.builder.packed.marginal_start
    evidence, sizes = builder.evidence, np.diff(starts)
    if evidence.step == 0 and not evidence.observed:
        held, evidence.prior_given = evidence.prior, True
    else:
        row = evidence.row - (not evidence.observed)
        held, builder.belief.restarted[row] = builder.belief.history[row], True
    for f, belief in beliefs.items():
        if held is evidence.prior or builder.factorised:
            held[starts[f] : starts[f + 1]] = belief
        else:
            joint = np.moveaxis(held.reshape(sizes), f, -1)
            joint[...] = joint.sum(axis=-1, keepdims=True) * belief
