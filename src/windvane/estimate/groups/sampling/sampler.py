"""Sampling a group model: where to start, warming up, and when to stop."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from windvane._jit import Floats3
from windvane._jit.lanes import WIDTH
from windvane.errors import Error
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.fitter import check_better_than_guessing
from windvane.estimate.groups.diagnostics import MAX_R_HAT, MIN_ESS, diagnose
from windvane.estimate.groups.population import Member, Population, Posterior
from windvane.estimate.groups.sampling import stand_ins
from windvane.estimate.groups.sampling.segment import run_segment, thinning
from windvane.estimate.search.optimum import IMPOSSIBLE, distinct
from windvane.estimate.search.person import choose_starts, not_negative, over_z
from windvane.estimate.steps import Arrays, Steps, in_batches, joined, stacked

CHAINS = 4
FIRST_DRAWS = 150  # of each chain, before convergence is first checked
_WARM_UP = ((5, 4), (8, 6), (12, 10), (25, 20), (12, 0))  # lengths in draws, and their gradients
_JUMPS_AFTER = 2
_DRAWN = ("effects", "spreads", "people")


def find_modes(model: Likelihood, people: Sequence[Responses], starts: int, seed: int) -> Arrays:
    """Each person alone: a posterior mode in z for each chain, and the information at the best.

    `error` says why a person has none.
    """
    space, rows = model._space, []
    for trials in people:
        modes, information = np.zeros((CHAINS, len(space))), np.zeros((len(space),) * 2)
        try:
            land = over_z(score := model.likelihood(trials), space, space.prior)
            rough = land.roughly(choose_starts(score, space, starts, seed))
            if not min(cost for cost, _ in rough) < IMPOSSIBLE:
                raise Error("The model gives some choice no chance. Add a lapse.")
            modes, error = np.resize(distinct(rough), modes.shape), ""
            check_better_than_guessing(model, trials, -score(space.x_of_z(modes[:1])).sum())
            information = not_negative(
                land.slopes(modes[:1])[1][0] - np.diag(space.prior.spread**-2)
            )
        except (ValueError, ArithmeticError) as failure:  # one participant must not stop the rest
            error = str(failure) or type(failure).__name__
        rows.append({"modes": modes, "information": information, "error": error})
    return stacked(rows)


def sample(
    population: Population, alone: Arrays, seed: int, most_draws: int, watched: Any = None
) -> Steps[Posterior]:
    """Draw until the chains have converged, or each has `most_draws`.

    Args:
        alone: What `find_modes` gave.
        watched: Only these effects need converge, and only as far as a test of their sign needs.
    """
    tuning, states = _beginning(population, modes := alone["modes"], alone["information"], seed)
    every = thinning(tuning["particles"])

    def advance(stage: int, *length: int) -> Steps[list[Arrays]]:
        ended = yield [
            functools.partial(run_segment, population, tuning, state, (seed, chain, stage), *length)
            for chain, state in enumerate(states)
        ]
        states[:] = [{name: each[name] for name in states[0]} for each in ended]
        return ended

    for stage, (length, gradients) in enumerate(_WARM_UP):
        warm = joined((yield from advance(stage, every * length, gradients)))
        for state in states:  # each chain alone has seen too little to tune its steps
            state["steps"] = np.exp(np.log(warm["steps"].reshape(CHAINS, -1)).mean(axis=0))
        if gradients:
            tuning = tuning | _retuned(population, tuning, warm)
        if stage == _JUMPS_AFTER and watched is None:  # a short run would not repay them
            some = (np.array(np.split(warm[f"drawn_{name}"], CHAINS)) for name in _DRAWN)
            tuning = tuning | (yield from _jumps(population, tuning, some, modes, seed))
    kept: list[list[Arrays]] = []
    drawn, wanted = 0, min(FIRST_DRAWS if watched is None else FIRST_DRAWS // 3, most_draws)

    def draws_of(name: str, gap: int = 1) -> Any:
        parts = [[each[f"drawn_{name}"][::gap] for each in part] for part in kept]
        return np.concatenate(parts, axis=1)

    while drawn < wanted:
        more = min(wanted - drawn, 500)  # so that a kill loses little
        kept.append((yield from advance(len(_WARM_UP) + len(kept), every * more)))
        if (drawn := drawn + more) == wanted:
            group = np.concatenate([draws_of("effects"), draws_of("spreads")], axis=2)
            r_hat, ess = diagnose(group if watched is None else group[..., watched])
            lack = MIN_ESS / ess.min() / (1 if watched is None else 4)
            if not lack <= 1 or (watched is None and r_hat.max() > MAX_R_HAT):
                wanted = min(int(drawn * np.clip(np.nan_to_num(1.1 * lack), 1.3, 2)), most_draws)
            if drawn < wanted and watched is None:  # most often, someone is stuck in a rare mode
                some = (draws_of(name, 1 + drawn // 500) for name in _DRAWN)
                tuning = tuning | (yield from _jumps(population, tuning, some, modes, seed))
    effects, spreads, people = map(draws_of, _DRAWN)
    return Posterior(effects, spreads, people, tuning["curvatures"], tuning["pulls"])


def _beginning(
    population: Population, modes: Floats3, information: Floats3, seed: int
) -> tuple[Arrays, list[Arrays]]:
    """First stand-ins from the people's own fits, and chains that start far apart."""
    people, design, prior = len(modes), population.design, population.model._space.prior
    own: Any = np.zeros((CHAINS, *population.shape))
    own[:, :, 0] = modes.swapaxes(0, 1)
    own = own.reshape(CHAINS, people, -1)
    used = [basis[cells] for basis, cells in zip(design.basis, design.cell_of, strict=True)]
    shares = np.array([rows.T @ rows / len(rows) for rows in used])
    curvatures = np.einsum("irs,ikl->irksl", shares, information).reshape(*own.shape[1:], -1)
    slopes = np.einsum("ir,ik->irk", shares[:, 0], (modes[:, 0] - prior.mean) / prior.spread**2)
    scales, states = np.tile(prior.spread, len(design.sources)), []
    for chain in range(CHAINS):
        rng = np.random.default_rng([seed, chain])
        effects = rng.normal(0, prior.spread / 4, (len(design.terms), len(prior.mean)))
        effects[0] += modes[:, 0].mean(axis=0)
        states.append(
            {
                "effects": effects.ravel(),
                "spreads": scales * rng.uniform(0.3, 1.2, len(scales)),
                "people": own[chain],
                "steps": np.full(people + 1, 0.5),
                "jump_rates": np.full(people, 0.3),
            }
        )
    return {
        # Each particle is scored under two groups.
        "particles": WIDTH // 2 if population.member(0).runs_in_lanes(own[0, 0]) else 2,
        "curvatures": curvatures,
        "pulls": np.einsum("idc,ic->id", curvatures, own[0]) + slopes.reshape(people, -1),
        "spread_steps": scales / np.sqrt(people),
    }, states


def _retuned(population: Population, tuning: Arrays, warm: Arrays) -> Arrays:
    places, gradients = warm["drawn_people"].swapaxes(0, 1), warm["drawn_gradients"].swapaxes(0, 1)
    variances = (warm["drawn_spreads"] ** 2).mean(axis=0)
    own = variances[population.spread_of]
    curvatures, pulls = stand_ins.regress(places, gradients, tuning["curvatures"], np.sqrt(own))
    # Fisher's information on each variance gives a step for its spread, even near 0.
    precisions = np.linalg.solve(np.eye(len(own)) + curvatures * own, curvatures)
    squares = (precisions.diagonal(axis1=1, axis2=2) ** 2).sum(axis=0)
    error = (np.bincount(population.spread_of, squares) / 2 + 1e-12) ** -0.5
    scale = np.resize(population.model._space.prior.spread, len(variances))
    steps = np.minimum(np.sqrt(variances + error) - np.sqrt(variances), scale / 2)
    return {"curvatures": curvatures, "pulls": pulls, "spread_steps": 2.4 * steps}


def _jumps(
    population: Population, tuning: Arrays, drawn: Iterable[Any], modes: Floats3, seed: int
) -> Steps[Arrays]:
    """Finer stand-ins, which cover each person's modes and wherever a chain has strayed.

    `drawn` has the effects, the spreads and the people, each as `[chain, draw, ...]`.
    """
    effects, spreads, people = drawn
    variances = (spreads**2).mean(axis=(0, 1))[population.spread_of]
    pooled, cases = np.concatenate(effects), []
    for person, own in enumerate(modes):
        centres, visited = population.centres(pooled, person), people[:, :, person]
        sigma, middle = np.sqrt(variances + centres.var(axis=0)), visited.mean(axis=(0, 1))
        others = [np.append(mode, middle[len(mode) :]) for mode in np.unique(own, axis=0)]
        precision = tuning["curvatures"][person] + np.diag(sigma**-2)
        farthest = ((visited - middle) @ precision * (visited - middle)).sum(axis=2).argmax(axis=1)
        strays, covariance = visited[range(CHAINS), farthest], np.linalg.inv(precision)
        guesses = [(at, covariance) for at in (middle, *others, *strays)]
        cases.append((population.member(person), centres.mean(axis=0), sigma, guesses, person))
    batches = in_batches(len(cases))
    return joined(
        (yield [functools.partial(_finer, cases[b.start : b.stop], seed) for b in batches])
    )


def _finer(cases: Sequence[tuple[Member, Any, Any, Any, int]], seed: int) -> Arrays:
    rows = []
    for member, centre, sigma, guesses, person in cases:
        rng = np.random.default_rng([seed, CHAINS, person])
        rows.append(stand_ins.finer(member.scorer(), centre, sigma, guesses, rng))
    return stacked(rows)
