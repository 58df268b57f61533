"""Plain loops from the papers' equations, over tables in hBayesDM's layouts.

Each takes one person's rows and some parameters, and yields the probability (or the density) of
each response. None uses windvane.
"""

from collections import defaultdict
from math import erf, exp, log, pi, sin, sqrt


def logistic(x):
    return exp(min(x, 0)) / (1 + exp(-abs(x)))


def either(logit, taken):
    return logistic(logit if taken else -logit)


def share(logits, taken):
    return exp(logits[taken] - max(logits)) / sum(exp(each - max(logits)) for each in logits)


def felt(x, shape, aversion):
    return x**shape if x >= 0 else -aversion * (-x) ** shape


def discounting(factor):
    def loop(rows, beta, **x):
        for r in rows:
            later = r.amount_later * factor(r.delay_later, **x)
            yield either(beta * (later - r.amount_sooner * factor(r.delay_sooner, **x)), r.choice)

    return loop


hyperbolic_discounting = discounting(lambda delay, k: 1 / (1 + k * delay))
exponential_discounting = discounting(lambda delay, rate: exp(-rate * delay))
constant_sensitivity = discounting(lambda d, rate, sensitivity: exp(-((rate * d) ** sensitivity)))


def prospect(rows, beta, shape=1, aversion=1):
    for r in rows:
        risky = 0.5 * r.gain**shape - 0.5 * aversion * abs(r.loss) ** shape
        yield either(beta * (risky - felt(r.cert, shape, aversion)), r.gamble)


no_loss_aversion = no_risk_aversion = prospect


def probability_weighting(rows, weighting, shape, aversion, beta):
    for r in rows:
        gambles = (r.opt1hprob, r.opt1hval, r.opt1lval), (r.opt2hprob, r.opt2hval, r.opt2lval)
        logits = [
            beta * sum(
                exp(-(log(1 / p) ** weighting)) * felt(x, shape, aversion)
                for p, x in ((chance, high), (1 - chance, low)) if p
            )
            for chance, high, low in gambles
        ]  # fmt: skip
        yield share(logits, r.choice - 1)


def ambiguity(believed):
    def loop(rows, shape, aversion, beta):
        for r in rows:
            variable = believed(r.prob, aversion * r.ambig) * r.reward_var**shape
            yield either(beta * (variable - r.reward_fix**shape / 2), r.choice)

    return loop


ambiguity_linear = ambiguity(lambda p, hidden: p - hidden / 2)
ambiguity_power = ambiguity(lambda p, hidden: p * p**hidden)


def conferred_utility(rows, shape, beta, conferred=0):
    for r in rows:
        gap = r.p_gamble * (r.risky_Hpayoff**shape - r.safe_Hpayoff**shape)
        gap += (1 - r.p_gamble) * (r.risky_Lpayoff**shape - r.safe_Lpayoff**shape)
        yield either(beta * (gap + {1: -conferred, 3: conferred}.get(r.condition, 0)), r.choice)


no_influence = conferred_utility


def happiness(rows, baseline, certain, expected, surprise, persistence, sd):
    events = []
    for n, r in enumerate(rows):
        if n == 0 or r.RT_happy != rows[n - 1].RT_happy:
            mean = baseline + sum(e * persistence**age for age, e in enumerate(events[::-1])) / 100
            yield exp(-((r.happy - mean) ** 2) / (2 * sd**2)) / (sd * sqrt(2 * pi))
        average = (r.gain - r.loss) / 2
        gambled = expected * average + surprise * (r.outcome - average)
        events.append(gambled if r.gamble else certain * r.type * r.cert)


def signal_detection(rows, d_prime, criterion):
    for r in rows:
        centre = d_prime / 2 if r.stimulus else -d_prime / 2
        below = (1 + erf((criterion - centre) / sqrt(2))) / 2
        yield 1 - below if r.response else below


def norm_delta(rows, alpha, envy, beta):
    norm = 10
    for r in rows:
        yield either(beta * (r.offer - envy * max(norm - r.offer, 0)), r.accept)
        norm = (1 - alpha) * norm + alpha * r.offer


def norm_bayes(rows, envy, guilt, beta):
    offers = [10] * 4
    for r in rows:
        offers.append(r.offer)
        gap = r.offer - sum(offers) / len(offers)
        yield either(beta * (r.offer - (guilt * gap if gap > 0 else -envy * gap)), r.accept)


def passage(rows, r, upper, drift, boundary, delay, start=0.5):
    """Feller's series, or for short times the method of images; with 2% of responses at random."""
    drift, start = (-drift, 1 - start) if upper else (drift, start)
    time, density = (r.RT - delay) / boundary**2, 0
    if time > 0.1:
        density = pi * sum(
            k * exp(-((k * pi) ** 2) * time / 2) * sin(k * pi * start) for k in range(40)
        )
    elif time > 0:
        images = [start + 2 * k for k in range(-5, 6)]
        density = sum(x * exp(-x * x / 2 / time) for x in images) / sqrt(2 * pi * time**3)
    density *= exp(-drift * boundary * start - drift**2 * max(r.RT - delay, 0) / 2) / boundary**2
    return 0.98 * density + 0.01 / max(each.RT for each in rows)


def diffusion(rows, drift, boundary, delay, bias):
    for r in rows:
        yield passage(rows, r, r.choice == 2, drift, boundary, delay, bias)


def two_rates_diffusion(rows, alpha_win, alpha_loss, scale, boundary, delay, boundary_power=0):
    q = defaultdict(lambda: 0.5)
    for r in rows:
        drift, height = scale * (q[r.cond, 1] - q[r.cond, 2]), (r.iter / 10) ** boundary_power
        yield passage(rows, r, r.choice == 1, drift, boundary * height, delay)
        rate = alpha_win if r.feedback else alpha_loss
        q[r.cond, r.choice] += rate * (r.feedback - q[r.cond, r.choice])


def delta_diffusion(rows, alpha, **x):
    return two_rates_diffusion(rows, alpha, alpha, **x)


def two_rates(rows, alpha_win, alpha_loss, beta):
    """Values start at 0. They run from 0 to 1 in the selection task, and otherwise from -1 to 1."""
    q = defaultdict(float)
    for r in rows:
        if hasattr(r, "type"):
            taken, other = map(int, str(r.type)[:: 1 if r.choice else -1])
            outcome, slope = r.reward, beta
        else:
            taken, other, outcome, slope = r.choice, 3 - r.choice, r.outcome, beta / 2
        yield logistic(slope * (q[taken] - q[other]))
        q[taken] += (alpha_win if outcome > 0 else alpha_loss) * (outcome - q[taken])


def delta_rule(rows, alpha, beta):
    return two_rates(rows, alpha, alpha, beta)


def experience_weighted(rows, keep_value, keep_experience, beta):
    v, n = {1: 0, 2: 0}, {1: 0, 2: 0}
    for r in rows:
        yield either(beta * (v[2] - v[1]), r.choice == 2)
        old, n[r.choice] = n[r.choice], n[r.choice] * keep_experience + 1
        v[r.choice] = (v[r.choice] * keep_value * old + r.outcome) / n[r.choice]


def fictitious(rows, alpha, bias, beta):
    second = 0  # the first option's value is always its negative
    for r in rows:
        yield either(beta * (2 * second + bias), r.choice == 2)
        second += alpha * ((r.outcome if r.choice == 2 else -r.outcome) - second)


def gains_and_losses(rows, alpha_win, alpha_loss, gain_weight, loss_weight, lapse, decay=None):
    good, bad = [0] * 4, [0] * 4
    for r in rows:
        yield lapse / 4 + (1 - lapse) * share(
            [g + b for g, b in zip(good, bad, strict=True)], r.choice - 1
        )
        for q, rate, got in (
            (good, alpha_win, gain_weight * r.gain),
            (bad, alpha_loss, loss_weight * r.loss),
        ):
            for arm in range(4):
                fall = (rate if decay is None else decay) * q[arm]
                q[arm] += rate * (got - q[arm]) if arm == r.choice - 1 else -fall


gains_and_losses_decay = gains_and_losses


def pvl_decay(rows, keep, shape, aversion, consistency):
    v = [0] * 4
    for r in rows:
        yield share([(3**consistency - 1) * each for each in v], r.choice - 1)
        v = [keep * each for each in v]
        v[r.choice - 1] += felt((r.gain + r.loss) / 100, shape, aversion)


def vpp(rows, alpha, shape, aversion, consistency, after_win, after_loss, keep, weight):
    v, stay = [0] * 4, [0] * 4
    for r in rows:
        deck, net = r.choice - 1, (r.gain + r.loss) / 100
        mixed = [weight * v[d] + (1 - weight) * stay[d] for d in range(4)]
        yield share([(3**consistency - 1) * each for each in mixed], deck)
        v[deck] += alpha * (felt(net, shape, aversion) - v[deck])
        stay = [keep * each for each in stay]
        stay[deck] += after_win if net >= 0 else after_loss


def balloons(logit):
    def loop(rows, beta, **x):
        for n, r in enumerate(rows):
            pumps, bursts = sum(e.pumps for e in rows[:n]), sum(e.explosion for e in rows[:n])
            for k, pumped in enumerate([True] * r.pumps + [False] * (not r.explosion), 1):
                yield either(beta * logit(k, pumps, bursts, **x), pumped)

    return loop


@balloons
def balloon_target(k, pumps, bursts, safety, updating, risk_taking):
    burst = 1 - (safety + updating * (pumps - bursts)) / (1 + updating * pumps)
    return -risk_taking / log(1 - burst) - k


@balloons
def balloon_mean_variance(k, pumps, bursts, risk, updating, variance_weight, aversion):
    prior = exp(-updating * pumps)
    p = prior * risk + (1 - prior) * (bursts / pumps if pumps else 0)
    outcomes = (1 - p, 1), (p, -aversion * (k - 1))
    mean = sum(chance * x for chance, x in outcomes)
    return mean + variance_weight * sum(chance * (x - mean) ** 2 for chance, x in outcomes)


def colour_and_bet(rows, distortion, red_bias, loss_weight, impatience, beta):
    for r in (r for r in rows if r.assessment_stage):
        red, points = r.n_red_boxes / 10, r.trial_initial_points / 100
        pulls = [(1 - red_bias) * (1 - red) ** distortion, red_bias * red**distortion]
        win, shown = (
            red if r.red_chosen else 1 - red,
            [5, 25, 50, 75, 95][:: 1 if r.gamble_type else -1],
        )
        utilities = [
            win * log(1 + points + points * stake / 100)
            + (1 - win) * log(1 + loss_weight * (points - points * stake / 100))
            - impatience * place / 4
            for place, stake in enumerate(shown)
        ]
        bet = share([beta * u for u in utilities], shown.index(r.percentage_staked))
        yield bet * pulls[r.red_chosen] / sum(pulls)


def attention_shifting(rows, alpha_win, alpha_loss, consistency):
    attention = [1 / 3] * 3
    for r in rows:
        ways = list(zip(attention, (r.color, r.form, r.number), strict=True))
        piles = [
            0.9998 * sum(a**consistency for a, p in ways if p == pile) + 1e-4
            for pile in (1, 2, 3, 4)
        ]
        yield piles[r.choice - 1] / sum(piles)
        signal = [a if (p == r.choice) == bool(r.outcome) else 0 for a, p in ways]
        rate = alpha_win if r.outcome else alpha_loss
        moved = [
            (1 - rate) * a + rate * s / sum(signal) for a, s in zip(attention, signal, strict=True)
        ]
        attention = [0.9998 * a / sum(moved) + 1e-4 for a in moved]


def expected_magnitude(rows, alpha, sharpness, beta):
    blue = 0.5
    for r in rows:
        feared = [max(0, min(1, sharpness * (p - 0.5) + 0.5)) for p in (blue, 1 - blue)]
        harms = feared[0] * r.bluePunish, feared[1] * r.orangePunish
        yield share([-beta * harm / 100 for harm in harms], r.choice - 1)
        blue += alpha * (r.outcome - blue)


def hgf3(rows, omega, zeta, omega_3=None):
    """Without `omega_3`, there is no third level."""
    m2, v2, m3, v3 = 0, 1, 0 if omega_3 is None else 1, 1
    for r in rows:
        yield either(zeta * m2, r.y)
        p, step = logistic(m2), exp(m3 + omega)
        prior = v2 + step
        v2 = 1 / (1 / prior + p * (1 - p))
        m2 += (change := v2 * (r.u - p))
        if omega_3 is not None:
            w, error = step / prior, (v2 + change**2) / prior - 1
            v3 = 1 / (1 / (v3 + exp(omega_3)) + w * (w + (2 * w - 1) * error) / 2)
            m3 += v3 * w * error / 2


hgf2 = hgf3
