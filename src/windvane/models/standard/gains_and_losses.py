"""Gains and losses that come together and are learned apart (Seymour and colleagues, 2012).

Each option has a value W for its gains and a value L for its losses, in the table's own units.

    P = (1 - lapse) softmax(W - L) + lapse / options
    chosen:  W += alpha_win (gain_weight gain - W),   L += alpha_loss (loss_weight loss - L)
    others:  W *= 1 - alpha_win,   L *= 1 - alpha_loss
"""

from scipy.special import softmax

from windvane.models import Parameter, Rival


def gains_and_losses(trial, gains, losses, alpha_win, alpha_loss, gain_weight, loss_weight, lapse):
    chances = (1 - lapse) * softmax(gains - losses) + lapse / trial.options
    choice = trial.choose(chances=chances + 1e-300)
    if trial.feedback:
        won = gains[choice] + alpha_win * (gain_weight * trial.gain - gains[choice])
        lost = losses[choice] + alpha_loss * (loss_weight * trial.loss - losses[choice])
        gains *= 1 - alpha_win
        losses *= 1 - alpha_loss
        gains[choice], losses[choice] = won, lost


model = Rival(
    gains_and_losses,
    {
        "alpha_win": Parameter(0, 1, 0.3),
        "alpha_loss": Parameter(0, 1, 0.3),
        "gain_weight": Parameter(0, 50, 5, 1.2),
        "loss_weight": Parameter(0, 50, 4, 1.2),
        "lapse": Parameter(0, 1, 0.03),
    },
    {"gains": 0, "losses": 0},
)
