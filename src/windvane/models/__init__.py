"""Agents and their rivals, behind one handle."""

from windvane.estimate.parameters import Parameter
from windvane.models.candidates import Candidate
from windvane.models.rivals import Rival

__all__ = ["Candidate", "Parameter", "Rival"]
