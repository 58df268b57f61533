"""The error and the warning that windvane raises, and help in wording them."""

import difflib
from collections.abc import Iterable


class Error(ValueError):
    """Bad input. The message names the thing, its value and the remedy."""


class FrozenError(Error, AttributeError):
    """An assignment that cannot take effect."""


class ModelWarning(UserWarning):
    """Something happened that a modeller should know about, though the run goes on."""


def shown(value: object, limit: int = 60) -> str:
    """A value as it appears in a message: its repr on one line, cut short."""
    text = " ".join(repr(value).split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def unknown(what: str, name: object, valid: Iterable[str]) -> Error:
    """The error for a name that is not among the valid ones, suggesting the nearest."""
    names = list(valid)
    by_lower = {valid_name.lower(): valid_name for valid_name in names}
    nearest = difflib.get_close_matches(str(name)[:200].lower(), by_lower, n=1, cutoff=0.55)
    if nearest and any(map(str.isalpha, nearest[0])):  # a number is no misspelling of another
        remedy = f"Did you mean {by_lower[nearest[0]]!r}?"
    elif names:
        remedy = f"Choose from {', '.join(names[:16])}{', ...' if len(names) > 16 else ''}."
    else:
        remedy = "There are none to choose from."
    return Error(f"Unknown {what} {shown(name)}. {remedy}")


def match(what: str, name: object, valid: Iterable[str]) -> str:
    """The valid name that `name` spells, whatever its letter case and outer spaces."""
    names = list(valid)
    if name in names:
        return str(name)
    typed = str(name).strip().casefold()
    found = [valid_name for valid_name in names if valid_name.casefold() == typed]
    if len(found) != 1:
        raise unknown(what, name, names)
    return found[0]
