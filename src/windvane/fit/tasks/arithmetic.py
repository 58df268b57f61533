"""Links as a task file writes them, such as "1 - forgetting". No code is ever run."""

import ast
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from windvane.errors import Error, shown

_OPERATORS: dict[Any, Any] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.USub: np.negative, ast.UAdd: np.positive,
}  # fmt: skip
_FUNCTIONS: dict[str, Any] = {
    "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "abs": np.abs, "min": np.minimum,
    "max": np.maximum,
}  # fmt: skip
_LONGEST = 300


class Arithmetic:
    """A function of the names in an expression, but for those that are `fixed`."""

    def __init__(self, text: Any, fixed: Mapping[str, float]) -> None:
        self._fixed, self.names = dict(fixed), set[str]()
        try:
            if len(str(text)) > _LONGEST:
                raise SyntaxError
            self._tree = self._checked(ast.parse(str(text).strip(), mode="eval").body)
        except (SyntaxError, ValueError):
            raise Error(
                f"{shown(text)} is not plain arithmetic. Use parameters, numbers, + - * / ** and "
                f"{', '.join(_FUNCTIONS)}."
            ) from None

    @property
    def __signature__(self) -> inspect.Signature:
        free = sorted(self.names - self._fixed.keys())
        return inspect.Signature(
            [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY) for n in free]
        )

    def __call__(self, **values: Any) -> Any:
        with np.errstate(all="ignore"):  # what is not finite is refused with the setting's name
            return _value(self._tree, self._fixed | values)

    def _checked(self, node: ast.expr) -> Any:
        """A number, a name, or a function followed by its arguments."""
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return float(node.value)
        if isinstance(node, ast.Name):
            self.names.add(node.id)
            return node.id
        function, operands = None, list[ast.expr]()
        if isinstance(node, ast.BinOp):
            function, operands = _OPERATORS.get(type(node.op)), [node.left, node.right]
        elif isinstance(node, ast.UnaryOp):
            function, operands = _OPERATORS.get(type(node.op)), [node.operand]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            function, operands = _FUNCTIONS.get(node.func.id), node.args
        if function is None or function.nin != len(operands):
            raise SyntaxError
        return (function, *map(self._checked, operands))


def _value(tree: Any, names: Mapping[str, Any]) -> Any:
    if isinstance(tree, tuple):
        return tree[0](*(_value(operand, names) for operand in tree[1:]))
    return names[tree] if isinstance(tree, str) else tree
