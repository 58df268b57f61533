"""Links and derived columns as users write them, such as "1 - forgetting". No code is ever run."""

import ast
import functools
import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from windvane.errors import Error, shown
from windvane.experiment.coding import code_of, each_cell

_OPERATORS: dict[Any, Any] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.USub: np.negative,
    ast.UAdd: np.positive, ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater,
    ast.GtE: np.greater_equal, ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.And: np.logical_and,
    ast.Or: np.logical_or, ast.Not: np.logical_not,
}  # fmt: skip
_FUNCTIONS: dict[str, Any] = {
    "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "abs": np.abs, "sign": np.sign,
    "min": np.minimum, "max": np.maximum, "isnan": np.isnan,
}  # fmt: skip
_LONGEST = 300


class Arithmetic:
    """A function of the names in an expression. A comparison gives 1 or 0.

    Attributes:
        names: All that it uses. One in backticks has no spaces or punctuation here.
        words: Those that are only compared with text, which they must then be given as.
    """

    def __init__(self, text: Any) -> None:
        self.text, self.names, self.words = str(text), set[str](), set[str]()
        plain = re.sub(r"`([^`]*)`", lambda found: re.sub(r"\W", "", found[1]), self.text)
        try:
            if len(str(text)) > _LONGEST:
                raise SyntaxError
            self._tree = self._checked(ast.parse(plain.strip(), mode="eval").body)
        except (SyntaxError, ValueError):
            raise Error(
                f"{shown(text)} is not plain arithmetic. Use names, numbers, + - * / ** // %, "
                f"comparisons, and, or, not, A if TEST else B, and {', '.join(_FUNCTIONS)}."
            ) from None

    @property
    def __signature__(self) -> inspect.Signature:
        keyword = inspect.Parameter.KEYWORD_ONLY
        return inspect.Signature([inspect.Parameter(name, keyword) for name in sorted(self.names)])

    def __repr__(self) -> str:
        return self.text

    def __call__(self, **values: Any) -> Any:
        with np.errstate(all="ignore"):  # what is not finite is refused with the setting's name
            return _value(self._tree, values)

    def _checked(self, node: ast.expr) -> Any:
        """A number, a name, or a function followed by its arguments."""
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return float(node.value)
        if isinstance(node, ast.Name):
            self.names.add(node.id)
            return node.id
        if isinstance(node, ast.IfExp):
            return (np.where, *map(self._checked, (node.test, node.body, node.orelse)))
        match node:
            case ast.Compare(
                ast.Name(name), [ast.Eq() | ast.NotEq() as test], [ast.Constant(str(word))]
            ):
                self.names.add(name)
                self.words.add(name)
                return functools.partial(_is_word, word, isinstance(test, ast.Eq)), name
        function, operands = None, list[ast.expr]()
        if isinstance(node, ast.BinOp):
            function, operands = _OPERATORS.get(type(node.op)), [node.left, node.right]
        elif isinstance(node, ast.UnaryOp):
            function, operands = _OPERATORS.get(type(node.op)), [node.operand]
        elif isinstance(node, ast.Compare) and len(node.ops) == 1:
            function, operands = _OPERATORS.get(type(node.ops[0])), [node.left, *node.comparators]
        elif isinstance(node, ast.BoolOp):
            *others, last = node.values
            first = ast.BoolOp(node.op, others) if len(others) > 1 else others[0]
            function, operands = _OPERATORS[type(node.op)], [first, last]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            function, operands = _FUNCTIONS.get(node.func.id), node.args
        if function is None or function.nin != len(operands):
            raise SyntaxError
        return (function, *map(self._checked, operands))


def _is_word(word: str, wanted: bool, cells: Any) -> Any:
    return each_cell(cells, lambda cell: (code_of(cell) == code_of(word)) == wanted, bool)


def _value(tree: Any, names: Mapping[str, Any]) -> Any:
    if isinstance(tree, tuple):
        return 1.0 * tree[0](*(_value(operand, names) for operand in tree[1:]))
    return names[tree] if isinstance(tree, str) else tree
