"""A user's own rule, written as a plain function."""

import ast
import inspect
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from windvane._jit import Floats, Floats2, Ints, Part, Struct, call, part
from windvane._jit.user import UserFunction, arguments_of
from windvane._settings import FINITE, count, setting
from windvane.core import Builder, Memory, Night
from windvane.errors import Error, match
from windvane.memory.base import Hooks, LearningRule
from windvane.model import Table

_OFFERED = {
    "counts": "shared.counts",
    "experience": "struct.experience",
    "prior": "struct.prior",
    "predicted": "struct.predicted",
    "groups": "struct.groups",
    "surprise": "shared.surprise",
    "success": "shared.success > 0.0",
    "updates": "shared.updates",
    "state": "struct.state",
    "diagnostics": "struct.diagnostics",
}
_BAD_LENGTH = "A memory rule must return as many counts as it was given, or None."
_BAD_COUNT = (
    "A memory rule gave a count that is negative, infinite or NaN. Keep counts at 0 or above."
)


@dataclass(frozen=True, eq=False)
class Custom(LearningRule):
    """A rule of your own. It is compiled if Numba can, and otherwise runs as it is.

    The function returns the new counts, or changes them in place. It names what it needs:

    * `counts`, `experience` (times `rate`), `prior`, `predicted`: flat arrays of one length.
    * `groups`: distribution g is `counts[groups[g]:groups[g + 1]]`.
    * `surprise`: -ln P(outcomes since the last update). `success`: whether the trial succeeded.
    * `updates`: how often the rule has run. `state`: its own `[state_rows, count]`, at first zero.
    * `diagnostics`: an array to write into, reported under the names given.

    Any other argument needs a numeric default, and becomes a parameter for sweeps and fits.

    Args:
        function: Runs after every trial or step.
        night: A second function, which runs after every `day` trials and on `Agent.sleep`.
        parameters: Values in place of the functions' defaults.
    """

    function: Callable[..., ArrayLike | None]
    parameters: Mapping[str, float] | None = None
    night: Callable[..., ArrayLike | None] | None = None
    day: int | None = setting(None, count(), kw_only=True)
    state_rows: int = setting(1, count(1, 10_000), kw_only=True)
    diagnostics: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.day and not self.night:
            raise Error("Custom's day says when night falls, so it needs a night function.")
        functions = [f for f in (self.function, self.night) if f is not None]
        arguments = [arguments_of(function, _OFFERED) for function in functions]
        for function, (names, _) in zip(functions, arguments, strict=True):
            _check_effect(function, names)
        values = {name: value for _, defaults in arguments for name, value in defaults.items()}
        for name, value in (self.parameters or {}).items():
            values[match("parameter", name, values)] = value
        values = {name: FINITE(f"The parameter {name}", value) for name, value in values.items()}
        sources = {**_OFFERED, **{name: f"struct.parameters[{i}]" for i, name in enumerate(values)}}
        adapters = [
            UserFunction(
                function, {name: sources[name] for name in names}, _keep, (_CustomRule, Memory)
            )
            for function, (names, _) in zip(functions, arguments, strict=True)
        ]
        used = {name for names, _ in arguments for name in names}
        self.__dict__["_said"] = {match("parameter", n, values) for n in self.parameters or {}}
        self.__dict__.update(parameters=values, _adapters=adapters, _used=used)

    __eq__, __hash__ = object.__eq__, object.__hash__  # not those of the base dataclass

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._options(),)

    def _filled_in(self, saved: Mapping[str, Any]) -> "Custom":
        """With a saved rule's settings and parameters, wherever this one has only the default."""
        options, values = self._options(), dict(self.parameters or {})
        if saved.get("day") and not self.night:
            raise Error("The saved rule also had a night function. Give it as Custom(night=...).")
        if lost := saved.get("parameters", {}).keys() - values.keys():
            raise Error(
                f"The saved rule had the parameter {min(lost)!r}, which {self.function.__name__} "
                "lacks. Give the function with which the agent was saved."
            )
        defaults = {field.name: field.default for field in fields(self)}
        options |= {n: value for n, value in saved.items() if options[n] == defaults[n]}
        for name in values.keys() & saved.get("parameters", {}).keys() - self.__dict__["_said"]:
            values[name] = saved["parameters"][name]
        options["parameters"] = values
        return Custom(**options)

    @property
    def _needs_success(self) -> bool:
        return "success" in self.__dict__["_used"]

    @property
    def _needs_surprise(self) -> bool:
        return "surprise" in self.__dict__["_used"]

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        values = dict(self.parameters or {})
        custom = _CustomRule(
            experience=np.zeros(len(memory.counts)),
            prior=memory.prior,
            predicted=memory.probability,
            groups=memory.group_start.astype(np.int64),
            state=np.zeros((self.state_rows, len(memory.counts))),
            parameters=np.array(list(values.values()), np.float64),
            diagnostics=np.zeros(len(self.diagnostics)),
        )
        update, *night = (adapter.bind(custom, memory) for adapter in self.__dict__["_adapters"])
        custom.update = update
        return Hooks(
            custom,
            _scale_and_run.bind(custom),
            Night(rule=night[0], every=self.day or 0) if night else None,
            lasting={"state": custom.state, "diagnostics": custom.diagnostics},
            diagnostics={
                name: custom.diagnostics[i : i + 1] for i, name in enumerate(self.diagnostics)
            },
            parameters={name: custom.parameters[i : i + 1] for i, name in enumerate(values)},
        )


def _check_effect(function: Callable[..., Any], arguments: list[str]) -> None:
    """Refuse a function that cannot be a rule, or that works counts out and then drops them."""
    name = function.__name__
    if not _OFFERED.keys() & set(arguments):
        raise Error(
            f"{name} takes neither counts nor experience, so it is no rule. If it makes one, call "
            f"it: {name}()."
        )
    try:
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    except (OSError, SyntaxError):  # typed at a prompt, or a lambda within a longer line
        return
    if any(isinstance(node, ast.Assign) for node in nodes) and not any(map(_has_effect, nodes)):
        raise Error(f"{name} neither returns new counts nor changes them in place. Add a return.")


def _has_effect(node: ast.AST) -> bool:
    match node:
        case ast.Return(value=ast.expr()) | ast.Lambda() | ast.AugAssign() | ast.Raise():
            return True
        case ast.Subscript(ctx=ast.Store()) | ast.Expr(value=ast.Call()) | ast.keyword(arg="out"):
            return True
    return False


def _rebuild(options: dict[str, Any]) -> Custom:
    return Custom(**options)


class _CustomRule(Struct):
    rate: float
    update: Part
    experience: Floats
    prior: Floats  # a user's function may hand these to one of theirs that wants them writable
    predicted: Floats
    groups: Ints
    state: Floats2
    parameters: Floats
    diagnostics: Floats


@part
def _scale_and_run(custom: _CustomRule, memory: Memory) -> None:
    for i in range(len(custom.experience)):
        custom.experience[i] = custom.rate * memory.experience[i]
    call(custom.update, memory)


def _keep(returned: Any, custom: _CustomRule, memory: Memory) -> None:
    counts = memory.counts
    if returned is not None:
        if len(returned) != len(counts):
            raise Error(_BAD_LENGTH)
        for i in range(len(counts)):
            counts[i] = returned[i]
    for i in range(len(counts)):
        if not 0.0 <= counts[i] < math.inf:
            raise Error(_BAD_COUNT)
