"""Taking a solved struct's first trial back out of its counts.

A solver leaves the counts after a trial where those before it were. Given the trial's beliefs,
which it leaves too, learning is an affine map of each count, so two runs of it give its inverse.
The struct's own free energy of the counts then tells whether the answer is right.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from windvane.errors import Error
from windvane.spm.arrays import cells, checked
from windvane.spm.fields import Fields, is_solved
from windvane.spm.levels import Level, outcomes_in
from windvane.spm.trial import free_energy, last_posterior, taught

REWOUND = (
    "This struct was solved before, so its counts included its first trial. That has been taken "
    "out, to repeat the run. To count it twice, as SPM would, give --as-it-stands."
)
KEPT = (
    "This struct was solved before, so its counts are those after its first trial, which is now "
    "counted again."
)


def rewound(level: Level, solver: str, notices: list[str], unsolved: Level | None = None) -> Level:
    """The struct with the counts from which it and its first lower trial started."""
    if level.recorded:
        first = rewound(level.recorded[0], solver, notices, level.lower[0])
        level = dataclasses.replace(level, recorded=(first, *level.recorded[1:]))
    elif level.lower:  # a lab may try the lower model alone, and then put the result in MDP
        notices += [KEPT] * bool(is_solved(level.lower[0].struct) and level.lower[0].fields.learned)
    fields = level.fields
    if not is_solved(level.struct) or not fields.learned:
        return level
    if level.as_it_stands:
        notices.append(KEPT)
        return level
    inverse, tables, stuck = _inverse(level, solver), dict(fields.tables), []
    for name in fields.learned:
        tables[name] = list(tables[name])
        others = [unsolved.fields.tables[name]] if unsolved else []
        others += [fields.tables[f"{name}_0"]] if f"{name}_0" in fields.tables else []
        for i, after in enumerate(fields.tables[name]):
            energy = _recorded_energy(level, name, i)
            guesses = [each[i] for each in others if energy is not None]
            if inverse:  # a column with one count has the same free energy, whatever that count is
                found = inverse[name][i]
                guesses = [*(each for each in guesses if np.allclose(each, found)), found, *guesses]
            if (before := next(_that_fit(guesses, after, energy), None)) is None:
                stuck.append(name if name == "e" else f"{name}{{{i + 1}}}")
            else:
                tables[name][i] = before
                notices.append(REWOUND)
    if stuck:
        notices.append(
            f"This struct was solved before, but what its first trial taught cannot be taken out "
            f"of {', '.join(stuck)}: they were edited, or forgot it all, or rose from 0 towards a "
            f"floor, or the solver was not {solver}. They are used as they stand."
        )
    return dataclasses.replace(level, fields=dataclasses.replace(fields, tables=tables))


def _recorded_energy(level: Level, name: str, i: int) -> float | None:
    if f"F{name}" not in level.struct:
        return None
    energies, arrays = np.ravel(level.struct[f"F{name}"]), len(level.fields.tables[name])
    if name == "c":  # only the last modality's is kept
        return float(energies[-1]) if i == arrays - 1 else None
    return float(energies[i]) if len(energies) == arrays else None


def _that_fit(guesses: list[Any], after: Any, energy: float | None) -> Iterator[Any]:
    for guess in guesses:
        for least in (0.0, 1e-9) if np.all(guess > -1e-9) else ():  # rounding blurs a count of 0
            before = np.where(guess > least, guess, 0.0)
            if energy is None or np.isclose(free_energy(before, after), energy, 1e-6, 1e-7):
                yield before


def _inverse(level: Level, solver: str) -> dict[str, list[Any]] | None:
    fields = level.fields
    try:
        trial = _results(level)
    except (Error, KeyError, ValueError):  # they were removed, or no longer fit the model
        return None

    def after(scale: float) -> dict[str, list[Any]]:
        counts = {name: [scale * each for each in fields.tables[name]] for name in fields.learned}
        return taught(_with(fields, counts), level.labels, solver, trial)

    once, twice, inverse = after(1), after(2), dict[str, list[Any]]()
    for name in fields.learned:
        for counts, one, two in zip(fields.tables[name], once[name], twice[name], strict=True):
            with np.errstate(all="ignore"):
                before = counts - (one - counts) * counts / (two - one)
            before = np.where(counts > 0, np.where(two > one, before, np.nan), 0.0)
            inverse.setdefault(name, []).append(before)
    return inverse


def _with(fields: Fields, counts: dict[str, list[Any]]) -> Fields:
    return dataclasses.replace(fields, tables=fields.tables | counts)


def _results(level: Level) -> dict[str, Any]:
    """What `taught` needs, from the struct's fields."""
    struct, fields = level.struct, level.fields
    policies, sizes = len(fields.policies), [len(array) for array in fields.tables["B"]]
    F, G = (checked(struct[name], name, True).reshape(policies, -1) for name in "FG")
    reached, outcomes = F.shape[1], [len(array) for array in fields.tables["A"]]
    if "O" in struct:
        seen = outcomes_in(struct)
    else:
        seen = [np.eye(n)[:, o[:reached]] for n, o in zip(outcomes, fields.given["o"], strict=True)]
    R = checked(struct["R"], "R").reshape(policies, -1) if "R" in struct else F[:, :0]
    if R.shape[1] < reached:
        R = np.column_stack([R, last_posterior(fields, F, G)])
    X, Q = (zip(cells(struct, name).values(), sizes, strict=True) for name in "XQ")
    trial = {
        "O": seen,
        "actions": fields.given["u"].clip(0),
        "X": [each.reshape(size, -1)[:, :reached].reshape(size, reached) for each, size in X],
        "Q": [each.reshape(size, fields.times, policies) for each, size in Q],
        "R": R[:, :reached].reshape(policies, reached),
    }
    if reached > fields.times or [each.shape for each in seen] != [(n, reached) for n in outcomes]:
        raise ValueError
    return trial
