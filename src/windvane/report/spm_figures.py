"""The figure of one trial under SPM's scheme."""

from typing import TYPE_CHECKING, Any

import numpy as np

from windvane._style import COLOURS, panels, styled
from windvane.model import Axis, Model
from windvane.spm.neural import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_LABELS = 16
_MARK: dict[str, Any] = {"marker": "o", "color": COLOURS[1], "linestyle": "", "markersize": 6}


@styled
def spm_trial(model: Model, trial: Trial) -> "Figure":
    """Beliefs, actions, outcomes, policies, precision and dopamine in one trial of `MDP.solve`.

    Darker is more probable, and dots mark what happened.
    """
    joint, maps, times = trial["P"], [], len(trial["H"])
    for f, factor in enumerate(model.factors):
        states = trial["states"][f] if "states" in trial else []
        maps.append((f"Beliefs: {factor.name}", factor, trial["X"][f], states))
    for f in model.controlled if joint.any() else ():
        chances = np.moveaxis(joint, f, 0).reshape(joint.shape[f], -1, joint.shape[-1]).sum(axis=1)
        name = f"Actions: {model.factors[f].name}"
        maps.append((name, model.actions[f], chances, trial["actions"][f]))
    for m, modality in enumerate(model.modalities):
        if "outcomes" not in trial:
            maps.append((f"Outcomes: {modality.name}", modality, trial["O"][m], []))
            continue
        preferences, seen = trial.get("C", model.C)[m], trial["outcomes"][m]
        liking = np.exp(preferences - preferences.max(axis=0))
        name = f"Outcomes and preferences:\n{modality.name}"
        maps.append((name, modality, liking / liking.sum(axis=0), seen))
    if trial["R"].size and len(trial["R"]) > 1:
        maps.append(("Policies", Axis.numbered("policy", len(trial["R"])), trial["R"], []))
    when = np.linspace(0, times, len(trial.get("wn", ())), endpoint=False)
    traces = {"Precision": trial["wn"], "Dopamine": trial["dn"]} if len(when) else {}
    figure, grid = panels(-(-(len(maps) + len(traces)) // 3), 3, height=2.3, width=11)
    places = list(grid.flat)
    for axes, (title, axis, chances, happened) in zip(places, maps, strict=False):
        axes.imshow(chances, cmap="Greys", vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.plot(happened, **_MARK)
        axes.set(title=title, xlabel="time")
        axes.locator_params(integer=True, min_n_ticks=1)
        if len(axis) <= MAX_LABELS:
            axes.set_yticks(range(len(axis)), [label[:24] for label in axis.labels])
    for axes, (title, trace) in zip(places[len(maps) :], traces.items(), strict=False):
        axes.plot(when, trace)
        axes.set(title=title, xlabel="time, in 16 updates each", xlim=(0, times))
        axes.locator_params("x", integer=True)
    for unused in places[len(maps) + len(traces) :]:
        unused.set_visible(False)
    return figure
