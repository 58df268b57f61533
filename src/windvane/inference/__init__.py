"""How an agent forms beliefs about hidden states."""

from windvane.inference.exact import Exact
from windvane.inference.mean_field import MeanField

__all__ = ["Exact", "MeanField"]
