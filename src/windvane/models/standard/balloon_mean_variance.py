"""The exponential-weight mean-variance model of the balloon task (Park and colleagues, 2021).

After n pumps of earlier balloons, of which b burst one, a pump is believed to burst with the chance
p. With the loss L = aversion (k - 1) at stake in the kth pump:

    p = risk + (1 - exp(-updating n)) (b / n - risk)
    P(making it) = logistic(beta (1 - p - p L + variance_weight p (1 - p) (1 + L)^2))

A balloon's score is that of all its pumps and, unless it burst, of stopping.
"""

import numpy as np

from windvane.models import Parameter, Rival


def balloon_mean_variance(
    trial, counts, risk, updating, variance_weight, aversion, beta, pumps, explosion, belief
):
    seen = counts[1] / max(counts[0], 1.0)
    belief[0] = p = risk + (1 - np.exp(-updating * counts[0])) * (seen - risk)
    score = 0.0
    for made in range(int(pumps + 1 - explosion)):
        loss = aversion * made
        utility = 1 - p - p * loss + variance_weight * p * (1 - p) * (1 + loss) ** 2
        score -= np.logaddexp(0.0, -beta * utility if made < pumps else beta * utility)
    trial.score(score)
    counts[0] += pumps
    counts[1] += explosion


model = Rival(
    balloon_mean_variance,
    {
        "risk": Parameter(0, 1, 0.02),
        "updating": Parameter(0, 1, 0.003, 2),
        "variance_weight": Parameter(-0.5, 0.5, 0, 0.05),
        "aversion": Parameter(0, 50, 1.5, 1),
        "beta": Parameter(0, 100, 7, 1),
    },
    {"counts": [0, 0]},
    regressors={"belief": 1},
    ranges={"pumps": (0, 10_000), "explosion": (0, 1)},
)
