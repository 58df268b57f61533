"""Models and agents from pymdp, current or legacy, which need not be installed."""

from windvane.pymdp.agents import agent
from windvane.pymdp.fixed_point import FixedPoint
from windvane.pymdp.models import model
from windvane.pymdp.policies import Policies

__all__ = ["FixedPoint", "Policies", "agent", "model"]
