"""A named axis whose positions have labels."""

import functools
import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from windvane.errors import Error, match, shown


@dataclass(frozen=True)
class Axis:
    """A factor's states, a modality's outcomes or a factor's actions."""

    name: str
    labels: tuple[str, ...]

    @classmethod
    def numbered(cls, name: str, size: int) -> "Axis":
        """An axis labelled "0", "1", and so on."""
        return cls(name, tuple(map(str, range(size))))

    @classmethod
    def labelled(cls, name: object, labels: object) -> "Axis":
        """An axis from a user's labels, which must be distinct."""
        if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
            raise Error(f"The labels of {name!r} must be a list, in order, not {shown(labels)}.")
        texts = tuple(map(str, labels))
        if not texts:
            raise Error(f"{name!r} has no labels. Give it at least one.")
        label, times = Counter(texts).most_common(1)[0]
        if times > 1:
            raise Error(f"{name!r} has the label {label!r} twice. Labels must differ.")
        return cls(str(name), texts)

    def __len__(self) -> int:
        return len(self.labels)

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def index(self, key: object, what: str) -> int:
        """The position of a label, or a checked index. `what` names the kind in messages."""
        if type(key) is int and 0 <= key < len(self.labels):
            return key
        if isinstance(key, str):
            if key not in self._positions:
                key = match(f"{what} of {self.name!r}:", key, self.labels)
            return self._positions[key]
        if getattr(key, "size", None) == 1 and hasattr(key, "item"):
            key = key.item()
        if isinstance(key, float) and key.is_integer():
            key = int(key)
        if not isinstance(key, numbers.Integral) or not 0 <= int(key) < len(self):
            raise Error(
                f"The {what} of {self.name!r} must be a label or a whole number from 0 to "
                f"{len(self) - 1}, not {shown(key)}."
            )
        return int(key)

    def find(self, text: str, what: str) -> int:
        """The position that part of a dotted name means: a label, or failing that a number."""
        is_number = text.isdecimal() and len(text) < 10 and text not in self._positions
        return self.index(int(text) if is_number else text, what)


def check_order(ours: Sequence[Axis], theirs: Sequence[Axis], we: str, they: str) -> None:
    """Refuse axes that are matched by position, but name the same things in another order."""
    pairs = [
        ("its factors or modalities", [axis.name for axis in ours], [axis.name for axis in theirs])
    ]
    pairs += [(repr(a.name), [*a.labels], [*b.labels]) for a, b in zip(ours, theirs, strict=False)]
    for what, *both in pairs:
        these, other = ([name.casefold() for name in names] for names in both)
        if these != other and sorted(these) == sorted(other):
            raise Error(
                f"{we} lists {what} as {shown(both[0])}, but {they} as {shown(both[1])}. They "
                "are matched by position, so give both the same order."
            )


def in_order(by_name: Mapping[Any, Any], axes: Sequence[Axis], what: str) -> list[Any]:
    """A value for each axis, from those given by its name. Any left out is None."""
    given = {match(what, key, [axis.name for axis in axes]): v for key, v in by_name.items()}
    return [given.get(axis.name) for axis in axes]


def names_axis(name: str, axes: Sequence[Axis]) -> Axis:
    """An axis whose labels are the names of other axes, for looking those up."""
    return Axis(name, tuple(axis.name for axis in axes))
