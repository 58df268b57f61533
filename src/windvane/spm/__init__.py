"""SPM's `MDP` structs: reading them, solving them as `spm_MDP_VB_X` does, and writing results."""

from windvane.spm.mdp import MDP, read

__all__ = ["MDP", "read"]
