"""A stretch of one chain. It depends only on its arguments, so it can run anywhere, or again."""

from typing import Any

import numpy as np

from windvane.fit.group.population import Population
from windvane.fit.group.sampling.chain import Chain, new_chain, start
from windvane.fit.group.sampling.group_moves import propose_group, settle_group
from windvane.fit.group.sampling.person_moves import propose_people, settle_people
from windvane.fit.group.steps import Arrays

THINNING = 8  # iterations for each draw that is kept
_POSITION = ("effects", "spreads", "people")
_STEP = 1e-4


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
    chain, score = _open(population, tuning, state), population.log_likelihoods()
    start(chain, *seeds)
    now, tried, warming = chain.now, chain.tried, gradients is not None
    now.likelihoods[:] = score(now.people)
    drawn: dict[str, list[Any]] = {name: [] for name in (*_POSITION, "gradients")}
    keep = np.arange(1, iterations + 1) % THINNING == 0
    if warming:
        keep[:] = False
        keep[np.linspace(iterations - 1, iterations // 4, gradients or 0).astype(int)] = True
    for iteration, kept in enumerate(keep):
        chain.gain = 1.5 / np.sqrt(10 + iteration) if warming else 0.0
        propose_people(chain)
        tried.likelihoods[:] = score(tried.people)
        settle_people(chain)
        propose_group(chain)
        tried.likelihoods[:] = score(tried.people)
        settle_group(chain)
        if kept:
            drawn["effects"].append(now.effects.copy())
            drawn["spreads"].append(now.spreads.copy())
            drawn["people"].append(now.people.astype(float if warming else np.float32))
        if kept and warming:
            nudged = [score(now.people + step) for step in _STEP * np.eye(len(now.sigma))]
            with np.errstate(invalid="ignore"):
                slopes = (np.array(nudged) - now.likelihoods).T / _STEP
            drawn["gradients"].append(np.nan_to_num(slopes, posinf=0, neginf=0).clip(-1e4, 1e4))
    ended = {name: getattr(now if name in _POSITION else chain, name) for name in state}
    return ended | {f"drawn_{name}": np.array(values) for name, values in drawn.items()}


def _open(population: Population, tuning: Arrays, state: Arrays) -> Chain:
    loadings, prior = population.design.loadings, population.model._space.prior
    (people, size), effects, spreads = state["people"].shape, state["effects"], state["spreads"]
    given = {
        "loadings": loadings,
        "gram": np.einsum("irp,irq->rpq", loadings, loadings),
        "spread_of": population.spread_of,
        "prior_mean": np.pad(prior.mean, (0, len(effects) - len(prior.mean))),
        "prior_scale": np.resize(prior.spread, len(effects)),
        "spread_scale": np.resize(prior.spread, len(spreads)),
        **tuning,
        **{name: values for name, values in state.items() if name not in _POSITION},
    }
    copies = {name: np.array(values, order="C") for name, values in given.items()}
    chain = new_chain(people, size, len(effects), len(spreads), **copies)
    for name in _POSITION:
        getattr(chain.now, name)[:] = state[name]
    return chain
