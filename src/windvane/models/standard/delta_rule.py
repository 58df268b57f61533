"""The delta rule with a softmax, and nothing more (Rescorla and Wagner, 1972).

Values start at `initial_value`, a half unless a column gives it. With r the reward from 0 to 1:

    P = softmax(beta V),   V[chosen] += alpha (r - V)
"""

from windvane.models import Parameter, Rival


def delta_rule(trial, shifts, alpha, beta, prediction_error, value, initial_value=0.5):
    value[0] = initial_value + shifts
    choice = trial.choose(beta * value[0])
    if trial.feedback:
        prediction_error[0] = trial.reward - value[0, choice]
        shifts[choice] += alpha * prediction_error[0]


model = Rival(
    delta_rule,
    {"alpha": Parameter(0, 1, 0.3), "beta": Parameter(0, 100, 4, 1)},
    {"shifts": 0},
    regressors={"prediction_error": 1, "value": "options"},
    ranges={"initial_value": (0, 1)},
)
