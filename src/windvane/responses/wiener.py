"""The first passage of a Wiener process with unit noise, to the lower of two boundaries.

It has the `drift` v, the boundaries 0 and a, and starts at w a. For the upper boundary, give -v and
1 - w. With u = t / a^2 (Navarro and Fuss, 2009, equations 1, 5 and 6):

    f(t) = exp(-v a w - v^2 t / 2) g(u) / a^2
    g(u) = sum_k (w + 2k) exp(-(w + 2k)^2 / 2u) / sqrt(2 pi u^3)
         = pi sum_k k exp(-k^2 pi^2 u / 2) sin(k pi w)
"""

import math

from windvane._jit import inline, kernel
from windvane._jit.lanes import where_positive

_SWITCH = 0.5  # in u. On each side, the terms that are left out are under 1e-13 of the sum.
_STILL = 1e-5  # |v| a, below which the limits for no drift are used


@inline
def _sine_and_cosine(x: float) -> tuple[float, float]:
    """By Taylor's series, for |x| up to pi / 2. Lanes have neither function."""
    sine = cosine = 1.0
    for n in range(20, 0, -2):
        sine = 1.0 - sine * (x * x * (1.0 / (n * (n + 1))))
        cosine = 1.0 - cosine * (x * x * (1.0 / (n * (n - 1))))
    return x * sine, cosine


@kernel
def log_density(time: float, drift: float, boundary: float, start: float) -> float:
    """ln f(time), and minus infinity for a time that is not above 0."""
    u = max(time, 1e-100) / (boundary * boundary)
    early, late, w = min(u, _SWITCH), max(u, _SWITCH), start
    up, down = math.exp(-2.0 * (1.0 + w) / early), math.exp(-2.0 * (1.0 - w) / early)
    both = up * down
    images = w + (w + 2.0) * up + (w - 2.0) * down
    images += both * ((w + 4.0) * up * up + (w - 4.0) * down * down)
    images += both * both * both * (w - 6.0) * down * down * down
    cosine, sine = _sine_and_cosine(math.pi * (0.5 - w))  # of pi w
    third = math.exp(-1.5 * math.pi**2 * late)
    eighth = math.exp(-4.0 * math.pi**2 * late)
    waves = 1.0 + 4.0 * cosine * third + 3.0 * (4.0 * cosine * cosine - 1.0) * eighth
    size = where_positive(
        _SWITCH - u,
        images / math.sqrt(2.0 * math.pi * early * early * early),
        math.pi * sine * waves,
    )
    power = where_positive(_SWITCH - u, -w * w / (2.0 * early), -(math.pi**2) * late / 2.0)
    power -= drift * boundary * w + drift * drift * time / 2.0
    return float(where_positive(time, math.log(size / (boundary * boundary)) + power, -math.inf))


@inline
def _chance_towards(pull: float, start: float) -> float:
    """Of the lower boundary, with the drift -pull / a towards it."""
    steep = max(pull, _STILL)
    return (1.0 - math.exp(-2.0 * steep * (1.0 - start))) / (1.0 - math.exp(-2.0 * steep))


@kernel
def chance(drift: float, boundary: float, start: float) -> float:
    """P(the lower boundary is reached first)."""
    pull = abs(drift) * boundary
    away = 1.0 - _chance_towards(pull, 1.0 - start)
    return float(where_positive(drift, away, _chance_towards(pull, start)))


@inline
def _times_cotangent(x: float) -> float:
    return x * (1.0 + math.exp(-2.0 * x)) / (1.0 - math.exp(-2.0 * x))


@kernel
def mean_time(drift: float, boundary: float, start: float) -> float:
    """E[t | the lower boundary] = (v a coth(v a) - v a (1 - w) coth(v a (1 - w))) / v^2."""
    pull = max(abs(drift) * boundary, 1e-2)
    gap = _times_cotangent(pull) - _times_cotangent(pull * (1.0 - start))
    return gap * boundary * boundary / (pull * pull)


@kernel
def time_at(share: float, drift: float, boundary: float, start: float) -> float:
    """The time by which some share of the passages to the lower boundary have ended.

    Their times do not depend on the drift's sign, so it is taken towards that boundary. Each term
    of the first series integrates to two normal tails, and their sum is bisected in ln u.
    """
    pull, low, high = max(abs(drift) * boundary, _STILL), -16.0, 2.0
    wanted = share * _chance_towards(pull, start)
    for _ in range(30):
        u, ended = math.exp((low + high) / 2.0), 0.0
        for k in range(-12, 13):
            far = abs(start + 2.0 * k)
            if far < pull * u + 9.0 * math.sqrt(u) and pull * (far - start) < 40.0:
                behind = math.erfc((far - pull * u) / math.sqrt(2.0 * u))
                ahead = math.erfc((far + pull * u) / math.sqrt(2.0 * u))
                term = math.exp(pull * (start - far)) * behind
                term += math.exp(pull * (start + far) + math.log(ahead))
                ended += term / 2.0 if k >= 0 else -term / 2.0
        if ended < wanted:
            low = (low + high) / 2.0
        else:
            high = (low + high) / 2.0
    return math.exp(low) * boundary * boundary
