"""Experience-weighted attraction, for reversal learning (den Ouden and colleagues, 2013).

Experience N slows learning. With the outcome o from -1 to 1, and for the chosen option only:

    P = softmax(beta V),   N' = keep_experience N + 1,   V' = (keep_value N V + o) / N'
"""

from windvane.models import Parameter, Rival


def experience_weighted(trial, values, experience, keep_value, keep_experience, beta):
    choice = trial.choose(beta * values)
    if trial.feedback:
        total = keep_value * experience[choice] * values[choice] + 2 * trial.reward - 1
        experience[choice] = keep_experience * experience[choice] + 1
        values[choice] = total / experience[choice]


model = Rival(
    experience_weighted,
    {
        "keep_value": Parameter(0, 1, 0.5),
        "keep_experience": Parameter(0, 1, 0.5),
        "beta": Parameter(0, 50, 2, 1),
    },
    {"values": 0, "experience": 0},
)
