"""A formula over covariates, parsed and never evaluated.

formulaic does the algebra of terms. Whatever it would hand to Python is refused here, except for
two forms that are only matched: `C(column)` or `C(column, "reference")`, and `I(column)` or `I(column ** 2)`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from windvane.errors import Error, match, shown

MAX_LENGTH, MAX_TERMS = 1000, 64
_NAME = r"(?:`([^`]+)`|([^\W\d][\w.]*))"
_CATEGORY = re.compile(rf"C\({_NAME}(?:, *(?:'([^']*)'|\"([^\"]*)\"|(-?[\d.]+)))?\)")
_POWER = re.compile(rf"I\({_NAME} *(?:(?:\*\*|\^) *([1-4]))?\)")
_FORMS = (
    'It takes columns joined by + : and *, C(column), C(column, "reference"), I(column) and I(column**2). '
    "Put `a name with spaces` in backticks, and make anything else a column of its own."
)


@dataclass(frozen=True)
class Factor:
    """A column, and what a formula asks to be made of it."""

    column: str
    power: int = 1
    category: bool | None = None  # unless the formula says, the values do
    reference: str | None = None


Term = tuple[Factor, ...]  # a product


EVERY = ""  # in place of a parameter's name


@dataclass(frozen=True)
class Question:
    """Formulas, and the values that they need.

    Attributes:
        formulas, terms: By parameter. Those under `EVERY` are for any that has none of its own.
        values: By person and column, `[trial]`: numbers, or the labels of a category.
        lengths: Each person's number of trials.
        notes: What was assumed, for the user.
    """

    formulas: dict[str, str]
    terms: dict[str, list[Term]]
    values: dict[str, dict[str, list[float | str]]]
    lengths: dict[str, int]
    notes: list[str] = field(default_factory=list)

    def terms_of(self, parameter: str) -> list[Term]:
        """The terms besides the intercept."""
        return self.terms.get(parameter, self.terms.get(EVERY, []))


def by_parameter(given: Any, parameters: Collection[str]) -> dict[str, str]:
    """Right sides by parameter, from a mapping, a text such as "rate ~ frame", or a list of those."""
    if isinstance(given, Mapping):
        pairs = [(str(left), right) for left, right in given.items()]
    else:
        texts = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        pairs = [
            t.rpartition("~")[::2] if isinstance(t, str) else (EVERY, t)
            for t in texts
            if t is not None
        ]
    found: dict[str, str] = {}
    for left, right in pairs:
        for name in re.split(r"[+,]", left):
            name = match("parameter, left of '~':", name, parameters) if name.strip() else EVERY
            if name in found:
                raise Error(
                    f"There are two formulas for {name or 'every parameter'}. Join them with +."
                )
            found[name] = (
                right.strip().removeprefix("~").strip() if isinstance(right, str) else right
            )
    return found


def parse(text: Any, columns: Collection[str]) -> list[Term]:
    """The terms besides the intercept, with columns spelt as in `columns`."""
    from formulaic import Formula, SimpleFormula

    if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_LENGTH:
        raise Error(f'A formula is a short text such as "group + age", not {shown(text)}.')
    what, bare = f"The formula {shown(text)}", re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "x", text)
    if "|" in bare:
        raise Error(
            f"{what} needs no '|': each person has their own intercepts and slopes already."
        )
    if "~" in bare:
        raise Error(f"{what} has more than one '~'. Give each parameter its own --formula.")
    if re.search(r"\^|\*\*", re.sub(r"I\([^()]*\)", "x", bare)):
        raise Error(f"{what} has a power. Write a square as I(age**2), and a product as a:b.")
    if bare.count("*") - 2 * bare.count("**") > 8:
        raise Error(f"{what} has too many terms; the limit is {MAX_TERMS}.")
    try:
        parsed = Formula(text)
    except Exception as failure:  # the parser passes on Python's own complaints too
        raise Error(
            f"{what} cannot be read: {str(failure).partition(chr(10))[0]} {_FORMS}"
        ) from None
    if not isinstance(parsed, SimpleFormula) or "1" not in map(str, parsed):
        raise Error(f"{what} must keep its intercept: leave out '0' and '- 1'.")
    if len(parsed) > MAX_TERMS:
        raise Error(f"{what} has {len(parsed)} terms; the limit is {MAX_TERMS}.")
    return [
        tuple(_factor(factor, columns, what) for factor in term.factors)
        for term in parsed
        if str(term) != "1"
    ]


def _factor(parsed: Any, columns: Collection[str], what: str) -> Factor:
    def column(name: str) -> str:
        return match("column in the formula:", name, columns)

    if parsed.eval_method.value == "lookup":
        return Factor(column(parsed.expr))
    if found := _CATEGORY.fullmatch(parsed.expr):
        return Factor(column(found[1] or found[2]), 1, True, found[3] or found[4] or found[5])
    if found := _POWER.fullmatch(parsed.expr):
        return Factor(column(found[1] or found[2]), int(found[3] or 1), False)
    raise Error(f"{what} holds {shown(parsed.expr)}, but a formula never runs code. {_FORMS}")
