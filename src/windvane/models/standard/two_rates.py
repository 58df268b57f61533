"""The delta rule with one rate for good news and one for bad (Frank and colleagues, 2007).

Values start at `initial_value`, a half unless a column gives it. With r the reward from 0 to 1:

    P = softmax(beta V),   V[chosen] += (alpha_win if r > V, and otherwise alpha_loss) (r - V)
"""

from windvane.models import Parameter, Rival


def two_rates(
    trial, shifts, alpha_win, alpha_loss, beta, prediction_error, value, initial_value=0.5
):
    value[0] = initial_value + shifts
    choice = trial.choose(beta * value[0])
    if trial.feedback:
        prediction_error[0] = error = trial.reward - value[0, choice]
        shifts[choice] += (alpha_win if error > 0 else alpha_loss) * error


model = Rival(
    two_rates,
    {
        "alpha_win": Parameter(0, 1, 0.3),
        "alpha_loss": Parameter(0, 1, 0.3),
        "beta": Parameter(0, 100, 4, 1),
    },
    {"shifts": 0},
    regressors={"prediction_error": 1, "value": "options"},
    ranges={"initial_value": (0, 1)},
)
