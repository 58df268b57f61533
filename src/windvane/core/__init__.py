"""An agent's compiled state, and the builder that its parts are handed."""

from windvane.core.builder import Builder, PolicyList
from windvane.core.state import (
    AMBIGUITY,
    BY_STEP,
    BY_TRIAL,
    INFORMATION,
    NEVER,
    NOVELTY,
    TERMS,
    UTILITY,
    Belief,
    Decision,
    Evidence,
    Learning,
    Memory,
    Night,
    at_step,
    moves_left,
    precision_at,
)
from windvane.core.tables import Tables

__all__ = [
    "AMBIGUITY",
    "BY_STEP",
    "BY_TRIAL",
    "INFORMATION",
    "NEVER",
    "NOVELTY",
    "TERMS",
    "UTILITY",
    "Belief",
    "Builder",
    "Decision",
    "Evidence",
    "Learning",
    "Memory",
    "Night",
    "PolicyList",
    "Tables",
    "at_step",
    "moves_left",
    "precision_at",
]
