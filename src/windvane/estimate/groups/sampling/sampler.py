"""Sampling a group model: where to start, warming up, and when to stop."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from windvane._jit import Floats, Floats2, Floats3
from windvane.errors import Error
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.fitter import check_better_than_guessing
from windvane.estimate.groups.diagnostics import diagnose
from windvane.estimate.groups.population import Population, Posterior
from windvane.estimate.groups.sampling import surrogates
from windvane.estimate.groups.sampling.chain import run_segment
from windvane.estimate.groups.sampling.conditioning import Conditioned, times
from windvane.estimate.search.optimum import IMPOSSIBLE, distinct
from windvane.estimate.search.person import choose_starts, not_negative, over_z
from windvane.estimate.steps import Arrays, Steps, in_batches, joined, stacked

CHAINS = 4
FIRST_DRAWS = 200  # of each chain, before convergence is first checked
MOST_KEPT = 1000  # of each chain: a longer one is thinned
_WARM_UP = (5, 8, 15, 20, 10)  # draws; all but the last stage end in a new metric
_JUMPS_AFTER = 2  # until then, each stage also ends in new quadratics
_STUCK = 1200  # draws: chains that look like needing more than this are tuned again
_SEGMENT = 250  # draws, so that a kill loses little
_STATE = ("positions", "deviations", "tails", "steps")
_EACH_PERSON = ("curvatures", "pulls", *surrogates.PARTS, "deviations", "tails", "steps")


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
    population: Population, alone: Arrays, seed: int, most_draws: int,
    shortfall: Callable[[Floats3], float], first_draws: int = FIRST_DRAWS,
) -> Steps[Posterior]:  # fmt: skip
    """Draw until the chains have converged, or each has `most_draws`.

    Args:
        alone: What `find_modes` gave.
        shortfall: From the positions so far, how many times as many are needed.
    """
    tuning, states = _beginning(population, modes := alone["modes"], alone["information"], seed)

    def advance(stage: int, draws: int, warming: bool) -> Steps[list[Arrays]]:
        run = functools.partial(run_segment, population, tuning)
        ended = yield [
            functools.partial(run, state, (seed, chain, stage), draws, warming)
            for chain, state in enumerate(states)
        ]
        states[:] = [{name: each[name] for name in _STATE} for each in ended]
        return ended

    def drawn(segments: list[list[Arrays]]) -> Posterior:
        def of(name: str) -> Floats3:
            return np.hstack([[each[f"drawn_{name}"] for each in part] for part in segments])

        positions = of("positions")
        guessing = of("guessing").sum(axis=(0, 1)) / (CHAINS * positions.shape[1])
        people = map(of, ("deviations", "tails", "marginals"))
        return Posterior(
            positions, next(people), next(people), next(people), guessing, tuning, states
        )

    for stage, length in enumerate(_WARM_UP):
        ended = yield from advance(stage, length * (int(tuning["leaps"]) - 2), True)
        warm = joined(ended)
        for state in states:  # each chain alone has seen too little to tune its steps
            state["steps"] = np.exp(np.log(warm["steps"].reshape(CHAINS, -1)).mean(axis=0))
        if stage < len(_WARM_UP) - 1:
            tuning = tuning | {"metric": _metric(population, warm["drawn_gradients"])}
        if stage <= _JUMPS_AFTER:
            tuning = tuning | _quadratics(population, tuning, warm)
        if stage == _JUMPS_AFTER:
            tuning = tuning | (yield from _jumps(population, drawn([ended]), modes, seed))
    kept: list[list[Arrays]] = []
    stages, count, wanted, retuned = (
        itertools.count(len(_WARM_UP)),
        0,
        min(first_draws, most_draws),
        0,
    )
    while True:
        while more := min(wanted - count, _SEGMENT):
            kept.append((yield from advance(next(stages), more, False)))
            count += more
        posterior = drawn(kept).thinned(MOST_KEPT)
        if count == most_draws or (lack := shortfall(posterior.positions)) <= 1:
            return posterior
        wanted = min(int(count * np.clip(lack, 1.2, 2)), most_draws)
        if (
            lack * count > _STUCK and count > 3 * retuned
        ):  # a person, or the group, is in a rare mode
            tuning = tuning | (yield from _jumps(population, posterior, modes, seed))
            tuning, retuned = tuning | _divide(population, posterior.positions), count
            if count == first_draws and wanted == 2 * count:
                kept.clear()  # those draws were still warming up


def _divide(population: Population, positions: Floats3) -> Arrays:
    """The draws on either side of the middle of the entry that mixes worst."""
    folded = positions * population.signs(positions)
    entry, pooled = diagnose(folded)[1].argmin(), np.concatenate(folded)
    divide = np.quantile(pooled[:, entry], [0.05, 0.95]).mean()
    halves = pooled[pooled[:, entry] <= divide], pooled[pooled[:, entry] > divide]
    sides = np.array([[half.mean(axis=0), half.std(axis=0)] for half in halves])
    return {"sides": sides, "entry": entry, "divide": divide}


def refit_jobs(
    population: Population, posterior: Posterior, person: int, seed: int, draws: int
) -> list[Callable[[], Arrays]]:
    """The chains, carried on without one person."""

    def without(arrays: Arrays) -> Arrays:
        return {n: np.delete(a, person, 0) if n in _EACH_PERSON else a for n, a in arrays.items()}

    run = functools.partial(run_segment, population.without(person), without(posterior.tuning))
    return [
        functools.partial(run, without(state), (seed, chain, person, 1), draws)
        for chain, state in enumerate(posterior.states)
    ]


def _beginning(
    population: Population, modes: Floats3, information: Floats3, seed: int
) -> tuple[Arrays, list[Arrays]]:
    """First surrogates from the people's separate fits, and chains that start far apart."""
    people, design, prior = len(modes), population.design, population.model._space.prior
    slope, parameter = population.coefficients
    used = [b[cells][:, slope] for b, cells in zip(design.basis, design.cell_of, strict=True)]
    shares = np.array([rows.T @ rows / len(rows) for rows in used])
    curvatures = shares * information[:, parameter][:, :, parameter]
    pulls = times(information, modes[:, 0]) + (modes[:, 0] - prior.mean) / prior.spread**2
    pulls, states = shares[:, 0] * pulls[:, parameter], []
    for chain in range(CHAINS):
        rng = np.random.default_rng([seed, chain])
        mean, scale, _ = population.prior
        group = population.unpack(mean + (population.draw_position(rng) - mean) / 4)
        group.effects[0] += np.median(modes[:, 0], axis=0) - prior.mean
        group.spreads[:] = prior.spread * rng.uniform(0.3, 1.0, group.spreads.shape)
        group.cluster_spreads[:] = prior.spread / 3
        position = population.pack(group)
        at = population.distribution(population.unpack(position), np.ones(people))
        u = Conditioned(curvatures, pulls, at.centres, at.roots).u_of(np.zeros(pulls.shape))
        state = position, u, np.ones(people), np.full(people + 1, 0.3)
        states.append(dict(zip(_STATE, state, strict=True)))
    return {
        "curvatures": curvatures,
        "pulls": pulls,
        **surrogates.plain(curvatures, pulls),
        "metric": np.diag(scale) / np.sqrt(4 * people),
        "leaps": 3 + len(slope) // 10,
        "rounds": max(3 - len(slope) // 10, 1),  # jumps achieve less among many coefficients
    }, states


def _narrowest(population: Population) -> Floats:
    """`[d]`: surrogates are fitted over at least this width, even where people hardly differ.

    Narrower ones would be mostly noise, and everyone's noise together would hold the group still.
    """
    return population.model._space.prior.spread[population.coefficients[1]] / 3


def _quadratics(population: Population, tuning: Arrays, warm: Arrays) -> Arrays:
    places, slopes = warm["drawn_places"].swapaxes(0, 1), warm["drawn_slopes"].swapaxes(0, 1)
    sigma = np.maximum(places.std(axis=(0, 1)), _narrowest(population))
    curvatures, pulls = surrogates.regress(places, slopes, tuning["curvatures"], sigma)
    return {"curvatures": curvatures, "pulls": pulls, **surrogates.plain(curvatures, pulls)}


def _metric(population: Population, gradients: Floats2) -> Floats2:
    """The gradients' covariance is the mean curvature, which the group's steps are scaled by."""
    limits = 5 * np.median(np.abs(gradients), axis=0)  # someone at a cliff is no guide to the rest
    gradients = gradients.clip(-limits, limits)
    count, size = gradients.shape
    curvature = gradients.T @ gradients
    curvature = (curvature + 2 * size * np.diag(curvature.diagonal()) / count) / (count + 2 * size)
    curvature += np.diag(population.prior[1] ** -2) / 4
    return np.linalg.inv(np.linalg.cholesky(curvature)).T


def _jumps(
    population: Population, posterior: Posterior, modes: Floats3, seed: int
) -> Steps[Arrays]:
    """Finer surrogates, which cover each person's modes and wherever a chain has strayed."""
    some = posterior.thinned(100)
    jobs = [
        functools.partial(_finer, population, some, people, modes, seed)
        for people in in_batches(len(modes))
    ]
    parts = joined((yield jobs))
    used = np.isfinite(parts["part_heights"]).any(axis=0)
    return {name: np.ascontiguousarray(values[:, used]) for name, values in parts.items()}


def _finer(
    population: Population, posterior: Posterior, people: range, modes: Floats3, seed: int
) -> Arrays:
    return stacked([_finer_one(population, posterior, i, modes[i], seed) for i in people])


def _finer_one(
    population: Population, posterior: Posterior, person: int, modes: Floats2, seed: int
) -> Arrays:
    draws, score = posterior.of_person(population, person), population.member(person).scorer()
    centre, prior = draws.expected(np.ones(len(draws.u)))
    prior += np.diag(np.maximum(_narrowest(population) ** 2 - prior.diagonal(), 0))
    visited, middle = draws.w.reshape(CHAINS, -1, len(centre)), draws.w.mean(axis=0)
    others = [np.append(mode, middle[len(mode) :]) for mode in np.unique(modes, axis=0)]
    precision = posterior.tuning["curvatures"][person] + np.linalg.inv(prior)
    farthest = ((visited - middle) @ precision * (visited - middle)).sum(axis=2).argmax(axis=1)
    strays, covariance = visited[range(CHAINS), farthest], np.linalg.inv(precision)
    log_odds, who = draws.log_odds.mean(axis=0), slice(person, person + 1)
    return surrogates.finer(
        lambda w: population.mixed(score(w).sum(axis=(1, 2)), log_odds, who),
        centre,
        np.linalg.cholesky(prior).astype(float),
        [(at, covariance) for at in (middle, *others, *strays)],
        (
            covariance @ (posterior.tuning["pulls"][person] + np.linalg.solve(prior, centre)),
            covariance,
        ),
        np.concatenate(visited),
        np.random.default_rng([seed, CHAINS, person]),
    )
