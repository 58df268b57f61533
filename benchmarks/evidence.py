"""Each person's evidence against brute force: plain averaging over a Sobol grid of the prior.

    python -m benchmarks.evidence FILE_OR_FOLDER TASK MODEL [LOG2_POINTS]

A person counts only if the grid itself is fine enough for them, with 30 effective points.
"""

import sys

import numpy as np
from scipy import special, stats

import windvane as wv
from windvane.fit.tasks import chosen_models


def main(source: str, task: str, name: str, power: str = "17") -> None:
    data = wv.fit.read(source, task)
    model, fits = chosen_models(name, data)[name], wv.fit.estimate(data, name, holdout=0).table
    space, gaps = model._space, []
    grid = stats.qmc.Sobol(len(space), seed=0).random_base2(int(power))
    x = space.x_of_z(stats.norm.ppf(grid, space.prior.mean, space.prior.spread))
    for fit, trials in zip(fits.itertuples(), data.values(), strict=True):
        score, logs = model.likelihood(trials), np.zeros(0)
        for batch in np.split(x, len(x) // 4096):  # the grid grows until it is ample
            logs = np.append(logs, score(batch).sum(axis=(1, 2)))
            if (effective := 1 / (special.softmax(logs) ** 2).sum()) > 200:
                break
        if effective >= 30:
            gap = fit.log_evidence - special.logsumexp(logs, b=1 / len(logs))
            gaps.append((gap, bool(fit.at_bound or fit.ridge)))
    gap, flagged = np.array(gaps).T
    print(
        f"{name}: {(np.abs(gap) <= 0.5).sum()} of {len(gap)} within 0.5 nats "
        f"({flagged.sum():.0f} at a bound or on a ridge; {len(fits) - len(gap)} more were too "
        f"sharp for the grid). Mean gap {gap.mean():.2f}, worst {np.abs(gap).max():.2f}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
