"""A diffusion with two learning rates and a boundary that changes with practice.

This is model 6 of Pedersen, Frank and Biele (2017). Each stimulus has two values, which start at a
half. Evidence starts midway, and the share `stray` of responses comes at random. In the nth trial
with a stimulus, with r the reward from 0 to 1:

    drift = scale (V[1] - V[0]),   the boundary is at boundary (n / 10)^boundary_power
    V[chosen] += (alpha_win if r > V, and otherwise alpha_loss) (r - V)
"""

from windvane.models import Parameter, Rival


def two_rates_diffusion(
    trial, values, seen, alpha_win, alpha_loss, scale, boundary, boundary_power, delay,
    prediction_error, value, stray=0.02,
):  # fmt: skip
    value[0] = values
    seen += 1
    height = boundary * (seen[0] / 10) ** boundary_power
    choice = trial.diffuse(scale * (values[1] - values[0]), height, delay, 0.5, stray)
    if trial.feedback:
        prediction_error[0] = error = trial.reward - values[choice]
        values[choice] += (alpha_win if error > 0 else alpha_loss) * error


model = Rival(
    two_rates_diffusion,
    {
        "alpha_win": Parameter(0, 1, 0.1),
        "alpha_loss": Parameter(0, 1, 0.1),
        "scale": Parameter(0, 50, 3, 1),
        "boundary": Parameter(0.1, 10, 1.5, 0.7),
        "boundary_power": Parameter(-0.5, 0.5, 0, 0.6),
        "delay": Parameter(0, 2, 0.2, 0.8),
    },
    {"values": 0.5, "seen": 0},
    regressors={"prediction_error": 1, "value": "options"},
    ranges={"stray": (0, 0.5)},
)
