"""Signal detection with equal variances (Green and Swets, 1966).

`signal` is 1 where there was one, and otherwise 0. Option 1 is to say that there was.

    P(yes) = Phi(d_prime (signal - 1/2) - criterion)
"""

import numpy as np
from scipy.special import ndtr

from windvane.models import Parameter, Rival


def signal_detection(trial, d_prime, criterion, signal):
    evidence = d_prime * (signal - 0.5) - criterion
    trial.choose(chances=np.array([ndtr(-evidence), ndtr(evidence)]))


model = Rival(
    signal_detection,
    {"d_prime": Parameter(-10, 10, 1, 0.3), "criterion": Parameter(-5, 5, 0, 0.3)},
    ranges={"signal": (0, 1)},
)
