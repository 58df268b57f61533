"""The kinds of agent. Import them from here, so that `Agent.load` knows them all."""

from windvane._agent import Agent, restored
from windvane.engine.plan import Plan
from windvane.hierarchy import Hierarchy

__all__ = ["Agent", "Hierarchy", "Plan", "restored"]
