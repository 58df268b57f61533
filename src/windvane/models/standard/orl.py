"""Outcome-representation learning, for the gambling task (Haines, Vassileva and Ahn, 2018).

With x the net amount in hundreds, a the rate for its sign, and a' the other rate:

    P = softmax(V + frequency_weight F + perseverance_weight S),   V[chosen] += a (x - V)
    F[chosen] += a (sign x - F),   F[other] += a' (-sign x / 3 - F)
    S[chosen] = 1, then S /= 3^perseverance_decay
"""

import numpy as np

from windvane.models import Parameter, Rival


def orl(
    trial, values, frequencies, perseverance, alpha_win, alpha_loss, keep, frequency_weight,
    perseverance_weight, prediction_error, value, frequency, amount_unit=100.0,
):  # fmt: skip
    value[0], frequency[0] = values, frequencies
    deck = trial.choose(
        values + frequency_weight * frequencies + perseverance_weight * perseverance
    )
    perseverance[deck] = 1
    perseverance *= keep
    if trial.feedback:
        net = (trial.gain - trial.loss) / amount_unit
        rate, other = (alpha_win, alpha_loss) if net >= 0 else (alpha_loss, alpha_win)
        sign, before = np.sign(net), frequencies[deck]
        prediction_error[0] = net - values[deck]
        values[deck] += rate * prediction_error[0]
        frequencies += other * (-sign / (trial.options - 1) - frequencies)
        frequencies[deck] = before + rate * (sign - before)


model = Rival(
    orl,
    {
        "alpha_win": Parameter(0, 1, 0.15),
        "alpha_loss": Parameter(0, 1, 0.1),
        "perseverance_decay": Parameter(0, 5, 0.5),
        "frequency_weight": Parameter(-20, 20, 0.5, 0.3),
        "perseverance_weight": Parameter(-20, 20, 0.5, 0.3),
    },
    {"values": 0, "frequencies": 0, "perseverance": 0},
    links={"keep": lambda perseverance_decay: 3.0**-perseverance_decay},
    regressors={"prediction_error": 1, "value": "options", "frequency": "options"},
)
