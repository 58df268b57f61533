"""The contract of an inference scheme."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

from windvane._maths import EPSILON
from windvane._settings import Settings
from windvane.core import Builder, PolicyList

RULED_OUT_SURPRISE = -math.log(EPSILON)  # stands in for infinity, so that sums stay finite


class Inference(Settings, ABC):
    """A scheme sets the mind's `beliefs`, `infer`, `summarise` and `credit`.

    A filter holds one belief, and sets `builder.expand` for planners to predict with. A message
    passing scheme holds a belief per policy, so it scores the policies too: it sets the mind's
    `plan`, makes room for the options, and credits habits over policies.
    """

    _passes_messages: ClassVar[bool] = False
    _novel_tables: ClassVar[str] = "AB"  # the kinds whose counts give novelty

    def _reading_of(self, policies: PolicyList) -> PolicyList:
        """The planner's policies as this scheme follows them."""
        return policies

    @abstractmethod
    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        """Put the scheme into an agent. `policies` are the planner's, if it lists any."""
