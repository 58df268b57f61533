"""Learned values as the drift of a diffusion (model 1 of Pedersen, Frank and Biele, 2017).

Each stimulus has two values, which start at a half. Evidence starts midway between the boundaries,
and the share `stray` of responses comes at random. With r the reward from 0 to 1:

    drift = scale (V[1] - V[0]),   V[chosen] += alpha (r - V)
"""

from windvane.models import Parameter, Rival


def delta_diffusion(
    trial, values, alpha, scale, boundary, delay, prediction_error, value, stray=0.02
):
    value[0] = values
    choice = trial.diffuse(scale * (values[1] - values[0]), boundary, delay, 0.5, stray)
    if trial.feedback:
        prediction_error[0] = trial.reward - values[choice]
        values[choice] += alpha * prediction_error[0]


model = Rival(
    delta_diffusion,
    {
        "alpha": Parameter(0, 1, 0.1),
        "scale": Parameter(0, 50, 3, 1),
        "boundary": Parameter(0.1, 10, 1.5, 0.7),
        "delay": Parameter(0, 2, 0.2, 0.8),
    },
    {"values": 0.5},
    regressors={"prediction_error": 1, "value": "options"},
    ranges={"stray": (0, 0.5)},
)
