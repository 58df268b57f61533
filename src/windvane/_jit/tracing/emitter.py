"""Numbers, arrays, branches and loops, as LLVM's code.

Every number is a float, or lanes of them: whole numbers and truths too. One that is known while
tracing stays a Python number. Where Python would have had an integer or a truth, that is noted as
the number's `kind`, since NumPy treats those differently in an array or as an index.
"""

import ctypes
import functools
import math
import numbers
import pickle
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from llvmlite import ir

from windvane._jit.backend.elementary import REALS, spread
from windvane._jit.lanes import WIDTH
from windvane._jit.machine import DivergedError, Failure

FLOAT, WORD, SHORT = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
PROTOTYPE = ir.FunctionType(SHORT, [WORD.as_pointer()] * 4)  # Numba's: result, exception, structs
UNROLLED = 16  # the longest loop that is written out
_MOST_ITEMS = 4096  # in temporary arrays, which lie on the stack
REAL, WHOLE, TRUTH = range(3)  # kinds
_OUTSIDE = "index is out of bounds"
Value = Any  # a Python object, an `ir.Value`, an `Array`, or a tuple of those
Names = dict[str, Value]
UNUSABLE = object()  # a name whose value depends on the path, and cannot be merged


class UntraceableError(Exception):
    """The function does something that tracing does not cover."""


class RetraceError(Exception):
    """A loop carries more than was assumed. That is noted, and tracing must start again."""


@dataclass(frozen=True, eq=False)
class Array:
    """Contiguous items. Its `form` is "array", "list" or "constant"."""

    pointer: Any
    shape: tuple[int, ...]
    form: str = "array"
    uniform: bool = False  # all lanes hold the same, so one is read
    kind: int = REAL

    @property
    def size(self) -> int:
        """The number of items."""
        return math.prod(self.shape)


def is_number(value: Value) -> bool:
    """Whether a value is one number, known or not."""
    return isinstance(value, numbers.Real | np.bool_ | ir.Value)


def kind_of(value: Value) -> int:
    """What a number or an array's items may be. Where paths differ, that is the highest kind."""
    if isinstance(value, ir.Value | Array):
        return getattr(value, "kind", REAL)
    return {"b": TRUTH, "i": WHOLE, "u": WHOLE}.get(np.asarray(value).dtype.kind, REAL)


def of_kind(value: Value, kind: int) -> Value:
    """The same new number, noted as being of a kind."""
    if isinstance(value, ir.Instruction):
        value.kind = kind
    return value


@functools.cache  # compiled code holds its address
def _failure(kind: type, *arguments: str) -> tuple[Failure, bytes]:
    pickled = pickle.dumps((kind, arguments, None))
    return Failure(ctypes.cast(pickled, ctypes.c_void_p), len(pickled)), pickled  # type: ignore[arg-type]


def in_lanes(*values: Value) -> bool:
    """Whether any of some numbers may differ from lane to lane."""
    return any(isinstance(value, ir.Value) and value.type == REALS for value in values)


class Emitter:
    """One function in the making.

    Args:
        carried: For each loop, the names that it changes, and what `_held` says of each.
    """

    def __init__(self, lanes: bool, carried: dict[Hashable, Names]) -> None:
        self.item, self._carried = REALS if lanes else FLOAT, carried
        self.function = ir.Function(ir.Module(), PROTOTYPE, "traced")
        self._entry = ir.IRBuilder(self.function.append_basic_block())
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self._entry.position_before(self._entry.branch(self.builder.block))
        self.mask: Any = None  # the lanes that are on the present path, if not all are
        self._items = 0

    def typed(self, *values: Value, lanes: bool = False) -> list[Any]:
        """Numbers as LLVM's values of one type."""
        if not all(map(is_number, values)):
            raise UntraceableError
        found = [v if isinstance(v, ir.Value) else FLOAT(float(v)) for v in values]
        return [spread(self.builder, v) for v in found] if lanes or in_lanes(*found) else found

    def truth(self, value: Value) -> Any:
        """Whether a number is not zero, as LLVM's truth."""
        return self.builder.fcmp_unordered("!=", *self.typed(value, 0.0))

    def select(self, test: Value, then: Value, otherwise: Value) -> Value:
        """One of two numbers."""
        kind = max(kind_of(then), kind_of(otherwise))
        test, then, otherwise = self.typed(test, then, otherwise)
        return of_kind(self.builder.select(self.truth(test), then, otherwise), kind)

    def compare(self, symbol: str, left: Value, right: Value) -> Value:
        """1 or 0."""
        left, right = self.typed(left, right)
        test = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        return of_kind(self.builder.uitofp(test(symbol, left, right), left.type), TRUTH)

    def allocate(self, shape: tuple[int, ...], form: str = "array") -> Array:
        """An array that lasts until the function returns."""
        self._items += math.prod(shape)
        if self._items > _MOST_ITEMS:
            raise UntraceableError
        room = self._entry.alloca(ir.ArrayType(self.item, math.prod(shape)))
        return Array(self._entry.bitcast(room, self.item.as_pointer()), shape, form)

    def constant(self, values: Any) -> Array:
        """An array that is known now, and is never written."""
        if values.dtype.kind not in "biuf" or not values.ndim:
            raise UntraceableError
        module, kind = self.function.module, ir.ArrayType(FLOAT, values.size)
        table = ir.GlobalVariable(module, kind, module.get_unique_name("table"))
        table.initializer, table.global_constant = kind(values.astype(float).ravel().tolist()), True
        pointer = table.bitcast(FLOAT.as_pointer())
        return Array(pointer, values.shape, "constant", kind=kind_of(values))

    def offset(self, array: Array, items: Value, shape: tuple[int, ...]) -> Array:
        """The part of an array that starts so many items in."""
        known = not isinstance(items, ir.Value)
        step = SHORT(int(items)) if known else self.builder.fptosi(items, SHORT)
        return replace(array, pointer=self.builder.gep(array.pointer, [step]), shape=shape)

    def load(self, array: Array, item: Value) -> Value:
        """An item, by its place in the flattened array."""
        value = self.builder.load(self.offset(array, item, ()).pointer, align=8)
        uniform = array.uniform and in_lanes(value)
        value = self.builder.extract_element(value, SHORT(0)) if uniform else value
        return of_kind(value, array.kind)

    def store(self, array: Array, item: Value, value: Value, *, fresh: bool = False) -> None:
        """Likewise. Lanes that are off the path keep what they had, unless the array is `fresh`."""
        rounds = array.kind != REAL and array.form != "list"
        if not fresh and (array.uniform or array.form == "constant" or rounds):
            raise UntraceableError
        (value,) = self.typed(value, lanes=self.item == REALS)
        if self.mask is not None and not fresh:
            value = self.builder.select(self.mask, value, self.load(array, item))
        self.builder.store(value, self.offset(array, item, ()).pointer, align=8)

    def position(self, index: Value, length: int) -> Value:
        """An index as a place from 0, once it is known to be whole and in bounds."""
        if not isinstance(index, ir.Value):
            if not isinstance(index, numbers.Integral):
                raise UntraceableError
            if not -length <= int(index) < length:
                self.fail(IndexError, _OUTSIDE)
            return int(index) % length
        builder, (index, zero, size) = self.builder, self.typed(index, 0, length)
        place = builder.select(
            builder.fcmp_ordered("<", index, zero), builder.fadd(index, size), index
        )
        whole = ir.VectorType(SHORT, WIDTH) if in_lanes(index) else SHORT
        inside = builder.and_(
            builder.fcmp_ordered(">=", place, zero), builder.fcmp_ordered("<", place, size)
        )
        rounded = builder.sitofp(
            builder.fptosi(builder.select(inside, place, zero), whole), place.type
        )
        self._raise_if(builder.fcmp_unordered("!=", rounded, place), IndexError, _OUTSIDE)
        return rounded

    def agreed(self, value: Value) -> Value:
        """One number for all the lanes. Where they differ, they must be run one by one."""
        if not in_lanes(value):
            return value
        first = self.builder.extract_element(value, SHORT(0))
        self._raise_if(self.builder.fcmp_unordered("!=", *self.typed(value, first)), DivergedError)
        return first

    def fail(self, kind: type, message: str) -> None:
        """Raise an exception, whenever the code gets here."""
        self._raise_if(ir.IntType(1)(1), kind, message)

    def _raise_if(self, truth: Any, kind: type, *arguments: str) -> None:
        with self.builder.if_then(self._anywhere(truth)[1], likely=False):
            address = ctypes.addressof(_failure(kind, *arguments)[0])
            self.builder.store(WORD(address), self.function.args[1])
            self.builder.ret(SHORT(1))

    def _anywhere(self, truth: Any) -> tuple[Any, Any]:
        """The lanes on the path in which something is true, and whether there are any."""
        if not isinstance(truth.type, ir.VectorType):
            return self.mask, truth
        mask = truth if self.mask is None else self.builder.and_(self.mask, truth)
        bits = self.builder.bitcast(mask, ir.IntType(WIDTH))
        return mask, self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def when(self, test: Value, names: Names, body: Callable[[], None]) -> None:
        """`if test: body()`, where the body may change `names`."""
        if not isinstance(test, ir.Value):
            if isinstance(test, Array):
                raise UntraceableError
            return body() if test else None
        builder, before, outer = self.builder, dict(names), self.mask
        self.mask, entered = self._anywhere(self.truth(test))
        origin = builder.block
        with builder.if_then(entered):
            body()
            changed = {n: new for n, new in names.items() if new is not before.get(n)}
            joins = {n: self._join(test, new, before.get(n), origin) for n, new in changed.items()}
            end = builder.block
        self.mask = outer
        names.update({name: join(end) for name, join in joins.items()})
        return None

    def _join(self, test: Any, new: Value, old: Value, origin: Any) -> Callable[[Any], Value]:
        """Prepare, inside a branch, to make one value after it from a `new` one and the `old`."""
        builder = self.builder
        if isinstance(new, tuple) and (
            old is None or (type(old) is tuple and len(old) == len(new))
        ):
            pairs = zip(new, old or [None] * len(new), strict=True)
            joins = [self._join(test, *pair, origin) for pair in pairs]
            return lambda end: tuple(join(end) for join in joins)
        if old is None and not isinstance(new, ir.Value | Array):
            return lambda _: new
        if is_number(new) and (old is None or is_number(old)):
            old = 0.0 if old is None else old
            kind = max(kind_of(new), kind_of(old))
            taken = self.select(test, new, old) if in_lanes(test) else self.typed(new, old)[0]
            with builder.goto_block(origin):
                (kept,) = self.typed(old, lanes=in_lanes(taken))
            return lambda end: of_kind(self._phi((taken, end), (kept, origin)), kind)
        if not isinstance(new, Array) or not (old is None or _alike(new, old)):
            return lambda _: UNUSABLE
        if old is not None and in_lanes(test):
            return lambda _: UNUSABLE
        other = (old or self.allocate(new.shape)).pointer
        with builder.goto_block(origin):
            other = builder.bitcast(other, new.pointer.type)
        return lambda end: replace(new, pointer=self._phi((new.pointer, end), (other, origin)))

    def _phi(self, *incoming: tuple[Any, Any]) -> Any:
        phi = self.builder.phi(incoming[0][0].type)
        for pair in incoming:
            phi.add_incoming(*pair)
        return phi

    def repeat(
        self, loop: Hashable, names: Names, test: Callable[[], Value], body: Callable[[], None]
    ) -> None:
        """`while test(): body()`, where the body may change `names`."""
        builder, carried = self.builder, self._carried.setdefault(loop, {})
        numeric = {name: held for name, held in carried.items() if held is not UNUSABLE}
        starts = {n: self.typed(names.get(n, 0.0), lanes=held[0])[0] for n, held in numeric.items()}
        at_first = dict(names)
        origin, (head, inside, after) = builder.block, map(builder.append_basic_block, "hia")
        builder.branch(head)
        builder.position_at_end(head)
        phis = {
            n: of_kind(self._phi((start, origin)), numeric[n][1]) for n, start in starts.items()
        }
        names.update(dict.fromkeys(carried, UNUSABLE) | phis)
        before, (going,) = dict(names), self.typed(test())
        builder.cbranch(self._anywhere(self.truth(going))[1], inside, after)
        builder.position_at_end(inside)
        self.when(going if in_lanes(going) else True, names, body)
        found = {
            name: _held(value, phis.get(name), at_first.get(name))
            for name, value in names.items()
            if value is not before.get(name) and carried.get(name) is not UNUSABLE
        }
        if carried | found != carried:
            carried |= found
            raise RetraceError
        for name, phi in phis.items():
            phi.add_incoming(self.typed(names[name], lanes=in_lanes(phi))[0], builder.block)
        builder.branch(head)
        builder.position_at_end(after)
        names.update(before)

    def fold(self, count: int, start: Value, step: Callable[[Value, Value], Value]) -> Value:
        """`start = step(start, i)` for each i below `count`."""
        if count <= UNROLLED:
            for i in range(count):
                start = step(start, i)
            return start
        builder, kind = self.builder, kind_of(start)
        (start,) = self.typed(start, lanes=self.item == REALS)
        origin, (inside, after) = builder.block, map(builder.append_basic_block, "ia")
        builder.branch(inside)
        builder.position_at_end(inside)
        index, value = self._phi((SHORT(0), origin)), of_kind(self._phi((start, origin)), kind)
        (result,) = self.typed(step(value, builder.sitofp(index, FLOAT)), lanes=in_lanes(value))
        following = builder.add(index, SHORT(1))
        index.add_incoming(following, builder.block)
        value.add_incoming(result, builder.block)
        builder.cbranch(builder.icmp_signed("<", following, SHORT(count)), inside, after)
        builder.position_at_end(after)
        return result


def _held(new: Value, *earlier: Value) -> Value:
    """Whether a name that a loop changes is in lanes, and its kind."""
    numbers = [new, *filter(is_number, earlier)]
    return (in_lanes(*numbers), max(map(kind_of, numbers))) if is_number(new) else UNUSABLE


def _alike(new: Array, old: Value) -> bool:
    def traits(array: Array) -> tuple[Any, ...]:
        return array.shape, array.form, array.kind, array.uniform, array.pointer.type

    return isinstance(old, Array) and traits(new) == traits(old)
