"""Links and derived columns as users write them, such as "1 - forgetting". No code is ever run."""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from windvane.errors import Error, shown
from windvane.experiment.coding import BLANKS, code_of, each_cell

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
_TESTS = {
    np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.logical_and,
    np.logical_or, np.logical_not, np.where,
}  # fmt: skip
_LONGEST = 300


class Arithmetic:
    """A function of the names in an expression. A comparison gives 1 or 0.

    Args:
        previous: Gives a column's values a row later, where there are rows.
        blanks: Whether a test of a blank is blank too, so that no missed trial becomes a choice.

    Attributes:
        names: All that it uses. One in backticks has no spaces or punctuation here.
        words: Those that are only compared with text, which they must then be given as.
    """

    def __init__(
        self, text: object, previous: Callable[[Any], Any] | None = None, blanks: bool = False
    ) -> None:
        self._previous, self._blanks = previous, blanks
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
            return _value(self._tree, values, self._blanks)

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
            case ast.Call(ast.Name("previous"), [argument], []) if self._previous:
                return self._previous, self._checked(argument)
            case ast.Compare(
                ast.Name(name), [ast.Eq() | ast.NotEq() as test], [ast.Constant(str(word))]
            ):
                self.names.add(name)
                self.words.add(name)
                return functools.partial(
                    _is_word, word, isinstance(test, ast.Eq), self._blanks
                ), name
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


def _is_word(word: str, wanted: bool, blanks: bool, cells: Any) -> Any:
    def test(cell: str) -> float:
        unknown = blanks and code_of(cell) in BLANKS and code_of(word) not in BLANKS
        return np.nan if unknown else (code_of(cell) == code_of(word)) == wanted

    return each_cell(cells, test, float)


def _value(tree: Any, names: Mapping[str, Any], blanks: bool) -> Any:
    if not isinstance(tree, tuple):
        return names[tree] if isinstance(tree, str) else tree
    function, operands = tree[0], [_value(operand, names, blanks) for operand in tree[1:]]
    value = 1.0 * function(*operands)
    if not blanks or function not in _TESTS:
        return value
    tested = np.array(np.broadcast_arrays(*operands[: 1 if function is np.where else 2]))
    unknown = np.isnan(tested).any(axis=0)
    if function in (np.logical_and, np.logical_or):  # one operand may decide alone
        unknown &= function(*np.nan_to_num(tested)) != value
    return np.where(unknown, np.nan, value)
