"""The tasks that both windvane and pymdp are timed on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import windvane as wv


@dataclass(frozen=True)
class Workload:
    """An agent that replans over every policy of a horizon, in a world."""

    model: wv.Model
    world: Any
    horizon: int
    window: int = 0  # on the transition counts
    mean_field: bool = False

    def agent(self) -> wv.Agent:
        memory = {"B": wv.memory.Window(self.window)} if self.window else None
        inference = wv.inference.MeanField() if self.mean_field else None
        return wv.Agent(self.model, wv.planning.Policies(self.horizon), memory, inference=inference)


def grid(horizon: int) -> Workload:
    world = wv.worlds.WindyGrid("map1")
    return Workload(world.model(), world, horizon, window=8)


def t_maze() -> Workload:
    """The model has no last step, so that both sides look two moves ahead at both steps."""
    model = wv.worlds.TMaze().model().replace(moves=None)
    return Workload(model, wv.worlds.ArrayWorld([model], moves=2), 2)


def _columns(rng: np.random.Generator, *shape: int) -> Any:
    return np.moveaxis(rng.dirichlet(np.ones(shape[0]), shape[1:]), -1, 0)


def dense() -> Workload:
    """Sixteen states and noisy outcomes, with every transition possible. A and B are learned."""
    rng = np.random.default_rng(0)
    truth = wv.Model([_columns(rng, 16, 16)], [_columns(rng, 16, 16, 4)], [rng.normal(size=16)])
    model = truth.learning("A", 16).learning("B", 16)
    return Workload(model, wv.worlds.ArrayWorld([truth], moves=8), 3)


def factors(number: int) -> Workload:
    """Factors of ten states, each with its own noisy modality. The first has four actions."""
    rng = np.random.default_rng(0)
    model = wv.Model(
        A=[_columns(rng, 10, 10) for _ in range(number)],
        B=[_columns(rng, 10, 10, 1 if f else 4) for f in range(number)],
        C=list(rng.normal(size=(number, 10))),
        A_dependencies=[[f] for f in range(number)],
    )
    return Workload(model, wv.worlds.ArrayWorld([model], moves=8), 2, mean_field=True)
