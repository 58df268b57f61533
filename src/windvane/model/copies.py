"""Noticing an edit to `model.C` and the like, which are copies, so that the edit would be lost."""

import weakref
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane.model.counts import Counts
from windvane.model.entries import is_sparse


@dataclass(eq=False)
class _Copy:
    """One table as it was handed out. Its numbers outlive the user's view only to be compared."""

    kind: str
    numbers: Any
    checksum: int
    view: "weakref.ref[Any]"
    tables: "weakref.ref[_Tables]"
    replaced: bool = False  # by assignment to the list

    @property
    def edited(self) -> bool:
        return self.replaced or zlib.crc32(self.numbers) != self.checksum


class _Tables(list[Any]):
    """A list that notes assignments."""

    copies: list[_Copy]

    def __setitem__(self, index: Any, value: Any) -> None:
        for copy in self.copies:
            copy.replaced = True
        super().__setitem__(index, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


# By model, the copies that have been neither passed on nor dropped unchanged.
_OUT: "weakref.WeakKeyDictionary[Any, set[_Copy]]" = weakref.WeakKeyDictionary()


def hand_out(model: Any, kind: str, arrays: list[Any]) -> list[Any]:
    """Fresh arrays, dense or sparse, in a list whose edits can be asked for later."""
    out = _OUT.setdefault(model, set())
    # Through a buffer, so that a slice keeps the user's array alive, and not just ours.
    tables = _Tables(array if is_sparse(array) else np.asarray(array.data) for array in arrays)
    tables.copies = []
    for table, array in zip(tables, arrays, strict=True):
        numbers = array.data if is_sparse(array) else array
        copy = _Copy(kind, numbers, zlib.crc32(numbers), weakref.ref(table), weakref.ref(tables))
        tables.copies.append(copy)
        out.add(copy)
        weakref.finalize(table, _let_go, out, copy)
    return tables


def _let_go(out: set[_Copy], copy: _Copy) -> None:
    if not copy.edited:
        out.discard(copy)


def pass_on(sources: list[Any]) -> None:
    """Note that a new model was made from these tables, or lists of them."""
    used = [copy for source in sources for copy in getattr(source, "copies", ())]
    items = [item for source in sources if isinstance(source, list | tuple) for item in source]
    arrays = [item.array if isinstance(item, Counts) else item for item in items]
    given = {id(each) for array in arrays for each in (array, getattr(array, "base", array))}
    for out in list(_OUT.values()):
        out -= {copy for copy in list(out) if copy in used or id(copy.view()) in given - {id(None)}}


def take_edits(model: Any, kinds: Any = "ABCD") -> dict[str, bool]:
    """The kinds whose copies were edited since last asked, and whether the user holds them."""
    out = _OUT.get(model, set())
    edited = {copy for copy in list(out) if copy.kind in kinds and copy.edited}
    out -= edited
    return {c.kind: c.view() is not None or c.tables() is not None for c in edited}
