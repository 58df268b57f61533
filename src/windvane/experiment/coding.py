"""Cells as codes, and codes as a user types them."""

import functools
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windvane.errors import Error

Code = float | str
Cells = NDArray[np.object_]  # of text
BLANKS = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "none", "null", "#null!"})
BLANK = "@blank"  # among a user's codes, any of those
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")  # as 1,250.5 is
_NO_SPACES = str.maketrans("", "", " _-.\t\xa0")


class QuestionError(Error):
    """What the data cannot settle. `answer` holds likely options, with which to look for more."""

    def __init__(self, message: str, **answer: Any) -> None:
        super().__init__(message)
        self.answer = answer


@functools.lru_cache(maxsize=4096)
def folded(name: object) -> str:
    """A column's name without its case, spaces or punctuation."""
    return normalize("NFC", str(name)).casefold().translate(_NO_SPACES)


@functools.lru_cache(maxsize=4096)
def _code(text: str) -> Code:
    text = normalize("NFKC", text).strip().casefold().replace("\u2212", "-")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace(grouped[1], "").replace(",", "."))
    return {"false": 0.0, "true": 1.0}.get(text, text)


def code_of(cell: object) -> Code:
    """A cell as a number if it is one, however it is written, and otherwise as lower-case text."""
    return _code("" if cell is None else str(cell))


def codes_of(given: object) -> tuple[Code, ...]:
    """One code or several."""
    return tuple(
        map(code_of, given if np.iterable(given) and not isinstance(given, str) else [given])
    )


def in_order(codes: Iterable[Code]) -> list[Code]:
    """Distinct codes: numbers by size, and then text."""
    return sorted(set(codes), key=lambda code: (isinstance(code, str), code))


def each_cell(cells: NDArray[Any], function: Callable[[Any], Any], dtype: Any = object) -> Any:
    """A function of every cell, worked out once for each that differs."""
    index, distinct = pd.factorize(cells, use_na_sentinel=False)
    return np.fromiter(map(function, distinct), dtype, len(distinct))[index]


def is_blank(cells: Cells) -> NDArray[np.bool_]:
    """Which cells hold nothing."""
    return each_cell(cells, lambda cell: code_of(cell) in BLANKS, bool)


def as_numbers(cells: Cells) -> NDArray[np.float64]:
    """With NaN for all that is no number."""
    return each_cell(
        cells, lambda c: code if isinstance(code := code_of(c), float) else np.nan, float
    )


def as_cells(values: Any) -> Cells:
    """A column of any type as text. What is missing is empty, and a whole number has no point."""

    def text(value: Any) -> str:
        if pd.isna(value):
            return ""
        whole = isinstance(value, float | np.floating) and -1e15 < value < 1e15 and value % 1 == 0
        return str(int(value)) if whole else normalize("NFC", str(value).strip())

    values = np.asarray(values, None if isinstance(values.dtype, np.dtype) else object)
    if values.dtype == object and not all(map(pd.api.types.is_hashable, values)):
        values = np.array([v if pd.api.types.is_hashable(v) else str(v) for v in values], object)
    return each_cell(values, text)


def may_be_thousands(cells: Iterable[str]) -> str:
    """A cell such as 1,250, if no other shows whether that mark parts thousands or decimals."""
    distinct = [cell for cell in dict.fromkeys(cells) if code_of(cell) not in BLANKS]
    for mark in ",.":
        marked = [c for c in distinct if mark in c and _NUMBER.fullmatch(c.lstrip("\u2212"))]
        unusual = mark == "," or len(marked) < len(distinct)
        if marked and unusual and all(map(_THOUSANDS.fullmatch, marked)):
            return marked[0]
    return ""


def thousands_error(place: str, cell: str) -> Error:
    """The error for what `may_be_thousands` found."""
    return Error(
        f"{place}: {cell} may be thousands, or have three decimals. Write thousands with no "
        "separator, or else add a 0 to the decimals."
    )


def listed(codes: Sequence[Code]) -> str:
    """Codes as a user would type them."""
    return ",".join(code if isinstance(code, str) else f"{code:.15g}" for code in codes)


def quoted(text: str) -> str:
    """Text as it is typed in a shell. Windows knows only double quotes, and bash expands !x."""
    if re.fullmatch(r"([\w@+=:,./-]|!(?==))+", text):
        return text
    if sys.platform == "win32":
        return '"' + text.replace('"', '""') + '"'
    return (
        "'" + text.replace("'", "'\"'\"'") + "'"
        if re.search(r'["$`\\]|!(?!=)', text)
        else f'"{text}"'
    )


def option(flag: str, name: str, value: str) -> str:
    """An option as it must be typed in a shell."""
    return f"--{flag} {quoted(f'{name}={value}')}"
