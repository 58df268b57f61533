"""How an agent forms beliefs about hidden states."""

from windvane.inference.exact import Exact
from windvane.inference.mean_field import MeanField
from windvane.inference.spm import SPM
from windvane.inference.variational import Variational

__all__ = ["SPM", "Exact", "MeanField", "Variational"]
