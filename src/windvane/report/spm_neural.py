"""Figures of SPM's simulated neural responses."""

from typing import TYPE_CHECKING, Any

import numpy as np

from windvane._settings import SEED
from windvane._style import COLOURS, GREY, legend, line, panels, styled
from windvane.errors import Error
from windvane.model import Axis, Model
from windvane.report.spm_figures import MAX_LABELS
from windvane.spm.neural import BINS_PER_SECOND, Trial, Trials, as_trials, responses

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CELLS = 16  # of the raster, for each unit; each has as many chances to fire in a bin
MAX_RASTER = 2**24  # chances to fire
_IMAGE: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest"}
_SECONDS = "seconds"


@styled
def spm_responses(
    model: Model, solved: Trials | Trial, factor: int = 0, *, spectra: bool = False, seed: int = 0
) -> "Figure":
    """Firing rates, time-frequency response, field potentials and dopamine, as `spm_MDP_VB_LFP`.

    Args:
        model: It gives the labels.
        solved: Trials from `MDP.solve`. One alone also gets its rates as lines, and a raster.
        factor: The factor whose beliefs are read.
        spectra: Show each unit's spectrum, and the coupling of frequencies, in place of the rates.
        seed: For the raster.
    """
    trials = as_trials(solved)
    found, states = responses(trials, factor), model.factors[factor]
    rates, hertz = found["rates"], found["frequencies"]
    units = [f"{s} at {t}" for t in range(rates.shape[1] // len(states)) for s in states.labels]
    alone, seconds = len(trials) == 1, len(rates) / BINS_PER_SECOND
    figure, grid = panels(3, 2, 2.4, 11) if alone or spectra else panels(4, 1, 2.1, 11)
    places = iter(grid.flat)
    if spectra:
        _spectra(next(places), next(places), found)
    else:
        _rates(next(places), rates, units, f"Firing rates: {states.name}, by time believed about")
    if alone and not spectra:
        _lines(next(places), rates, units, "Firing rates")
    axes = next(places)
    axes.imshow(found["power"], origin="lower", extent=(0, seconds, *hertz[[0, -1]]), **_IMAGE)
    axes.set(title="Time-frequency response", xlabel=_SECONDS, ylabel="Hz")
    _lines(potentials := next(places), found["lfp"], units, "Local field potentials")
    if alone:
        _raster(next(places), rates, units, SEED("seed", seed))
    _dopamine(next(places), found["dopamine"], seconds, _SECONDS)
    for unused in places:
        unused.set_visible(False)
    legend(figure, [potentials])
    return figure


@styled
def spm_erp(
    upper: Model, lower: Model, solved: Trials | Trial, factor: int = 0, lower_factor: int = 0
) -> "Figure":
    """Firing rates and event-related potentials at two levels, as `spm_MDP_VB_ERP`.

    The models give the labels. Each level's units are its beliefs about its own first time.
    """
    found = responses(solved, factor, lower_factor)
    if "ind" not in found:
        raise Error("Event-related potentials need a level beneath, with its outcomes in o.")
    figure, grid = panels(4, 1, 2.1, 11)
    levels = {"upper": upper.factors[factor], "lower": lower.factors[lower_factor]}
    for row, (level, states) in enumerate(levels.items()):
        name, potentials = f"{level} level: {states.name}", grid[row + 2, 0]
        _rates(grid[row, 0], found[f"rates_{level}"], states.labels, f"Firing rates, {name}")
        _lines(
            potentials, found[f"erp_{level}"], states.labels, f"Event-related potentials, {name}"
        )
        _legend_beside(potentials)
    return figure


@styled
def spm_summary(model: Model, solved: Trials | Trial) -> "Figure":
    """Policies, performance, potentials, dopamine and learning by trial, as `spm_MDP_VB_game`."""
    trials = as_trials(solved)
    by_factor = [responses(trials, f) for f in range(len(model.factors))]
    found, count = by_factor[0], len(trials)
    figure, grid = panels(5 + len(model.factors), 1, 1.55, 11, sharex=True)
    chosen, happened, performance, potentials, dopamine, *priors = grid.flat
    _shades(chosen, found["policies"], count, (), "Policies, at each time")
    _events(happened, model, found)
    performance.bar(np.arange(count) + 0.5, found["performance"], color=GREY)
    performance.set(title="Performance: the mean log-preference of the outcomes")
    for f, each in enumerate(by_factor):
        when = np.linspace(0, count, len(each["lfp"]), endpoint=False)
        lines = potentials.plot(when, each["lfp"], linewidth=0.7, **line(f))
        lines[0].set_label(model.factors[f].name[:24])
    potentials.set(title="Local field potentials")
    _legend_beside(potentials)
    _dopamine(dopamine, found["dopamine"], count, "")
    for f, (axes, states) in enumerate(zip(priors, model.factors, strict=True)):
        D = np.transpose([trial["d"][f] if "d" in trial else model.D[f] for trial in trials])
        title = f"Prior after each trial: {states.name}"
        _shades(axes, D / D.sum(axis=0).clip(1e-300), count, states.labels, title)
    priors[-1].set(xlabel="trial", xlim=(0, count))
    priors[-1].locator_params("x", integer=True)
    return figure


def _shades(axes: Any, values: Any, end: float, labels: Any, title: str) -> None:
    """`values[row, moment]`, where dark is 1."""
    if values.size:
        extent = (0, end, len(values) - 0.5, -0.5)
        axes.imshow(values, cmap="Greys", vmin=0, vmax=1, extent=extent, **_IMAGE)
    axes.set(title=title)
    axes.locator_params("y", integer=True, min_n_ticks=1)
    if 0 < len(labels) <= MAX_LABELS:
        size = 9 if len(labels) < 9 else 6
        axes.set_yticks(range(len(labels)), [label[:24] for label in labels], fontsize=size)


def _rates(axes: Any, rates: Any, labels: Any, title: str) -> None:
    _shades(axes, rates.T, len(rates) / BINS_PER_SECOND, labels, title)
    axes.set(xlabel=_SECONDS)


def _lines(axes: Any, values: Any, labels: Any, title: str) -> None:
    when = np.arange(len(values)) / BINS_PER_SECOND
    for unit, label in enumerate(labels):
        name = label[:24] if len(labels) <= MAX_LABELS else None
        axes.plot(when, values[:, unit], linewidth=1, label=name, **line(unit))
    axes.set(title=title, xlabel=_SECONDS, xlim=(0, len(values) / BINS_PER_SECOND))


def _legend_beside(axes: Any) -> None:
    if labels := axes.get_legend_handles_labels()[1]:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), ncols=-(-len(labels) // 8))


def _spectra(left: Any, right: Any, found: dict[str, Any]) -> None:
    hertz = found["frequencies"]
    for unit, spectrum in enumerate(found["spectra"].T):
        left.plot(hertz, spectrum, linewidth=1, **line(unit))
    left.set(title="Spectrum of each unit", xlabel="Hz", ylabel="log amplitude")
    right.imshow(found["coupling"], origin="lower", extent=[*hertz[[0, -1]]] * 2, **_IMAGE)
    right.set(title="Coupling between frequencies", xlabel="Hz", ylabel="Hz")


def _raster(axes: Any, rates: Any, labels: Any, seed: int) -> None:
    """Each cell fires with 15/16 of its unit's rate."""
    cells = CELLS if rates.size * CELLS**2 <= MAX_RASTER else 1
    chances = rates.T.repeat(cells, axis=0).repeat(cells, axis=1) * 15 / 16
    _rates(axes, rates * 0, labels, "Spikes")
    axes.images[0].set_data(np.random.default_rng(seed).random(chances.shape) < chances)


def _dopamine(axes: Any, trace: Any, end: float, unit: str) -> None:
    axes.set(title="Phasic dopamine", xlabel=unit, xlim=(0, end))
    if len(trace):
        axes.stairs(trace.clip(0), np.linspace(0, end, len(trace) + 1), fill=True, color=GREY)
    else:
        axes.text(0.5, 0.5, "None: there is only one policy", ha="center", transform=axes.transAxes)
        axes.set_yticks([])


def _events(axes: Any, model: Model, found: dict[str, Any]) -> None:
    """A row of dots for each factor and modality, coloured and numbered by what happened."""
    rows: list[tuple[str, Axis, Any]] = [
        *(
            ("first", axis, each)
            for axis, each in zip(model.factors, found["first_states"], strict=True)
        ),
        *(
            ("last", axis, each)
            for axis, each in zip(model.modalities, found["last_outcomes"], strict=True)
        ),
    ]
    for row, (_, _, indices) in enumerate(rows):
        colours = [COLOURS[i % len(COLOURS)] for i in indices]
        axes.scatter(np.arange(len(indices)) + 0.5, np.full(len(indices), row), 70, colours)
        for trial, index in enumerate(indices if len(indices) <= 64 else ()):
            axes.text(trial + 0.5, row, index, color="white", size=7, ha="center", va="center")
    axes.set_yticks(range(len(rows)), [f"{when} {axis.name[:18]}" for when, axis, _ in rows])
    axes.set(title="First states and last outcomes, by index", ylim=(len(rows) - 0.5, -0.5))
