"""The group's density with the people integrated out, under surrogates for their likelihoods.

A surrogate F is a sum of parts exp(height + pull . w - w . curvature . w / 2), one in each lane.
With w = centre + D v, D = diag(sigma) and v ~ Normal(0, R), a part times that density is a normal
with a mass, for any spread down to 0:

    A = inverse(R) + D curvature D,   slope = pull - curvature centre,   mean = inverse(A) D slope
    ln mass = ln part(centre) + (slope . D mean - ln det A - ln det R) / 2

Each part has a particle, with a standard score e in its normal. The sum over parts of mass times
L / F at the particle is an unbiased estimate of the person's true marginal likelihood.
"""

import math
from collections.abc import Mapping

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Floats4, Ints, Ints2, Struct, entry, kernel
from windvane._jit.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    exp,
    largest,
    load,
    log,
    splat,
    store,
    total,
)
from windvane._maths import fill, take_exponentials
from windvane.estimate.groups.population import Batch, Population

SURROGATES = ("curvatures", "pulls", "heights")


class Marginal(Struct):
    """An entry is a place in the group's position, or -1 where there is nothing."""

    terms: Ints2  # [term, (person * d + coefficient, its entry, that of its unit)]
    loadings: Floats  # [term]
    ratio_terms: Ints2  # likewise for the logarithms of the spreads' ratios, which have no unit
    ratio_loadings: Floats
    spread_entries: Ints  # [d]
    partial_entries: Ints2  # [d, d]
    guessing_entry: int
    prior: Floats2  # [(mean, scale, shape), entry], as `Population.prior` has it
    at_random: Floats  # [person]

    curvatures: Floats4  # [person, d, d, part]
    pulls: Floats3  # [person, d, part]
    heights: Floats2  # [person, part]

    centres: Floats  # [person * d]: scratch, as are the rest
    ratios: Floats
    by_centres: Floats
    by_log_ratios: Floats
    spreads: Floats  # [d]
    factor: Floats2  # [d, d]: of R
    whitener: Floats2  # its inverse
    precision: Floats2
    product: Floats2
    log_volume: float
    sigma: Floats2  # [d, part]
    slopes: Floats2
    means: Floats2
    work: Floats2
    root: Floats3  # [d, d, part]: the inverse of A's Cholesky factor
    scatter: Floats3


def marginal_of(population: Population, surrogates: Mapping[str, Batch]) -> Marginal:
    """For one thread."""
    (slope, parameter), design = population.coefficients, population.design
    people, size = len(population.trials), len(slope)
    count = len(population.prior[0])
    effects, spreads, ratios, units, partials, guessing = (
        part.astype(np.int64) - 1 for part in population.unpack(np.arange(1.0, count + 1))
    )
    units = np.vstack([units, np.full(effects.shape[1], -1)])[design.cluster_of]

    def sparse(loadings: Floats3, *entries: Ints2) -> tuple[Ints2, Floats]:
        person, axis, term = found = np.nonzero(loadings * (entries[0].T >= 0))
        columns = person * size + axis, *(each[term, axis] for each in entries)
        return np.column_stack(columns).copy(order="C"), loadings[found]

    made = Marginal(
        spread_entries=spreads.ravel()[population.spread_of],
        partial_entries=np.pad(partials, (0, size - len(partials)), constant_values=-1),
        guessing_entry=guessing[0],
        prior=np.array(population.prior),
        at_random=population.at_random.copy() if population.options.mixture else np.zeros(people),
        spreads=np.zeros(size),
        **{name: np.array(surrogates[name], order="C") for name in SURROGATES},
    )
    made.terms, made.loadings = sparse(
        design.loadings[:, slope], effects[:, parameter], units[:, parameter]
    )
    made.ratio_terms, made.ratio_loadings = sparse(
        design.level_of[:, None].repeat(size, axis=1), ratios[:, population.spread_of]
    )
    made.centres, made.ratios, made.by_centres, made.by_log_ratios = np.zeros((4, people * size))
    made.factor, made.whitener, made.precision, made.product = np.zeros((4, size, size))
    made.sigma, made.slopes, made.means, made.work = aligned_zeros(4, size, WIDTH)
    made.root, made.scatter = aligned_zeros(2, size, size, WIDTH)
    return made


@kernel
def _value(position: Floats, entry: int, otherwise: float) -> float:
    return position[entry] if entry >= 0 else otherwise


@kernel
def _place(m: Marginal, position: Floats) -> None:
    """As `Population.distribution`."""
    fill(m.centres, 0.0)
    fill(m.ratios, 0.0)
    for t in range(len(m.terms)):
        unit = _value(position, m.terms[t, 2], 1.0)
        m.centres[m.terms[t, 0]] += m.loadings[t] * position[m.terms[t, 1]] * unit
    for t in range(len(m.ratio_terms)):
        m.ratios[m.ratio_terms[t, 0]] += m.ratio_loadings[t] * position[m.ratio_terms[t, 1]]
    take_exponentials(m.ratios, 0.0)
    size, factor, whitener, volume = len(m.spreads), m.factor, m.whitener, 0.0
    for a in range(size):
        m.spreads[a], left = _value(position, m.spread_entries[a], 0.0), 1.0
        for b in range(a):
            growth = math.exp(_value(position, m.partial_entries[a, b], 0.0))
            left /= (growth + 1.0 / growth) / 2.0
            factor[a, b] = left * (growth - 1.0 / growth) / 2.0
        factor[a, a], whitener[a, a] = left, 1.0 / left
        volume += math.log(left)
        for b in range(a):
            value = 0.0
            for c in range(b, a):
                value -= factor[a, c] * whitener[c, b]
            whitener[a, b] = value / left
    m.log_volume = volume
    for a in range(size):
        for b in range(a + 1):
            value = 0.0
            for c in range(a, size):
                value += whitener[c, a] * whitener[c, b]
            m.precision[a, b] = value


@kernel
def _condition(m: Marginal, person: int, tails: Lanes) -> Lanes:
    """The parts' log masses. It leaves their `sigma`, `slopes`, `means` and `root`."""
    size, root, work = len(m.spreads), m.root, m.work
    curvature, centre = m.curvatures[person], m.centres[person * size :]
    twice, volume = splat(0.0), splat(1.0)
    for a in range(size):
        sigma = tails * (m.ratios[person * size + a] * m.spreads[a])
        slope = pull = load(m.pulls[person], a)
        for b in range(size):
            slope -= load(curvature, a * size + b) * centre[b]
        twice += (pull + slope) * centre[a]
        store(m.sigma, a, sigma)
        store(m.slopes, a, slope)
        # This row of the Cholesky factor is `root` so far times this row of A.
        for b in range(a + 1):
            bent = sigma * load(curvature, a * size + b) * load(m.sigma, b)
            store(work, b, bent + m.precision[a, b])
        left = load(work, a)
        for b in range(a - 1, -1, -1):
            value = splat(0.0)
            for c in range(b + 1):
                value += load(root, b * size + c) * load(work, c)
            store(work, b, value)
            left -= value * value
        inverse = 1.0 / math.sqrt(left)
        store(root, a * size + a, inverse)
        offset = inverse * sigma * slope
        for b in range(a):
            value = splat(0.0)
            for c in range(b, a):
                value -= load(work, c) * load(root, c * size + b)
            store(root, a * size + b, value * inverse)
            offset += value * inverse * load(m.sigma, b) * load(m.slopes, b)
        store(m.means, a, splat(0.0))
        for b in range(a + 1):
            store(m.means, b, load(m.means, b) + load(root, a * size + b) * offset)
        twice, volume = twice + offset * offset, volume * inverse
    return load(m.heights, person) + twice * 0.5 + log(volume) - m.log_volume


@entry
def locate(
    m: Marginal, positions: Floats2, tails: Floats3, e: Floats4, v: Floats4, w: Floats4,
    logs: Floats4, by_v: bool,
) -> None:  # fmt: skip
    """From `e[draw, person, d, part]` fill `v`, or the other way about; and `w`.

    `logs[draw, :, person, part]` gets the part's log mass, ln F at its particle, and e . e.
    """
    size = len(m.spreads)
    for draw in range(len(positions)):
        _place(m, positions[draw])
        for person in range(len(m.heights)):
            store(logs[draw, 0], person, _condition(m, person, load(tails[draw], person)))
            scores, deviations, squares = e[draw, person], v[draw, person], splat(0.0)
            for a in range(size - 1, -1, -1):
                rest, scale = load(m.means, a), load(m.root, a * size + a)
                for b in range(a + 1, size):
                    rest += load(m.root, b * size + a) * load(scores, b)
                if by_v:
                    store(scores, a, (load(deviations, a) - rest) / scale)
                else:
                    store(deviations, a, rest + scale * load(scores, a))
                centre = m.centres[person * size + a]
                store(w[draw, person], a, centre + load(m.sigma, a) * load(deviations, a))
                squares += load(scores, a) * load(scores, a)
            store(logs[draw, 2], person, squares)
            for part in range(WIDTH):
                logs[draw, 1, person, part] = _surrogate(m, person, w[draw, person], part)


@kernel
def _surrogate(m: Marginal, person: int, w: Floats2, part: int) -> float:
    parts, curvature, size = load(m.heights, person), m.curvatures[person], len(w)
    for a in range(size):
        slope = load(m.pulls[person], a) - load(curvature, a * size + a) * (w[a, part] / 2.0)
        for b in range(a):
            slope -= load(curvature, a * size + b) * w[b, part]
        parts += slope * w[a, part]
    top = largest(parts)
    return top + math.log(total(exp(parts - top)))


@kernel
def log_density(
    m: Marginal, position: Floats, tails: Floats2, offsets: Floats2, gradient: Floats
) -> float:
    """Of the position, but for a constant, if each part's log mass is raised by its offset."""
    _place(m, position)
    density, members = _log_prior(m, position, gradient), 0.0
    log_odds = _value(position, m.guessing_entry, -math.inf)
    for row in range(m.scatter.size // WIDTH):
        store(m.scatter, row, splat(0.0))
    for person in range(len(m.heights)):
        masses = _condition(m, person, load(tails, person)) + load(offsets, person)
        guess = log_odds + m.at_random[person]
        top = max(largest(masses), guess)
        shares = exp(masses - top)
        whole = total(shares) + (math.exp(guess - top) if m.guessing_entry >= 0 else 0.0)
        density += top + math.log(whole)
        members += total(shares) / whole
        _add_person(m, person, shares * (1.0 / whole), load(tails, person), gradient)
    if m.guessing_entry >= 0:
        people, odds = len(m.heights), math.exp(log_odds)
        density -= people * math.log(1.0 + odds)
        gradient[m.guessing_entry] += people / (1.0 + odds) - members
    for t in range(len(m.terms)):
        pull, unit = m.loadings[t] * m.by_centres[m.terms[t, 0]], m.terms[t, 2]
        gradient[m.terms[t, 1]] += pull * _value(position, unit, 1.0)
        if unit >= 0:
            gradient[unit] += pull * position[m.terms[t, 1]]
    for t in range(len(m.ratio_terms)):
        gradient[m.ratio_terms[t, 1]] += m.ratio_loadings[t] * m.by_log_ratios[m.ratio_terms[t, 0]]
    _add_partials(m, members, gradient)
    return density


@kernel
def _log_prior(m: Marginal, position: Floats, gradient: Floats) -> float:
    """As `Population.log_prior`. It starts the gradient."""
    density = 0.0
    for i in range(len(position)):
        shape = m.prior[2, i]
        if shape > 0.0:
            growth = math.exp(position[i])
            density -= 2.0 * shape * math.log(growth + 1.0 / growth)
            gradient[i] = -2.0 * shape * (growth - 1.0 / growth) / (growth + 1.0 / growth)
        else:
            score = (position[i] - m.prior[0, i]) / m.prior[1, i]
            density, gradient[i] = density - score * score / 2.0, -score / m.prior[1, i]
    return density


@kernel
def _add_person(m: Marginal, person: int, shares: Lanes, tails: Lanes, gradient: Floats) -> None:
    """With g = slope - curvature D mean, and V = inverse(A), a log mass has the derivatives:

    by the centre, g;   by sigma, g mean - diag(curvature D V);   by inverse(R), (R - E[v v']) / 2
    """
    size, curvature, spread = len(m.spreads), m.curvatures[person], m.work
    for a in range(size):
        store(spread, a, splat(0.0))
        for b in range(a + 1):
            variance = splat(0.0)
            for c in range(a, size):
                variance += load(m.root, c * size + a) * load(m.root, c * size + b)
            square = variance + load(m.means, a) * load(m.means, b)
            store(m.scatter, a * size + b, load(m.scatter, a * size + b) + shares * square)
            bent = load(curvature, a * size + b) * variance
            store(spread, a, load(spread, a) + bent * load(m.sigma, b))
            if b < a:
                store(spread, b, load(spread, b) + bent * load(m.sigma, a))
    for a in range(size):
        slope, cell = load(m.slopes, a), person * size + a
        for b in range(size):
            slope -= load(curvature, a * size + b) * (load(m.sigma, b) * load(m.means, b))
        pull = m.ratios[cell] * total(shares * tails * (slope * load(m.means, a) - load(spread, a)))
        m.by_centres[cell], m.by_log_ratios[cell] = total(shares * slope), pull * m.spreads[a]
        if m.spread_entries[a] >= 0:
            gradient[m.spread_entries[a]] += pull


@kernel
def _add_partials(m: Marginal, members: float, gradient: Floats) -> None:
    """The derivative by R's factor is (inverse(R) scatter - members I) whitener'."""
    size, product = len(m.spreads), m.product
    for a in range(size):
        for b in range(size):
            lanes = splat(0.0)
            for c in range(size):
                precision = m.precision[max(a, c), min(a, c)]
                lanes += load(m.scatter, max(b, c) * size + min(b, c)) * precision
            product[a, b] = total(lanes) - (members if a == b else 0.0)
        later, left = 0.0, m.factor[a, a]
        for b in range(a, -1, -1):
            by_factor = 0.0
            for c in range(b + 1):
                by_factor += product[a, c] * m.whitener[b, c]
            if m.partial_entries[a, b] >= 0:
                before = math.sqrt(left * left + m.factor[a, b] ** 2)
                change = by_factor * left * left - m.factor[a, b] * later
                gradient[m.partial_entries[a, b]] += change / before
                left = before
            later += by_factor * m.factor[a, b]
