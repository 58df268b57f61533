"""Working out a model's axes from A and B, and checking that they agree."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from windvane.errors import Error, shown
from windvane.model.axis import Axis, names_axis
from windvane.model.counts import Counts
from windvane.model.table import source_shape


def as_list(items: Any, name: str, per: str = "factor", length: int | None = None) -> list[Any]:
    """A non-empty list with one item per modality or factor."""
    is_object_array = isinstance(items, np.ndarray) and items.dtype == object and items.ndim == 1
    if not (isinstance(items, list | tuple) or is_object_array) or not len(items):
        raise Error(f"{name} must be a list with one item per {per}, even if there is only one.")
    if length is not None and len(items) != length:
        raise Error(f"{name} has {len(items)} items, but needs one per {per}: {length}.")
    return list(items)


class Shapes:
    """The factors, modalities, actions and dependencies of a model."""

    def __init__(
        self,
        A: list[Any],
        B: list[Any],
        A_dependencies: Any,
        B_dependencies: Any,
        states: Any,
        outcomes: Any,
        actions: Any,
    ) -> None:
        A_shapes = [source_shape(source, f"A[{m}]") for m, source in enumerate(A)]
        B_shapes = [source_shape(source, f"B[{f}]") for f, source in enumerate(B)]
        self.factors = _axes(states, "states", "B", B, B_shapes)
        self.modalities = _axes(outcomes, "outcomes", "A", A, A_shapes)
        everything = [range(len(B))] * len(A)
        self.A_dependencies = self._dependencies(A_dependencies, "A", "modality", everything)
        itself = [[f] for f in range(len(B))]
        self.B_dependencies = self._dependencies(B_dependencies, "B", "factor", itself)
        self.actions = self._action_axes(actions, B_shapes)
        for m, shape in enumerate(A_shapes):
            _check_agreement("A", shape, self.A_axes(m))
        for f, shape in enumerate(B_shapes):
            axes = self.B_axes(f)
            _check_agreement("B", shape if len(shape) >= len(axes) else (*shape, 1), axes)

    def A_axes(self, m: int) -> tuple[Axis, ...]:
        """The axes of a likelihood."""
        return (self.modalities[m], *(self.factors[f] for f in self.A_dependencies[m]))

    def B_axes(self, f: int) -> tuple[Axis, ...]:
        """The axes of a transition table."""
        parents = (self.factors[parent] for parent in self.B_dependencies[f])
        return (self.factors[f], *parents, Axis("action", self.actions[f].labels))

    def factor_indices(self, given: Any, what: str) -> tuple[int, ...]:
        """Distinct factors, each given by name or number."""
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise Error(f"{what} must be a list of factors, not {shown(given)}.")
        indices = tuple(names_axis(what, self.factors).index(f, "factor") for f in given)
        if len(set(indices)) < len(indices):
            raise Error(f"{what} names a factor twice: {shown(given)}.")
        return indices

    def leaders(self, follows: Any) -> dict[int, int]:
        """For each factor that takes another's action, that other."""
        names, given = names_axis("follows", self.factors), _mapping(follows or {}, "follows")
        leaders = {names.index(f, "factor"): names.index(g, "factor") for f, g in given.items()}
        for f, leader in leaders.items():
            if leader in leaders or len(self.actions[f]) != len(self.actions[leader]):
                raise Error(
                    f"{names.labels[f]!r} cannot follow {names.labels[leader]!r}. Name a factor "
                    f"that follows no other, and has {len(self.actions[f])} actions as it does."
                )
        return leaders

    def last_modalities(self, given: Any, what: str) -> tuple[int, ...]:
        """Modalities, each given by name or number, that come after all the others."""
        listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
        indices = sorted(names_axis(what, self.modalities).index(m, "modality") for m in listed)
        if (
            indices
            != list(range(len(self.modalities)))[1:][len(self.modalities) - 1 - len(indices) :]
        ):
            raise Error(f"The {what} modalities must come last, after one that is seen. Move them.")
        return tuple(indices)

    def _dependencies(
        self, given: Any, kind: str, per: str, default: Sequence[Sequence[int]]
    ) -> tuple[tuple[int, ...], ...]:
        name = f"{kind}_dependencies"
        lists = default if given is None else as_list(given, name, per, len(default))
        return tuple(self.factor_indices(item, f"{name}[{i}]") for i, item in enumerate(lists))

    def _action_axes(self, labels: Any, B_shapes: list[tuple[int, ...]]) -> tuple[Axis, ...]:
        axes = [
            Axis.numbered(factor.name, shape[-1] if len(shape) > len(parents) + 1 else 1)
            for factor, shape, parents in zip(
                self.factors, B_shapes, self.B_dependencies, strict=True
            )
        ]
        for name, given in _mapping(labels or {}, "actions").items():
            f = names_axis("the model", self.factors).index(name, "factor")
            if len(axis := Axis.labelled(axes[f].name, given)) != len(axes[f]):
                raise Error(f"{name!r} has {len(axis)} action labels, but B has {len(axes[f])}.")
            axes[f] = axis
        return tuple(axes)


def _mapping(labels: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(labels, Mapping):
        raise Error(f"{what} must map each name to its labels, not be {shown(labels)}.")
    return labels


def _axes(
    labels: Any, what: str, kind: str, sources: list[Any], shapes: list[tuple[int, ...]]
) -> tuple[Axis, ...]:
    """The first axis of each table of a kind."""
    # Effects show only the rows that they reach, which may be fewer than there are.
    at_least = [isinstance(source, Counts) and source.effects is not None for source in sources]
    if labels is None:
        sizes = [
            max(shape[:2]) if open_ended and kind == "B" else shape[0]
            for shape, open_ended in zip(shapes, at_least, strict=True)
        ]
        return tuple(Axis.numbered(str(i), size) for i, size in enumerate(sizes))
    axes = tuple(Axis.labelled(name, given) for name, given in _mapping(labels, what).items())
    if len(axes) != len(shapes):
        raise Error(f"{what} has {len(axes)} names, but {kind} has {len(shapes)} tables.")
    for axis, shape, open_ended in zip(axes, shapes, at_least, strict=True):
        if "." in axis.name:
            raise Error(f"The name {axis.name!r} has a dot, which parameter names use. Remove it.")
        if len(axis) < shape[0] or (len(axis) > shape[0] and not open_ended):
            raise Error(f"{axis.name!r} has {len(axis)} labels, but {kind} has {shape[0]} {what}.")
    return axes


def _check_agreement(kind: str, shape: tuple[int, ...], axes: tuple[Axis, ...]) -> None:
    expected = tuple(map(len, axes))
    if shape[1:] != expected[1:]:
        layout = "[outcome, state0, ...]" if kind == "A" else "[next, current, action]"
        raise Error(
            f"{kind}[{axes[0].name}] has shape {shape}, but {layout} here is {expected}. Check "
            f"the order of its axes, or name its factors in {kind}_dependencies."
        )
