"""A stretch of one chain. It depends only on its arguments, so it can run anywhere, or again."""

from typing import Any

import numpy as np

from windvane._jit import Floats4
from windvane.estimate.groups.population import Population
from windvane.estimate.groups.sampling.chain import Chain, new_chain, start
from windvane.estimate.groups.sampling.particles import propose, settle
from windvane.estimate.groups.sampling.stand_ins import plain
from windvane.estimate.search.optimum import nudged
from windvane.estimate.steps import Arrays

_STEP = 1e-4


def thinning(particles: int) -> int:
    """The iterations for each draw that is kept, so that a draw is worth about the same."""
    return 4 if particles > 2 else 6


def run_segment(
    population: Population,
    tuning: Arrays,
    state: Arrays,
    seeds: tuple[int, int, int],
    iterations: int,
    gradients: int | None = None,
) -> Arrays:
    """The chain's next state, and its draws as `drawn_effects` and so on.

    With a number of `gradients` the chain is warming up: its steps adapt, and it keeps just so
    many draws, each with the slope of every person's log-likelihood.
    """
    count = int(tuning["particles"])
    particles = np.zeros((2, count, *state["people"].shape))
    chain, score = _open(population, tuning, state, particles), population.log_likelihoods()
    start(chain, *seeds)
    now, warming = chain.now, gradients is not None
    place = {"effects": now.effects, "spreads": now.spreads, "people": chain.people}
    drawn: dict[str, list[Any]] = {name: [] for name in (*place, "gradients")}
    keep = np.arange(1, iterations + 1) % thinning(count) == 0
    if warming:
        keep[:] = False
        keep[np.linspace(iterations - 1, iterations // 4, gradients or 0).astype(int)] = True
    for iteration, kept in enumerate(keep):
        chain.gain = 1.5 / np.sqrt(10 + iteration) if warming else 0.0
        propose(chain)
        likelihoods = score(particles.reshape(-1, *chain.people.shape))
        now.weights[:] += likelihoods[:count].T
        chain.tried.weights[:] += likelihoods[count:].T
        settle(chain)
        if kept:
            drawn["effects"].append(now.effects.copy())
            drawn["spreads"].append(now.spreads.copy())
            drawn["people"].append(chain.people.astype(float if warming else np.float32))
        if kept and warming:
            around = score(nudged(chain.people, np.inf, _STEP)[0].swapaxes(0, 1))
            drawn["gradients"].append(((around[1:] - around[0]).T / _STEP).clip(-1e4, 1e4))
    ended = {name: place[name] if name in place else getattr(chain, name) for name in state}
    return ended | {f"drawn_{name}": np.array(values) for name, values in drawn.items()}


def _open(population: Population, tuning: Arrays, state: Arrays, particles: Floats4) -> Chain:
    loadings, prior = population.design.loadings, population.model._space.prior
    effects, spreads = state["effects"], state["spreads"]
    given = {
        "loadings": loadings,
        "gram": np.einsum("irp,irq->rpq", loadings, loadings),
        "spread_of": population.spread_of,
        "prior_mean": np.pad(prior.mean, (0, len(effects) - len(prior.mean))),
        "prior_scale": np.resize(prior.spread, len(effects)),
        "spread_scale": np.resize(prior.spread, len(spreads)),
        **plain(tuning["curvatures"], tuning["pulls"]),  # until the tuning has a finer stand-in
        **{name: own for name, own in tuning.items() if name != "particles"},
        **state,
    }
    return new_chain(particles, **{name: np.array(own, order="C") for name, own in given.items()})
