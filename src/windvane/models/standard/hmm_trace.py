"""A hidden Markov model of the task `reversal`, which chooses as `dual-rw-trace` does.

    Q = (1 - 2b, 2b - 1), where b = P(option 1 is better), by Bayes' rule with `reliability`
    then b <- b (1 - hazard) + (1 - b) hazard

A hint has the reliability 0.5 + 0.499 hint_trust.
"""

from windvane.models import Parameter, Rival
from windvane.models.standard.dual_rw_trace import CHOICE, NO_HINTS, REGRESSORS, STATE, choose
from windvane.worlds.reversal import HINT, HINTED, WIN


def infer(values, favoured, reliability, hazard):
    belief = (1 + values[favoured]) / 2
    belief *= reliability / (belief * reliability + (1 - belief) * (1 - reliability))
    values[favoured] = (2 * belief - 1) * (1 - 2 * hazard)
    values[1 - favoured] = -values[favoured]


def hmm(
    trial, values, traces, reliability, hazard, beta, stickiness, trace_forgetting, hint_bias,
    hint_trust, prediction_error, value, trace,
):  # fmt: skip
    value[0], trace[0] = values, traces
    choice = choose(trial, values, traces, beta, stickiness, trace_forgetting, hint_bias)
    if choice == HINT:
        infer(values, trial.outcome - HINTED, 0.5 + 0.499 * hint_trust, hazard)
    elif trial.feedback:
        prediction_error[0] = 2 * trial.reward - 1 - values[choice]
        infer(values, choice if trial.outcome == WIN else 1 - choice, reliability, hazard)
    else:
        infer(values, choice, 0.5, hazard)


beliefs = {"reliability": Parameter(0.5, 0.999), "hazard": Parameter(0.001, 0.5, 0.15)}
with_hints = Rival(hmm, beliefs | CHOICE, STATE, regressors=REGRESSORS)
model = with_hints.fixing(NO_HINTS)
