"""A group model's posterior as tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from windvane._jit import Floats, Floats2, Floats3
from windvane.errors import Error
from windvane.estimate.groups.design import INTERCEPT, label
from windvane.estimate.groups.diagnostics import diagnose, sensitivity, shortfall
from windvane.estimate.groups.population import Batch, Population, Posterior, factor_of

_ENDS = [0.025, 0.975]
Quantities = dict[tuple[str, str], Floats2]  # by parameter and a second name, `[chain, draw]`
SECOND = {"effects": "term", "spreads": "source", "correlations": "other"}


def quantities(population: Population, positions: Floats3) -> dict[str, Quantities]:
    """The draws behind the rows of `effects`, `spreads` and `correlations`."""
    design, names = population.design, population.model._space.names
    group, free = population.unpack(positions * population.signs(positions)), population.free
    sizes = group.spreads
    ratios = group.log_ratios.reshape(*positions.shape[:2], len(design.levels), *sizes.shape[2:])
    in_levels = sizes[:, :, None] * np.exp(np.einsum("lm,cdmsk->cdlsk", design.contrasts, ratios))
    effects, spreads = {}, {}
    for k, name in enumerate(names):
        for t in np.flatnonzero(design.has_term[:, k] & (design.cluster_of < 0)):
            effects[name, design.terms[t]] = group.effects[..., t, k]
        for s in np.flatnonzero(free[1][:, k]):
            spreads[name, design.sources[s]] = sizes[..., s, k]
            for n in np.flatnonzero(design.has_level[:, k]):
                spreads[name, f"{design.sources[s]} in {design.levels[n]}"] = in_levels[
                    ..., n, s, k
                ]
        for c in np.flatnonzero(free[3][:, k]):
            spreads[name, f"1|{design.clusters[c]}"] = group.cluster_spreads[..., c, k]
    factor = factor_of(group.partials)
    matrix = factor @ factor.mT
    pairs = {(names[j], names[k]): matrix[..., j, k] for j, k in np.argwhere(free[4].T)}
    return {"effects": effects, "spreads": spreads, "correlations": pairs}


def _stacked(draws: Quantities) -> Floats3:
    return np.stack(list(draws.values()), axis=2) if draws else np.zeros((1, 1, 0))


def most_shortfall(population: Population, positions: Floats3) -> float:
    """As `shortfall` has it, for the worst row of any table."""
    found = {table: _stacked(d) for table, d in quantities(population, positions).items()}
    if population.options.mixture:
        found["guessing"] = population.unpack(positions).guessing
    return max(shortfall(*diagnose(d), table).max(initial=0) for table, d in found.items())


def group_tables(
    population: Population, posterior: Posterior, people: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """`effects`, `spreads` and `correlations`; with slopes, `reliability` and `conditions` too."""
    design, draws = population.design, quantities(population, posterior.positions)
    tables = {table: _summary(each, SECOND[table], table) for table, each in draws.items()}
    tables["effects"] = _effects(population, posterior.positions, draws)
    ends = _joint_ends(_stacked(draws["correlations"]))
    tables["correlations"].insert(5, "credible_jointly", (ends[0] > 0) | (ends[1] < 0))
    reliability = {}
    for (name, source), slopes in draws["spreads"].items():
        if source in design.categories:
            stable, others = (
                draws["spreads"][name, INTERCEPT] ** 2,
                len(design.categories[source]) - 1,
            )
            reliability[name, source] = (stable - slopes**2) / (stable + others * slopes**2)
    if reliability:
        tables["reliability"] = _summary(reliability, "across", "correlations")
    if len(design.sources) > 1:
        tables["conditions"] = _by_condition(population, posterior, people)
    return tables


def _summary(draws: Quantities, second: str, table: str) -> pd.DataFrame:
    flat = _stacked(draws)
    rows = pd.DataFrame(list(draws), columns=["parameter", second], dtype=str)
    (low, high), (r_hat, ess) = np.quantile(np.concatenate(flat), _ENDS, axis=0), diagnose(flat)
    rows = rows.assign(mean=flat.mean(axis=(0, 1)), low=low, high=high, r_hat=r_hat, ess=ess)
    return rows.assign(converged=shortfall(r_hat, ess, table) <= 1)


def _joint_ends(draws: Floats3) -> Floats2:
    """The 95% intervals, all stretched alike until 95% of the draws are inside every one."""
    pooled = np.concatenate(draws)
    middle, low, high = np.quantile(pooled, [0.5, *_ENDS], axis=0)
    reach = np.maximum((pooled - middle) / (high - middle), (pooled - middle) / (low - middle))
    stretch = max(np.quantile(reach.max(axis=1, initial=0), 0.95), 1)
    return middle + stretch * (np.array([low, high]) - middle)


def _natural(population: Population, effects: Batch) -> Quantities:
    """Each parameter and derived quantity at the intercept, and its change with each term."""
    space, design = population.model._space, population.design
    z = effects[:, :, :1] + effects * (np.arange(len(design.terms)) > 0)[:, None]
    values = dict(zip(space.names, np.moveaxis(space.x_of_z(z), 3, 0), strict=True))
    has_term = dict(zip(space.names, design.has_term.T & (design.cluster_of < 0), strict=True))
    for name, derive in population.options.derived(space.names).items():
        values[name] = derive(**{each: values[each] for each in derive.names})
        has_term[name] = np.any([has_term[each] for each in derive.names], axis=0)
        if not np.isfinite(values[name]).all():
            raise Error(f"The quantity {name} = {derive} is not a finite number in every draw.")
    return {
        (name, design.terms[t]): x[..., t] - (t > 0) * x[..., 0]
        for name, x in values.items()
        for t in np.flatnonzero(has_term[name])
    }


def _effects(
    population: Population, positions: Floats3, found: Mapping[str, Quantities]
) -> pd.DataFrame:
    design, options, names = population.design, population.options, population.model._space.names
    natural = _natural(population, population.unpack(positions).effects)
    draws = natural | found["effects"]  # a derived quantity has only its natural scale
    flat, table = _stacked(draws), _summary(draws, "term", "effects")
    is_effect = (table["term"] != INTERCEPT).to_numpy()
    tested = is_effect & [options.is_tested(*key) for key in draws]
    joint = np.full((2, len(table)), np.nan)
    joint[:, tested] = _joint_ends(flat[..., tested])
    scales = population.unpack(population.prior[1]).effects
    nulls = np.full((len(table), 2), np.nan)
    for row, (name, term) in enumerate(draws):
        if is_effect[row] and name in names:
            width = scales[design.terms.index(term), names.index(name)]
            margin = options.rope * found["spreads"].get((name, INTERCEPT), np.nan)
            inside = np.heaviside(margin - np.abs(flat[..., row]), 0).mean()
            nulls[row] = inside, _savage_dickey(flat[..., row].ravel(), width)
    ends = np.quantile(_stacked(natural), [0.5, *_ENDS], axis=(0, 1))
    units = dict(zip(design.terms, design.units, strict=True))
    more = {
        "sd": flat.std(axis=(0, 1)),
        "p_positive": (flat > 0).mean(axis=(0, 1)),
        "credible": is_effect & ((table["low"] > 0) | (table["high"] < 0)),
        "joint_low": joint[0],
        "joint_high": joint[1],
        "credible_jointly": (joint[0] > 0) | (joint[1] < 0),
        "p_negligible": nulls[:, 0],
        "bayes_factor_null": nulls[:, 1],
        "prior_sensitivity": sensitivity(flat, _top_prior(population, positions)),
    }
    table = pd.concat([table.iloc[:, :5], pd.DataFrame(more), table.iloc[:, 5:]], axis=1)
    table[["natural", "natural_low", "natural_high"]] = ends.T
    return table.assign(unit=table["term"].map(units))


def _savage_dickey(draws: Floats, prior_width: float) -> float:
    """The posterior's density at 0 over the prior's.

    The kernels are drawn in towards the mean, so that smoothing leaves the variance as it was.
    """
    share, mean = len(draws) ** -0.2, draws.mean()
    centres, width = mean + (draws - mean) * np.sqrt(1 - share**2), share * draws.std()
    return np.exp(-((centres / width) ** 2) / 2).mean() * prior_width / width


def _top_prior(population: Population, positions: Floats3) -> Floats2:
    """The log density of the priors that were chosen, which random intercepts' is not."""
    logs = population.unpack(population.log_prior(positions))
    logs.effects[:, :, population.design.cluster_of >= 0] = 0
    return np.sum([part.reshape(*positions.shape[:2], -1).sum(axis=2) for part in logs], axis=0)


def _by_condition(
    population: Population, posterior: Posterior, people: Sequence[str]
) -> pd.DataFrame:
    design, names, rows = population.design, population.model._space.names, []
    varying = [c for c in design.cells if design.cells[c].groupby(level=0).nunique().max() > 1]
    sloped = np.flatnonzero(design.has_source[1:].any(axis=0))
    some = posterior.thinned(max(2500 // design.basis.shape[1], 25))
    for number, person in enumerate(people):
        values = population.member(number).values(some.of_person(number))
        ends = np.quantile(values, [0.5, *_ENDS], axis=0)
        for cell, levels in enumerate(design.cells.loc[number, varying].itertuples(index=False)):
            condition = ", ".join(f"{c} {label(v)}" for c, v in zip(varying, levels, strict=True))
            rows += [(person, condition, names[k], *ends[:, cell, k]) for k in sloped]
    columns = ["participant", "condition", "parameter", "median", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def named_draws(
    population: Population, posterior: Posterior, people: Sequence[str]
) -> tuple[dict[str, Batch], dict[str, list[str]]]:
    """The variables of posterior.nc, and the names along their axes. What a model lacks is 0."""
    space, found = population.model._space, quantities(population, posterior.positions)
    shape, draws = posterior.positions.shape[:2], {}
    labels = {"parameter": space.names, "participant": list(people)}
    for table in "effects", "spreads":
        labels[SECOND[table]] = seconds = list(dict.fromkeys(key[1] for key in found[table]))
        draws[table[:-1]] = values = np.zeros((*shape, len(space), len(seconds)))
        for (name, second), each in found[table].items():
            values[:, :, space.names.index(name), seconds.index(second)] = each
    if pairs := found["correlations"]:
        draws["correlation"], labels["pair"] = _stacked(pairs), [" & ".join(p) for p in pairs]
    if population.options.mixture:
        draws["share_guessing"] = expit(population.unpack(posterior.positions).guessing[..., 0])
    draws["person"] = np.empty((*shape, len(people), len(space)), np.float32)
    for person in range(len(people)):
        z = posterior.of_person(person)[:, : len(space)]
        draws["person"][:, :, person] = space.x_of_z(z).reshape(*shape, -1)
    return draws, labels
