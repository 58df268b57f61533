"""Learning the hidden states themselves: from sequences, or in an agent's sleep.

More states are added than are needed, and those that the evidence pays for are kept.
"""

from windvane.structure.blanks import blank, model_of
from windvane.structure.concepts import Concepts
from windvane.structure.learning import LearnedModel, learn
from windvane.structure.rebuilding import Rebuild

__all__ = ["Concepts", "LearnedModel", "Rebuild", "blank", "learn", "model_of"]
