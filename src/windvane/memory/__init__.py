"""Memory rules: how experience changes a table's counts."""

from windvane.memory.changepoint.rules import Adaptive, ChangePoint, Contexts
from windvane.memory.changepoint.surprise import Surprise
from windvane.memory.custom import Custom
from windvane.memory.fading import Accumulate, Constant, Decay
from windvane.memory.lstm import LSTM
from windvane.memory.recency import Recency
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
    "Surprise",
    "Truth",
    "Window",
]
