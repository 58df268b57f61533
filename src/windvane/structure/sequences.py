"""Sequences of outcomes and actions, checked and laid end to end."""

import functools
import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from windvane._jit import Floats2, Ints, Ints2
from windvane.core.builder import afford
from windvane.core.outcomes import NOT_SEEN
from windvane.errors import Error, shown

START = -1  # in place of an action, before a sequence's first step
MAX_STEPS = 10_000_000
MAX_CODE = 9_999


@dataclass(frozen=True)
class Sequences:
    """A symbol is a combination of outcomes, one for each modality, that occurs."""

    symbols: Ints2  # [symbol, modality]: an outcome, or NOT_SEEN
    shown: Ints  # [step]: a symbol
    actions: Ints  # [step]: the one that led here, or START
    outcome_counts: tuple[int, ...]  # [modality]
    action_count: int

    @functools.cached_property
    def offsets(self) -> list[int]:
        """`[modality + 1]`: where each modality starts, when all outcomes lie end to end."""
        return [0, *itertools.accumulate(self.outcome_counts)]

    @functools.cached_property
    def parts(self) -> Floats2:
        """`[symbol, outcome]`: 1 for each outcome that a symbol is made of."""
        size = len(self.symbols), self.offsets[-1]
        afford(8.0 * math.prod(size), f"{size[0]:,} combinations of outcomes", "Give fewer steps.")
        parts, (symbol, modality) = np.zeros(size), np.nonzero(self.symbols != NOT_SEEN)
        parts[symbol, np.array(self.offsets)[modality] + self.symbols[symbol, modality]] = 1.0
        return parts

    @classmethod
    def of(
        cls, outcomes: Ints2, actions: Ints, outcome_counts: Sequence[int], action_count: int
    ) -> "Sequences":
        """From outcomes `[step, modality]`, and the action that led to each step."""
        shown = np.zeros(len(outcomes), np.int64)
        for column in outcomes.T:  # many times sooner than finding unique rows
            keys = shown * (column.max() + 2) + column + 1
            _, first, shown = np.unique(keys, return_index=True, return_inverse=True)
        actions = np.ascontiguousarray(actions, np.int64)
        return cls(outcomes[first], shown, actions, tuple(outcome_counts), action_count)


def read_sequences(
    outcomes: ArrayLike,
    actions: ArrayLike | None,
    many: bool | None,
    sizes: tuple[Sequence[int], int] | None,
) -> Sequences:
    """The arguments of `learn`. `sizes` are the numbers of outcomes and of actions, if known."""
    if many is None:
        many = _are_many(outcomes, actions)
    seen = [_codes(each, "outcomes", 2) for each in _listed(outcomes, "outcomes", many)]
    seen = [each.reshape(len(each), -1) if len(each) else each for each in seen]
    if actions is None:
        taken = [np.zeros(max(len(each) - 1, 0), np.int64) for each in seen]
    else:
        taken = [_codes(each, "actions", 1) for each in _listed(actions, "actions", many)]
    if len(seen) != len(taken):
        raise Error(
            f"There are {len(seen):,} sequences of outcomes, but {len(taken):,} of actions. "
            "Give one of actions for each."
        )
    for number, (steps, moves) in enumerate(zip(seen, taken, strict=True)):
        which = f"Sequence {number}" if many else "The sequence"
        if not steps.size:
            raise Error(f"{which} has no outcomes. Give it at least one.")
        if len(moves) != len(steps) - 1:
            raise Error(
                f"{which} has {len(steps):,} outcomes, so it needs {len(steps) - 1:,} actions, not "
                f"{len(moves):,}: actions[t] leads from outcomes[t] to outcomes[t + 1]."
            )
        if steps.shape[1] != seen[0].shape[1]:
            raise Error(
                f"{which} has {steps.shape[1]} modalities, but the first has {seen[0].shape[1]}. "
                "Write None for an outcome that was not seen."
            )
        if (moves == NOT_SEEN).any():
            raise Error(f"{which} lacks an action. Cut it in two there, and give both parts.")
    steps, moves = np.concatenate(seen), np.concatenate([np.r_[START, each] for each in taken])
    if len(steps) > MAX_STEPS:
        raise Error(f"There are {len(steps):,} steps; the limit is {MAX_STEPS:,}. Give fewer.")
    found = (steps.max(axis=0) + 1).tolist(), max(int(moves.max()) + 1, 1)
    if sizes is not None:
        _check_sizes(found, sizes, actions is not None)
    elif 0 in found[0]:
        raise Error(f"Nothing was ever seen in modality {found[0].index(0)}. Leave it out.")
    return Sequences.of(steps, moves, *(sizes or found))


def _check_sizes(
    found: tuple[Sequence[int], int], sizes: tuple[Sequence[int], int], acts: bool
) -> None:
    if len(found[0]) != len(sizes[0]):
        raise Error(
            f"The outcomes have {len(found[0])} modalities, but the model `like` has "
            f"{len(sizes[0])}. Give them as [step, modality]."
        )
    if sizes[1] > 1 and not acts:
        raise Error(f"The model `like` has {sizes[1]} actions. Give those that were taken.")
    names = [*(f"outcomes of modality {m}" for m in range(len(sizes[0]))), "actions"]
    for name, needed, size in zip(names, [*found[0], found[1]], [*sizes[0], sizes[1]], strict=True):
        if needed > size:
            raise Error(
                f"The {name} reach {needed - 1}, but in the model `like` they run from 0 to "
                f"{size - 1}. Count them from 0."
            )


def _depth(values: object) -> int:
    """How deeply the first item is nested."""
    if hasattr(values, "ndim") and getattr(values, "dtype", None) != np.dtype(object):
        return int(values.ndim)
    if isinstance(values, str) or not isinstance(values, Collection):
        return 0
    return 1 + _depth(next(iter(values), None))


def _are_many(outcomes: object, actions: object) -> bool:
    if actions is not None:
        return _depth(actions) > 1
    if (depth := _depth(outcomes)) != 2:
        return depth > 2
    if isinstance(outcomes, list | tuple) and len({np.size(each) for each in outcomes}) > 1:
        return True
    raise Error(
        "These outcomes could be [step, modality] or [sequence, step]. Give many=False if they are "
        "one sequence, or many=True if they are several."
    )


def _listed(values: ArrayLike, name: str, many: bool) -> list[ArrayLike]:
    if not many:
        return [values]
    if _depth(values) < 2:
        raise Error(f"For several sequences, {name} must be a list of lists, not {shown(values)}.")
    return list(np.asarray(values) if hasattr(values, "ndim") else values)  # type: ignore[arg-type]


def _codes(values: ArrayLike, name: str, axes: int) -> Ints:
    """Whole numbers from 0, with NOT_SEEN for None and NaN."""
    try:
        array = np.asarray(values)
        codes = array.astype(float) if array.dtype.kind in "biufO" else None
    except (TypeError, ValueError):
        codes = None
    if codes is None or not 1 <= codes.ndim <= axes:
        form = "[step] or [step, modality]" if axes == 2 else "[step]"
        raise Error(
            f"A sequence of {name} must be whole numbers, as {form}, not {shown(values)}. "
            "pandas.factorize turns labels into numbers."
        )
    wrong = ~np.isnan(codes) & ((codes < 0) | (codes > MAX_CODE) | (codes != codes.round()))
    if wrong.any():
        raise Error(
            f"The {name} hold {codes[wrong][0]:g} at step {np.argwhere(wrong)[0, 0]:,}. They must "
            f"be whole numbers from 0 to {MAX_CODE:,}"
            + (", or None for one that was not seen." if axes == 2 else ".")
        )
    return np.nan_to_num(codes, nan=NOT_SEEN).astype(np.int64)
