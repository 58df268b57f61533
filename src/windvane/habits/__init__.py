"""Habits, sleep and Bayesian model reduction, after Chen, Benrimoh, Parr and Friston (2020).

A model learns habits when its E is `Counts`. The rules here go into an agent's `memory`, alone or
in a list with others. All but `Grow` and `LastAction` serve any table.

`Repetition`, `Succession` and `Staying` are further habits, which go into an agent's `habits`.
`Practice` is its `practice`.
"""

from windvane.habits.contexts import Contexts
from windvane.habits.doubt import Doubt
from windvane.habits.fade import Fade
from windvane.habits.gate import Gate
from windvane.habits.growing import Grow
from windvane.habits.last_action import LastAction
from windvane.habits.nightly import Sleep, sleep
from windvane.habits.practice import Practice
from windvane.habits.pruning import Prune
from windvane.habits.reduction import reduce
from windvane.habits.traces import Habit, Repetition, Staying, Succession

__all__ = [
    "Contexts",
    "Doubt",
    "Fade",
    "Gate",
    "Grow",
    "Habit",
    "LastAction",
    "Practice",
    "Prune",
    "Repetition",
    "Sleep",
    "Staying",
    "Succession",
    "reduce",
    "sleep",
]
