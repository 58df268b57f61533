"""How an agent looks ahead."""

from windvane.planning.backward import Backward
from windvane.planning.policies import Policies

__all__ = ["Backward", "Policies"]
