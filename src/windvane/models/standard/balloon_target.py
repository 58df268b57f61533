"""A target number of pumps, for the balloon task (Wallsten, Pleskac and Lejuez, 2005).

This is their model with four parameters, in the form of Park and colleagues (2021). After n pumps
of earlier balloons, of which b burst one, a pump is believed safe with the chance s:

    s = (safety + updating (n - b)) / (1 + updating n),   target = -risk_taking / ln s
    P(making the kth pump) = logistic(beta (target - k))

A balloon's score is that of all its pumps and, unless it burst, of stopping.
"""

import numpy as np

from windvane.models import Parameter, Rival


def balloon_target(trial, counts, safety, updating, risk_taking, beta, pumps, explosion, target):
    safe = (safety + updating * (counts[0] - counts[1])) / (1 + updating * counts[0])
    target[0] = -risk_taking / np.log(safe)
    score = 0.0 if explosion else -np.logaddexp(0.0, beta * (target[0] - pumps - 1))
    for pump in range(1, int(pumps) + 1):
        score -= np.logaddexp(0.0, beta * (pump - target[0]))
    trial.score(score)
    counts[0] += pumps
    counts[1] += explosion


model = Rival(
    balloon_target,
    {
        "safety": Parameter(0.01, 0.9999, 0.97),
        "updating": Parameter(0, 10, 0.01, 2),
        "risk_taking": Parameter(0, 20, 0.7, 1),
        "beta": Parameter(0, 20, 0.2, 1.2),
    },
    {"counts": [0, 0]},
    regressors={"target": 1},
    ranges={"pumps": (0, 10_000), "explosion": (0, 1)},
)
