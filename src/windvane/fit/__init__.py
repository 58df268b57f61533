"""Fitting agents, and their rivals, to people's responses."""

from windvane.estimate.parameters import Parameter
from windvane.experiment.choices import Choices
from windvane.fit.ablation import ablate
from windvane.fit.estimation import estimate
from windvane.fit.reading import read
from windvane.fit.recovery import recover
from windvane.fit.replaying import explain, replay
from windvane.fit.simulation import simulate
from windvane.models.base import ChoiceModel
from windvane.models.candidates import Candidate
from windvane.models.players import Player
from windvane.models.rivals import Rival

__all__ = [
    "Candidate",
    "ChoiceModel",
    "Choices",
    "Parameter",
    "Player",
    "Rival",
    "ablate",
    "estimate",
    "explain",
    "read",
    "recover",
    "replay",
    "simulate",
]
