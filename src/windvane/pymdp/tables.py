"""Where what pymdp derives from its counts is not what windvane would."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from windvane._jit import Floats, Indices, Read, Struct, as_indices, kernel, part
from windvane._maths import EPSILON, digamma
from windvane.core import Builder, Tables
from windvane.core.tables import A, B, C, effective_count, is_learned
from windvane.errors import Error, shown
from windvane.inference.mean_field.marginals import columns_of
from windvane.model.entries import numeric
from windvane.pymdp.logs import LEGACY_PAD

LEGACY_ENTROPY_PAD = math.exp(-16)


class _Amendments(Struct):
    tables: Tables
    legacy: bool
    legacy_novelty: bool
    untaught: Indices  # tables
    value: Floats  # [entry]: what those hold,
    count: Floats  # [entry]: while their counts are these


def amend_tables(builder: Builder, untaught: Any, legacy: bool, legacy_novelty: bool) -> None:
    """Have the tables amended whenever they change, before anything else reads them."""
    packed, positions = builder.packed, []
    if not isinstance(untaught, Mapping | None):
        raise Error(f"untaught must be {{table: (probabilities, counts)}}, not {shown(untaught)}.")
    value, count = np.zeros((2, len(packed.value) * bool(untaught)))
    for name, given in (untaught or {}).items():
        for t in builder.model._find(name):
            table, pair = builder.tables[t], numeric(given, f"untaught[{name!r}]")
            if table.kind not in "AB" or not table.counts or pair.shape != (2, *table.shape):
                raise Error(f"untaught needs a learned A or B, and two arrays shaped like {name}.")
            entries = slice(*packed.start[packed.first_column[t : t + 2]])
            pair = pair.reshape(2, table.shape[0], -1)
            value[entries], count[entries] = pair[:, table.row, table.column]
            positions.append(t)
    amendments = _Amendments(
        tables=packed,
        legacy=legacy,
        legacy_novelty=legacy_novelty,
        untaught=as_indices(positions),
        value=value,
        count=count,
    )
    builder.on_change.insert(0, _amend.bind(amendments))


@part
def _amend(amendments: _Amendments, _: Read[Tables]) -> None:
    tables = amendments.tables
    for table in amendments.untaught:
        _keep_untaught(amendments, table)
    if (
        tables.wants_entropy
        and tables.changed & (1 << A)
        and (amendments.legacy or len(amendments.untaught))
    ):
        pad = LEGACY_ENTROPY_PAD if amendments.legacy else 0.0
        for column in range(tables.first_column[tables.first[B]]):
            tables.entropy[column] = 0.0
            for chance in tables.value[tables.start[column] : tables.start[column + 1]]:
                tables.entropy[column] -= chance * math.log(chance + pad) if chance > 0.0 else 0.0
    for table in range(tables.first[C] if tables.wants_novelty else 0):
        if is_learned(tables, table) and tables.changed & (1 << tables.kind[table]):
            _amend_novelty(amendments, table)


@kernel
def _keep_untaught(amendments: _Amendments, table: int) -> None:
    tables = amendments.tables
    first = tables.start[tables.first_column[table]]
    end = tables.start[tables.first_column[table + 1]]
    for entry in range(first, end):
        slot = tables.slot[entry]
        if slot == len(tables.counts) or tables.counts[slot] != amendments.count[entry]:
            return
    for entry in range(first, end):
        tables.value[entry] = amendments.value[entry]


@kernel
def _amend_novelty(amendments: _Amendments, table: int) -> None:
    """The legacy 1 / a_i - 1 / a_0, or else the divergence with no count taken below 2^-52."""
    tables = amendments.tables
    for column in columns_of(tables, table):
        first, end, mass, novelty = tables.start[column], tables.start[column + 1], 0.0, 0.0
        if tables.slot[first] == len(tables.counts):
            continue
        for entry in range(first, end):
            mass += effective_count(tables, table, tables.slot[entry])
        for entry in range(first, end):
            count = effective_count(tables, table, tables.slot[entry])
            if amendments.legacy_novelty and count > 0.0:
                tables.gain[entry] = 1.0 / (count + LEGACY_PAD) - 1.0 / (mass + LEGACY_PAD)
            elif 0.0 < count < EPSILON < mass:
                tables.gain[entry] = math.log(mass / EPSILON) + digamma(1.0) - digamma(mass + 1.0)
            novelty += tables.value[entry] * tables.gain[entry]
        tables.novelty[column] = novelty
