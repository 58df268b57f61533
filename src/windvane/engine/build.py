"""Putting an agent together from its config, and moving its state in and out."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Bytes, Struct, inline
from windvane._maths import Stream, copy
from windvane._settings import FRACTION
from windvane.core import BY_TRIAL, Builder, Mind, PolicyList
from windvane.core.tables import pack
from windvane.engine.config import BY_STEP_RANGES, Config
from windvane.engine.memories import build_memories, share_out, slots_of
from windvane.engine.parameters import Assignment
from windvane.errors import Error
from windvane.model import Axis, Model, Table
from windvane.model.table import build_table

OPEN_ROWS = 1024  # steps smoothed at a time, where a trial has no known length
OPEN_MESSAGES = 256  # the moves of such a trial under message passing
State = dict[str, NDArray[Any]]


class Runtime:
    """An agent in compiled form. One thread at a time may use it.

    Args:
        config: The agent's settings.
        moves: The length of the trials to come, if that is known.
        state: What the agent has learned so far, from `state()` of a like runtime.
    """

    def __init__(
        self, config: Config, moves: int | None = None, state: Mapping[str, Any] | None = None
    ) -> None:
        model, self.config = config.model, config
        listed = config.planner._listed(model)
        self.policies = config.inference._reading_of(listed) if listed else None
        tables = _with_policy_habits(model, self.policies)
        self.rule_sets = share_out(model, tables, config.memory)
        self.longest_trial = _longest_trial(config, self.policies)
        if moves and moves > (self.longest_trial or moves):
            raise Error(
                f"A trial here has {moves} moves, but the agent's model or policies end after "
                f"{self.longest_trial}. Give both the same length."
            )
        if config.inference._passes_messages:  # its history cannot wrap
            self.longest_trial = self.longest_trial or moves or OPEN_MESSAGES
        rows = (self.longest_trial or moves or OPEN_ROWS - 1) + 1
        self.mind = _empty_mind(config, tables, [t for c in self.rule_sets for t in c.tables], rows)
        self.builder = builder = Builder(model, tables, self.mind, rows)
        self._name_parameters()
        self.diagnostics = build_memories(builder, self.rule_sets, self.policies)
        self.mind.credits |= BY_TRIAL * (config.inference._passes_messages and bool(self.rule_sets))
        config.inference._build(builder, self.policies)
        if not config.inference._passes_messages:
            config.planner._build(builder, self.policies)
        self.diagnostics |= builder.diagnostics
        if config.parameters:
            Assignment(builder, list(config.parameters)).apply(list(config.parameters.values()))
        if state:
            self.restore(state)

    def _name_parameters(self) -> None:
        builder, mind = self.builder, self.mind
        builder.adopt("mind", mind)
        builder.adopt("tables", mind.tables)
        for name, valid in self.config._ranges().items():
            setattr(mind, name, getattr(self.config, name))
            builder.parameters[name] = (mind.view(name), valid)
        for name, valid in BY_STEP_RANGES.items():
            values = getattr(mind, name)
            builder.parameters[name] = (values, valid)
            for step in range(len(values)):
                builder.parameters[f"{name}.{step}"] = (values[step : step + 1], valid)
        for f in builder.model.persistent:
            name = f"persistent.{builder.model.factors[f].name}"
            builder.parameters[name] = (mind.persistent[f : f + 1], FRACTION)

    @property
    def needs_success(self) -> bool:
        """Whether some rule must be told if a trial succeeded."""
        return any(rule._needs_success for rule_set in self.rule_sets for rule in rule_set.rules)

    @property
    def needs_surprise(self) -> bool:
        """Whether some rule reads the surprise."""
        return any(rule._needs_surprise for rule_set in self.rule_sets for rule in rule_set.rules)

    @property
    def told(self) -> list[int]:
        """The tables whose counts a world is to set."""
        return [
            table for rule_set in self.rule_sets if rule_set.is_told for table in rule_set.tables
        ]

    def state(self, *, passing: bool = False) -> State:
        """Views of all that lasts between trials and, if asked, of the trial in progress."""
        return {
            f"{owner}.{name}": struct.view(name)
            for owner, struct in self.builder.structs.items()
            for name in struct.lasting + (struct.passing if passing else ())
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take on a state. Run `refresh_all` before the next step."""
        views = self.state(passing=True)
        lacking = [name for name in self.state() if name not in state]
        misfits = [n for n, a in state.items() if n not in views or views[n].shape != np.shape(a)]
        if lacking or misfits:
            raise Error(
                f"What the agent has learned ({(lacking + misfits)[0]}) does not fit this model "
                "and memory. Keep the learned tables, their support and their rules the same."
            )
        for name, array in state.items():
            views[name][...] = array

    def snapshot(self) -> "Snapshot":
        """The lasting state as it is now, in a form from which compiled code can restore it."""
        # Step-wise rules may hold experience and surprise over from the end of a trial.
        pending = [self.mind.tables.experience, *(m.view("surprise") for m in self.mind.memories)]
        views = [view.reshape(-1).view(np.uint8) for view in (*self.state().values(), *pending)]
        saved = np.concatenate(views)
        saved[len(saved) - sum(view.nbytes for view in pending) :] = 0
        return Snapshot(regions=[_Region(live=view) for view in views], saved=saved)

    def counts_by_kind(self, counts: NDArray[np.float64]) -> dict[str, Any]:
        """Counts `[..., slot]` as `{"B": [per factor], "E": array}`, None if not learned."""
        laid_out: dict[str, Any] = {}
        for t, table in enumerate(self.builder.tables):
            own = table.lay_out(counts[..., slots_of(self.builder, t)]) if table.counts else None
            laid_out.setdefault(table.kind, []).append(own)
        learned = {k: v for k, v in laid_out.items() if any(item is not None for item in v)}
        return {kind: items[0] if kind == "E" else items for kind, items in learned.items()}


class _Region(Struct):
    live: Bytes


class Snapshot(Struct):
    """An agent's lasting state, and a copy of it."""

    regions: list[_Region]
    saved: Bytes


@inline
def transfer(snapshot: Snapshot, buffer: Bytes, to_agent: bool) -> None:
    """Copy the state from a buffer laid out like `snapshot.saved`, or to one."""
    start = 0
    for i in range(len(snapshot.regions)):
        live = snapshot.regions[i].live
        if to_agent:
            copy(live, buffer[start:])
        else:
            copy(buffer[start : start + len(live)], live)
        start += len(live)


def _longest_trial(config: Config, policies: PolicyList | None) -> int | None:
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


def _empty_mind(config: Config, tables: list[Table], order: list[int], rows: int) -> Mind:
    model = config.model
    habits = tables[-1] if tables[-1].kind == "E" else None
    per_state = habits is not None and len(habits.shape) > 1
    marginals = sum(map(len, model.factors)) + 1

    def by_step(values: Any) -> NDArray[np.float64]:
        values = np.atleast_1d(np.array(values, np.float64))
        spare = max(0, min(model.moves or 0, OPEN_ROWS) - len(values))
        return np.concatenate([values, np.full(spare, values[-1])])

    return Mind(
        tables=pack(model, tables, order),
        stream=Stream(),
        precision=by_step(config.precision),
        habit_weight=by_step(config.habit_weight),
        moves=model.moves or 0,
        learning=True,
        wants_surprise=True,
        prepare=[],
        after_action=[],
        outcomes=np.zeros((rows, len(model.modalities)), np.int64),
        actions=np.zeros(rows, np.int64),
        restarted=np.zeros(rows, np.int64),
        initial=np.ones(marginals),
        marginals=np.ones(marginals),
        first_marginals=np.ones(marginals),
        carried=np.ones(marginals * bool(model.persistent)),
        persistent=np.array([model.persistent.get(f, 0.0) for f in range(len(model.factors))]),
        carries=bool(model.persistent),
        situation=np.zeros(habits.columns if habits and per_state else 0),
        log_habit=np.zeros(habits.shape[0] if habits and not per_state else 0),
        action_score=np.zeros(len(model._joint_actions)),
        action_probability=np.zeros(len(model._joint_actions)),
    )
