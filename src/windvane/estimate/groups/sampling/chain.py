"""A stretch of one chain. It depends only on its arguments, so it can run anywhere, or again.

The chain is over the group and everyone's particles, and is exact whatever the surrogates are
(Andrieu, Doucet and Holenstein, 2010). A draw scores each person's particles twice:

1. The group walks far under the surrogates, with the particles' standard scores held, and the true
   likelihood accepts or refuses where it ends (Liu, 2001, on surrogate transitions). As the
   particles move smoothly, that test is no harder for more people (Deligiannidis and others, 2018).
2. Each person keeps one particle by its weight, which is their draw, and the others are renewed.
   The one that is kept tries a small random step.

A particle with a large L / F would have every walk refused. So L is split into min(L, c F) and the
excess. A person who falls in the excess is tethered for that walk: they have only that particle,
and a made-up measurement of it, which keeps it nearly where it is.

The posterior mean of 1 / a person's estimated marginal is exactly 1 / p(responses | the others).
"""

import contextlib
from collections.abc import Iterator

import numpy as np
from scipy.special import log_expit

from windvane._jit import Floats, Floats2, Ints
from windvane._jit.lanes import WIDTH
from windvane._maths import Stream
from windvane.estimate.groups.population import TAIL_FREEDOM, Population, factor_of
from windvane.estimate.groups.sampling.marginal import marginal_of
from windvane.estimate.groups.sampling.particles import (
    Particles,
    fresh,
    log_sum,
    particles_at,
    pick,
)
from windvane.estimate.groups.sampling.paths import Walker, walk
from windvane.estimate.steps import Arrays, stacked

STATE = ("positions", "v", "tails", "placed", "step", "duration")
LONGEST_WALK = 25.0  # in the metric's standard deviations
_ACCEPTED = 0.25  # the share of walks below which they are shortened
_LOG_EXCESS = 0.8  # ln c
_TETHER = 10.0, 100.0  # a measurement's precision is between so many times the person's
_HOPELESS = 30.0  # nats below the surrogate: such particles, if impossible, must not be believed
_Places = tuple[Ints, Ints]  # some people, and a part of each


class _Chain:
    def __init__(
        self, population: Population, tuning: Arrays, state: Arrays, rng: np.random.Generator
    ) -> None:
        self.population, self.rng, self.score = population, rng, population.log_likelihoods()
        self.position, self.duration, self.gain = state["positions"], float(state["duration"]), 0.0
        self.marginal = marginal_of(population, tuning)
        spreads = population.model._space.prior.spread[population.coefficients[1]]
        self.precisions = self.marginal.curvatures.mean(axis=3) + np.diag(spreads**-2.0)
        self.roots = np.linalg.cholesky(self.precisions)
        self.walker = walker = Walker(
            marginal=self.marginal,
            stream=Stream(position=rng.integers(2**63)),
            metric=np.ascontiguousarray(tuning["metric"]),
            step=float(state["step"]),
        )
        scratch = np.zeros((5, len(self.position)))
        walker.position, walker.gradient, walker.tried, walker.slope, walker.momentum = scratch
        self.now = self._around(state["v"], state["tails"], np.flatnonzero(state["placed"]))
        self.ratios = self._ratios(self.now)

    def _around(self, v: Floats2, tails: Floats, who: Ints) -> Particles:
        """New particles, and each person's old one in a part that is drawn by its share of F."""
        m, widened = self.marginal, (each[..., None].repeat(WIDTH, -1) for each in (tails, v))
        old = particles_at(m, self.position, *widened, by_v=True)
        logs = m.heights + ((m.pulls - (m.curvatures * old.w[:, None]).sum(2) / 2) * old.w).sum(1)
        part, (tails, e) = pick(logs, self.rng)[who], fresh(self.population, tails.shape, self.rng)
        tails[who, part], e[who, :, part] = old.tails[who, part], old.e[who, :, part]
        return particles_at(m, self.position, tails, e)

    def _ratios(self, particles: Particles) -> Floats2:
        """ln L / F."""
        return self.score(particles.w.transpose(2, 0, 1)).T - particles.surrogates

    def _log_odds(self, position: Floats) -> float:
        entry = self.marginal.guessing_entry
        return position[entry] if entry >= 0 else -np.inf

    def _pick(self) -> _Places:
        """A particle of each person who does not respond at random."""
        guess = self._log_odds(self.position) + self.marginal.at_random
        parts = pick(np.column_stack([self.now.masses + self.ratios, guess]), self.rng)
        return (who := np.flatnonzero(parts < WIDTH)), parts[who]

    def _true_over_surrogate(
        self, position: Floats, particles: Particles, ratios: Floats2, tethered: _Places
    ) -> float:
        weights = particles.masses + np.minimum(ratios, _LOG_EXCESS)
        both = log_sum(np.array([weights, particles.masses]))
        true, surrogate = self.population.mixed(both, self._log_odds(position))
        logs, excess = true - surrogate, ratios[tethered]
        logs[tethered[0]] = excess + np.log(-np.expm1(_LOG_EXCESS - excess))
        return logs.sum()

    @contextlib.contextmanager
    def _tethering(self, who: Ints, part: Ints) -> Iterator[Floats2]:
        """Multiply those parts by their measurements' likelihoods. Gives offsets for the walk."""
        m, strength = self.marginal, np.exp(self.rng.uniform(*np.log(_TETHER)))
        before = m.curvatures[who], m.pulls[who], m.at_random[who]
        w, precisions = self.now.w[who, :, part, None], strength * self.precisions[who]
        noise = np.sqrt(strength) * self.roots[who] @ self.rng.standard_normal(w.shape)
        m.curvatures[who, :, :, part] += precisions
        m.pulls[who, :, part] += (precisions @ w + noise)[..., 0]
        offsets = self.now.offsets.copy()
        offsets[who], m.at_random[who], offsets[who, part] = -np.inf, -np.inf, 0
        yield offsets
        m.curvatures[who], m.pulls[who], m.at_random[who] = before

    def walk(self, duration: float, offsets: Floats2) -> Floats:
        """Where the group goes under the surrogates."""
        self.walker.position[:], self.walker.gain = self.position, self.gain / 3
        walk(self.walker, self.now.tails, offsets, duration)
        return self.walker.position.copy()

    def move_group(self) -> float:
        """Returns the share of the people who were tethered."""
        m, rng, tails, (who, part) = self.marginal, self.rng, self.now.tails, self._pick()
        over = self.ratios[who, part] > _LOG_EXCESS + rng.standard_exponential(len(who))
        with self._tethering(*(tethered := (who[over], part[over]))) as offsets:
            e = particles_at(m, self.position, tails, self.now.v, by_v=True).e
            position = self.walk(self.duration * 3.0 ** -rng.random(), offsets)
            v = particles_at(m, position, tails, e).v
        if (position == self.position).all():  # every path was refused
            return over.sum() / len(tails)
        ratios = self._ratios(there := particles_at(m, position, tails, v, by_v=True))
        log_ratio = self._true_over_surrogate(position, there, ratios, tethered)
        log_ratio -= self._true_over_surrogate(self.position, self.now, self.ratios, tethered)
        chance = np.fmax(np.exp(np.minimum(log_ratio, 0)), 0)  # NaN is refused
        self.duration = min(self.duration * np.exp(self.gain * (chance - _ACCEPTED)), LONGEST_WALK)
        if rng.random() < chance:
            self.position, self.now, self.ratios = position, there, ratios
        return over.sum() / len(tails)

    def move_tails(self) -> None:
        """Gibbs's draw of one particle's tail for each person, with its w held."""
        (who, part), tails, v = self._pick(), self.now.tails.copy(), self.now.v.copy()
        partials, size = self.population.unpack(self.position).partials, v.shape[1]
        factor = factor_of(np.pad(partials, (0, size - len(partials))))
        squares = (np.linalg.solve(factor, v[who, :, part].T) ** 2).sum(axis=0)
        squares += TAIL_FREEDOM / tails[who, part] ** 2
        growth = np.sqrt(squares / self.rng.chisquare(TAIL_FREEDOM + size, len(who)))
        tails[who, part] *= growth
        v[who, :, part] /= growth[:, None]
        self.now = particles_at(self.marginal, self.position, tails, v, by_v=True)

    def move_people(self) -> Arrays:
        """Returns the draw. One who responds at random is given the flat part's new particle."""
        old, rng, (who, part) = self.now, self.rng, self._pick()
        (tails, e), kept = fresh(self.population, self.ratios.shape[:1], rng), old.e[who, :, part]
        steps = 2.5 * rng.random((len(who), 1)) / np.sqrt(kept.shape[1])
        e[who, :, part] = tried = kept + steps * rng.standard_normal(kept.shape)
        tails[who, part] = old.tails[who, part]
        ratios = self._ratios(new := particles_at(self.marginal, self.position, tails, e))
        log_ratios = (ratios - self.ratios)[who, part] + (kept**2 - tried**2).sum(axis=1) / 2
        refused = ~(log_ratios > -rng.standard_exponential(len(who)))
        back = who[refused], ..., part[refused]
        for after, before in zip((*new[1:], ratios), (*old[1:], self.ratios), strict=True):
            after[back] = before[back]
        self.now, self.ratios, self.parts = new, ratios, np.full(len(e), WIDTH)
        self.parts[who], log_odds = part, self._log_odds(self.position)
        modelled = log_sum(new.masses + ratios)
        marginals = self.population.mixed(modelled, log_odds)
        return {
            "positions": self.position,
            "people": new.w[np.arange(len(e)), :, self.parts % WIDTH].astype(np.float32),
            "marginals": marginals,
            "modelled": np.exp(log_expit(-log_odds) + modelled - marginals),
        }

    def lesson(self, marginals: Floats) -> Arrays:
        """The particles, with the log weights that their L and their F have in the posterior."""
        now, whole = self.now, marginals - log_expit(-self._log_odds(self.position))
        whole = np.maximum(whole, log_sum(now.masses) - _HOPELESS)
        return {
            "points": now.w.mT.astype(np.float32),
            "scores": (self.ratios + now.surrogates).astype(np.float32),
            "weights": (now.masses - now.surrogates - whole[:, None]).astype(np.float32),
            "gradients": self.walker.gradient.copy(),
        }

    def state(self) -> Arrays:
        """Of each person only the particle that was kept, which suits any other surrogate."""
        kept = np.arange(len(self.parts)), ..., self.parts % WIDTH
        people = self.now.v[kept], self.now.tails[kept], self.parts < WIDTH
        values = self.position, *people, self.walker.step, self.duration
        return dict(zip(STATE, values, strict=True))


def run_segment(
    population: Population, tuning: Arrays, state: Arrays, seeds: tuple[int, ...], draws: int,
    lessons: int = 0, *, exact: bool = True, warming: bool = False,
) -> Arrays:  # fmt: skip
    """The chain's next state, and its draws as `drawn_positions` and so on.

    Args:
        lessons: Of about so many draws it also gives what the surrogates and the metric learn from.
        exact: If not, the group goes wherever the surrogates say, so that poor ones cannot hold it.
        warming: Whether the steps adapt.
    """
    rows, taught, tethered = [], [], 0.0
    with np.errstate(all="ignore"):  # a path that overflows is refused
        chain = _Chain(population, tuning, state, np.random.default_rng(seeds))
        for draw in range(draws):
            chain.gain = warming * 1.5 / np.sqrt(2 + draw)
            if exact:
                tethered += chain.move_group() / draws
                if population.options.heavy_tails:
                    chain.move_tails()
            else:
                chain.position = chain.walk(LONGEST_WALK / 3, chain.now.offsets)
            rows.append(chain.move_people())
            if (draw + 1) * lessons // draws > draw * lessons // draws:
                taught.append(chain.lesson(rows[-1]["marginals"]))
    drawn = {f"drawn_{name}": values for name, values in stacked(rows).items()}
    return chain.state() | drawn | (stacked(taught) if taught else {}) | {"tethered": tethered}
