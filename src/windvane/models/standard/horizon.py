"""Directed and random exploration in the horizon task (Wilson and colleagues, 2014).

Two means m start at `centre`, in the table's points. They are learned by a Kalman filter that is
given by its first learning rate and by its final one. With n the draws from each option so far,

    logit P(second) = (m1 - m0 + bonus (n0 - n1) / 2) / noise
    both:    k += drift,   where drift = final_rate^2 / (1 - final_rate)
    chosen:  k = k / (1 + k),   m += k (points - m)

and k starts at first_rate / (1 - first_rate) - drift. Restart at each game, score its first free
choice, and let `bonus` and `noise` differ by horizon.
"""

from windvane.models import Parameter, Rival


def horizon(trial, shifts, rates, draws, drift, bonus, noise, centre=50.0):
    lead = shifts[1] - shifts[0] + bonus * (draws[0] - draws[1]) / 2
    choice = trial.choose([0.0, lead / noise])
    rates += drift
    if trial.feedback:
        rates[choice] /= 1 + rates[choice]
        shifts[choice] += rates[choice] * (trial.gain - trial.loss - centre - shifts[choice])
        draws[choice] += 1


def drift(final_rate):
    return final_rate**2 / (1 - final_rate)


def start(first_rate, final_rate):
    return first_rate / (1 - first_rate) - drift(final_rate)


model = Rival(
    horizon,
    {
        "first_rate": Parameter(0.01, 0.99),
        "final_rate": Parameter(0.01, 0.99, 0.3),
        "bonus": Parameter(-30, 30, 0, 0.7),
        "noise": Parameter(0.3, 40, 6, 1),
    },
    {"shifts": 0, "rates": "start", "draws": 0},
    links={"drift": drift, "start": start},
)
