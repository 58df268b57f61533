"""How the solver of Smith, Friston and Whyte (2022) learns and forgets."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Indices, Read, Struct, as_indices, inline, kernel, part
from windvane._settings import FRACTION, NON_NEGATIVE, setting
from windvane.core import Builder, Evidence, Memory, Tables
from windvane.core.outcomes import NOT_SEEN
from windvane.core.tables import A, B, C, D, E, column_weight
from windvane.errors import Error, shown
from windvane.inference.mean_field.marginals import columns_of, columns_under
from windvane.inference.message_passing.paths import action_at
from windvane.inference.message_passing.spm import Solver, empty_solver
from windvane.inference.message_passing.spm_scores import NO_COUNTS
from windvane.memory.base import Hooks, Rule
from windvane.model import Table
from windvane.model.table import FIXED


def _version(name: str, value: Any) -> int:
    if value not in (2021, 2024):
        raise Error(f"{name} must be 2021 or 2024, not {shown(value)}.")
    return int(value)


@dataclass(frozen=True, eq=False)
class Forgetting(Rule):
    """The tutorial solver's rule, under which counts fade at every increment x:

        2021:  b <- omega b + eta [b > 0] x
        2024:  b <- floor + (1 - omega) (b - floor) + eta [b > 0] x

    So in one trial A fades at each time, a slice of B for each move and each policy that takes its
    action, and the rest once. Under a scheme other than `SPM`, A and B fade once too.

    The parameters `omega` and `eta` of an agent set those of all its rules of this kind.

    Args:
        omega: The share that is kept in 2021, and the share that is lost in 2024.
        eta: The learning rate.
        version: 2021 or 2024.
        floors: For 2024, an array for each table. By default the prior counts.
    """

    kind = "spm-tutorial"
    _adds_experience = True
    omega: float = setting(1.0, FRACTION)
    eta: float = setting(1.0, NON_NEGATIVE)
    _: KW_ONLY
    version: int = setting(2021, _version, kw_only=True)
    floors: Sequence[NDArray[np.float64]] | None = None

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        for table in tables:
            if table.counts and table.counts.tie is not None:
                raise Error(f"The tutorial's rule has no tied columns, as {table.name} has.")
        governed = [builder.tables.index(table) for table in tables]
        omega, eta = (cells[governed[0] :][:1] for cells in builder.shared(_common_parameters))
        omega[0], eta[0] = self.omega, self.eta
        fading = _Fading(
            omegas=omega,
            etas=eta,
            floors=self._floors(memory, tables),
            omega_is_kept=self.version == 2021,
            governed=as_indices(governed),
            first_slot=int(builder.packed.group_start[builder.packed.groups[governed[0], 0]]),
            tables=builder.packed,
            evidence=builder.evidence,
            solver=builder.shared(empty_solver),
        )
        return Hooks(fading, _learn.bind(fading), cells={"omega": omega, "eta": eta})

    def _floors(self, memory: Memory, tables: list[Table]) -> Floats:
        if self.floors is None:
            return memory.prior if self.version == 2024 else np.zeros(len(memory.prior))
        if self.version == 2021:
            raise Error("The rule of 2021 fades towards 0. For floors, give version=2024.")
        shapes = [table.shape for table in tables]
        if [np.shape(floor) for floor in self.floors] != shapes:
            raise Error(f"The floors must be a list of arrays of the shapes {shapes}.")
        by_slot = []
        for table, floor in zip(tables, self.floors, strict=True):
            by_entry = np.asarray(floor, float).reshape(len(floor), -1)[table.row, table.column]
            by_slot.append(by_entry[table.slot != FIXED])
        floors = np.concatenate(by_slot)
        if not np.all(np.isfinite(floors) & (floors >= 0)):
            raise Error("The floors must be finite, and none negative.")
        return floors


def _common_parameters(builder: Builder) -> tuple[Floats, Floats]:
    omegas, etas = np.zeros((2, len(builder.tables)))
    builder.cells |= {"omega": (omegas, FRACTION), "eta": (etas, NON_NEGATIVE)}
    return omegas, etas


class _Fading(Struct):
    omegas: Floats  # one long: its own cell of the agent's parameter
    etas: Floats  # likewise
    omega_is_kept: bool
    floors: Read[Floats]  # [slot]
    governed: Indices  # tables
    first_slot: int  # of this memory, among the agent's
    tables: Read[Tables]
    evidence: Read[Evidence]
    solver: Read[Solver]


@inline
def _update(fading: _Fading, memory: Memory, kind: int, entry: int, amount: float) -> None:
    slot = fading.tables.slot[entry] - fading.first_slot
    if slot >= len(memory.counts):  # a fixed entry
        return
    count, floor = memory.counts[slot], fading.floors[slot]
    counted = kind == E or (count > 0.0 and count != NO_COUNTS)
    if counted or kind != D:
        keep = fading.omegas[0] if fading.omega_is_kept else 1.0 - fading.omegas[0]
        memory.counts[slot] = (
            keep * count + (1.0 - keep) * floor + fading.etas[0] * amount * counted
        )


@kernel
def _learn_outcomes(fading: _Fading, memory: Memory, modality: int) -> None:
    tables, evidence = fading.tables, fading.evidence
    for time in range(evidence.row + 1):
        seen = evidence.outcomes[time, modality]
        weights = evidence.weights[time, tables.outcome_start[modality] :]
        for column in columns_of(tables, modality):
            states = column_weight(tables, column, fading.solver.paths.average[time])
            for entry in range(tables.start[column], tables.start[column + 1]):
                outcome = tables.row[entry]
                weight = weights[outcome] if seen < NOT_SEEN else 1.0 * (outcome == seen)
                _update(fading, memory, A, entry, weight * states)


@kernel
def _learn_moves(fading: _Fading, memory: Memory, factor: int) -> None:
    tables, paths = fading.tables, fading.solver.paths
    for time in range(1, fading.evidence.row + 1):
        for policy in range(len(paths.live)):
            held, action = (
                paths.beliefs[policy],
                action_at(paths, fading.evidence, policy, time - 1),
            )
            following = held[time, tables.marginal_start[factor] :]
            for column in columns_under(tables, factor, action):
                share = paths.posterior[time, policy] * column_weight(
                    tables, column, held[time - 1]
                )
                for entry in range(tables.start[column], tables.start[column + 1]):
                    _update(fading, memory, B, entry, share * following[tables.row[entry]])


@inline
def _learn_once(fading: _Fading, memory: Memory, table: int) -> None:
    tables, kind = fading.tables, fading.tables.kind[table] + 0
    first, end = tables.first_column[table] + 0, tables.first_column[table + 1] + 0
    if kind == C:  # only the times that the trial reached
        end = min(end, first + fading.evidence.step + 1)
    for entry in range(tables.start[first], tables.start[end]):
        slot = tables.slot[entry] - fading.first_slot
        if slot < len(memory.counts):
            _update(fading, memory, kind, entry, memory.experience[slot])


@part
def _learn(fading: _Fading, memory: Memory) -> None:
    under_spm = len(fading.solver.precisions) > 0
    for table in fading.governed:
        if under_spm and fading.tables.kind[table] == A:
            _learn_outcomes(fading, memory, table + 0)
        elif under_spm and fading.tables.kind[table] == B:
            _learn_moves(fading, memory, table + 0 - fading.tables.first[B])
        else:
            _learn_once(fading, memory, table + 0)
