"""Memory rules: how experience changes a table's counts.

Most add experience x to the counts b, times a learning `rate`, `every` "trial", "step" or "choice".
After a trial, x comes from smoothed beliefs; after a step, from filtered ones. D, and habits over
policies, always wait for the end of the trial. "choice" is "step", but the agent plans first: it
chooses with the counts that it had before the step's outcome.
"""

from windvane.memory.changepoint.rules import Adaptive, ChangePoint, Contexts
from windvane.memory.changepoint.surprise import Surprise
from windvane.memory.custom import Custom
from windvane.memory.fading import Accumulate, Constant, Decay
from windvane.memory.lstm import LSTM
from windvane.memory.recency import Recency
from windvane.memory.reference import Reference
from windvane.memory.truth import Truth
from windvane.memory.window import Window

__all__ = [
    "LSTM",
    "Accumulate",
    "Adaptive",
    "ChangePoint",
    "Constant",
    "Contexts",
    "Custom",
    "Decay",
    "Recency",
    "Reference",
    "Surprise",
    "Truth",
    "Window",
]
