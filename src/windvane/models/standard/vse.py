"""Value plus sequential exploration, for the gambling task (Ligneul, 2019).

With the gain and the loss in hundreds:

    P = softmax((3^consistency - 1) (V + B))
    V *= keep, then V[chosen] += gain^shape - loss^shape
    B += alpha (bonus - B), then B[chosen] = 0
"""

from windvane.models import Parameter, Rival


def felt(amount, shape):
    return amount**shape if amount > 0 else 0.0


def vse(
    trial, values, bonuses, shape, keep, alpha, bonus, beta, value, exploration, amount_unit=100.0
):
    value[0], exploration[0] = values, bonuses
    deck = trial.choose(beta * (values + bonuses))
    bonuses += alpha * (bonus - bonuses)
    bonuses[deck] = 0
    if trial.feedback:
        values *= keep
        values[deck] += felt(trial.gain / amount_unit, shape) - felt(
            trial.loss / amount_unit, shape
        )


model = Rival(
    vse,
    {
        **dict.fromkeys(("shape", "keep", "alpha"), Parameter(0, 1)),
        "bonus": Parameter(-10, 10, 0, 0.3),
        "consistency": Parameter(0, 5, 0.8, 1),
    },
    {"values": 0, "bonuses": 0},
    links={"beta": lambda consistency: 3.0**consistency - 1},
    regressors={"value": "options", "exploration": "options"},
)
