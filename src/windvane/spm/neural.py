"""SPM's simulated neural responses. They are read-outs: nothing feeds back into inference."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._settings import count
from windvane.errors import Error, shown
from windvane.inference.message_passing.spm_sweeps import SWEEPS
from windvane.spm.arrays import softmax

BINS_PER_SECOND = 64  # a sweep is one bin
FREQUENCIES = np.arange(4, 33)  # hertz
Trial = Mapping[str, Any]  # SPM's fields, by its names for them
Trials = Sequence[Trial]


def responses(
    solved: Trials | Trial, factor: int = 0, lower_factor: int = 0
) -> dict[str, NDArray[np.float64]]:
    """What `spm_MDP_VB_LFP`, `spm_MDP_VB_ERP` and `spm_MDP_VB_game` compute.

    Bins last 1/64 s, and run over sweeps, then times, then trials. Unit j N + s is state s, of
    N, at the time j that is believed about.

    Args:
        solved: Trials from `MDP.solve`, or one, or those in a trial's "lower".
        factor: The factor whose beliefs are read.
        lower_factor: The same for the level beneath, if there is one.

    Returns:
        `rates` and `lfp` `[bin, unit]`, and `dopamine` `[bin]`. At `frequencies`: `power`
        `[frequency, bin]`, the amplitude summed over units; `spectra` `[frequency, unit]`, the log
        of its sum over bins; and `coupling`, its correlation between frequencies. By trial:
        `performance`, the mean log-preference of the outcomes, `first_states`, `last_outcomes`,
        and `policies`, which is every R end to end. With a level beneath, `rates_upper`,
        `rates_lower`, `erp_upper` and `erp_lower` `[bin, state]`, on a clock at which the levels
        take turns, and `ind`, the bins in each time of the last trial.
    """
    trials = as_trials(solved)
    blocks = [_sweeps(trial, factor, "factor") for trial in trials]
    times = max(block.shape[2] for block in blocks)  # a trial that stopped early has fewer units
    padded = [np.pad(each, [(0, 0), (0, 0), (0, times - each.shape[2]), (0, 0)]) for each in blocks]
    rates = np.concatenate([each.transpose(3, 0, 2, 1) for each in padded])
    lfp = np.gradient(rates, axis=1).reshape(len(rates) * SWEEPS, -1)
    found = {
        "rates": rates.reshape(lfp.shape),
        "lfp": lfp,
        **_time_frequency(lfp),
        "dopamine": np.concatenate([trial["dn"] for trial in trials]),
        "performance": np.array([_performance(trial) for trial in trials]),
        "policies": _policies(trials),
        "first_states": np.array([np.asarray(trial["states"])[:, 0] for trial in trials]).T,
        "last_outcomes": np.array([np.asarray(trial["outcomes"])[:, -1] for trial in trials]).T,
    }
    if all("xn" in trial.get("lower", [{}])[0] for trial in trials):
        found |= _two_levels(trials, factor, lower_factor)
    elif lower_factor:
        raise Error("lower_factor needs trials with a level beneath them that made sweeps.")
    return found


def as_trials(solved: Trials | Trial) -> Trials:
    """One trial or several, as a list of those that have sweeps to read."""
    trials = [solved] if isinstance(solved, Mapping) else solved
    if not isinstance(trials, Sequence) or {isinstance(t, Mapping) for t in trials} != {True}:
        raise Error(f"Expected trials from MDP.solve, not {shown(solved)}.")
    if not all("xn" in trial for trial in trials):
        raise Error("Outcomes given in O are smoothed at once, with no responses. Give them in o.")
    return trials


def _sweeps(trial: Mapping[str, Any], factor: int, name: str) -> Any:
    """`[sweep, state, time believed about, time]`."""
    return np.asarray(trial["xn"][count(0, len(trial["xn"]) - 1)(name, factor)], float)


def _policies(trials: Trials) -> Any:
    most = max(len(trial["R"]) for trial in trials)
    return np.hstack([np.pad(t["R"], [(0, most - len(t["R"])), (0, 0)]) for t in trials])


def _performance(trial: Mapping[str, Any]) -> float:
    pairs = zip(trial["C"], trial["outcomes"], strict=True)
    liked = [softmax(np.asarray(C))[seen, np.arange(len(seen))] for C, seen in pairs]
    return float(np.log(liked).sum() / trial["T"])


def _time_frequency(lfp: Any) -> dict[str, Any]:
    """From |sum_k h_k y[n + 8 - k] exp(2 pi i f (n + 8 - k) / 64)|, for a Hann window h."""
    window = 1 - np.cos(2 * np.pi * np.arange(1, SWEEPS + 1) / (SWEEPS + 1))
    phases = 2 * np.pi * np.outer(np.arange(SWEEPS), FREQUENCIES) / BINS_PER_SECOND
    wavelets = (window / window.sum())[:, None] * np.exp(1j * phases)
    power, coupling = (np.zeros((len(FREQUENCIES), n)) for n in (len(lfp), len(FREQUENCIES)))
    sums = []
    for unit in np.pad(lfp, [(SWEEPS // 2 - 1, SWEEPS // 2), (0, 0)]).T:
        amplitude = np.abs(np.lib.stride_tricks.sliding_window_view(unit, SWEEPS) @ wavelets).T
        power += amplitude
        sums.append(amplitude.sum(axis=1))
        coupling += np.corrcoef(amplitude) if amplitude.std(axis=1).all() else 0.0
    with np.errstate(divide="ignore"):  # a unit that never changes has no spectrum
        spectra = np.log(sums).T
    return {
        "frequencies": FREQUENCIES.copy(), "power": power, "spectra": spectra, "coupling": coupling,
    }  # fmt: skip


def _two_levels(trials: Trials, factor: int, lower_factor: int) -> dict[str, Any]:
    """Beliefs about each level's first time. While one level plays, the other holds its last."""
    upper, lower, lengths = [], [], list[int]()
    for trial in trials:
        above, lengths = _sweeps(trial, factor, "factor")[:, :, 0], []
        for t, beneath in enumerate(trial["lower"]):
            below = np.concatenate(
                _sweeps(beneath, lower_factor, "lower_factor")[:, :, 0].transpose(2, 0, 1)
            )
            held = above[-1, :, t - 1] if t else above[0, :, 0]
            upper += [np.tile(held, (len(below), 1)), above[..., t]]
            lower += [below, np.tile(below[-1], (SWEEPS, 1))]
            lengths.append(len(below) + SWEEPS)
    found = {"ind": np.array(lengths)}
    for name, parts in ("upper", upper), ("lower", lower):
        found[f"rates_{name}"] = rates = np.concatenate(parts)
        logs = np.log(rates + 1 / 32)
        found[f"erp_{name}"] = _smoothed(logs, 2) - _smoothed(logs, 16)
    return found


def _smoothed(values: Any, width: float) -> Any:
    """By a Gaussian of this full width at half its height, with the record mirrored at its ends."""
    from scipy.ndimage import gaussian_filter1d

    spread = width / np.sqrt(8 * np.log(2))
    reach = min(int(6 * spread), len(values))
    return gaussian_filter1d(values, spread, axis=0, mode="reflect", radius=reach)
