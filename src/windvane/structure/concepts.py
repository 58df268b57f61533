"""A memory rule that opens a state for each new kind of thing, and merges states in its sleep."""

import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from windvane._jit import Floats, Ints, Read, Struct, inline, part
from windvane._maths import softmax
from windvane._settings import count, setting
from windvane.core import Builder, Evidence, Memory, Night
from windvane.core.outcomes import NOT_SEEN
from windvane.errors import Error
from windvane.memory.base import Hooks, Rule
from windvane.model import Table
from windvane.structure.diary import (
    Diary,
    HeldCounts,
    build_diary,
    check_tables,
    in_python,
    read,
    write,
)
from windvane.structure.fits import fit_of_states, improve
from windvane.structure.search import Search
from windvane.structure.sequences import MAX_STEPS, START


@dataclass(frozen=True)
class Concepts(Rule):
    """Learn how many kinds of thing there are, after Smith and colleagues (2020).

    Each trial shows one item: the latest outcome seen in each modality of one factor. A spare state
    keeps its prior counts. If it explains the item better than every concept does, it becomes a
    concept. Otherwise the concepts share the item by their likelihoods. By night the kept items are
    sorted afresh, and concepts are merged or split while the evidence rises.

    It governs the factor's D and the A of those modalities: "A+D" of a `blank` model of concepts.
    D is kept even over the concepts and the spare, since a common concept would otherwise absorb
    everything. It reports the number of concepts as `states`. If the room is full, none is opened
    until a night has merged some.

    Args:
        day: Trials between nights, or None to sleep only when told to.
        items: How many of the latest items are kept.
    """

    kind = "concepts"
    _adds_experience = _overwrites = True
    day: int | None = setting(200, lambda name, day: None if day is None else count()(name, day))
    _: KW_ONLY
    items: int = setting(5_000, count(1, MAX_STEPS), kw_only=True)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        model, names = builder.model, [table.name for table in tables]
        firsts = model._tables_of("D")
        factor = next((f for f, table in enumerate(firsts) if table.name in names), 0)
        modalities = [m for m, parents in enumerate(model.A_dependencies) if parents == (factor,)]
        features = [model._tables[m] for m in modalities]
        wanted = [table.name for table in (*features, firsts[factor])]
        check_tables("Concepts", "concepts", model, wanted, tables)
        if not features:
            raise Error(f"Concepts needs a modality that depends on {wanted[0][2:]!r} alone.")
        starts = [memory.table_start[names.index(name)] for name in wanted]
        room = len(model.factors[factor])
        sorter = _Sorter(
            diary=build_diary(self.items, len(modalities)),
            evidence=builder.evidence,
            modalities=np.array(modalities, np.int64),
            sizes=np.array([table.shape[0] for table in features], np.int64),
            starts=np.array(starts, np.int64),
            item=np.zeros(len(modalities), np.int64),
            fits=np.zeros(room),
            in_use=np.zeros(room),
        )
        builder.diagnostics |= sorter.views("states")
        held = HeldCounts(memory, tables)
        priors = [table.lay_out(table.prior) for table in features]

        def sleep() -> None:
            if sorter.states:
                _sleep(sorter, held, features, firsts[factor], priors)

        return Hooks(
            sorter,
            _sort.bind(sorter),
            Night(rule=in_python(sleep, sorter.diary, memory), every=self.day or 0),
            lasting=sorter.views("in_use", "states")
            | sorter.diary.views("outcomes", "actions", "written"),
        )


class _Sorter(Struct):
    """The concepts are the first states, and the next is the spare."""

    diary: Diary
    evidence: Read[Evidence]
    modalities: Ints  # [feature]
    sizes: Ints  # [feature]
    starts: Ints  # [feature + 1]: the first slot of each one's A, and then of D
    item: Ints  # [feature]
    fits: Floats  # [state]
    in_use: Floats  # [state]: 1 or 0
    states: float


@inline
def _read_item(sorter: _Sorter) -> bool:
    """Fill `item`, and return whether anything was seen."""
    evidence, seen = sorter.evidence, False
    for feature in range(len(sorter.item)):
        sorter.item[feature] = NOT_SEEN
        for row in range(evidence.row + 1):
            if evidence.outcomes[row, sorter.modalities[feature]] != NOT_SEEN:
                sorter.item[feature] = evidence.outcomes[row, sorter.modalities[feature]]
                seen = True
    return seen


@part
def _sort(sorter: _Sorter, memory: Memory) -> None:
    if not _read_item(sorter):
        return
    write(sorter.diary, sorter.item, START)
    spare, best, fits, item = int(sorter.states), 0, sorter.fits, sorter.item
    for state in range(spare + 1):
        fits[state] = 0.0
        for feature in range(len(item)):
            if item[feature] >= 0:
                slot = sorter.starts[feature] + state * sorter.sizes[feature] + item[feature]
                fits[state] += math.log(memory.probability[slot])
        best = state if fits[state] > fits[best] else best
    if best == spare and spare + 1 < len(fits):
        for state in range(spare):
            fits[state] = -math.inf
        sorter.in_use[spare] = 1.0
        sorter.states += 1.0
    states = int(sorter.states)
    softmax(fits[:states])
    for state in range(states):
        for feature in range(len(item)):
            if item[feature] >= 0:
                slot = sorter.starts[feature] + state * sorter.sizes[feature] + item[feature]
                memory.counts[slot] += fits[state]
    for state in range(len(fits)):
        memory.counts[sorter.starts[len(item)] + state] = 1.0 if state <= states else 0.0


def _sleep(
    sorter: _Sorter, held: HeldCounts, features: list[Table], first: Table, priors: list[Floats]
) -> None:
    room, sequences = len(sorter.fits), read(sorter.diary, features, 1)
    search = Search(sequences, True, room - 1, np.random.default_rng(sorter.diary.written))
    counts = [held.get(table).T[: int(sorter.states)] for table in features]
    fit = fit_of_states(sequences, counts, noisy=True)
    fit = improve(search.smoother, replace(fit, first=counts[0].sum(axis=1)), 20, "mean")
    fit = search.grow(search.merge(search.settle(fit)), patience=1)
    for table, prior, seen in zip(features, priors, fit.outcomes, strict=True):
        held.put(table, prior + np.pad(seen.T, ((0, 0), (0, room - fit.states))))
    held.put(first, (np.arange(room) <= fit.states).astype(float))
    sorter.in_use[:], sorter.states = np.arange(room) < fit.states, fit.states
