"""The generative model: labelled, validated, and stored by its possible entries."""

from windvane.model.axis import Axis
from windvane.model.counts import Counts
from windvane.model.model import Model
from windvane.model.soft import Soft
from windvane.model.table import Table

__all__ = ["Axis", "Counts", "Model", "Soft", "Table"]
