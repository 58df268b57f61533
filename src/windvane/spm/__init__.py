"""SPM's `MDP` structs: reading them, solving them as SPM's solvers do, and writing results."""

from windvane.spm.forgetting import Forgetting
from windvane.spm.mdp import MDP, read
from windvane.spm.neural import responses

__all__ = ["MDP", "Forgetting", "read", "responses"]
