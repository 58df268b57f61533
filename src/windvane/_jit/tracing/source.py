"""A function's syntax tree, if its file still holds the very code that Python compiled."""

import ast
import functools
import inspect
import types

from windvane._jit.frozen import nested
from windvane._jit.tracing.emitter import UntraceableError

Definition = ast.FunctionDef | ast.Lambda


@functools.lru_cache(maxsize=32)
def _parsed(text: str) -> tuple[list[Definition], list[types.CodeType]]:
    tree = ast.parse(text)
    codes = list(nested(compile(tree, "", "exec", dont_inherit=True)))
    return [node for node in ast.walk(tree) if isinstance(node, Definition)], codes


@functools.lru_cache(maxsize=256)
def definition_of(code: types.CodeType) -> Definition:
    """The node that some code was compiled from."""
    definitions, codes = _parsed("".join(inspect.findsource(code)[0]))
    found = [
        node
        for node in definitions
        if getattr(node, "name", "<lambda>") == code.co_name
        and (getattr(node, "decorator_list", None) or [node])[0].lineno == code.co_firstlineno
    ]
    if len(found) != 1 or code not in codes:
        raise UntraceableError
    return found[0]
