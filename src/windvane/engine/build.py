"""Putting an agent together from its config, and moving its state in and out."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, as_indices
from windvane._maths import Stream
from windvane._settings import FINITE, FRACTION, NON_NEGATIVE
from windvane.core import BY_TRIAL, Belief, Builder, Decision, Evidence, Learning, PolicyList
from windvane.core.availability import find_available
from windvane.core.builder import State, without_ones
from windvane.core.choice import add_bias, clear_bias
from windvane.core.outcomes import NOT_SEEN, credit_preferences
from windvane.core.state import Parameters, StateMap
from windvane.core.tables import pack
from windvane.engine.memories import build_memories, share_out, slots_of
from windvane.engine.parameters import Assignment
from windvane.engine.restarts import carrying
from windvane.engine.snapshot import Snapshot, take_snapshot
from windvane.engine.step import Core, Handle, step
from windvane.engine.withholding import withhold
from windvane.errors import Error
from windvane.model import Axis, Model, Table
from windvane.model.axis import names_axis
from windvane.model.table import build_table

if TYPE_CHECKING:
    from windvane.engine.config import Config

BY_STEP_RANGES = {"precision": NON_NEGATIVE, "habit_weight": FINITE}
OPEN_ROWS = 1024  # steps smoothed at a time, where a trial has no known length
OPEN_MESSAGES = 256  # the moves of such a trial under message passing
TROUBLE_TALLIES = ("ruled_out", "unsettled", "cut_short")


class Runtime:
    """An agent in compiled form. One thread at a time may use it, after the command REFRESH.

    Args:
        config: The agent's settings.
        moves: The length of the trials to come, if that is known.
        state: What the agent has learned so far, from `state()` of a like runtime.
    """

    def __init__(
        self, config: "Config", moves: int | None = None, state: Mapping[str, Any] | None = None
    ) -> None:
        model, scheme, self.config = config.model, config.inference, config
        self.policies = scheme._policies_of(config.planner, model)
        tables = _with_policy_habits(model, self.policies)
        self.rule_sets = share_out(model, tables, config.memory)
        self.longest_trial = _longest_trial(config, self.policies)
        if moves and moves > (self.longest_trial or moves):
            raise Error(
                f"A trial here has {moves} moves, but the agent's model or policies end after "
                f"{self.longest_trial}. Give both the same length."
            )
        if scheme._passes_messages:  # its history cannot wrap
            self.longest_trial = self.longest_trial or moves or OPEN_MESSAGES
        rows = (self.longest_trial or moves or OPEN_ROWS - 1) + 1
        order = [table for rule_set in self.rule_sets for table in rule_set.tables]
        self.builder = builder = _empty_states(config, tables, order, rows)
        builder.policies = self.policies
        memories, self.diagnostics = build_memories(builder, self.rule_sets, self.policies)
        self.withheld, releases = withhold(builder, self.rule_sets, memories)
        if config.practice:  # first, as other parts read the precision
            config.practice._build(builder)
        scheme._build(builder, self.policies)
        if builder.plan is None:
            config.planner._build(builder, self.policies)
        _build_habits_and_references(config, builder)
        self.carried, self.spared = carrying(builder, self.rule_sets, config.carry)
        self.diagnostics |= builder.diagnostics
        self.core = self._core(memories, releases)
        self.handle = Handle(
            step=step.bind(self.core),
            evidence=builder.evidence,
            decision=builder.decision,
            stream=self.core.stream,
        )
        self._name_state()
        self._name_parameters()
        if config.parameters:
            self.assignment(list(config.parameters)).apply(list(config.parameters.values()))
        if state:
            self.restore(state)

    def _core(self, memories: list[Any], releases: list[Any]) -> Core:
        builder, model = self.builder, self.config.model
        belief, decision = builder.belief, builder.decision
        core = Core(
            tables=builder.packed,
            evidence=builder.evidence,
            belief=belief,
            decision=decision,
            learning=builder.learning,
            stream=Stream(),
            on_change=builder.on_change,
            infer=builder.infer,
            filter=builder.filter or builder.infer,
            summarise=builder.summarise,
            plan=builder.plan,
            appraisals=builder.appraisals,
            after_trial=builder.after_trial,
            after_action=[*builder.after_action, *releases],
            releases=releases,
            tallies=builder.tallies,
            memories=memories,
            told=as_indices(self.told),
            persistent=np.array([model.persistent.get(f, 0.0) for f in range(len(model.factors))]),
            carried=np.ones(len(belief.marginals) * bool(model.persistent)),
        )
        for table, moment in zip(builder.tables, builder.learning.learns.tolist(), strict=True):
            core.smooths |= moment if table.kind in "AB" else 0
            belief.wants_first_marginals |= table.kind == "D" and moment > 0
            if table.kind == "C" and moment:
                core.after_outcome = [credit_preferences.bind(builder.packed)]
        if builder.biases:
            first, last = (each.bind(builder.packed) for each in (clear_bias, add_bias))
            core.biases = [first, *builder.biases, last]
        credits_habits = self.config.inference._passes_messages and bool(self.rule_sets)
        core.smooths |= BY_TRIAL * (belief.wants_first_marginals or credits_habits)
        if core.smooths and builder.smooth:
            core.smooth = builder.smooth()
        per_state = len(decision.habit_states)
        decision.habit_map = builder.state_map(model.E_dependencies) if per_state else StateMap()
        if len(builder.packed.allows):
            decision.allow_map = builder.state_map(model.available_dependencies)
            core.find_available = find_available.bind(decision.allow_map)
        return core

    def _name_state(self) -> None:
        """The names are those of `saving.schema`."""
        builder, core = self.builder, self.core
        evidence, belief = builder.evidence, builder.belief
        builder.lasting |= core.views("trials", "has_carried") | {"carried": core.carried[:-1]}
        builder.lasting |= builder.packed.views("counts", "pinned")
        self.troubles: dict[str, Floats] = {
            name: (builder.decision if name == "cut_short" else belief).view(f"trial_{name}")
            for name in TROUBLE_TALLIES
        }
        trial = {
            **evidence.views("step", "row", "observed", "wrapped", "prior_given"),
            **self.troubles,
            "prior": without_ones(evidence.prior),
            "first_marginals": without_ones(belief.first_marginals),
            "surprise": belief.view("trial_surprise"),
            "free_energy": belief.view("free_energy"),
        }
        by_row = evidence.views("outcomes", "weights", "actions") | belief.views("restarted")
        builder.passing |= {f"trial.{name}": view for name, view in trial.items()}
        builder.passing["experience"] = builder.learning.experience[:-1]
        builder.by_row |= {f"trial.{name}": view for name, view in by_row.items()}

    def _name_parameters(self) -> None:
        builder, parameters = self.builder, self.builder.decision.parameters
        for name, valid in self.config._ranges().items():
            builder.cells[name] = (parameters.view(name), valid)
        for name, valid in BY_STEP_RANGES.items():
            values = parameters.view(name)
            builder.cells[name] = (values, valid)
            for move in range(len(values)):
                builder.cells[f"{name}.{move}"] = (values[move : move + 1], valid)
        for f in builder.model.persistent:
            name = f"persistent.{builder.model.factors[f].name}"
            builder.cells[name] = (self.core.persistent[f : f + 1], FRACTION)

    @property
    def counts(self) -> Floats:
        """`[slot]`, with what plans are not to use until the agent has chosen."""
        counts = self.builder.packed.counts
        return counts + self.withheld if len(self.withheld) else counts

    @functools.cached_property
    def needs_success(self) -> bool:
        """Whether some rule must be told if a trial succeeded."""
        return any(rule._needs_success for each in self.rule_sets for rule in each.rules)

    @property
    def needs_surprise(self) -> bool:
        """Whether some rule reads the surprise."""
        return any(rule._needs_surprise for each in self.rule_sets for rule in each.rules)

    @property
    def sleeps(self) -> bool:
        """Whether some rule acts at night."""
        return any(rules.nights for rules in self.core.memories)

    @property
    def told(self) -> list[int]:
        """The tables whose counts a world is to set."""
        return [table for each in self.rule_sets if each.is_told for table in each.tables]

    @property
    def levels(self) -> list["Runtime"]:
        """From the top down: there is only this one."""
        return [self]

    @property
    def pending(self) -> list[Floats]:
        """The experience and surprise that step-wise rules may hold over from a trial's end."""
        surprises = [rules.memory.view("surprise") for rules in self.core.memories]
        return [self.builder.learning.experience, *surprises]

    def columns(self) -> dict[str, Floats]:
        """The agent's own columns of the trial table, each a view of one float."""
        tallies = ["ruled_out", *["unsettled"] * self.config.inference._iterates]
        cells = {name: self.troubles[name] for name in tallies}
        return {"surprise": self.builder.belief.view("trial_surprise")} | cells | self.diagnostics

    def assignment(self, names: Sequence[str]) -> Assignment:
        """The way from values for some dotted names into this agent."""
        untaught = not any(rules.memory.updates for rules in self.core.memories)
        return Assignment(self.builder, names, untaught=untaught)

    def state(self, *, passing: bool = False) -> State:
        """Views of all that lasts between trials and, if asked, of the trial in progress."""
        builder = self.builder
        if not passing:
            return dict(builder.lasting)
        rows = builder.evidence.row + 1
        return builder.lasting | builder.passing | {n: a[:rows] for n, a in builder.by_row.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take on a state. Give the command REFRESH before the next step."""
        builder = self.builder
        rows = {n: a[: len(state[n])] for n, a in builder.by_row.items() if n in state}
        views = builder.lasting | builder.passing | rows
        lacking = [name for name in builder.lasting if name not in state]
        misfits = [n for n, a in state.items() if n not in views or views[n].shape != np.shape(a)]
        if lacking or misfits:
            raise Error(
                f"What the agent has learned ({(lacking + misfits)[0]}) does not fit this model "
                "and memory. Keep the learned tables, their support and their rules the same."
            )
        for name, array in state.items():
            views[name][...] = array

    def snapshot(self) -> Snapshot:
        """The lasting state as it is now, in a form from which compiled code can restore it."""
        return take_snapshot(self.state().values(), self.pending, self.carried, self.spared)

    def counts_by_kind(self, counts: NDArray[np.float64]) -> dict[str, Any]:
        """Counts `[..., slot]` as `{"B": [per factor], "E": array}`, None if not learned."""
        laid_out: dict[str, Any] = {}
        for t, table in enumerate(self.builder.tables):
            learned = (
                table.lay_out(counts[..., slots_of(self.builder, t)]) if table.counts else None
            )
            laid_out.setdefault(table.kind, []).append(learned)
        learned = {k: v for k, v in laid_out.items() if any(item is not None for item in v)}
        return {kind: items[0] if kind == "E" else items for kind, items in learned.items()}


def _build_habits_and_references(config: "Config", builder: Builder) -> None:
    if config.habits and (builder.sharpens or (builder.policies and builder.policies.commit)):
        raise Error(
            "The agent's `habits` bear on each next action, but this planner draws in its own way. "
            "Use one from windvane.planning, without commit."
        )
    for name, habit in config.habits.items():
        habit._build(builder, f"habits.{name}")
    modalities = names_axis("the model", config.model.modalities)
    judged = [modalities.index(modality, "modality") for modality in config.reference]
    if len(set(judged)) < len(judged):
        raise Error("reference names a modality twice. Remove one.")
    for modality, reference in zip(judged, config.reference.values(), strict=True):
        reference._build(builder, modality)


def _longest_trial(config: "Config", policies: PolicyList | None) -> int | None:
    spans_trial = policies and not policies.replan
    if policies and spans_trial and (not policies.complete or config.inference._passes_messages):
        return min(policies.actions.shape[1], config.model.moves or policies.actions.shape[1])
    return config.model.moves


def _with_policy_habits(model: Model, policies: PolicyList | None) -> list[Table]:
    """The model's tables, with habits over policies made or checked to suit the planner."""
    count = len(policies.actions if policies else model._joint_actions)
    if uniform := model._habit_for_each_policy():
        counts = dataclasses.replace(uniform, array=np.full(count, uniform.array))
        return [*model._tables, build_table("E", "E", (Axis.numbered("policy", count),), counts)]
    last = model._tables[-1]
    if last.kind == "E" and len(last.shape) == 1 and last.shape[0] != count:
        what = "policies" if policies else "actions to choose from, and lists no policies"
        raise Error(
            f"E has {last.shape[0]} entries, but the planner has {count} {what}. Give one for "
            "each, or habits per state as [action, state]."
        )
    return model._tables


def _empty_states(config: "Config", tables: list[Table], order: list[int], rows: int) -> Builder:
    model, packed = config.model, pack(config.model, tables, order)
    per_state = tables[-1].kind == "E" and len(tables[-1].shape) > 1
    marginals, actions = packed.marginal_start[-1] + 1, len(model._joint_actions)
    modalities, outcomes = len(model.modalities), packed.outcome_start[-1]

    def by_step(values: Any) -> NDArray[np.float64]:
        values = np.atleast_1d(np.array(values, np.float64))
        spare = max(0, min(model.moves or 0, OPEN_ROWS) - len(values))
        return np.concatenate([values, np.full(spare, values[-1])])

    parameters = Parameters(
        precision_scale=1.0,
        **{name: getattr(config, name) for name in config._ranges()},
        **{name: by_step(getattr(config, name)) for name in BY_STEP_RANGES},
    )
    evidence = Evidence(
        shown=np.full(modalities, NOT_SEEN),
        shown_weights=np.zeros(outcomes),
        offer=np.ones(actions, np.uint8),
        learn=True,
        wants_surprise=True,
        prior=np.ones(marginals),
        moves=model.moves or 0,
        outcomes=np.zeros((rows, modalities), np.int64),
        weights=np.zeros((rows, outcomes)),  # pages that no soft outcome reaches are never touched
        actions=np.zeros(rows, np.int64),
    )
    links = {"tables": packed, "evidence": evidence}
    belief = Belief(
        **links,
        parameters=parameters,
        restarted=np.zeros(rows, np.int64),
        free_energy=math.nan,
        marginals=np.ones(marginals),
        first_marginals=np.ones(marginals),
    )
    decision = Decision(
        **links,
        parameters=parameters,
        belief=belief,
        habit_states=np.zeros(tables[-1].columns * per_state),
        available=np.ones(actions),
        bias=np.zeros(actions),
        action_score=np.zeros(actions),
        action_probability=np.zeros(actions),
    )
    learning = Learning(
        **links,
        belief=belief,
        decision=decision,
        learns=np.zeros(len(tables), np.uint32),
        experience=np.zeros(len(packed.counts) + 1),
    )
    return Builder(model, tables, packed, evidence, belief, decision, learning)
