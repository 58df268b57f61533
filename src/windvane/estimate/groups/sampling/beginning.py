"""Where a group's chains and surrogates start: from a fit of each person alone."""

from collections.abc import Sequence

import numpy as np

from windvane._jit.lanes import WIDTH
from windvane.errors import Error
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.fitter import check_better_than_guessing
from windvane.estimate.groups.population import Population
from windvane.estimate.groups.sampling.chain import LONGEST_WALK, STATE
from windvane.estimate.groups.sampling.surrogates import Parts
from windvane.estimate.search.optimum import IMPOSSIBLE, distinct
from windvane.estimate.search.person import choose_starts, not_negative, over_z
from windvane.estimate.steps import Arrays, stacked

_MODES = 4


def find_modes(
    model: Likelihood, people: Sequence[Responses], starts: int, seed: int, mixture: bool = False
) -> Arrays:
    """Each person alone: some posterior `modes` in z, with their `scores` and `information`.

    `error` says why a person has none. Only in a `mixture` may guessing explain them better.
    """
    space, rows = model._space, []
    for trials in people:
        modes, scores = np.zeros((_MODES, len(space))), np.zeros(_MODES)
        information = np.zeros((*modes.shape, len(space)))
        try:
            objective = over_z(score := model.likelihood(trials), space, space.prior)
            rough = objective.roughly(choose_starts(score, space, starts, seed))
            if not min(cost for cost, _ in rough) < IMPOSSIBLE:
                raise Error("The model gives some choice no chance. Add a lapse.")
            modes, error = np.resize(distinct(rough), modes.shape), ""
            scores = score(space.x_of_z(modes)).sum(axis=(1, 2))
            if not mixture:
                check_better_than_guessing(model, trials, -scores[0])
            information = not_negative(objective.slopes(modes)[1] - np.diag(space.prior.spread**-2))
        except (ValueError, ArithmeticError) as failure:  # one participant must not stop the rest
            error = str(failure) or type(failure).__name__
        rows.append({"modes": modes, "scores": scores, "information": information, "error": error})
    return stacked(rows)


def first_tuning(population: Population, alone: Arrays) -> Arrays:
    """Laplace's approximation at each mode, and flatter ones; and a cautious metric."""
    design, prior = population.design, population.model._space.prior
    (slope, parameter), mode = population.coefficients, np.arange(-1, WIDTH - 1) % _MODES
    modes, powers = alone["modes"][:, mode], np.append(0, np.geomspace(1, 0.3, WIDTH - 1))
    used = [b[cells][:, slope] for b, cells in zip(design.basis, design.cell_of, strict=True)]
    shares = np.array([rows.T @ rows / len(rows) for rows in used])[:, None]
    curvatures = shares * alone["information"][:, mode][..., parameter, :][..., parameter]
    slopes = shares[:, :, 0] * ((modes - prior.mean) / prior.spread**2)[..., parameter]
    heights = alone["scores"][:, mode] + len(slope) / 2 * (powers - 1) - 1
    heights[:, 0] -= 2 * len(slope)
    origins, powers = modes[..., parameter] * (slope == 0), powers[:, None]
    parts = Parts(origins, heights, powers * slopes, powers[..., None] * curvatures)
    return parts.surrogates() | {"metric": np.diag(population.prior[1]) / np.sqrt(4 * len(modes))}


def first_state(population: Population, alone: Arrays, rng: np.random.Generator) -> Arrays:
    """Of one chain, which starts far from the others. Nobody has a particle yet."""
    people, prior, mean = len(population.trials), population.model._space.prior, population.prior[0]
    group = population.unpack(mean + (population.draw_position(rng) - mean) / 4)
    group.effects[0] += np.median(alone["modes"][:, 0], axis=0) - prior.mean
    group.spreads[:] = prior.spread * rng.uniform(0.3, 1.0, group.spreads.shape)
    group.cluster_spreads[:] = prior.spread / 3
    nobody = np.zeros((people, len(population.spread_of))), np.ones(people), np.zeros(people, bool)
    return dict(zip(STATE, (population.pack(group), *nobody, 0.3, LONGEST_WALK), strict=True))
