"""Controls that are not tied to factors, as each factor's actions and the joint ones that exist."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._settings import count
from windvane.errors import Error, shown
from windvane.model.model import MAX_JOINT_ACTIONS
from windvane.model.shapes import as_list


class Controls:
    """A factor's action is a value for each of its controls, the last counting fastest."""

    def __init__(self, dependencies: Any, sizes: Any, factors: int) -> None:
        if sizes is None:
            raise Error("B_action_dependencies needs num_controls: the size of each control.")
        self.sizes = [count()("num_controls", n) for n in as_list(sizes, "num_controls", "control")]
        self.of_factor: list[list[int]] = []
        for controls in as_list(dependencies, "B_action_dependencies", "factor", factors):
            if not isinstance(controls, list | tuple):
                raise Error(
                    f"B_action_dependencies needs a list for each factor, not {shown(controls)}."
                )
            control = count(0, len(self.sizes) - 1)
            self.of_factor.append(
                [control("A control in B_action_dependencies", c) for c in controls]
            )

    def shape(self, f: int) -> tuple[int, ...]:
        """The sizes of a factor's controls."""
        return tuple(self.sizes[control] for control in self.of_factor[f])

    def flatten(self, array: Any, name: str, f: int, parents: int) -> Any:
        """A factor's B or pB with one axis of actions, if it has not got that already."""
        if array is None:
            return None
        given, actions = array.shape[1 + parents :], math.prod(self.shape(f))
        if given not in (self.shape(f), (actions,)):
            raise Error(
                f"{name}[{f}] has shape {array.shape}, but B_action_dependencies and num_controls "
                f"have it end in {self.shape(f)}, after its {1 + parents} axes of states."
            )
        return array.reshape(*array.shape[: 1 + parents], actions)

    def existing(self, controlled: Sequence[int] | None) -> NDArray[np.bool_] | None:
        """Flags for the joint actions that some setting of the controls gives, or None if all."""
        factors = range(len(self.of_factor))
        steered = [f for f in factors if controlled is None or f in controlled]
        axes = [control for f in steered for control in self.of_factor[f]]
        shape = [self.sizes[control] for control in axes]
        if math.prod(shape) > MAX_JOINT_ACTIONS:
            raise Error(
                f"The factors' actions make {math.prod(shape):,} combinations; the limit is "
                f"{MAX_JOINT_ACTIONS:,}. Merge the factors that share a control into one."
            )
        varied = [control for control in axes if self.sizes[control] > 1]
        values = np.indices([self.sizes[control] for control in varied])
        agree = [values[i] == values[varied.index(control)] for i, control in enumerate(varied)]
        return None if np.all(agree) else np.ravel(np.all(agree, axis=0))
