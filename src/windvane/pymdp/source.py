"""One pymdp agent, or one member of a batch, as plain values."""

import importlib.metadata
import math
import re
from collections.abc import Set
from typing import Any

import numpy as np

from windvane._settings import count
from windvane.engine.notices import warn
from windvane.errors import Error, shown
from windvane.pymdp.controls import Controls
from windvane.pymdp.models import arrays, plain

# Every argument of pymdp's two agents. Tests hold these lists to the installed signatures.
HONOURED = {
    *("A", "B", "C", "D", "E", "H", "I", "pA", "pB", "pD", "batch_size"),
    *("A_dependencies", "B_dependencies", "A_factor_list", "B_factor_list"),
    *("B_action_dependencies", "num_controls", "control_fac_idx", "policy_len", "policies"),
    *("gamma", "alpha", "action_selection", "sampling_mode"),
    *("use_utility", "use_states_info_gain", "use_param_info_gain", "use_inductive"),
    *("inductive_depth", "inductive_threshold", "inductive_epsilon", "ii_depth", "ii_threshold"),
    *("categorical_obs", "inference_algo", "inference_horizon", "inference_params", "num_iter"),
    *("learning_mode", "learn_A", "learn_B", "lr_pA", "lr_pB", "lr_pD"),
    *("modalities_to_learn", "factors_to_learn", "save_belief_hist"),
}
REFUSED = {
    *("preprocess_fn", "use_BMA", "policy_sep_prior"),  # those two serve only message passing
    *("sophisticated", "si_horizon", "si_prune_penalty"),
    *("si_policy_prune_threshold", "si_state_prune_threshold"),
}
IDLE = {"learn_C", "learn_D", "learn_E"}  # pymdp stores them, and never reads them
_FILTERS = ("fpi", "vanilla", "ovf", "exact")
_CHOICES = {
    "sampling_mode": ("full", "marginal"),
    "action_selection": ("deterministic", "stochastic"),
}


class Source:
    """Any other attribute is the agent's own, and None if it has none."""

    def __init__(self, agent: object, member: int | None) -> None:
        if not all(hasattr(agent, name) for name in ("A", "B", "policies", "gamma")):
            raise Error(f"Expected a pymdp agent, not {shown(agent)}. For arrays use pymdp.model.")
        self._agent, self.legacy = agent, not hasattr(agent, "batch_size")
        batch = getattr(agent, "batch_size", 1)
        if member is None and batch > 1:
            raise Error(f"This pymdp agent is a batch of {batch}. Say which `member` to take.")
        self._member = count(0, batch - 1)("member", member or 0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name, None)

    def of_member(self, name: str) -> Any:
        """The member's share of an attribute that has a batch axis."""
        value = getattr(self, name)
        if self.legacy or value is None:
            return value
        if isinstance(value, list | tuple):
            return [
                None if each is None else np.asarray(plain(each))[self._member] for each in value
            ]
        return np.asarray(value)[self._member]

    def tables(self, name: str) -> Any:
        """The member's arrays for each modality or factor, or None."""
        return arrays(self.of_member(name), name)

    @property
    def inductive(self) -> bool:
        """Whether it plans inductively."""
        return self.H is not None if self.legacy else bool(self.use_inductive)

    def controls(self, policies: Any) -> tuple[Any, Any]:
        """`B_action_dependencies` and `num_controls`, or two Nones if each factor has its own.

        With `policies` of the user's own, pymdp keeps those two without checking them.
        """
        given, sizes = self.B_action_dependencies, self.num_controls_multi
        if self.action_maps:
            return given, sizes
        if sizes is None or given == [[f] for f in range(len(self.B))]:
            return None, None
        controls, actions = Controls(given, sizes, len(self.B)), list(self.num_controls)
        if actions == [math.prod(controls.shape(f)) for f in range(len(actions))]:
            existing = controls.existing(None)
            if existing is None or existing.reshape(actions)[*policies.T].all():
                return given, sizes
        warn(
            "B_action_dependencies does not fit the agent's own policies or B. As in pymdp it "
            "then has no effect, and each factor has a control of its own."
        )
        return None, None

    @property
    def algorithm(self) -> str:
        """`inference_algo`, in lower case."""
        return str(self.inference_algo).lower()

    @property
    def before_1_0_5(self) -> bool:
        """Whether the installed pymdp still lets zero counts grow, and ties the factors' draws."""
        try:
            version = importlib.metadata.version("inferactively-pymdp")
        except importlib.metadata.PackageNotFoundError:
            return False
        return not self.legacy and [int(n) for n in re.findall(r"\d+", version)[:3]] < [1, 0, 5]

    def check(self, replaced: Set[str]) -> None:
        """Refuse what has no counterpart, unless the part that it belongs to is `replaced`."""
        if self.sophisticated and "planner" not in replaced:
            raise Error(
                "The pymdp agent sets sophisticated, and windvane has no copy of that search. Give "
                f"planner=windvane.planning.Sophisticated({self.si_horizon})."
            )
        if self.algorithm not in _FILTERS and "inference" not in replaced:
            raise Error(
                f"windvane has no copy of pymdp's inference_algo {self.inference_algo!r}. Choose a "
                "scheme, such as inference=windvane.inference.Exact()."
            )
        if self.preprocess_fn is not None:
            raise Error(
                "The pymdp agent has a preprocess_fn, which a simulation or a saved agent could "
                "not call. Build it with categorical_obs=True instead, and give `observe` what "
                "your function returns."
            )
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise Error(f"{name} must be one of {choices}, not {shown(getattr(self, name))}.")
        if self.learning_mode not in (None, "online", "offline"):
            raise Error(
                f"learning_mode must be 'online' or 'offline', not {shown(self.learning_mode)}."
            )
        if self.learn_B and self.pB is None:
            warn("learn_B has no effect without the counts pB. Give the pymdp agent some.")
        if self.legacy and self.A_factor_list is None:
            raise Error(
                "This agent is from before pymdp 1.0, whose equations differ. Build it with "
                "pymdp.legacy.agent.Agent, or give its arrays to windvane.pymdp.model."
            )
        for name in sorted(IDLE):
            if getattr(self, name):
                warn(
                    f"{name} has no effect in pymdp, and so none here. To learn {name[-1]}, make "
                    f"an Agent from agent.model.learning({name[-1]!r})."
                )
