"""Learning cheap surrogates F for people's likelihoods L, from the values that chains have met.

With weights a that make a L the posterior, F descends a divergence between a F and a L, by Adam
(Kingma and Ba, 2015). Its gradient by ln F at a point is (a F)^power - (a L)^power, so unlike a
match of moments it has no noise where F is right. At a power of 1 it is Kullback and Leibler's. A
lower power also heeds points of little weight, which is needed while F is far out. A point counts
for more where F falls short, since a chain sticks there.

The first part is flat. It bounds L / F, and its particles explore.
"""

import math
from typing import NamedTuple

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Struct, entry, kernel
from windvane._jit.lanes import WIDTH, aligned_zeros, exp, largest, load, splat, store, total
from windvane.estimate.groups.population import Batch
from windvane.estimate.groups.sampling.marginal import SURROGATES
from windvane.estimate.groups.sampling.particles import log_sum
from windvane.estimate.search.person import not_negative
from windvane.estimate.steps import Arrays, stacked

LESSON = ("points", "scores", "weights")
_FLAT = 0.02  # the first part's share
_SHORTFALL = 1.5  # nats, beyond which a point is not covered
_MOST_MOVED = 3  # parts, at once
_MARGIN = 2.0  # nats by which a part may peak above the best point that was seen
_BATCH, _STEPS, _RATE = 32, 800, 0.02  # of Adam. To go further would fit the points' noise


class Parts(NamedTuple):
    """Quadratics `[..., part]`, each by its value, slope and curvature at an origin."""

    origins: Batch
    heights: Batch
    slopes: Batch
    curvatures: Batch

    def surrogates(self) -> Arrays:
        """As `Marginal` holds them."""
        pulls = self.slopes + (self.curvatures @ self.origins[..., None])[..., 0]
        heights = self.heights - ((pulls + self.slopes) * self.origins).sum(axis=-1) / 2
        values = np.moveaxis(self.curvatures, -3, -1), pulls.mT, heights
        return dict(zip(SURROGATES, map(np.ascontiguousarray, values), strict=True))


class _Points(NamedTuple):
    w: Floats2
    scores: Floats  # ln L
    weights: Floats  # ln a


def learn(known: Arrays, power: float, seeds: tuple[int, ...]) -> Arrays:
    """Some people's surrogates, from their old ones and `points[person, draw, part, d]`."""
    rng, learned = np.random.default_rng(seeds), []
    for person, w in enumerate(known["points"]):
        order = rng.permutation(len(w) * WIDTH)
        points = _Points(
            *(np.concatenate(known[name][person], dtype=float)[order] for name in LESSON)
        )
        # Copies, since NumPy's rounding depends on how an array lies, which a cluster changes.
        curvatures, pulls, heights = (known[name][person].T.copy() for name in SURROGATES)
        parts, precision = _rearranged(curvatures, pulls, heights, points, power, rng)
        learned.append(_fitted(parts, precision, points, power).surrogates())
    return stacked(learned)


def _rearranged(
    curvatures: Floats3, pulls: Floats2, heights: Floats, points: _Points, power: float,
    rng: np.random.Generator,
) -> tuple[Parts, Floats2]:  # fmt: skip
    """The parts about their points' means, with the least useful moved to where F falls short.

    Also the inverse covariance of all the points.
    """
    (w, scores, weights), size = points, pulls.shape[1]
    logs = heights[:, None] + pulls @ w.T - np.einsum("knd,nd->kn", w @ curvatures, w) / 2
    shares = np.exp(logs - (top := logs.max(axis=0))) + 1e-12
    shortfalls = scores - top - np.log(shares.sum(axis=0)) - _SHORTFALL
    shares, wanted = shares / shares.sum(axis=0), np.exp(weights + scores)
    tempered = wanted**power + 1e-6
    covariance: Floats2 = np.cov(w.T, aweights=tempered, ddof=0) + 1e-8 * np.eye(size)
    precision: Floats2 = np.linalg.inv(covariance).astype(float)
    origins = shares * tempered @ w / (shares @ tempered)[:, None]
    slopes = pulls - (curvatures @ origins[..., None])[..., 0]
    heights = heights + ((pulls + slopes) * origins).sum(axis=1) / 2
    # What would be lost without a part, if the others could stand in for most of it.
    worth = (-np.log1p(-0.9999 * shares) - 0.8 * shares) @ wanted
    gains, typical = wanted * shortfalls.clip(0, 5), curvatures[1:].mean(axis=0) + precision / size
    for part in 1 + np.argsort(worth[1:])[:_MOST_MOVED]:
        if gains.sum() > worth[part]:
            point = rng.choice(len(w), p=gains / gains.sum())
            origins[part], heights[part] = w[point], scores[point] - 0.5
            slopes[part], curvatures[part], gaps = 0, typical, w - w[point]
            gains *= -np.expm1(-(gaps @ typical * gaps).sum(axis=1) / (4 * size))
    heights[0] = np.log(_FLAT * wanted.sum()) - log_sum(weights)
    return Parts(origins, heights, slopes, curvatures), precision


def _fitted(parts: Parts, precision: Floats2, points: _Points, power: float) -> Parts:
    """Each part descends in units in which it is round, and a bend keeps its peak in bounds."""
    size, bends = len(precision), 0.5 / (_MARGIN + (points.scores.max() - parts.heights).clip(0))
    whiteners = np.linalg.cholesky(parts.curvatures + precision).astype(float)
    back, free = np.linalg.inv(whiteners), np.arange(WIDTH, dtype=float).clip(0, 1)

    def bent(slopes: Floats2) -> Floats3:
        return bends[:, None, None] * slopes[:, None] * slopes[..., None]

    rest = not_negative(back @ (parts.curvatures - bent(parts.slopes)) @ back.mT)
    roots = np.linalg.cholesky(rest + 1e-3 * np.eye(size)) * free[:, None, None]
    triangle = slice(None), *np.triu_indices(size)[::-1]
    fit = _Fit(points=points.w, scores=points.scores, weights=points.weights, power=power)
    fit.free, fit.bends, fit.origins = free, bends, parts.origins.T.copy()
    fit.whiteners = whiteners[triangle].T.copy()
    rows = np.column_stack(
        [parts.heights, (back @ parts.slopes[..., None])[..., 0], roots[triangle]]
    )
    fit.values, fit.gradient, fit.mean, fit.square = aligned_zeros(4, *rows.T.shape)
    fit.values[:], (fit.y, fit.z) = rows.T, aligned_zeros(2, size, WIDTH)
    _descend(fit)
    heights, slopes, roots[triangle] = np.split(fit.values.T, [1, 1 + size], axis=1)
    slopes, roots = (whiteners @ slopes[..., None])[..., 0], whiteners @ roots
    return Parts(parts.origins, heights[:, 0], slopes, roots @ roots.mT + bent(slopes))


class _Fit(Struct):
    """With y = (point - origin) whitener and t = slope . y, the logarithm of a part is:

    height + t - (bend t^2 + |y root|^2) / 2

    Both matrices are lower triangles, column by column. The last axis is the parts'.
    """

    points: Floats2
    scores: Floats
    weights: Floats
    power: float
    free: Floats  # 1, but 0 for the flat part
    bends: Floats
    origins: Floats2
    whiteners: Floats2
    values: Floats2  # the height, the slopes and the root
    gradient: Floats2  # scratch, as are the rest
    mean: Floats2
    square: Floats2
    y: Floats2
    z: Floats2


@kernel
def _multiply(target: Floats2, source: Floats2, triangle: Floats2) -> None:
    row = 0
    for a in range(len(source)):
        value = splat(0.0)
        for b in range(a, len(source)):
            value += load(triangle, row) * load(source, b)
            row += 1
        store(target, a, value)


@kernel
def _add_gradient(fit: _Fit, point: int) -> None:
    size, values, gradient = len(fit.origins), fit.values, fit.gradient
    for a in range(size):
        store(fit.z, a, fit.points[point, a] - load(fit.origins, a))
    _multiply(fit.y, fit.z, fit.whiteners)
    _multiply(fit.z, fit.y, values[1 + size :])
    rise, squares = splat(0.0), splat(0.0)
    for a in range(size):
        rise += load(values, 1 + a) * load(fit.y, a)
        squares += load(fit.z, a) * load(fit.z, a)
    bent = rise * load(fit.bends, 0)
    logs = load(values, 0) + rise - (bent * rise + squares) * 0.5
    top = largest(logs)
    shares = exp(logs - top)
    whole = total(shares)
    found = math.exp(fit.power * min(fit.weights[point] + top + math.log(whole), 1.0))
    wanted = math.exp(fit.power * (fit.weights[point] + fit.scores[point]))
    emphasis = min(1.0 + math.sqrt(wanted / (found + 1e-300)), 10.0)
    error, row = shares * (emphasis * (found - wanted) / whole), 1 + size
    store(gradient, 0, load(gradient, 0) + error)
    for a in range(size):
        store(gradient, 1 + a, load(gradient, 1 + a) + error * (1.0 - bent) * load(fit.y, a))
        by_z = error * load(fit.z, a)
        for b in range(a, size):
            store(gradient, row, load(gradient, row) - by_z * load(fit.y, b))
            row += 1


@entry
def _descend(fit: _Fit) -> None:
    point = 0
    for step in range(_STEPS):
        for _ in range(_BATCH):
            _add_gradient(fit, point)
            point = point + 1 if point + 1 < len(fit.points) else 0
        rates = load(fit.free, 0) * (_RATE * (1.0 - step / _STEPS))
        memory = min(step / (step + 1.0), 0.99)
        for row in range(len(fit.values)):
            slope = load(fit.gradient, row)
            mean = load(fit.mean, row) * 0.8 + slope * 0.2
            square = load(fit.square, row) * memory + slope * slope * (1.0 - memory)
            change = rates * mean / (math.sqrt(square) + 1e-6)
            store(fit.values, row, load(fit.values, row) - change)
            store(fit.mean, row, mean)
            store(fit.square, row, square)
            store(fit.gradient, row, splat(0.0))
