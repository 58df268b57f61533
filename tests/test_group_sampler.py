"""The group sampler's parts, on a normal likelihood, so that people can be integrated out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from windvane._jit import Floats, Floats2, entry
from windvane.estimate.formula import parse
from windvane.estimate.groups import population as populations
from windvane.estimate.groups import summaries
from windvane.estimate.groups.design import design_of
from windvane.estimate.groups.diagnostics import diagnose
from windvane.estimate.groups.options import GroupOptions
from windvane.estimate.groups.population import Population
from windvane.estimate.groups.sampling import chain, sampler
from windvane.estimate.groups.sampling.marginal import Marginal, log_density, marginal_of
from windvane.estimate.groups.sampling.surrogates import Parts
from windvane.estimate.parameters import Parameter, Space
from windvane.estimate.steps import run_alone

NOISE, PEOPLE = 0.8, 6
GROUP, SITE = np.arange(PEOPLE) % 2, np.arange(PEOPLE) // 2


class Measured:
    """A person's data are their parameters' logits, measured with noise in each of two cells."""

    def __init__(self, names):
        self._space = Space({n: Parameter(0, 1, spread=1, shared=n == "shared") for n in names})

    def likelihood(self, seen, cells):
        return lambda x: -(((special.logit(x)[:, cells] - seen) / NOISE) ** 2) / 2

    def _score_people(self, people, cells):
        def score(x):
            z = special.logit(x)[:, :, cells[0]]
            return -(((z - np.array(people)) / NOISE) ** 2).sum(axis=(2, 3)) / 2

        return score

    def _guessing(self, seen):
        return np.full((1, 1), -4.0)


def population_of(formulas, **options):
    rng = np.random.default_rng(0)
    seen = rng.normal(size=(PEOPLE, 1, 1)) + 0.5 * rng.normal(size=(PEOPLE, 2, len(formulas)))
    people = [
        (2, {"group": [1.0 * g] * 2, "site": [1.0 * s] * 2, "half": [0.0, 1.0]})
        for g, s in zip(GROUP, SITE, strict=True)
    ]
    design = design_of([parse(text, people[0][1]) for text in formulas.values()], people)
    return Population(Measured(formulas), list(seen), design, GroupOptions(**options))


def sampled(population, draws):
    size = len(population.varies)
    alone = {
        "modes": np.zeros((PEOPLE, 4, size)),
        "scores": np.zeros((PEOPLE, 4)),
        "information": np.tile(np.eye(size), (PEOPLE, 4, 1, 1)),
    }
    return run_alone(sampler.sample(population, alone, 0, draws, lambda _: 0, draws))


@pytest.mark.parametrize("spoiled", [False, True])
def test_the_posterior_is_that_of_importance_sampling_from_the_prior(spoiled):
    formulas = {"a": "group", "b": "(1 | site)", "c": "half", "shared": "1"}
    population = population_of(formulas, heavy_tails=True)
    start = sampled(population, 30)
    tuning, draws = start.tuning, 1200 if spoiled else 300
    if spoiled:  # wrong surrogates may cost time, but nothing else
        shifts = np.random.default_rng(2).normal(0.2, 0.4, tuning["pulls"].shape[:2])[..., None]
        pulls = tuning["pulls"] + shifts * (np.arange(8) > 0)
        tuning = tuning | {"pulls": pulls, "heights": tuning["heights"] - 1.5}
    runs = [
        chain.run_segment(population, tuning, s, (1, n), draws) for n, s in enumerate(start.states)
    ]
    assert (runs[0]["tethered"] > 0.15) == spoiled
    found = summaries.quantities(population, np.array([run["drawn_positions"] for run in runs]))

    # The oracle integrates out the effects and the people, and draws the rest from their priors.
    rng, count, seen = np.random.default_rng(1), 12_000, np.array(population.trials)
    spread, (site, slope) = np.abs(rng.normal(size=(count, 3))), np.abs(rng.normal(size=(2, count)))
    ratio, tails = rng.normal(0, 0.5 / np.sqrt(2), count), 4 / rng.chisquare(4, (count, PEOPLE))
    wishart = stats.wishart(2 * 2 + 3 - 1, np.eye(3)).rvs(count, rng)  # its correlations are LKJ(2)
    lengths = np.sqrt(wishart.diagonal(axis1=1, axis2=2))
    correlation = wishart / lengths[:, None] / lengths[:, :, None]
    sigma = spread[:, None] * np.sqrt(tails)[..., None]
    sigma[..., 0] *= np.exp(np.outer(ratio, 2 * GROUP - 1))
    blocks = np.einsum("sik,skl,sil,ij->sikjl", sigma, correlation, sigma, np.eye(PEOPLE))
    covariance = np.zeros((count, PEOPLE, 4, PEOPLE, 4))  # the means of a, b and c, and c's slope
    covariance[:, :, :3, :, :3] = blocks + np.eye(3)[:, None]
    covariance[:, :, 0, :, 0] += np.outer(GROUP, GROUP)
    covariance[:, :, 1, :, 1] += site[:, None, None] ** 2 * (SITE[:, None] == SITE)
    covariance[:, :, 2:, :, 2:] += 0.25  # the effect of half adds half of itself to each
    covariance[:, :, 3, :, 3] += (slope[:, None] ** 2 * tails)[..., None] * np.eye(PEOPLE)
    covariance = covariance.reshape(count, 24, 24) + NOISE**2 / 2 * np.eye(24)
    y = np.column_stack([seen.mean(axis=1)[:, :3], np.diff(seen[..., 2]) / 2]).ravel()
    solved = np.linalg.solve(covariance, y)
    weights = special.softmax(-(solved @ y + np.linalg.slogdet(covariance)[1]) / 2)
    wanted = {
        ("effects", "a", "group[1]"): solved[:, ::4] @ GROUP,
        ("effects", "shared", "Intercept"): np.full(count, seen[..., 3].sum() / (12 + NOISE**2)),
        ("spreads", "a", "Intercept in group[1]"): spread[:, 0] * np.exp(ratio),
        ("spreads", "b", "Intercept"): spread[:, 1],
        ("spreads", "b", "1|site"): site,
        ("spreads", "c", "half"): slope,
        ("correlations", "a", "b"): correlation[:, 0, 1],
        ("correlations", "b", "c"): correlation[:, 1, 2],
    }
    for (table, *key), values in wanted.items():
        draws = found[table][tuple(key)]
        error = draws.std() * np.sqrt(1 / diagnose(draws[..., None])[1][0] + (weights**2).sum())
        assert error < 0.06
        assert draws.mean() == pytest.approx(weights @ values, abs=3.5 * error), key
        if table == "correlations":
            assert (draws**2).mean() == pytest.approx(weights @ values**2, rel=0.2)
    assert ("shared", "Intercept") not in found["spreads"]


def random_surrogates(population, rng):
    size = len(population.spread_of)
    roots = rng.normal(size=(PEOPLE, 8, size, size)) * (np.arange(8) > 0)[:, None, None]
    origins = rng.normal(size=(PEOPLE, 8, size))
    return Parts(origins, rng.normal(size=(PEOPLE, 8)), 0 * origins, roots @ roots.mT / size)


@entry
def density_of(
    m: Marginal, position: Floats, tails: Floats2, offsets: Floats2, gradient: Floats
) -> float:
    return log_density(m, position, tails, offsets, gradient)


def test_the_groups_density_and_gradient_are_those_of_the_normal_integrals():
    formulas = {"a": "group * half", "b": "group + (1 | site)", "c": "1", "shared": "half"}
    population, rng = population_of(formulas, mixture=True), np.random.default_rng(0)
    parts, (tails, offsets) = random_surrogates(population, rng), 1 + rng.random((2, PEOPLE, 8))
    marginal = marginal_of(population, parts.surrogates())

    def wanted(position):
        group = population.unpack(position)
        at = population.distribution(group, np.ones(PEOPLE))
        covariances = (at.roots @ at.roots.mT)[:, None] * tails[..., None, None] ** 2
        widened = np.eye(at.centres.shape[1]) + parts.curvatures @ covariances
        gaps = (parts.origins - at.centres[:, None])[..., None]
        squares = (gaps * np.linalg.solve(widened, parts.curvatures @ gaps)).sum(axis=(2, 3))
        masses = parts.heights + offsets - (squares + np.linalg.slogdet(widened)[1]) / 2
        mixed = population.mixed(special.logsumexp(masses, axis=1), group.guessing)
        return mixed.sum() + population.log_prior(position).sum()

    position = population.draw_position(rng) / 2
    gradient, steps = np.zeros(len(position)), 1e-5 * np.eye(len(position))
    assert density_of(marginal, position, tails, offsets, gradient) == pytest.approx(
        wanted(position)
    )
    differences = [(wanted(position + step) - wanted(position - step)) / 2e-5 for step in steps]
    assert_allclose(gradient, differences, atol=1e-5)


def test_scoring_people_in_blocks_changes_nothing(monkeypatch):
    population = population_of({"a": "half", "b": "1"})
    w = np.random.default_rng(0).normal(size=(8, PEOPLE, 3))
    whole = population.log_likelihoods()(w)
    monkeypatch.setattr(populations, "_MOST_VALUES", 100)
    assert_allclose(population.log_likelihoods()(w), whole)
    assert_allclose(whole[:, 4], population.member(4).scorer()(w[:, 4]).sum(axis=(1, 2)))


def test_joint_intervals_and_bayes_factors_have_their_normal_values():
    draws = np.random.default_rng(0).normal(1, 0.5, (4, 20_000, 10))
    sidak = stats.norm.ppf((1 + 0.95**0.1) / 2)
    assert_allclose(summaries._joint_ends(draws)[1], 1 + 0.5 * sidak, atol=0.03)
    assert_allclose(summaries._joint_ends(draws[..., [0] * 10])[1], 1 + 0.5 * 1.96, atol=0.03)
    ratio = stats.norm.pdf(0, 1, 0.5) / stats.norm.pdf(0, 0, 1.5)
    assert summaries._savage_dickey(draws[..., 0].ravel(), 1.5) == pytest.approx(ratio, rel=0.06)
