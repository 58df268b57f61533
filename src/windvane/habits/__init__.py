"""Habits, sleep and Bayesian model reduction, after Chen, Benrimoh, Parr and Friston (2020).

A model learns habits when its E is `Counts`. The rules here go into an agent's `memory`, alone or
in a list with others, and serve any table.
"""

from windvane.habits.contexts import Contexts
from windvane.habits.gate import Gate
from windvane.habits.nightly import Sleep, sleep
from windvane.habits.pruning import Prune
from windvane.habits.reduction import reduce

__all__ = ["Contexts", "Gate", "Prune", "Sleep", "reduce", "sleep"]
