"""Fitting agents, and their rivals, to people's choices."""

from windvane.fit.data.choices import Choices
from windvane.fit.estimation import estimate
from windvane.fit.models.candidates import Candidate
from windvane.fit.models.parameters import Parameter
from windvane.fit.reading import read
from windvane.fit.recovery import recover, simulate
from windvane.fit.replaying import replay

__all__ = ["Candidate", "Choices", "Parameter", "estimate", "read", "recover", "replay", "simulate"]
