"""Values relative to a context's best outcome (Bavard, Rustichini and Palminteri, 2021).

Each option has a value Q, and each pair of options on offer a top value T. All start at 0. With x
the largest amount that a trial shows,

    P = softmax(beta Q)
    T += range_rate max(x - T, 0)
    Q[chosen] += alpha (amount / (1 + T) - Q[chosen])

and the same with `forgone_alpha` for the other option, where the column `forgone` shows its amount.
With `range_rate` at 0, values are absolute.
"""

import numpy as np

from windvane.models import Parameter, Rival


def range_adaptation(
    trial, values, tops, unchosen, beta, alpha, forgone_alpha, range_rate, forgone=np.nan
):
    choice = trial.choose(beta * values)
    if not trial.feedback:
        return
    amount, pair = trial.gain - trial.loss, (min(choice, unchosen), max(choice, unchosen))
    largest = amount if np.isnan(forgone) else max(amount, forgone)
    tops[pair] += range_rate * max(largest - tops[pair], 0.0)
    values[choice] += alpha * (amount / (1 + tops[pair]) - values[choice])
    if not np.isnan(forgone):
        values[unchosen] += forgone_alpha * (forgone / (1 + tops[pair]) - values[unchosen])


model = Rival(
    range_adaptation,
    {
        "beta": Parameter(0, 30, 3, 1.2),
        "alpha": Parameter(0, 1, 0.15),
        "forgone_alpha": Parameter(0, 1, 0.15),
        "range_rate": Parameter(0, 1),
    },
    {"values": 0, "tops": {"size": ["options", "options"]}},
)
