"""A formula over covariates, parsed and never evaluated.

formulaic does the algebra of terms. Whatever it would hand to Python is refused here, except for
forms that are only matched: `C(column)`, `C(column, "reference")`, `I(column)`, `I(column ** 2)`
and `(1 | column)`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from windvane.errors import Error, match, shown
from windvane.estimate.groups.options import GroupOptions

MAX_LENGTH, MAX_TERMS = 1000, 64
_NAME = r"(?:`([^`]+)`|([^\W\d][\w.]*))"
_CATEGORY = re.compile(rf"C\({_NAME}(?:, *(?:'([^']*)'|\"([^\"]*)\"|(-?[\d.]+)))?\)")
_POWER = re.compile(rf"I\({_NAME} *(?:(?:\*\*|\^) *([1-4]))?\)")
_CLUSTER = re.compile(rf"(?:^|\+) *\( *1 *\| *{_NAME} *\) *(?=\+|$)")
_FORMS = (
    'It takes columns joined by + : and *, C(column), C(column, "reference"), I(column), '
    "I(column**2) and (1 | column). Put `a name with spaces` in backticks, and make anything else "
    "a column of its own."
)


@dataclass(frozen=True)
class Factor:
    """A column, and what a formula asks to be made of it."""

    column: str
    power: int = 1
    category: bool | None = None  # unless the formula says, the values do
    reference: str | None = None
    cluster: bool = False  # its levels have random intercepts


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
        options: Of a group model.
    """

    formulas: dict[str, str]
    terms: dict[str, list[Term]]
    values: dict[str, dict[str, list[float | str]]]
    lengths: dict[str, int]
    notes: list[str] = field(default_factory=list)
    options: GroupOptions = field(default_factory=GroupOptions)

    def terms_of(self, parameter: str) -> list[Term]:
        """The terms besides the intercept."""
        return self.terms.get(parameter, self.terms.get(EVERY, []))


def by_parameter(given: Any, parameters: Collection[str]) -> dict[str, str]:
    """Right sides by parameter, from a mapping, a text such as "rate ~ frame", or several."""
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
    what, clusters = f"The formula {shown(text)}", _CLUSTER.findall(text := text.strip())
    text = _CLUSTER.sub("", text).strip(" +") or "1" if clusters else text
    names = dict.fromkeys(quoted or plain for quoted, plain in clusters)
    bare = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "x", text)
    if "|" in bare or "participant" in names:
        raise Error(
            f"{what} needs no such '|': each person has their own intercepts and slopes already. "
            "For sites or families, write + (1 | site)."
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
    ] + [(Factor(_column(name, columns), category=True, cluster=True),) for name in names]


def _column(name: str, columns: Collection[str]) -> str:
    return match("column in the formula:", name, columns)


def _factor(parsed: Any, columns: Collection[str], what: str) -> Factor:
    if parsed.eval_method.value == "lookup":
        return Factor(_column(parsed.expr, columns))
    if found := _CATEGORY.fullmatch(parsed.expr):
        reference = found[3] or found[4] or found[5]
        return Factor(_column(found[1] or found[2], columns), 1, True, reference)
    if found := _POWER.fullmatch(parsed.expr):
        return Factor(_column(found[1] or found[2], columns), int(found[3] or 1), False)
    raise Error(f"{what} holds {shown(parsed.expr)}, but a formula never runs code. {_FORMS}")
