"""Attention to a card's colour, form and number, in card sorting (Bishara and colleagues, 2010).

The columns `color`, `form` and `number` give the pile, from 1, that the card matches in each way.
Attention A starts equal. Feedback supports the ways that agree with it: those in which the chosen
pile matched if it was right, and the others if it was wrong.

    P(pile) is in proportion to the sum of A^consistency over the ways in which it matches
    A += (alpha_win or alpha_loss) (S - A),   with S = A on the supported ways, scaled to sum to 1

A floor under attention and under each pile keeps any choice possible.
"""

import numpy as np

from windvane.models import Parameter, Rival

FLOOR = 1e-4


def attention_shifting(trial, attention, alpha_win, alpha_loss, consistency, color, form, number):
    piles, weights = np.array([color, form, number]) - 1, (1 - 2 * FLOOR) * attention**consistency
    support = np.full(trial.options, FLOOR)
    for pile in range(trial.options):
        support[pile] += np.sum(weights * (piles == pile))
    choice = trial.choose(np.log(support))
    if trial.feedback:
        right = trial.reward > 0.5
        signal = attention * ((piles == choice) == right)
        if np.sum(signal) > 0:
            attention += (alpha_win if right else alpha_loss) * (
                signal / np.sum(signal) - attention
            )
        attention[:] = (1 - 2 * FLOOR) * attention / np.sum(attention) + FLOOR


model = Rival(
    attention_shifting,
    {
        "alpha_win": Parameter(0, 1, 0.8),
        "alpha_loss": Parameter(0, 1, 0.6),
        "consistency": Parameter(0, 5, 0.7, 1),
    },
    {"attention": [1 / 3, 1 / 3, 1 / 3]},
    ranges=dict.fromkeys(["color", "form", "number"], (1, 4)),
)
