"""Reinforcement learning and working memory (after Collins and colleagues, 2014).

Slow values Q and a working memory W, each `[stimulus, option]`, start at 1 / options. The column
`set_size` counts the block's stimuli, and L flags the last key, whatever the stimulus was.

    w = reliance min(1, capacity / set_size)
    P = lapse / options + (1 - lapse) (w softmax(25 (W + stickiness L)) + (1 - w) the same of Q)

After each trial all of W moves towards its start by `decay`. Then, with b = 1 after a reward and
`loss_weight` after none, Q += b alpha (r - Q) and W += b (r - W).
"""

import math

from scipy.special import softmax

from windvane.models import Parameter, Rival

PRECISION = 25  # fixed, since it trades off against alpha


def rlwm(
    trial, values, memory, all_memory, last, alpha, stickiness, reliance, decay, lapse, loss_weight,
    capacity, set_size,
):  # fmt: skip
    """The state holds Q and W less their start."""
    even, weight = 1 / trial.options, reliance * min(1.0, capacity / set_size)
    recalled = softmax(PRECISION * (memory + stickiness * last))
    learned = softmax(PRECISION * (values + stickiness * last))
    mixed = weight * recalled + (1 - weight) * learned
    key = trial.choose(chances=lapse * even + (1 - lapse) * mixed)
    last[:] = 0
    last[key] = 1
    all_memory *= 1 - decay
    if trial.feedback:
        rate = 1.0 if trial.reward > 0 else loss_weight
        values[key] += rate * alpha * (trial.reward - even - values[key])
        memory[key] += rate * (trial.reward - even - memory[key])


model = Rival(
    rlwm,
    {
        "alpha": Parameter(0, 1, 0.04, 1.2),
        "stickiness": Parameter(-1, 1, 0, 0.2),
        "reliance": Parameter(0, 1, 0.85),
        "decay": Parameter(0, 1, 0.2, 1),
        "lapse": Parameter(1e-6, 1, 0.02),
        "loss_weight": Parameter(0, 1, 0.3),
        "capacity": Parameter(2, 5),
    },
    {"values": 0, "memory": 0, "last": {"size": "options"}},
    ranges={"set_size": (1, math.inf)},
)
