"""How an agent looks ahead."""

from windvane.planning.backward import Backward
from windvane.planning.policies import Policies
from windvane.planning.repertoire import Repertoire
from windvane.planning.sophisticated import Sophisticated

__all__ = ["Backward", "Policies", "Repertoire", "Sophisticated"]
