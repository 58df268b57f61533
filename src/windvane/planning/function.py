"""A user's planner, written as a plain function."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Ints, Part, Read, Struct, call, inline, part
from windvane._jit.user import UserFunction, arguments_of
from windvane._maths import copy, fill
from windvane._settings import FINITE
from windvane.core import AMBIGUITY, INFORMATION, NOVELTY, UTILITY, Builder, Decision, PolicyList
from windvane.core.builder import afford
from windvane.core.choice import weigh_actions
from windvane.errors import Error, match
from windvane.inference.exact.joint import Joint, build_joint, read_belief
from windvane.planning.base import Planner, plan_over_actions

_OFFERED = {
    name: f"struct.{name}"
    for name in (
        "belief", "transitions", "likelihood", "utility", "step", "moves_left", "information_gain",
        "novelty",
    )
}  # fmt: skip
_BAD_VALUES = "A planner must return a finite utility for each joint action, and finite terms."


@dataclass(frozen=True, eq=False, repr=False)
class FunctionPlanner(Planner):
    """What `Agent` makes of a function. It is compiled if Numba can, and otherwise runs as it is.

    The function returns the utility of each joint action. It names what it needs, over joint states
    and outcomes, with the last factor or modality counting fastest:

    * `belief` `[state]`, `transitions` `[action, next, state]` and `likelihood` `[outcome, state]`;
    * `utility` `[state]`: the log-preference that each state is expected to bring at the next step;
    * `step`, the moves made, and `moves_left`, which is -1 if the model has no last step;
    * `information_gain` and `novelty` `[action]`: zeros to fill in, which the agent then weights.

    Any other argument needs a numeric default, and becomes the parameter `planner.NAME`.
    """

    _needs_filter = True
    function: Callable[..., Any]
    parameters: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        names, values = arguments_of(self.function, _OFFERED)
        for name, value in (self.parameters or {}).items():
            values[match(f"parameter of {self.function.__name__}:", name, values)] = value
        values = {name: FINITE(f"The parameter {name}", value) for name, value in values.items()}
        sources = _OFFERED | {name: f"struct.parameters[{i}]" for i, name in enumerate(values)}
        used = {name: sources[name] for name in names}
        adapter = UserFunction(self.function, used, _keep, (_Arguments, Decision))
        self.__dict__.update(parameters=values, _adapter=adapter, _used=set(names))

    @property
    def kind(self) -> str:  # type: ignore[override]
        """Its function's name."""
        return self.function.__name__

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:g}" for name, value in (self.parameters or {}).items())
        return f"{self.kind}({values})"

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionPlanner, (self.function, self.parameters)

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        joint, used = builder.shared(build_joint), self.__dict__["_used"]
        values, sizes = dict(self.parameters or {}), [len(m) for m in builder.model.modalities]
        actions = joint.actions * ("transitions" in used)
        outcomes = math.prod(sizes) * ("likelihood" in used)
        afford(
            8.0 * joint.states * (actions * joint.states + outcomes),
            f"The tables that {self.kind} takes",
            "Use a built-in planner, which needs only their possible entries.",
        )
        arguments = _Arguments(
            joint=joint,
            sizes=np.array(sizes, np.int64),
            belief=np.zeros(joint.states),
            transitions=np.zeros((actions, joint.states, joint.states)),
            likelihood=np.zeros((outcomes, joint.states)),
            utility=np.zeros(joint.states),
            information_gain=np.zeros(joint.actions),
            novelty=np.zeros(joint.actions),
            utilities=np.zeros(joint.actions),
            parameters=np.array(list(values.values()), np.float64),
        )
        for i, name in enumerate(values):
            builder.cells[f"planner.{name}"] = (arguments.parameters[i : i + 1], FINITE)
        arguments.function = self.__dict__["_adapter"].bind(arguments, builder.decision)
        plan_over_actions(builder, _plan.bind(arguments))


class _Arguments(Struct):
    function: Part
    joint: Read[Joint]
    sizes: Ints  # [modality]
    belief: Floats
    transitions: Floats3  # empty unless it is asked for, as is the next
    likelihood: Floats2
    utility: Floats
    step: int
    moves_left: int
    information_gain: Floats
    novelty: Floats
    utilities: Floats  # what it returned
    parameters: Floats


def _keep(returned: Any, arguments: _Arguments, _: Decision) -> None:
    if returned is None or len(returned) != len(arguments.utilities):
        raise Error(_BAD_VALUES)
    for action in range(len(arguments.utilities)):
        arguments.utilities[action] = returned[action]


@inline
def _lay_out(arguments: _Arguments, decision: Decision) -> None:
    """Afresh for each call, so a function that writes into them does no harm."""
    joint, transitions, likelihood = arguments.joint, arguments.transitions, arguments.likelihood
    for action in range(len(transitions)):
        for state in range(joint.states):
            fill(transitions[action, state], 0.0)
        for state in range(joint.states):
            move = state * joint.actions + action
            for i in range(joint.transition_start[move], joint.transition_start[move + 1]):
                transitions[action, joint.next_state[i], state] += joint.transition[i]
    for outcome in range(len(likelihood)):
        fill(likelihood[outcome], 0.0)
    for state in range(joint.states if len(likelihood) else 0):
        for i in range(joint.emission_start[state], joint.emission_start[state + 1]):
            outcome = 0
            for modality in range(len(arguments.sizes)):
                row = decision.tables.row[joint.emission_entries[i, modality]]
                outcome = outcome * arguments.sizes[modality] + row
            likelihood[outcome, state] += joint.emission[i]


@part
def _plan(arguments: _Arguments, decision: Decision) -> None:
    joint, evidence, weights = arguments.joint, decision.evidence, decision.parameters
    _lay_out(arguments, decision)
    read_belief(joint, decision.belief, arguments.belief)
    copy(arguments.utility, joint.utility[min(evidence.step + 1, len(joint.utility) - 1)])
    arguments.step = evidence.step
    arguments.moves_left = evidence.moves - evidence.step if evidence.moves else -1
    fill(arguments.information_gain, 0.0)
    fill(arguments.novelty, 0.0)
    call(arguments.function, decision)
    for action in range(joint.actions):
        information = weights.information_gain * arguments.information_gain[action]
        novelty = weights.novelty * arguments.novelty[action]
        decision.cost[action] = -(arguments.utilities[action] + information + novelty)
        if not abs(decision.cost[action]) < math.inf:
            raise Error(_BAD_VALUES)
        decision.terms[UTILITY, action] = arguments.utilities[action]
        decision.terms[INFORMATION, action], decision.terms[NOVELTY, action] = information, novelty
        decision.terms[AMBIGUITY, action] = 0.0
    weigh_actions(decision)
