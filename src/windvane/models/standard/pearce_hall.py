"""A delta rule whose rate follows recent surprise, after Pearce and Hall (1980).

Each option has a value V, from a half, and an associability a, from 1. With r the reward from 0 to
1, and the error d = r - V[chosen]:

    P = softmax(beta V),   V[chosen] += kappa a d,   a[chosen] += eta (|d| - a)
"""

from windvane.models import Parameter, Rival


def pearce_hall(trial, values, rates, kappa, eta, beta, prediction_error, value, associability):
    value[0], associability[0] = values, rates
    choice = trial.choose(beta * values)
    if trial.feedback:
        prediction_error[0] = error = trial.reward - values[choice]
        values[choice] += kappa * rates[choice] * error
        rates[choice] += eta * (abs(error) - rates[choice])


model = Rival(
    pearce_hall,
    {"kappa": Parameter(0, 1, 0.5), "eta": Parameter(0, 1, 0.3), "beta": Parameter(0, 100, 4, 1)},
    {"values": 0.5, "rates": 1},
    regressors={"prediction_error": 1, "value": "options", "associability": "options"},
)
