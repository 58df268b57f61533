"""How an agent forms beliefs about hidden states."""

from windvane.inference.exact.filter import Exact
from windvane.inference.mean_field.filter import MeanField
from windvane.inference.message_passing.spm import SPM
from windvane.inference.message_passing.variational import Variational

__all__ = ["SPM", "Exact", "MeanField", "Variational"]
