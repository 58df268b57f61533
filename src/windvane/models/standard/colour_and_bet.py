"""The cumulative model of the Cambridge gambling task (Romeu and colleagues, 2020).

A colour and a bet are one choice among ten: blue with the stakes from largest to smallest, and then
red from smallest to largest. With r the share of red boxes, q that of the chosen colour, x the
points in hundreds, and s the share that is staked:

    P(red) = logistic(logit red_bias + distortion logit r)
    U = q ln(1 + x (1 + s)) + (1 - q) ln(1 + loss_weight x (1 - s)) - impatience wait
    P(s | colour) = softmax(beta U)

The wait is 0 for the stake that is shown first, and 1 for the last.
"""

import numpy as np
from scipy.special import logit, logsumexp

from windvane.models import Parameter, Rival

STAKES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
WAITS = np.linspace(0, 1, 5)


def colour_and_bet(
    trial, distortion, red_bias, loss_weight, impatience, beta, n_red_boxes, points, ascending
):
    red = n_red_boxes / 10
    won = np.log(1 + points / 100 * (1 + STAKES))
    lost = np.log(1 + loss_weight * points / 100 * (1 - STAKES))
    cost = impatience * (1 - WAITS + ascending * (2 * WAITS - 1))
    on_blue = beta * ((1 - red) * won + red * lost - cost)
    on_red = beta * (red * won + (1 - red) * lost - cost)
    on_blue -= logsumexp(on_blue)
    on_red += logit(red_bias) + distortion * logit(red) - logsumexp(on_red)
    logits = np.zeros(10)
    for stake in range(5):
        logits[4 - stake], logits[5 + stake] = on_blue[stake], on_red[stake]
    trial.choose(logits)


model = Rival(
    colour_and_bet,
    {
        "distortion": Parameter(0, 20, 3, 1),
        "red_bias": Parameter(0.001, 0.999, 0.5, 0.7),
        "loss_weight": Parameter(0, 100, 1),
        "impatience": Parameter(0, 20, 0.1),
        "beta": Parameter(0, 200, 8, 1.2),
    },
    ranges={"n_red_boxes": (1, 9), "points": (0, np.inf), "ascending": (0, 1)},
)
