"""Gymnasium, both ways: our worlds as its environments, and our agents in its environments.

Importing this registers each world as `windvane/<Class>-v0`, with the class's options.
"""

import importlib.util

from windvane.errors import Error

if not importlib.util.find_spec("gymnasium"):
    raise Error("windvane.gym needs Gymnasium. Install windvane with its extra: [gymnasium].")

from windvane.gym.acting import agent, run
from windvane.gym.environment import Environment, register_worlds

__all__ = ["Environment", "agent", "run"]
register_worlds()
