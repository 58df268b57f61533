"""An offer of points against something unpleasant (after Pedersen and colleagues, 2021).

The second option is to approach, and the columns `reward` and `aversiveness` hold the offer.
Nothing is learned. With `--times diffusion`, the drift follows the same sum.

    logit P(approach) = reward_weight reward - aversion_weight aversiveness + bias
"""

from windvane.models import Parameter, Rival


def approach_avoidance(trial, reward_weight, aversion_weight, bias, reward, aversiveness):
    trial.choose([0.0, reward_weight * reward - aversion_weight * aversiveness + bias])


WEIGHT = Parameter(0, 12, 1.5, 1)

model = Rival(
    approach_avoidance,
    {"reward_weight": WEIGHT, "aversion_weight": WEIGHT, "bias": Parameter(-10, 10, 0, 0.5)},
)
