"""The contract of an inference scheme."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from windvane._maths import EPSILON
from windvane._settings import Settings
from windvane.core import Builder, PolicyList
from windvane.model import Model

if TYPE_CHECKING:
    from windvane.planning.base import Planner

RULED_OUT_SURPRISE = -math.log(EPSILON)  # stands in for infinity, so that sums stay finite


class Inference(Settings, ABC):
    """A scheme makes room for beliefs, and gives the builder `infer`, `summarise` and `smooth`.

    `smooth` walks back through the trial. It credits the A and B that learn at this moment, and
    fills `smoothed` and `first_marginals` where they are wanted.

    A filter holds one belief, and gives the builder `predict` for planners. A message passing
    scheme holds a belief per policy, so it scores the policies too: it gives the builder `plan`,
    makes room for the options, and credits habits over policies.
    """

    _passes_messages: ClassVar[bool] = False
    _novel_tables: ClassVar[str] = "AB"  # the kinds whose counts give novelty
    _iterates: ClassVar[bool] = True  # whether it can fail to converge

    def _policies_of(self, planner: "Planner", model: Model) -> PolicyList | None:
        """The planner's policies as this scheme follows them, or an `Error` if it cannot."""
        return planner._listed(model)

    def _read(self, outcomes: Any) -> Any:
        """What a caller gave `observe`, with any form that is the scheme's own translated."""
        return outcomes

    @abstractmethod
    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        """Put the scheme into an agent. `policies` are the planner's, if it lists any."""
