"""One night's work on one distribution, in time quadratic in its K entries.

With morning counts p and the day's n, a reduced model is a scale s with a subset S of the entries:

    rho_k = s p_k + boost [k in S],   L = sum_k h(rho_k, n_k) - h(sum rho, sum n) + |S| ln odds

where h(x, n) = ln Gamma(x + n) - ln Gamma(x). Given the scale, L is a sum of one gain per entry in
S and a term that depends only on |S|, so the 2^K subsets need not be listed. All is done in logs:
plain symmetric polynomials overflow near K = 1,100.
"""

import math

from windvane._jit import Floats, Floats2, Ints, Struct, inline, kernel
from windvane._maths import fill, softmax
from windvane.errors import Error

AVERAGE, SELECT, WINDOW = range(3)
USUAL_SUBSET = 3.5  # were it half of hundreds of entries, their boosts would drown any habit
MAX_WINDOW_MODELS = 2_000_000
_WINDOW_TOO_WIDE = (
    "Occam's window holds more than 2,000,000 models. Narrow it, lower the inclusion prior, or use "
    "the method 'average', which needs no list of them."
)


class ReducedModels(Struct):
    """A night's settings, with room for the largest distribution."""

    method: int
    scales: Floats
    boost: float
    inclusion: float  # 0 for the default, which goes by the size
    window: float

    size: int  # K: the caller fills that many of `prior` and `seen`
    prior: Floats
    seen: Floats
    result: Floats  # the prior that the night leaves

    gain: Floats  # [entry]: the change in L when it joins S
    by_size: Floats  # [|S|]: the rest of L
    included: Floats2  # [scale, entry]: P(entry in S | scale)
    evidence: Floats  # [scale]
    sums: Floats  # [|S|]: ln e_m
    sizes: Floats  # [|S|]: its probability
    order: Ints  # entries by falling gain
    best_from: Floats  # [k]: the sum of the first k gains in that order
    chosen: Ints
    score: Floats  # [entries chosen]


@inline
def rising(x: float, n: float) -> float:
    """h(x, n) = ln Gamma(x + n) - ln Gamma(x)."""
    return math.lgamma(x + n) - math.lgamma(x) if n != 0.0 else 0.0


@inline
def _log_add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@kernel
def _weigh(reduced: ReducedModels, scale: float) -> None:
    """Fill `gain` and `by_size` for one scale."""
    inclusion = reduced.inclusion or min(0.5, USUAL_SUBSET / reduced.size)
    odds = math.log(inclusion) - math.log1p(-inclusion)
    base = mass = seen = 0.0
    for k in range(reduced.size):
        plain = rising(scale * reduced.prior[k], reduced.seen[k])
        reduced.gain[k] = (
            rising(scale * reduced.prior[k] + reduced.boost, reduced.seen[k]) - plain + odds
        )
        base, mass, seen = base + plain, mass + scale * reduced.prior[k], seen + reduced.seen[k]
    for m in range(reduced.size + 1):
        reduced.by_size[m] = base - rising(mass + reduced.boost * m, seen)


@kernel
def _average(reduced: ReducedModels, included: Floats) -> float:
    """Inclusion probabilities over all subsets. Returns ln Z.

    With e_m the sum of exp(gains) over the subsets of size m, and t = exp(gain_k) e_{m-1} / e_m,

        P(k in S | m) = t (1 - P(k in S | m - 1)),   which is 0 at m = 0 and 1 at m = K.

    t rises with m. Going up while it is below 1, and down while it is above, shrinks any error.
    """
    size, sums, sizes = reduced.size, reduced.sums, reduced.sizes[: reduced.size + 1]
    sums[0] = 0.0
    for k in range(size):
        sums[k + 1] = sums[k] + reduced.gain[k]
        for m in range(k, 0, -1):
            sums[m] = _log_add(sums[m], reduced.gain[k] + sums[m - 1])
    for m in range(size + 1):
        sizes[m] = sums[m] + reduced.by_size[m]
    evidence = softmax(sizes)
    for k in range(size):
        included[k], chance, turn = sizes[size], 0.0, 1
        while turn < size and reduced.gain[k] + sums[turn - 1] <= sums[turn]:
            chance = math.exp(reduced.gain[k] + sums[turn - 1] - sums[turn]) * (1.0 - chance)
            included[k] += sizes[turn] * chance
            turn += 1
        chance = 1.0
        for m in range(size, turn, -1):
            chance = 1.0 - chance * math.exp(sums[m] - sums[m - 1] - reduced.gain[k])
            included[k] += sizes[m - 1] * chance
    return evidence


@kernel
def _rank(reduced: ReducedModels) -> None:
    """Sort the entries by falling gain. The best subset of each size is then a prefix."""
    order, gain = reduced.order, reduced.gain
    for k in range(reduced.size):
        place = k
        while place > 0 and gain[order[place - 1]] < gain[k]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = k
    for k in range(reduced.size):
        reduced.best_from[k + 1] = reduced.best_from[k] + gain[order[k]]


@kernel
def _select(reduced: ReducedModels, included: Floats) -> float:
    """The best subset, the smallest if several tie. Returns its L."""
    _rank(reduced)
    best, best_size = -math.inf, 0
    for m in range(reduced.size + 1):
        if reduced.best_from[m] + reduced.by_size[m] > best + 1e-12:
            best, best_size = reduced.best_from[m] + reduced.by_size[m], m
    for place in range(reduced.size):
        included[reduced.order[place]] = 1.0 if place < best_size else 0.0
    return best


@kernel
def _average_above(reduced: ReducedModels, included: Floats, least: float) -> float:
    """As `_average`, over the subsets whose L is at least `least`, found by branch and bound."""
    _rank(reduced)
    size, chosen, score = reduced.size, reduced.chosen, reduced.score
    fill(included, 0.0)
    mass, models = 0.0, 0
    for wanted in range(size + 1):
        depth, candidate = 0, 0
        score[0] = reduced.by_size[wanted]
        while depth >= 0:
            end = candidate + wanted - depth
            hopeful = end <= size
            hopeful = (
                hopeful
                and score[depth] + reduced.best_from[end] - reduced.best_from[candidate] >= least
            )
            if hopeful and depth < wanted:
                chosen[depth] = candidate
                score[depth + 1] = score[depth] + reduced.gain[reduced.order[candidate]]
                depth, candidate = depth + 1, candidate + 1
                continue
            if hopeful:
                weight = math.exp(score[depth] - least - reduced.window)
                mass, models = mass + weight, models + 1
                if models > MAX_WINDOW_MODELS:
                    raise Error(_WINDOW_TOO_WIDE)
                for i in range(wanted):
                    included[reduced.order[chosen[i]]] += weight
            depth -= 1
            candidate = chosen[max(depth, 0)] + 1
    for k in range(size):
        included[k] = included[k] / mass if mass > 0.0 else 0.0
    return math.log(mass) if mass > 0.0 else -math.inf


@kernel
def average_prior(reduced: ReducedModels) -> None:
    """Fill `result` with the prior rho, averaged over the models that the method keeps."""
    evidence, best = reduced.evidence, 0
    for s in range(len(reduced.scales)):
        _weigh(reduced, reduced.scales[s])
        if reduced.method == AVERAGE:
            evidence[s] = _average(reduced, reduced.included[s])
        else:
            evidence[s] = _select(reduced, reduced.included[s])
        best = s if evidence[s] > evidence[best] + 1e-12 else best
    least = evidence[best] - reduced.window - 1e-9
    for s in range(len(reduced.scales)):
        if reduced.method == SELECT:
            evidence[s] = 0.0 if s == best else -math.inf
        elif reduced.method == WINDOW:
            _weigh(reduced, reduced.scales[s])
            evidence[s] = _average_above(reduced, reduced.included[s], least)
    softmax(evidence)
    for k in range(reduced.size):
        reduced.result[k] = 0.0
        for s in range(len(reduced.scales)):
            rho = reduced.scales[s] * reduced.prior[k] + reduced.boost * reduced.included[s, k]
            reduced.result[k] += evidence[s] * rho
