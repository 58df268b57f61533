"""Each person's evidence against brute force: plain averaging over a Sobol grid of the prior.

    python -m benchmarks.evidence FILE_OR_FOLDER TASK MODEL [LOG2_POINTS]

Where the grid is too coarse for a person, with under 30 effective points, the reference is
sequential Monte Carlo from the prior. Neither knows anything of the fit.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special, stats

import windvane as wv
from windvane.fit.tasks import chosen_models

PARTICLES, MOVES = 2048, 8
LogLikelihood = Callable[[Any], Any]  # of `[point, parameter]`, under a standard normal prior


def _effective(logs: Any) -> float:
    return 1 / (special.softmax(logs) ** 2).sum()


def by_grid(log_likelihood: LogLikelihood, grid: Any) -> float | None:
    """The grid grows until it is ample."""
    logs = np.zeros(0)
    for batch in np.split(grid, len(grid) // 4096):
        if _effective(logs := np.append(logs, log_likelihood(batch))) > 200:
            break
    return special.logsumexp(logs, b=1 / len(logs)) if _effective(logs) >= 30 else None


def by_tempering(log_likelihood: LogLikelihood, points: Any) -> float:
    """Raise the likelihood's power from 0 to 1, halving the effective particles at each step."""
    rng, left, total, logs = np.random.default_rng(0), 1.0, 0.0, log_likelihood(points)

    def surplus(rise: float) -> float:
        return _effective(rise * logs) - len(logs) / 2

    while left:
        rise = left if surplus(left) > 0 else optimize.brentq(surplus, 0, left)
        left, total = left - rise, total + special.logsumexp(rise * logs, b=1 / len(logs))
        kept = rng.choice(len(logs), len(logs), p=special.softmax(rise * logs))
        points, logs = points[kept], logs[kept]
        for _ in range(MOVES if left else 0):
            tried = points + 0.5 * (rng.permutation(points) - rng.permutation(points))
            new = log_likelihood(tried)
            ratio = (1 - left) * (new - logs) + (points**2 - tried**2).sum(axis=1) / 2
            moved = ratio > -rng.exponential(size=len(logs))
            points[moved], logs[moved] = tried[moved], new[moved]
    return total


def main(source: str, task: str, name: str, power: str = "17") -> None:
    data = wv.fit.read(source, task)
    model, fits = chosen_models(name, data)[name], wv.fit.estimate(data, name, holdout=0).table
    space, references, sharp = model._space, [], 0
    grid = stats.norm.ppf(stats.qmc.Sobol(len(space), seed=0).random_base2(int(power)))
    for score in map(model.likelihood, data.values()):

        def log_likelihood(points: Any, score: Any = score) -> Any:
            x = space.x_of_z(space.prior.mean + space.prior.spread * points)
            return score(x).sum(axis=(1, 2))

        if (found := by_grid(log_likelihood, grid)) is None:
            found, sharp = by_tempering(log_likelihood, grid[:PARTICLES]), sharp + 1
        references.append(found)
    gap, flagged = fits["log_evidence"] - references, fits["at_bound"] + fits["ridge"] != ""
    print(
        f"{name}: {(gap.abs() <= 0.5).sum()} of {len(gap)} within 0.5 nats ({flagged.sum()} at a "
        f"bound or on a ridge; {sharp} by tempering). Mean gap {gap.mean():.2f}, worst "
        f"{gap.abs().max():.2f}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
