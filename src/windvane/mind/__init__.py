"""The compiled state of one agent: what inference, planning and memory all work on."""

from windvane.mind.blueprint import Blueprint, PolicyList
from windvane.mind.state import (
    AMBIGUITY,
    INFORMATION,
    NOVELTY,
    TERMS,
    UTILITY,
    Block,
    Memory,
    Mind,
    Night,
    add_terms,
    at_step,
    moves_left,
)
from windvane.mind.tables import BY_STEP, BY_TRIAL, Tables

__all__ = [
    "AMBIGUITY",
    "BY_STEP",
    "BY_TRIAL",
    "INFORMATION",
    "NOVELTY",
    "TERMS",
    "UTILITY",
    "Block",
    "Blueprint",
    "Memory",
    "Mind",
    "Night",
    "PolicyList",
    "Tables",
    "add_terms",
    "at_step",
    "moves_left",
]
