"""PettingZoo, both ways: our worlds as its environments, and our agents in its environments."""

import importlib.util

from windvane.errors import Error

if not importlib.util.find_spec("pettingzoo"):
    raise Error(
        "windvane.pettingzoo needs PettingZoo. Install windvane with its extra: [pettingzoo]."
    )

from windvane.pettingzoo.acting import agent, run
from windvane.pettingzoo.environment import Environment, parallel

__all__ = ["Environment", "agent", "parallel", "run"]
