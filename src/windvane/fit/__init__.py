"""Fitting agents, and their rivals, to people's choices."""

from windvane.fit.data.choices import Choices
from windvane.fit.estimation import estimate
from windvane.fit.models.base import ChoiceModel
from windvane.fit.models.candidates import Candidate
from windvane.fit.models.parameters import Parameter
from windvane.fit.models.rivals.custom import Rival
from windvane.fit.reading import read
from windvane.fit.recovery import recover, simulate
from windvane.fit.replaying import replay

__all__ = [
    "Candidate",
    "ChoiceModel",
    "Choices",
    "Parameter",
    "Rival",
    "estimate",
    "read",
    "recover",
    "replay",
    "simulate",
]
