"""Keeping what an agent saw, believed, planned and knew at every step."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from windvane._jit import Cell, Floats, Floats2, Floats3, Ints, Ints2, Read, Struct, kernel, part
from windvane._maths import copy, softmax
from windvane.core import AMBIGUITY, INFORMATION, NOVELTY, TERMS, UTILITY, Decision
from windvane.core.builder import afford
from windvane.engine.build import Runtime
from windvane.engine.drivers.recording import Recording
from windvane.engine.step import SUMMARISE, Core
from windvane.errors import Error, match, shown
from windvane.model import Axis

if TYPE_CHECKING:
    import pandas as pd

PARTS = ("steps", "beliefs", "plans", "counts")


class Axes(NamedTuple):
    """The labels of a record."""

    modalities: Sequence[Axis]
    actions: Axis  # the joint ones
    factors: Sequence[Axis] = ()


@dataclass(frozen=True, eq=False)
class Record:
    """A run step by step. Every array starts with the axes `[episode, trial, step]`.

    A trial has one step more than it has moves. Arrays about choices stop at the last move.
    Where trials differ in length, the rest is -1 or NaN. What was not asked for is None.

    Attributes:
        outcomes, actions, states: `[..., modality]`, `[..., factor]` and the world's true states.
            An outcome that was soft, or not seen, is -1.
        joint_actions: The actions as single numbers, the last factor counting fastest.
        action_probabilities: `[..., joint action]`: what each action was drawn from.
        surprise: -ln P(outcomes | the past).
        ruled_out: Whether that probability was 0.
        diagnostics: What the memory rules report, by name.
        beliefs: With "beliefs": per factor, `[..., state]`.
        plans: With "plans": `probabilities` and `expected_free_energy` as `[..., policy]`.
        action_terms: With "plans": `expected_free_energy`, `utility`, `information_gain`,
            `novelty`, `risk` and `ambiguity` as `[..., joint action]`, each the mean over the
            policies that take the action, weighted by their probabilities.
        counts: With "counts": like `Agent.counts`, once the step's learning is done.
        upper: For a hierarchy, the record of the level above this one, on the same time line. Its
            actions are those in force.
        level_step: For a hierarchy, the moves that this level had made in its own trial.
    """

    outcomes: Any
    actions: Any
    states: Any
    joint_actions: Any
    action_probabilities: Any
    surprise: Any
    ruled_out: Any
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    beliefs: list[Any] | None = None
    plans: Mapping[str, Any] | None = None
    action_terms: Mapping[str, Any] | None = None
    counts: Mapping[str, Any] | None = None
    upper: "Record | None" = None
    level_step: Any = None
    _axes: Axes | None = None
    _first_episode: int = 0

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step, by `episode`, `trial` and `step`, in the model's labels.

        The columns are `action`, `surprise`, `outcome.MODALITY`, `probability.ACTION`, and as far
        as they were recorded `belief.FACTOR.STATE`, `TERM.ACTION` and the diagnostics. The frame's
        own `to_xarray()` gives a data set.
        """
        import pandas as pd

        assert self._axes is not None
        (modalities, actions, factors), shape = self._axes, self.surprise.shape

        def by_step(by_move: Any, blank: float) -> Any:
            return np.concatenate([by_move, np.full_like(by_move[:, :, :1], blank)], axis=2)

        def labelled(codes: Any, axis: Axis) -> Any:
            return pd.Categorical.from_codes(codes.ravel(), pd.Index(axis.labels))

        taken = by_step(self.joint_actions, -1)
        columns = {"action": labelled(taken, actions), "surprise": self.surprise.ravel()}
        for m, modality in enumerate(modalities):
            columns[f"outcome.{modality.name}"] = labelled(self.outcomes[..., m], modality)
        by_action = {"probability": self.action_probabilities, **(self.action_terms or {})}
        spreads = [(name, actions, by_step(each, np.nan)) for name, each in by_action.items()]
        for factor, beliefs in zip(factors, self.beliefs or (), strict=False):
            spreads.append((f"belief.{factor.name}", factor, beliefs))
        for name, axis, values in spreads:
            columns |= {f"{name}.{s}": values[..., i].ravel() for i, s in enumerate(axis.labels)}
        columns |= {name: values.ravel() for name, values in self.diagnostics.items()}
        episodes = range(self._first_episode, self._first_episode + shape[0])
        index = pd.MultiIndex.from_product(
            [episodes, *map(range, shape[1:])], names=["episode", "trial", "step"]
        )
        reached = np.arange(shape[2]) <= (taken >= 0).sum(axis=2, keepdims=True)
        return pd.DataFrame(columns, index)[reached.ravel() | ~np.isnan(columns["surprise"])]

    def __repr__(self) -> str:
        kept = [name for name, value in vars(self).items() if value is not None and name[0] != "_"]
        return f"Record(shape {self.surprise.shape}: {', '.join(kept)})"


def named_terms(terms: Any) -> dict[str, Any]:
    """The terms of expected free energy by name, from an array `[term, ...]`."""
    return {
        "utility": terms[UTILITY],
        "information_gain": terms[INFORMATION],
        "novelty": terms[NOVELTY],
        "risk": -terms[UTILITY] - terms[INFORMATION] - terms[AMBIGUITY],
        "ambiguity": terms[AMBIGUITY],
    }


def parts_to_record(record: Any) -> tuple[str, ...]:
    """The parts that the argument `record` asks for. Any of them brings the steps too."""
    if isinstance(record, bool) or record is None:
        return PARTS if record else ()
    if not isinstance(record, Iterable):
        raise Error(f"record must be True, False or a list from {PARTS}, not {shown(record)}.")
    asked = [record] if isinstance(record, str) else record
    return tuple(match("thing to record", name, PARTS) for name in asked)


class Recorder(Struct):
    """Writes one agent's steps into a buffer. A row is a step; unwanted arrays have no columns."""

    core: Read[Core]
    shown: Ints  # [modality]
    states: Ints  # the world's
    diagnostic_cells: list[Cell]
    withheld: Floats  # [slot], or empty
    outcomes: Ints2
    true_states: Ints2
    actions: Ints
    steps: Ints
    action_probabilities: Floats2
    surprise: Floats2  # [row, (surprise, ruled out)]
    diagnostics: Floats2
    beliefs: Floats2
    counts: Floats2
    probabilities: Floats2
    costs: Floats2
    action_terms: Floats3  # [row, term, action]


class RecordBuffer:
    """The arrays of a record, which several threads fill at once, each in its own episodes.

    `held` is how many bytes other players' records take already, and `size` how many this does.
    """

    def __init__(
        self, runtime: Any, parts: tuple[str, ...], shape: tuple[int, int, int], states: int,
        held: float = 0.0,
    ) -> None:  # fmt: skip
        self._parts, lowest = parts, runtime.levels[-1]
        self._levels = [
            _Arrays(level, parts, shape, states * (level is lowest), held)
            for level in runtime.levels
        ]
        self.size = sum(level.size for level in self._levels)

    def recording(self, runtime: Any, states: Ints) -> Recording:
        """A recording of one runtime, which from now on explains its plans if they are wanted."""
        runtime.handle.evidence.explain = "plans" in self._parts
        writers = []
        for arrays, level in zip(self._levels, runtime.levels, strict=True):
            lowest = level is runtime.levels[-1]
            recorder = Recorder(
                **arrays.by_name,
                core=level.core,
                withheld=level.withheld,
                shown=(runtime if lowest else level).handle.evidence.shown,
                states=states[: len(states) * lowest],
                diagnostic_cells=[Cell(values=view) for view in level.diagnostics.values()],
            )
            writers.append(_write.bind(recorder))
        return Recording(active=True, looks=SUMMARISE * ("beliefs" in self._parts), writers=writers)

    def record(self, first_episode: int = 0) -> Record:
        """The finished record."""
        record = None
        for level in self._levels:
            record = level.record(record, first_episode, nested=len(self._levels) > 1)
        assert record is not None
        return record


class _Arrays:
    """Those of one level."""

    def __init__(
        self, runtime: Runtime, parts: tuple[str, ...], shape: tuple[int, int, int], states: int,
        held: float,
    ) -> None:  # fmt: skip
        builder, self._runtime, self._parts, self.shape = runtime.builder, runtime, parts, shape
        actions = len(builder.decision.available)
        policies = len(runtime.policies.actions) if runtime.policies else actions
        plans = "plans" in parts
        widths = {
            "outcomes": builder.evidence.shown.shape,
            "true_states": (states,),
            "actions": (),
            "steps": (),
            "action_probabilities": (actions,),
            "surprise": (2,),
            "diagnostics": (len(runtime.diagnostics),),
            "beliefs": ((len(builder.belief.marginals) - 1) * ("beliefs" in parts),),
            "counts": (len(builder.packed.counts) * ("counts" in parts),),
            "probabilities": (policies * plans,),
            "costs": (policies * plans,),
            "action_terms": (TERMS * plans, actions),
        }
        shown_counts = sum(_laid_out_size(table) for table in runtime.builder.tables)
        size = sum(map(math.prod, widths.values())) + shown_counts * ("counts" in parts)
        self.size = 8.0 * math.prod(shape) * size
        afford(held + self.size, "The record", "Record fewer things, or fewer episodes.")
        whole = ("outcomes", "true_states", "actions", "steps")
        self.by_name = {
            name: np.full((math.prod(shape), *width), -1 if name in whole else np.nan)
            for name, width in widths.items()
        }

    def record(self, upper: Record | None, first_episode: int, *, nested: bool) -> Record:
        runtime, model = self._runtime, self._runtime.config.model
        kept = {name: a.reshape(*self.shape, *a.shape[1:]) for name, a in self.by_name.items()}
        joint = kept["actions"][:, :, :-1]
        asked: dict[str, Any] = {}
        if "beliefs" in self._parts:
            ends = runtime.builder.packed.marginal_start[1:-1]
            asked["beliefs"] = np.split(kept["beliefs"], ends, axis=-1)
        if "counts" in self._parts:
            asked["counts"] = runtime.counts_by_kind(kept["counts"])
        if "plans" in self._parts:
            asked["plans"] = {
                "probabilities": kept["probabilities"][:, :, :-1],
                "expected_free_energy": kept["costs"][:, :, :-1],
            }
            terms = named_terms(np.moveaxis(kept["action_terms"][:, :, :-1], -2, 0))
            cost = terms["risk"] + terms["ambiguity"] - terms["novelty"]
            asked["action_terms"] = {"expected_free_energy": cost, **terms}
        return Record(
            outcomes=np.maximum(kept["outcomes"], -1),
            actions=np.where(joint[..., None] < 0, -1, model._joint_actions[joint]),
            states=kept["true_states"],
            joint_actions=joint,
            action_probabilities=kept["action_probabilities"][:, :, :-1],
            surprise=kept["surprise"][..., 0],
            ruled_out=kept["surprise"][..., 1] == 1,
            diagnostics={n: kept["diagnostics"][..., i] for i, n in enumerate(runtime.diagnostics)},
            upper=upper,
            _first_episode=first_episode,
            level_step=kept["steps"] if nested else None,
            _axes=Axes(model.modalities, model._joint_action_axis(), model.factors),
            **asked,
        )


def _laid_out_size(table: Any) -> int:
    if not table.counts:
        return 0
    return len(table.prior) if table.counts.effects is not None else math.prod(table.shape)


@part
def _write(recorder: Recorder, recording: Recording) -> None:
    """Keep the choice just made, or else the present observation, beliefs and counts."""
    core, row = recorder.core, recording.row
    belief, evidence = core.belief, core.belief.evidence
    if recording.chosen:
        recorder.actions[row] = evidence.action
        if evidence.action < 0:  # an upper level that has yet to act
            return
        copy(recorder.action_probabilities[row], core.decision.action_probability)
        if recorder.costs.shape[1]:
            _write_plan(recorder, core.decision, row)
        return
    copy(recorder.outcomes[row], recorder.shown)
    recorder.steps[row] = evidence.step
    copy(recorder.true_states[row, : len(recorder.states)], recorder.states)
    recorder.surprise[row, 0] = belief.surprise
    recorder.surprise[row, 1] = belief.restarted[evidence.row]
    for i in range(len(recorder.diagnostic_cells)):
        recorder.diagnostics[row, i] = recorder.diagnostic_cells[i].values[0]
    copy(recorder.counts[row], core.tables.counts)
    for slot in range(min(recorder.counts.shape[1], len(recorder.withheld))):
        recorder.counts[row, slot] += recorder.withheld[slot]
    copy(recorder.beliefs[row], belief.marginals)


@kernel
def _write_plan(recorder: Recorder, decision: Decision, row: int) -> None:
    options, weights = decision.options, decision.log_weight
    shares = recorder.probabilities[row, :options]
    copy(recorder.costs[row, :options], decision.cost)
    for action in range(len(decision.action_score)):
        taken = False
        for option in range(options):
            takes = decision.option_action[option] == action and weights[option] > -math.inf
            shares[option] = weights[option] if takes else -math.inf
            taken |= takes
        if taken:
            softmax(shares)
            for term in range(TERMS):
                mean = 0.0
                for option in range(options):
                    if shares[option] > 0.0:  # the terms of an option that is barred are infinite
                        mean += shares[option] * decision.terms[term, option]
                recorder.action_terms[row, term, action] = mean
    copy(shares, weights)
    softmax(shares)
