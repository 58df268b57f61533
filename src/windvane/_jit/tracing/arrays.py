"""Indexing and broadcasting, as NumPy has them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from windvane._jit.tracing.emitter import (
    REAL,
    TRUTH,
    Array,
    Emitter,
    UntraceableError,
    Value,
    in_lanes,
    is_number,
    kind_of,
)


def as_array(emit: Emitter, value: Value, form: str = "array") -> Array:
    """An array as it is, or else one made of a tuple's numbers or of a known array."""
    if isinstance(value, Array):
        return value
    if isinstance(value, np.ndarray | range):
        return emit.constant(np.asarray(value))
    if not isinstance(value, tuple):
        raise UntraceableError
    array = emit.allocate((len(value),), form)
    for place, item in enumerate(value):
        emit.store(array, place, item, fresh=True)
    return replace(array, kind=min(map(kind_of, value), default=REAL))


def _broadcast(emit: Emitter, value: Value, shape: tuple[int, ...]) -> Callable[[Value], Value]:
    """A function from a place in an array of some shape to the item of `value` that goes there."""
    if is_number(value):
        return lambda _: value
    array = as_array(emit, value)
    if array.shape == shape:
        return lambda place: emit.load(array, place)
    places = np.broadcast_to(np.arange(array.size).reshape(array.shape), shape).ravel()
    table = emit.constant(places)
    return lambda place: emit.load(array, emit.load(table, place))


def elementwise(
    emit: Emitter, function: Callable[..., Value], *values: Value, form: str = "array"
) -> Value:
    """A function of numbers, or else a new array of its value for each item."""
    if all(map(is_number, values)):
        return function(*values)
    values = tuple(value if is_number(value) else as_array(emit, value) for value in values)
    shape = np.broadcast_shapes(*(getattr(value, "shape", ()) for value in values))
    readers, result = [_broadcast(emit, v, shape) for v in values], emit.allocate(shape, form)
    kinds = [REAL]

    def step(_: Value, place: Value) -> Value:
        emit.store(result, place, item := function(*(read(place) for read in readers)), fresh=True)
        kinds.append(kind_of(item))
        return 0.0

    emit.fold(result.size, 0.0, step)
    return replace(result, kind=max(kinds))


def reduce(emit: Emitter, function: Callable[..., Value], values: Value) -> Value:
    """The items combined in pairs, from the first on."""
    array = as_array(emit, values)
    if not array.size:
        raise UntraceableError
    rest = emit.offset(array, 1, (array.size - 1,))
    return emit.fold(rest.size, emit.load(array, 0), lambda a, i: function(a, emit.load(rest, i)))


def _view(emit: Emitter, array: Array, indices: tuple[Value, ...]) -> Array:
    """What some indices pick out, if that is contiguous and the same in all lanes."""
    for axis, index in enumerate(indices):
        if not array.shape:
            raise UntraceableError
        length, *rest = array.shape
        if isinstance(index, slice):
            first, end, step = index.indices(length)
            if step != 1 or any(later != slice(None) for later in indices[axis + 1 :]):
                raise UntraceableError
            return emit.offset(array, first * math.prod(rest), (max(end - first, 0), *rest))
        place = emit.position(emit.agreed(index), length)
        if rest:
            place = emit.builder.fmul(*emit.typed(place, math.prod(rest)))
        array = emit.offset(array, place, tuple(rest))
    return array


def _by_lane(array: Array, indices: tuple[Value, ...]) -> bool:
    """Whether each lane picks an item of its own from a row."""
    return in_lanes(indices[-1]) and len(indices) == len(array.shape)


def _indices(array: Array, index: Value) -> tuple[Value, ...]:
    indices = index if isinstance(index, tuple) else (index,)
    if array.form != "list" and TRUTH in map(kind_of, filter(is_number, indices)):
        raise UntraceableError  # to NumPy that is a mask, and not 0 or 1
    return indices


def get_item(emit: Emitter, values: Value, index: Value) -> Value:
    """`values[index]`."""
    array = as_array(emit, values, "list")
    indices = _indices(array, index)
    if not _by_lane(array, indices):
        view = _view(emit, array, indices)
        if view.shape and array.form == "list":  # a slice of a list is a copy
            return elementwise(emit, lambda item: item, view, form="list")
        return view if view.shape else emit.load(view, 0)
    row = _view(emit, array, indices[:-1])
    place = emit.position(indices[-1], *row.shape)

    def step(found: Value, i: Value) -> Value:
        return emit.select(emit.compare("==", place, i), emit.load(row, i), found)

    return emit.fold(row.size, 0.0, step)


def set_item(emit: Emitter, array: Value, index: Value, value: Value) -> None:
    """`array[index] = value`."""
    if not isinstance(array, Array):
        raise UntraceableError
    indices = _indices(array, index)
    if _by_lane(array, indices):
        view = _view(emit, array, indices[:-1])
        place, places = emit.position(indices[-1], *view.shape), np.arange(view.size)
        value = elementwise(
            emit, lambda i, old: emit.select(emit.compare("==", place, i), value, old), places, view
        )
    else:
        view = _view(emit, array, indices)
        # A copy, since the two may overlap.
        value = elementwise(emit, lambda item: item, value)
    read = _broadcast(emit, value, view.shape)
    emit.fold(view.size, 0.0, lambda _, i: emit.store(view, i, read(i)) or 0.0)  # type: ignore[func-returns-value]


def reshape(emit: Emitter, values: Value, *shape: Value) -> Array:
    """The same items in another shape."""
    array = as_array(emit, values)
    return replace(array, shape=np.empty(array.shape).reshape(*shape).shape)
