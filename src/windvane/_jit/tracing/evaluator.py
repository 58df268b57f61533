"""Stepping through a function's syntax tree: what is known is worked out, and the rest emitted."""

import ast
import builtins
import functools
import inspect
import operator
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from windvane._jit.compiler import call
from windvane._jit.frozen import Frozen
from windvane._jit.tracing import library, structs
from windvane._jit.tracing.arrays import as_array, get_item, set_item
from windvane._jit.tracing.emitter import (
    TRUTH,
    UNROLLED,
    UNUSABLE,
    Array,
    Emitter,
    Names,
    UntraceableError,
    Value,
    is_number,
    kind_of,
)
from windvane._jit.tracing.source import definition_of
from windvane._jit.user import METHODS
from windvane.errors import Error

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Pow: operator.pow,
    ast.MatMult: operator.matmul, ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.Not: operator.not_, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge, ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_READABLE = (types.ModuleType, np.ndarray, np.generic, int, float, str, tuple, type(None))
# Why statements are being skipped, if they are. No variable can have these names.
_SKIP, _RESULT, (_RUN, _CONTINUE, _BREAK, _RETURN) = "@skip", "@result", range(4)


@dataclass(frozen=True)
class _Items:
    """What a loop goes through. Its length may not be known yet."""

    length: Value
    item: Callable[[Value], Value]


def _known(*values: Value) -> bool:
    return all(
        _known(*v) if isinstance(v, tuple) else not isinstance(v, ir.Value | Array | _Items)
        for v in values
    )


def _gives_value(body: Sequence[ast.stmt]) -> bool:
    """Whether every way out of a function's body is a `return` or a `raise`."""
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _gives_value(last.body) and _gives_value(last.orelse)
    return isinstance(last, ast.Return | ast.Raise)


class Frame:
    """One call of a function.

    Args:
        outer: What the function sees besides its variables.
        frozen: Gains the outside values of each function that is stepped into.
    """

    def __init__(
        self, emit: Emitter, names: Names, outer: Mapping[str, Any], frozen: list[Frozen]
    ) -> None:
        self._emit, self._names = emit, names | {_SKIP: _RUN}
        self._outer, self._frozen, self._returns_none = outer, frozen, False

    def call(self, function: Any, /, *arguments: Value, **keywords: Value) -> Value:
        """The result of a call."""
        function, arguments = library.REWRITTEN.get(function, function), (*map(_usable, arguments),)
        if function in library.PURE and _known(*arguments, *keywords.values()):
            with np.errstate(all="ignore"):
                return function(*arguments, **keywords)
        if function is call:
            return structs.call_part(self._emit, *arguments)
        if function in (range, enumerate, zip):
            return self._combined(function, *arguments, **keywords)
        if function in library.EMITTED:
            return library.EMITTED[function](self._emit, *arguments, **keywords)
        if isinstance(function, functools.partial):
            return self.call(
                function.func, *function.args, *arguments, **function.keywords, **keywords
            )
        function = getattr(function, "py_func", function)
        if not isinstance(function, types.FunctionType):
            raise UntraceableError
        bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
        bound.apply_defaults()
        self._frozen.append(Frozen(function))
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        outer = vars(builtins) | function.__globals__ | {n: c.cell_contents for n, c in cells}
        outer |= dict.fromkeys(function.__code__.co_varnames, UNUSABLE)
        frame = Frame(self._emit, dict(bound.arguments), outer, self._frozen)
        if isinstance(body := definition_of(function.__code__).body, ast.expr):
            return frame.value(body)
        frame._block(body)
        ends = _known(frame._names[_SKIP]) or _gives_value(body)
        if _RESULT in frame._names and (frame._returns_none or not ends):
            return UNUSABLE  # it is None on some paths
        return frame._names.get(_RESULT)

    def value(self, node: ast.expr | None) -> Value:
        """The value of an expression."""
        emit, value = self._emit, self.value
        match node:
            case None:
                return None
            case ast.Constant():
                return node.value
            case ast.Name(id=name) if name in self._names:
                return _usable(self._names[name])
            case ast.Name(id=name):
                return _from_outside(self._outer[name])
            case ast.Attribute():
                return self._attribute(value(node.value), node.attr)
            case ast.Tuple():
                return tuple(map(value, node.elts))
            case ast.List():
                return as_array(emit, tuple(map(value, node.elts)), "list")
            case ast.ListComp(generators=[loop]) | ast.GeneratorExp(generators=[loop]) if (
                not loop.ifs
            ):
                frame, found = Frame(emit, self._names, self._outer, self._frozen), []
                items = self._items(value(loop.iter))
                for place in range(items.length):
                    frame._assign(loop.target, items.item(place))
                    found.append(frame.value(node.elt))
                return as_array(emit, tuple(found), "list")
            case ast.Slice():
                return slice(value(node.lower), value(node.upper), value(node.step))
            case ast.Subscript():
                return self._item(value(node.value), value(node.slice))
            case ast.UnaryOp():
                return self._operate(node.op, value(node.operand))
            case ast.BinOp():
                return self._operate(node.op, value(node.left), value(node.right))
            case ast.Compare():
                return self._chain(value(node.left), node.ops, node.comparators)
            case ast.BoolOp(values=[first, *rest]):
                later = ast.BoolOp(node.op, rest) if len(rest) > 1 else rest[0]
                sides = [
                    functools.partial(value, later),
                    functools.partial(_usable, test := value(first)),
                ]
                return self._either(test, *sides[:: 1 if isinstance(node.op, ast.And) else -1])
            case ast.IfExp():
                sides = [functools.partial(value, side) for side in (node.body, node.orelse)]
                return self._either(value(node.test), *sides)
            case ast.Call():
                function, arguments = value(node.func), [value(each) for each in node.args]
                keywords = {str(each.arg): value(each.value) for each in node.keywords}
                return self.call(function, *arguments, **keywords)
        raise UntraceableError

    def _operate(self, symbol: ast.AST, *values: Value) -> Value:
        forms = ["list" if isinstance(v, tuple) else getattr(v, "form", "") for v in values]
        if isinstance(symbol, ast.Mult) and forms[0] == "list" and type(values[1]) is int:
            items = self._items(values[0])
            repeated = tuple(map(items.item, range(items.length))) * values[1]
            return (
                repeated if isinstance(values[0], tuple) else as_array(self._emit, repeated, "list")
            )
        # These mean something else to Python: joined lists, and NumPy's logical or.
        logical = (
            isinstance(symbol, ast.Add | ast.Sub | ast.USub)
            and any(forms)
            and all(kind_of(value) == TRUTH for value in values if not isinstance(value, tuple))
        )
        if not _known(*values) and (logical or ("list" in forms and "array" not in forms)):
            raise UntraceableError
        return self.call(_OPERATORS[type(symbol)], *values)

    def _chain(
        self, left: Value, symbols: Sequence[ast.cmpop], others: Sequence[ast.expr]
    ) -> Value:
        right = self.value(others[0])
        if isinstance(symbols[0], ast.Is | ast.IsNot) and right is None:
            result = (_usable(left) is None) == isinstance(symbols[0], ast.Is)
        else:
            result = self._operate(symbols[0], left, right)
        if len(symbols) == 1:
            return result
        return self._either(result, lambda: self._chain(right, symbols[1:], others[1:]), lambda: 0)

    def _either(self, test: Value, then: Callable[[], Value], other: Callable[[], Value]) -> Value:
        if _known(_usable(test)):
            return then() if test else other()
        found: Names = {}

        def take(side: Callable[[], Value]) -> None:
            found["value"] = side()
            if found["value"] is None:
                raise UntraceableError

        opposite = self.call(operator.not_, test)
        self._emit.when(test, found, functools.partial(take, then))
        self._emit.when(opposite, found, functools.partial(take, other))
        return _usable(found["value"])

    def _attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, structs.Reference):
            method = METHODS.get((type(owner.example), name))
            return functools.partial(method, owner) if method else owner.field(self._emit, name)
        if isinstance(owner, Array | np.ndarray):
            if name in ("shape", "size"):
                return getattr(owner, name)
            return functools.partial(library.ARRAY_METHODS[name], owner)
        if not isinstance(owner, types.ModuleType):
            raise UntraceableError
        return _from_outside(getattr(owner, name))

    def _item(self, values: Value, index: Value) -> Value:
        if isinstance(values, tuple | range | np.ndarray) and _known(index):
            return values[index]
        return get_item(self._emit, values, index)

    def _items(self, values: Value) -> _Items:
        if isinstance(values, _Items):
            return values
        return _Items(self.call(len, values), functools.partial(self._item, values))

    def _combined(self, function: Any, *values: Value, strict: bool = False) -> _Items:
        if function is range:
            first, end = (0, *values) if len(values) == 1 else values
            return _Items(
                self.call(operator.sub, end, first), lambda i: self.call(operator.add, first, i)
            )
        each = [self._items(value) for value in values]
        if len({items.length for items in each}) > 1 or (function is enumerate and len(each) > 1):
            raise UntraceableError
        counted = function is enumerate
        return _Items(each[0].length, lambda i: (*[i] * counted, *(e.item(i) for e in each)))

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name():
                self._names[target.id] = UNUSABLE if value is None else value
            case ast.Tuple() | ast.List():
                items = self._items(value)
                unpacked = [items.item(place) for place in range(items.length)]
                for inner, item in zip(target.elts, unpacked, strict=True):
                    self._assign(inner, item)
            case ast.Subscript():
                set_item(self._emit, self.value(target.value), self.value(target.slice), value)
            case _:
                raise UntraceableError

    def _block(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            self._unless_skipping(functools.partial(self._statement, statement))

    def _unless_skipping(self, body: Callable[[], None]) -> None:
        def run() -> None:
            self._names[_SKIP] = _RUN
            body()

        self._emit.when(self.call(operator.eq, self._names[_SKIP], _RUN), self._names, run)

    def _resume(self, after: int) -> None:
        skip = self._names[_SKIP]
        self._names[_SKIP] = self.call(operator.mul, skip, self.call(operator.ne, skip, after))

    def _statement(self, node: ast.stmt) -> None:
        names = self._names
        match node:
            case ast.Expr():
                self.value(node.value)
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self._assign(target, value)
            case ast.AnnAssign(value=ast.expr()):
                self._assign(node.target, self.value(node.value))
            case ast.AugAssign(target=ast.Subscript() as target):
                array, index = self.value(target.value), self.value(target.slice)
                new = self._operate(node.op, self._item(array, index), self.value(node.value))
                set_item(self._emit, array, index, new)
            case ast.AugAssign():
                new = self._operate(node.op, old := self.value(node.target), self.value(node.value))
                if is_number(old):
                    self._assign(node.target, new)
                else:
                    set_item(self._emit, old, slice(None), new)
            case ast.If():
                opposite = self.call(operator.not_, test := _usable(self.value(node.test)))
                self._emit.when(test, names, lambda: self._block(node.body))
                if node.orelse:
                    self._emit.when(opposite, names, lambda: self._block(node.orelse))
            case ast.While(orelse=[]):
                self._loop(node, lambda: self.value(node.test), lambda: None)
            case ast.For(orelse=[]):
                self._for(node, self._items(self.value(node.iter)))
            case ast.Return():
                if (result := self.value(node.value)) is None:
                    self._returns_none = True
                else:
                    names[_RESULT] = result
                names[_SKIP] = _RETURN
            case ast.Break() | ast.Continue():
                names[_SKIP] = _BREAK if isinstance(node, ast.Break) else _CONTINUE
            case ast.Raise(exc=ast.Call(func=kind, args=[message])) if self.value(kind) is Error:
                if not isinstance(text := self.value(message), str):
                    raise UntraceableError
                self._emit.fail(Error, text)
                names[_SKIP] = _RETURN
            case ast.Pass():
                pass
            case _:
                raise UntraceableError

    def _for(self, node: ast.For, items: _Items) -> None:
        names, counter = self._names, f"@{id(node)}"

        def take() -> None:
            self._assign(node.target, items.item(names[counter]))
            names[counter] = self.call(operator.add, names[counter], 1)

        if not _known(items.length) or items.length > UNROLLED:
            names[counter] = 0
            return self._loop(
                node, lambda: self.call(operator.lt, names[counter], items.length), take
            )
        for place in range(items.length):
            self._unless_skipping(lambda: self._assign(node.target, items.item(place)))  # noqa: B023
            self._block(node.body)
            self._resume(_CONTINUE)
        return self._resume(_BREAK)

    def _loop(
        self, node: ast.For | ast.While, test: Callable[[], Value], take: Callable[[], None]
    ) -> None:
        def going() -> Value:
            return self._either(self._names[_SKIP], lambda: 0, test)

        def body() -> None:
            self._names[_SKIP] = _RUN
            take()
            self._block(node.body)
            self._resume(_CONTINUE)

        self._emit.repeat(node, self._names, going, body)
        self._resume(_BREAK)


def _usable(value: Value) -> Value:
    if value is UNUSABLE:
        raise UntraceableError
    return value


def _from_outside(value: Any) -> Value:
    """Only what `Frozen` would see change."""
    if not (isinstance(value, _READABLE) or callable(value)):
        raise UntraceableError
    return value
