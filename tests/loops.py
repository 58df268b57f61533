"""Each model of a participant as a plain loop over a table, written from its equations alone.

A loop yields the probabilities of each choice, and then the choice that was made.
"""

from collections import defaultdict

import numpy as np
from scipy.special import digamma, softmax
from scipy.stats import norm


def delta_rules(x, rows, options):
    """The released rivals in reversal learning: rewards are 1 and -1."""
    q, trace, belief = np.zeros(3), np.zeros(3), np.array([0.5, 0.5])
    for t in rows:
        q = np.append(2 * belief - 1, 0) if "hazard" in x else q
        logits = np.append(x.beta * q[:2], x.get("hint_bias", 0)) + x.stickiness * trace
        yield softmax(logits[:options]), t.choice
        favoured = t.outcome - 2 if t.choice == 2 else t.choice if t.outcome else 1 - t.choice
        sign = np.where(np.arange(2) == favoured, 1, -1)
        if "hazard" in x:
            sure = 0.5 + 0.499 * x.hint_trust if t.choice == 2 else x.reliability
            belief = belief * np.where(sign > 0, sure, 1 - sure)
            belief = (belief * (1 - x.hazard) + belief[::-1] * x.hazard) / belief.sum()
        elif t.choice == 2:
            q[:2] += x.hint_trust * (sign - q[:2])
        else:
            rate = x.get("alpha", x.get("alpha_win" if t.outcome else "alpha_loss"))
            q[:2] += (
                rate * np.where(np.arange(2) == t.choice, 1, x.get("coupling", 0)) * (sign - q[:2])
            )
        trace = (1 - x.get("trace_forgetting", 1)) * trace + np.eye(3)[t.choice]


def hybrid(x, rows, cued):
    first, second, trace = defaultdict(lambda: np.zeros(2)), np.zeros((2, 2)), np.zeros((3, 2))
    for t in rows:
        cue, a, z, c = t.cue if cued else 0, t.choice1, t.state, t.choice2
        planned, w = np.array([[0.7, 0.3], [0.3, 0.7]]) @ second.max(axis=1), x.get("weight", 1)
        mixed = w * planned + (1 - w) * first[cue] + x.get("perseveration", 0) * trace[2]
        yield softmax(x.beta_1 * mixed + x.get("stickiness_1", 0) * trace[2]), a
        yield softmax(x.beta_2 * second[z] + x.get("stickiness_2", 0) * trace[z]), c
        q, v = first[cue][a], second[z, c]
        for values in *first.values(), second:
            values *= 1 - x.get("forgetting", 0)
        first[cue][a] = q + x.get("alpha_1", 0) * (v - q + x.get("eligibility", 0) * (t.reward - v))
        second[z, c] = v + x.alpha_2 * (t.reward - v)
        trace *= 1 - x.get("trace_forgetting", 1)
        trace[[2, z], [a, c]] += 1


def fading_two_step(x, rows):
    q, trace = np.full((3, 2), 0.5), np.zeros((3, 2))
    for t in rows:
        planned = np.array([[0.7, 0.3], [0.3, 0.7]]) @ q[:2].max(axis=1)
        free = x.get("beta_free", 0) * q[2]
        yield softmax(x.beta_1 * planned + free + x.stickiness_1 * trace[2]), t.choice1
        yield softmax(x.beta_2 * q[t.state] + x.stickiness_2 * trace[t.state]), t.choice2
        chosen = np.zeros((3, 2))
        chosen[[2, t.state], [t.choice1, t.choice2]] = 1
        q += chosen * x.alpha * (t.reward - q) + (1 - chosen) * x.forgetting * (0.5 - q)
        trace = (1 - x.trace_forgetting) * trace + x.trace_forgetting * chosen


def fading(x, rows, options):
    rest, tau = x.get("rest", 0.5), x.get("trace_forgetting", 1)
    memory = defaultdict(lambda: (np.full(options, rest), np.zeros(options)))
    for t in rows:
        (q, trace), chosen = memory[t.stimulus], np.eye(options)[t.choice]
        logits = x.beta * q
        if "hint_bias" in x:
            logits[2] = x.hint_bias
        if "press_win" in x:
            logits[1] += x.press_win if t.valence > 0 else x.press_avoid
        yield softmax(logits + x.get("stickiness", 0) * trace), t.choice
        if "hint_bias" in x and t.choice == 2:
            q[:2] += x.hint_trust * (np.eye(2)[t.outcome - 2] - q[:2])
        else:
            q += chosen * x.alpha * (t.r - q) + (1 - chosen) * x.get("forgetting", 0) * (rest - q)
        trace += tau * (chosen - trace)


def pvl_delta(x, rows):
    v = np.zeros(4)
    for t in rows:
        yield softmax((3**x.consistency - 1) * v), t.choice
        net = (t.gain - t.loss) / 100
        felt = np.sign(net) * abs(net) ** x["shape"] * (1 if net > 0 else x.aversion)
        v[t.choice] += x.alpha * (felt - v[t.choice])


def orl(x, rows):
    v, f, p = np.zeros((3, 4))
    for t in rows:
        yield softmax(v + x.frequency_weight * f + x.perseverance_weight * p), t.choice
        net, chosen = (t.gain - t.loss) / 100, np.arange(4) == t.choice
        rate, other = (x.alpha_win, x.alpha_loss)[:: 1 if net >= 0 else -1]
        v[chosen] += rate * (net - v[chosen])
        f += np.where(chosen, rate * (np.sign(net) - f), other * (-np.sign(net) / 3 - f))
        p = np.where(chosen, 1, p) / 3**x.perseverance_decay


def vse(x, rows):
    v, bonus = np.zeros((2, 4))
    for t in rows:
        yield softmax((3**x.consistency - 1) * (v + bonus)), t.choice
        v *= x.keep
        v[t.choice] += (t.gain / 100) ** x["shape"] - (t.loss / 100) ** x["shape"]
        bonus += x.alpha * (x.bonus - bonus)
        bonus[t.choice] = 0


def pavlovian(x, rows):
    q, v = defaultdict(lambda: np.zeros(2)), defaultdict(float)
    for t in rows:
        weights = q[t.stimulus] + [0, x.press_bias + x.pavlovian * v[t.stimulus]]
        yield (1 - x.lapse) * softmax(weights) + x.lapse / 2, t.choice
        q[t.stimulus][t.choice] += x.alpha * (x.sensitivity * t.outcome - q[t.stimulus][t.choice])
        v[t.stimulus] += x.alpha * (x.sensitivity * t.outcome - v[t.stimulus])


def kalman(x, rows, options, *, centre, spread, noise, drift, pull, probit=False):
    mean, variance, last = np.full(options, centre), np.full(options, spread), np.zeros(options)
    for t in rows:
        sd = np.sqrt(variance)
        if probit:
            z = x.bonus * (sd[0] - sd[1]) + x.beta * (mean[0] - mean[1]) / np.hypot(*sd)
            yield norm.cdf([z, -z]), t.choice
        else:
            yield softmax(x.beta * mean + x.bonus * sd + x.stickiness * last), t.choice
        last = np.eye(options)[t.choice]
        precision = 1 / variance + last / noise
        mean = centre + pull * ((mean / variance + last * t.r / noise) / precision - centre)
        variance = pull**2 / precision + drift


def novelty(counts):
    """The expected divergence from one more draw, for `counts[option, outcome]`."""
    total = counts.sum(axis=1, keepdims=True)
    moved = np.log(total / counts) + digamma(counts + 1) - digamma(total + 1)
    return (counts / total * moved).sum(axis=1)


def counts(x, rows, options, overwrite):
    seen, habits = (
        defaultdict(lambda: np.zeros((options, 2))),
        defaultdict(lambda: np.zeros(options)),
    )
    for t in rows:
        a = 1 + seen[t.stimulus]
        logits = x.precision * a[:, 1] / a.sum(axis=1) + x.get("information", 0) * novelty(a)
        if "press_win" in x:
            logits[1] += x.press_win if t.valence > 0 else x.press_avoid
        yield softmax(logits + x.get("habit", 0) * np.log(1 + habits[t.stimulus])), t.choice
        for stimulus in seen:
            seen[stimulus] *= 1 - x.get("forgetting", 0)
            habits[stimulus] *= 1 - x.get("habit_forgetting", 0.04)
        seen[t.stimulus][t.choice] *= 1 - x.get("overwrite", overwrite)
        seen[t.stimulus][t.choice] += [1 - t.r, t.r]
        habits[t.stimulus][t.choice] += 1


def counts_two_step(x, rows, unpaid):
    paid, led, habits = np.zeros((2, 2, 2)), np.zeros((2, 2)), np.zeros((3, 2))
    for t in rows:
        chance = (1 + paid[..., 1]) / (2 + paid.sum(axis=2))
        way = np.array([[0.7, 0.3], [0.3, 0.7]]) + x.get("transition_rate", 0) * led
        planned = way / way.sum(axis=1, keepdims=True) @ chance.max(axis=1)
        yield softmax(x.precision_1 * planned + x.habit_1 * np.log(1 + habits[2])), t.choice1
        logits = x.precision_2 * chance[t.state] + x.habit_2 * np.log(1 + habits[t.state])
        yield softmax(logits), t.choice2
        paid, led = paid * (1 - x.forgetting), led * (1 - x.forgetting)
        paid[t.state, t.choice2] = paid[t.state, t.choice2] / 2 + np.eye(2)[t.reward]
        led[t.choice1] = led[t.choice1] / 2 + np.eye(2)[t.state]
        habits *= 1 - x.habit_forgetting
        habits[[2, t.state], [t.choice1, t.choice2]] += 1 if t.reward else unpaid
