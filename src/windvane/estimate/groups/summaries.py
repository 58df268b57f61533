"""A group model's posterior as tables, and as a file that ArviZ opens."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from windvane._files import atomically
from windvane.estimate.groups.design import label
from windvane.estimate.groups.diagnostics import diagnose, have_converged
from windvane.estimate.groups.population import Population, Posterior

_AXES = {
    "effect": ("parameter", "term"),
    "spread": ("parameter", "source"),
    "person": ("participant", "parameter"),
}
_ENDS = [0.025, 0.975]


def named_draws(population: Population, posterior: Posterior) -> dict[str, Any]:
    """`effect`, `spread` and `person`, each `[chain, draw]` and then its two axes of `_AXES`."""
    space = population.model._space

    def by_parameter(draws: Any) -> Any:
        return draws.reshape(*draws.shape[:2], -1, len(space)).swapaxes(2, 3)

    people = np.array(
        [space.x_of_z(w[..., : len(space)]).astype(w.dtype) for w in posterior.people]
    )
    effects, spreads = by_parameter(posterior.effects), by_parameter(posterior.spreads)
    return {"effect": effects, "spread": spreads, "person": people}


def group_tables(
    population: Population, posterior: Posterior, draws: Mapping[str, Any], people: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """`effects` and `spreads`; and with terms within people, `reliability` and `conditions`."""
    space, design = population.model._space, population.design
    effects, spreads = draws["effect"], draws["spread"]
    table = _summary(effects, space.names, "term", design.terms)
    table.insert(5, "sd", effects.std(axis=(0, 1)).ravel())
    table.insert(6, "p_positive", (effects > 0).mean(axis=(0, 1)).ravel())
    away = (table["low"] > 0) | (table["high"] < 0)
    table.insert(7, "credible", away & (table["term"] != design.terms[0]))
    by_term = effects.swapaxes(2, 3)
    base = space.x_of_z(by_term[:, :, :1])
    natural = np.concatenate([base, space.x_of_z(by_term[:, :, :1] + by_term[:, :, 1:]) - base], 2)
    ends = np.quantile(natural.swapaxes(2, 3), [0.5, *_ENDS], axis=(0, 1)).reshape(3, -1)
    table[["natural", "natural_low", "natural_high"]] = ends.T
    tables = {
        "effects": table.assign(unit=design.units * len(space)),
        "spreads": _summary(spreads, space.names, "source", design.sources),
    }
    if repeated := [name for name in design.sources[1:] if name in design.categories]:
        stable, slopes = spreads[..., :1] ** 2, spreads[..., [*map(design.sources.index, repeated)]]
        others = np.array([len(design.categories[name]) - 1 for name in repeated])
        correlation = (stable - slopes**2) / (stable + others * slopes**2)
        tables["reliability"] = _summary(correlation, space.names, "across", repeated)
    if len(design.sources) > 1:
        tables["conditions"] = _by_condition(population, posterior, people)
    return tables


def _summary(draws: Any, parameters: list[str], axis: str, names: list[str]) -> pd.DataFrame:
    """A row for each of `draws[chain, draw, parameter, name]`."""
    flat = draws.reshape(*draws.shape[:2], -1)
    (low, high), (r_hat, ess) = np.quantile(flat, _ENDS, axis=(0, 1)), diagnose(flat)
    return pd.DataFrame(
        {
            "parameter": np.repeat(parameters, len(names)),
            axis: names * len(parameters),
            "mean": flat.mean(axis=(0, 1)),
            "low": low,
            "high": high,
            "r_hat": r_hat,
            "ess": ess,
            "converged": have_converged(r_hat, ess),
        }
    )


def _by_condition(population: Population, posterior: Posterior, people: Sequence[str]) -> Any:
    design, names, rows = population.design, population.model._space.names, []
    varying = [c for c in design.cells if design.cells[c].groupby(level=0).nunique().max() > 1]
    for number, person in enumerate(people):
        member, draws = population.member(number), posterior.people[:, :, number]
        values = member.values(draws[:, :: -(-draws.shape[1] * len(member.basis) // 10_000)])
        ends = np.quantile(values, [0.5, *_ENDS], axis=(0, 1))
        for cell, levels in enumerate(design.cells.loc[number, varying].itertuples(index=False)):
            condition = ", ".join(f"{c} {label(v)}" for c, v in zip(varying, levels, strict=True))
            rows += [(person, condition, name, *ends[:, cell, k]) for k, name in enumerate(names)]
    columns = ["participant", "condition", "parameter", "median", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def write_posterior(
    path: Path, model: str, draws: Mapping[str, Any], labels: Mapping[str, Sequence[str]]
) -> None:
    """The group `posterior` of ArviZ's schema, as netCDF."""
    import h5netcdf
    import h5py

    # HDF5 crashes if a write to disk fails, so the file is made in memory.
    with h5netcdf.File(image := io.BytesIO(), "w") as file:
        group = file.create_group("posterior")
        group.attrs.update(inference_library="windvane", model=model)
        for axis, size in zip(("chain", "draw"), draws["effect"].shape, strict=False):
            group.dimensions[axis] = size
            group.create_variable(axis, (axis,), data=np.arange(size))
        for axis, names in labels.items():
            group.dimensions[axis] = len(names)
            group.create_variable(axis, (axis,), h5py.string_dtype())[:] = np.array(names, object)
        for name, axes in _AXES.items():
            group.create_variable(name, ("chain", "draw", *axes), data=draws[name])
    with atomically(path) as temporary:
        temporary.write_bytes(image.getbuffer())


def read_posterior(path: Path) -> dict[str, Any]:
    """The draws that `write_posterior` was given."""
    import h5netcdf

    with h5netcdf.File(path, "r") as file:
        return {name: file["posterior"][name][:] for name in _AXES}
