"""Short code for what our functions do most: index, measure and loop.

Numba's own is several times as long, which is most of the time that compiling takes. It also lets
any index count from the end. Here only a negative constant does, which spares each access a test.
"""

from typing import Any

from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.lowering import Lower

from windvane._jit.backend.elementary import larger, smaller
from windvane._jit.backend.structs import array_of

_EXTREMES: dict[Any, Any] = {max: larger, min: smaller}  # as Python has them, NaN included
_DATA, _SHAPE = 4, 5  # among an array's members


class Lowering(Lower):
    """For functions that count no references."""

    def lower_inst(self, inst: Any) -> None:
        """There is nothing to release."""
        if not isinstance(inst, ir.Del):
            super().lower_inst(inst)

    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        """An item, or the items under some leading indices."""
        if not (found := self._locate(array, index)):
            return super().lower_getitem(result, expr, array, index, signature)
        pointer, shape = found
        if shape:
            return array_of(self.context, self.builder, result, pointer, shape)
        return self.context.cast(
            self.builder, self.builder.load(pointer), self.typeof(array.name).dtype, result
        )

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        """One item."""
        found, kind = self._locate(array, index), self.typeof(array.name)
        if not found or found[1]:
            return super().lower_setitem(array, index, value, signature)
        return self.builder.store(self._as(value, kind.dtype), found[0])

    def lower_expr(self, result: Any, expr: Any) -> Any:
        """Lengths, extremes and ranges."""
        builder = self.builder
        if expr.op == "call" and len(expr.args) == 1 and self._is_array(expr.args[0]):
            if getattr(self.typeof(expr.func.name), "typing_key", None) is len:
                return builder.extract_value(self.loadvar(expr.args[0].name), [_SHAPE, 0])
        elif expr.op == "call" and len(expr.args) == 2 and result == types.float64:
            choose = _EXTREMES.get(getattr(self.typeof(expr.func.name), "typing_key", None))
            if choose:
                return choose(builder, *(self._as(each, result) for each in reversed(expr.args)))
        elif expr.op == "getiter" and isinstance(result, types.RangeIteratorType):
            start, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            builder.store(start, position := cgutils.alloca_once(builder, start.type))
            members = [position, stop, step, position]
            return cgutils.pack_struct(builder, members)
        elif expr.op == "iternext" and isinstance(
            kind := self.typeof(expr.value.name), types.RangeIteratorType
        ):
            position, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            compare = builder.icmp_signed if kind.yield_type.signed else builder.icmp_unsigned
            now = builder.load(position)
            rising = compare(">", step, step.type(0))
            going = builder.select(rising, compare("<", now, stop), compare(">", now, stop))
            builder.store(builder.add(now, step, flags=["nsw"]), position)
            return cgutils.pack_struct(builder, [now, going])
        return super().lower_expr(result, expr)

    def _is_array(self, variable: Any) -> bool:
        kind = self.typeof(variable.name)
        return isinstance(kind, types.Array) and kind.layout == "C" and kind.dtype != types.boolean

    def _as(self, variable: Any, kind: Any) -> Any:
        value = self.loadvar(variable.name)
        return self.context.cast(self.builder, value, self.typeof(variable.name), kind)

    def _counts_from_end(self, index: Any) -> bool:
        made = ir_utils.guard(ir_utils.get_definition, self.func_ir, index)
        if isinstance(made, ir.Expr) and made.op == "build_tuple":
            return any(map(self._counts_from_end, made.items))
        value = getattr(made, "value", 0) if isinstance(made, ir.Const | ir.Global) else 0
        return any(each < 0 for each in (value if isinstance(value, tuple) else [value]))

    def _locate(self, array: Any, index: Any) -> tuple[Any, list[Any]] | None:
        """Where some whole-number indices lead, and the lengths of the axes that are left."""
        builder, kind = self.builder, self.typeof(index.name)
        kinds = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
        whole = all(isinstance(each, types.Integer) for each in kinds)
        if not (whole and self._is_array(array)) or self._counts_from_end(index):
            return None
        held, given = self.loadvar(array.name), self.loadvar(index.name)
        values = cgutils.unpack_tuple(builder, given, len(kinds)) if kinds != [kind] else [given]
        axes = range(self.typeof(array.name).ndim)
        shape, offset = [builder.extract_value(held, [_SHAPE, axis]) for axis in axes], None
        for axis, length in enumerate(shape):
            offset = offset and builder.mul(offset, length, flags=["nsw"])
            if axis < len(kinds):
                position = self.context.cast(builder, values[axis], kinds[axis], types.intp)
                offset = builder.add(offset, position, flags=["nsw"]) if offset else position
                self._check(position, length)
        pointer = builder.gep(builder.extract_value(held, _DATA), [offset], inbounds=True)
        return pointer, shape[len(kinds) :]

    def _check(self, index: Any, length: Any) -> None:
        if self.context.enable_boundscheck:
            with cgutils.if_unlikely(self.builder, self.builder.icmp_unsigned(">=", index, length)):
                self.call_conv.return_user_exc(self.builder, IndexError, (str(self.loc),))
