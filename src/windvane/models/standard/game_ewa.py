"""Experience-weighted attraction in a game of two (Camerer and Ho, 1999).

With b the other's choice, and w = 1 for the chosen action and `delta` for the rest:

    P(a) = softmax(beta A[a])
    N' = rho N + 1,   A'[a] = (phi N A[a] + w payoff[a, b]) / N'

With `delta` 1 and `rho` equal to `phi` it is weighted fictitious play, and with `delta` and `rho` 0
it is cumulative reinforcement. N starts at 1 and A at 0. Payoffs are divided by their range, so
beta does not depend on their unit.
"""

from windvane.models import Parameter, Rival
from windvane.worlds.partners import payoff_matrix


def model(world):
    payoffs = payoff_matrix(world)

    def ewa(trial, attractions, experience, beta, phi, rho, delta, attraction):
        attraction[0] = attractions
        choice = trial.choose(beta * attractions)
        if trial.outcome >= 0:
            before = experience[0]
            experience[0] = rho * before + 1
            for option in range(trial.options):
                earned = payoffs[option, trial.outcome] * (1.0 if option == choice else delta)
                attractions[option] = (phi * before * attractions[option] + earned) / experience[0]

    return Rival(
        ewa,
        {
            "beta": Parameter(0, 50, 5, 1),
            "phi": Parameter(0, 1, 0.8),
            "rho": Parameter(0, 1, 0.7),
            "delta": Parameter(0, 1),
        },
        {"attractions": {"start": 0, "size": "options"}, "experience": [1.0]},
        regressors={"attraction": "options"},
    )
