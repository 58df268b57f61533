"""Prospect valence learning with a delta rule, for the gambling task (Ahn and colleagues, 2008).

With x the net amount in hundreds, u = x^shape for a gain, and -aversion (-x)^shape for a loss:

    P = softmax((3^consistency - 1) V),   V[chosen] += alpha (u - V)
"""

from windvane.models import Parameter, Rival


def pvl_delta(
    trial, values, utilities, alpha, shape, aversion, beta, prediction_error, value, utility,
    amount_unit=100.0,
):  # fmt: skip
    value[0], utility[0] = values, utilities
    deck = trial.choose(beta * values)
    if trial.feedback:
        net = (trial.gain - trial.loss) / amount_unit
        felt = abs(net) ** shape if net != 0 else 0.0
        utilities[deck] = felt if net > 0 else -aversion * felt
        prediction_error[0] = utilities[deck] - values[deck]
        values[deck] += alpha * prediction_error[0]


model = Rival(
    pvl_delta,
    {
        "alpha": Parameter(0, 1, 0.2),
        "shape": Parameter(0, 2, 0.5),
        "aversion": Parameter(0, 10, 1),
        "consistency": Parameter(0, 5, 0.8, 1),
    },
    {"values": 0, "utilities": 0},
    links={"beta": lambda consistency: 3.0**consistency - 1},
    regressors={"prediction_error": 1, "value": "options", "utility": "options"},
)
