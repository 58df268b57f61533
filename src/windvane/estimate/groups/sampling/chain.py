"""A stretch of one chain. It depends only on its arguments, so it can run anywhere, or again.

Each draw begins with rounds in which everyone jumps to one of several particles and the group is
redrawn given the people. That is slow for what the data say little about. So each person then
takes one part F_k of their surrogate F, by its share of F where they are, which leaves them the
likelihood L F_k / F. As that is nearly normal, the group can carry them along (see `conditioning`).
The people, each accepted or refused alone, and then the group follow Hamiltonian paths, with
gradients by differences, which fill the lanes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from windvane._jit import Floats, Floats2, Floats3
from windvane._jit.lanes import WIDTH
from windvane.estimate.groups.design import Mask
from windvane.estimate.groups.population import Population
from windvane.estimate.groups.sampling import jumps
from windvane.estimate.groups.sampling.centred import Centred
from windvane.estimate.groups.sampling.conditioning import Conditioned, times
from windvane.estimate.groups.sampling.surrogates import PARTS
from windvane.estimate.steps import Arrays

_NUDGE, _STEEPEST = 1e-5, 1e4
_ACCEPTED = 0.75  # the share of paths that warming up aims for
_LONGEST = 1.1  # step, in standard deviations
_DIVERGED = 50  # nats


class _People(NamedTuple):
    """Everyone's place under some group, `[person, ...]`."""

    e: Floats2
    u: Floats2
    w: Floats2
    scores: Floats  # ln L
    guessing: Floats  # the probability of responding at random
    densities: Floats  # ln (L F_k / F) - u . u / 2
    by_w: Floats2  # the gradient of the first term
    by_e: Floats2  # and of both


class _Chain:
    def __init__(
        self, population: Population, tuning: Arrays, state: Arrays, rng: np.random.Generator
    ) -> None:
        self.population, self.tuning, self.rng = population, tuning, rng
        self.score, self.centred = population.log_likelihoods(), Centred(population, rng)
        self.tails, self.steps, self.gain = state["tails"].copy(), state["steps"].copy(), 0.0
        self.u, self.parts = state["deviations"], [tuning[name] for name in PARTS]
        self.everyone = np.arange(len(self.u))
        self.nudges = _NUDGE * np.eye(self.u.shape[1] + 1, self.u.shape[1], -1)[:, None]
        self._place(state["positions"])
        self.scores = self.score((self.at.centres + times(self.roots, self.u))[None])[0]

    def _place(self, position: Floats) -> None:
        self.position, self.group = position, self.population.unpack(position)
        self.at = self.population.distribution(self.group, self.tails)
        self.roots: Floats3 = self.at.roots

    def _particles(self, count: int) -> tuple[Floats3, Floats2, Floats2]:
        """The u, ln L and log weights of so many new ones, after those of the present place."""
        at, rng = self.at, self.rng
        u, w, weights = jumps.particles(self.tuning, at.centres, self.roots, self.u, count, rng)
        scores = np.vstack([self.scores, self.score(w[1:])])
        return u, scores, weights + self.population.mixed(scores, self.group.guessing)

    def jump(self) -> Floats:
        """Move the people and then the group. Returns the marginals of the group that it left."""
        u, scores, weights = self._particles(WIDTH)
        chosen = jumps.leave_first(weights, self.rng), self.everyone
        self.u, self.scores = u[chosen], scores[chosen]
        self.centred.redraw(self.group, self.at, self.u, self.tails)
        self._place(self.population.pack(self.group))
        return jumps.log_sum(weights) - np.log(len(weights))

    def cross(self, sides: Floats3, entry: int, divide: float) -> None:
        """Propose the matching group on the other side of a divide, with everyone drawn afresh.

        `sides[side]` has each entry's mean and standard deviation. This reaches a second mode.
        """
        signs = self.population.signs(position := self.position)
        side = int(position[entry] * signs[entry] > divide)
        (mean, scale), (far_mean, far_scale) = sides[side], sides[1 - side]
        far = far_mean + (position * signs - mean) * far_scale / scale
        if (far[entry] > divide) == side or (self.population.signs(far) < 0).any():
            return
        before = jumps.log_sum(self._particles(2 * WIDTH - 1)[2]).sum()
        self._place(far * signs)
        u, scores, weights = (each[1:] for each in self._particles(2 * WIDTH))
        priors = self.population.log_prior(np.array([position, self.position]))[0].sum(axis=1)
        after = jumps.log_sum(weights).sum() + np.log(far_scale / scale).sum()
        if before + priors[0] - after - priors[1] < self.rng.exponential():
            chosen = jumps.pick(weights, self.rng)[0], self.everyone
            self.u, self.scores = u[chosen], scores[chosen]
        else:
            self._place(position)

    def _surrogate(self, w: Floats2) -> tuple[Floats2, Floats3]:
        """The ln of each part `[part, person]`, and its gradient `[person, part, d]`."""
        curvatures, pulls, heights = self.parts
        slopes = pulls - (curvatures @ w[:, None, :, None])[..., 0]
        return (heights + times(pulls + slopes, w) / 2).T, slopes

    def _people(self, normals: Conditioned, e: Floats2) -> _People:
        w = self.at.centres + times(self.roots, u := normals.u_of(e))
        around = self.score(w + self.nudges)
        slopes = ((around[1:] - around[0]).T / _NUDGE).clip(-_STEEPEST, _STEEPEST)
        mixed = self.population.mixed(around[0], self.group.guessing)
        guessing = np.zeros(len(e))
        if self.population.options.mixture:
            guessing = expit(self.group.guessing + self.population.at_random - around[0])
        logs, by_part = self._surrogate(w)
        logs -= jumps.log_sum(logs)
        by_w = slopes * (1 - guessing)[:, None] + by_part[self.part]
        by_w -= times(by_part.mT, np.exp(logs.T))
        by_e = times(normals.whiteners, times(self.roots.mT, by_w) - u)
        densities = mixed + logs.T[self.part] - (u**2).sum(axis=1) / 2
        return _People(e, u, w, around[0], guessing, densities, by_w, by_e)

    def _whole(self, normals: Conditioned, people: _People) -> tuple[float, Floats]:
        """The log density, and its gradient by the position."""
        by_shape = normals.pull_back(people.e, people.u, people.by_w, people.by_e)
        by_odds = (people.guessing - expit(self.group.guessing)).sum()
        prior, gradient = self.population.log_prior(self.position)
        gradient += self.population.pull_back(self.group, self.at, *by_shape, by_odds)
        return prior.sum() + people.densities.sum() + normals.log_volumes.sum(), gradient

    def _accepts(self, who: slice, log_ratios: Floats) -> Mask:
        """Metropolis's test, to which the steps adapt. NaN is refused."""
        chances = np.fmax(np.exp(np.minimum(log_ratios, 0)), 0)
        growth = np.exp(self.gain * (chances - _ACCEPTED))
        self.steps[who] = (self.steps[who] * growth).clip(1e-3, _LONGEST)
        return self.rng.random(len(chances)) < chances

    def _move_people(self, normals: Conditioned, start: _People, leaps: int) -> _People:
        """e turns exactly under its standard normal, between kicks from what that leaves out."""
        steps = np.minimum(self.steps[:-1, None] * self.rng.uniform(0.6, 1.3), 2 / leaps)
        now, momenta = start, self.rng.standard_normal(start.e.shape)
        before, cos, sin = (
            start.densities - (momenta**2).sum(axis=1) / 2,
            np.cos(steps),
            np.sin(steps),
        )
        for _ in range(leaps):
            momenta += steps / 2 * (now.by_e + now.e)
            e, momenta = cos * now.e + sin * momenta, cos * momenta - sin * now.e
            now = self._people(normals, e)
            momenta += steps / 2 * (now.by_e + e)
        refused = ~self._accepts(slice(-1), now.densities - (momenta**2).sum(axis=1) / 2 - before)
        for new, old in zip(now, start, strict=True):
            new[refused] = old[refused]
        return now

    def glide(self) -> tuple[_People, list[Floats]]:
        """Both paths. Returns where they end, and the group's gradients on the way."""
        metric, leaps = self.tuning["metric"], int(self.tuning["leaps"])
        logs = self._surrogate(self.at.centres + times(self.roots, self.u))[0]
        self.part = self.everyone, jumps.pick(logs, self.rng)[0]
        chosen = self.parts[0][self.part], self.parts[1][self.part]
        normals = Conditioned(*chosen, self.at.centres, self.roots)
        start = self._people(normals, normals.e_of(self.u))
        start = people = self._move_people(normals, start, leaps - 2)
        position, momentum = self.position, self.rng.standard_normal(len(metric))
        step, (density, gradient) = (
            self.steps[-1] * self.rng.uniform(0.6, 1.3),
            self._whole(normals, start),
        )
        before, gradients, log_ratio = density - momentum @ momentum / 2, [gradient], 0.0
        for _ in range(leaps):
            momentum += step / 2 * (gradient @ metric)
            self._place(self.position + step * (metric @ momentum))
            normals = Conditioned(*chosen, self.at.centres, self.roots)
            if not np.abs(self.roots).max() < 1e3:  # the prior is 0 there, and the algebra fails
                log_ratio = -np.inf
                break
            density, gradient = self._whole(normals, people := self._people(normals, start.e))
            momentum += step / 2 * (gradient @ metric)
            gradients.append(gradient)
            if not (log_ratio := float(density - momentum @ momentum / 2 - before)) > -_DIVERGED:
                break
        if not self._accepts(slice(-1, None), np.array([log_ratio]))[0]:
            people, gradients = start, gradients[:1]
            self._place(position)
        self.u, self.scores = people.u, people.scores
        return people, gradients


def run_segment(
    population: Population, tuning: Arrays, state: Arrays, seeds: tuple[int, ...], draws: int,
    warming: bool = False,
) -> Arrays:  # fmt: skip
    """The chain's next state, and its draws as `drawn_positions` and so on.

    While `warming`, its steps adapt, and it also keeps everyone's w and the gradients.
    """
    chain = _Chain(population, tuning, state, np.random.default_rng(seeds))
    rows, gradients, guessing = [], [], np.zeros((1, len(chain.u)))
    with np.errstate(all="ignore"):  # a path that overflows is refused
        for draw in range(draws):
            chain.gain = warming * 1.5 / np.sqrt(2 + draw)
            people, met = chain.glide()
            guessing += people.guessing
            row = {"positions": chain.position, "deviations": chain.u.astype(np.float32)}
            row |= {"tails": chain.tails.astype(np.float32), "marginals": chain.jump()}
            for _ in range(int(tuning["rounds"]) - 1):
                chain.jump()
            if "sides" in tuning:
                chain.cross(tuning["sides"], int(tuning["entry"]), float(tuning["divide"]))
            if warming:
                row |= {"places": people.w, "slopes": people.by_w}
                gradients += met * (4 * draw >= draws)
            rows.append(row)
    return {f"drawn_{name}": np.array([row[name] for row in rows]) for name in rows[0]} | {
        "drawn_guessing": guessing,
        "drawn_gradients": np.array(gradients),
        "positions": chain.position,
        "deviations": chain.u,
        "tails": chain.tails,
        "steps": chain.steps,
    }
