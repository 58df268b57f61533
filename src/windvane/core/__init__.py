"""The compiled state of one agent: what inference, planning and memory all work on."""

from windvane.core.builder import Builder, PolicyList
from windvane.core.state import (
    AMBIGUITY,
    INFORMATION,
    NOVELTY,
    TERMS,
    UTILITY,
    Memory,
    Mind,
    Night,
    Prediction,
    add_terms,
    at_step,
    moves_left,
)
from windvane.core.tables import BY_STEP, BY_TRIAL, Tables

__all__ = [
    "AMBIGUITY",
    "BY_STEP",
    "BY_TRIAL",
    "INFORMATION",
    "NOVELTY",
    "TERMS",
    "UTILITY",
    "Builder",
    "Memory",
    "Mind",
    "Night",
    "PolicyList",
    "Prediction",
    "Tables",
    "add_terms",
    "at_step",
    "moves_left",
]
