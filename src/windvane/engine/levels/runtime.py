"""Putting a hierarchy together, as a runtime that drivers use like any other."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from windvane._jit import Floats, Floats2, as_indices
from windvane._maths import Stream
from windvane.core import Builder, Evidence
from windvane.core.builder import State
from windvane.core.outcomes import NOT_SEEN
from windvane.engine.build import OPEN_ROWS, Runtime
from windvane.engine.levels.links import Wiring, wire
from windvane.engine.levels.messages import build_messages
from windvane.engine.levels.step import Level, Levels, Outcomes, Report, step_levels
from windvane.engine.parameters import Assignment
from windvane.engine.snapshot import Snapshot, take_snapshot
from windvane.engine.step import Handle
from windvane.errors import Error

if TYPE_CHECKING:
    from windvane.engine.levels.config import Join, LevelsConfig


@contextlib.contextmanager
def at_level(name: str) -> Iterator[None]:
    """Say which level an error is about, since its advice is in that level's own names."""
    try:
        yield
    except Error as error:
        raise Error(f"At the level {name!r}: {error}") from None


class LevelsRuntime:
    """A hierarchy in compiled form, with the members of `Runtime` that drivers use.

    Where those are about one model, they are the lowest level's.
    """

    longest_trial = None

    def __init__(
        self,
        config: "LevelsConfig",
        moves: int | None = None,
        state: Mapping[str, Any] | None = None,
    ) -> None:
        self.config = config
        pairs = zip(config.joins, config.levels, config.levels[1:], strict=False)
        wirings = [wire(join, upper.model, lower.model) for join, upper, lower in pairs]
        self._links = [[], *(wiring.links for wiring in wirings)]
        self.levels: list[Runtime] = []
        for i, level in enumerate(config.levels):
            with at_level(config.names[i]):
                self.levels.append(Runtime(level, config.joins[i - 1].moves if i else None))
            self.refuse_linked(i, level.parameters)
        lowest, stream = self.levels[-1], Stream()
        self.builder, self.core, self.told = lowest.builder, lowest.core, lowest.told
        self.policies, self.rule_sets = lowest.policies, lowest.rule_sets
        self.counts_by_kind = lowest.counts_by_kind
        pause = config.joins[-1].pause
        levels = Levels(pause=len(config.model._joint_actions) == 1 if pause is None else pause)
        levels.levels = [_level(runtime, stream) for runtime in self.levels]
        levels.tallies = [cell for runtime in self.levels for cell in runtime.builder.tallies]
        for i, (join, wiring) in enumerate(zip(config.joins, wirings, strict=True), 1):
            _check(join, wiring, wirings[i : i + 1], self.levels[i - 1 : i + 1], levels.pause)
            _join(levels.levels[i], join, wiring, *self.levels[i - 1 : i + 1])
        inner = lowest.handle.evidence
        evidence = Evidence(
            **{n: a.copy() for n, a in inner.views("shown", "shown_weights", "offer").items()},
            learn=True,
            wants_surprise=True,
        )
        self.compiled = levels
        self.handle = Handle(
            step=step_levels.bind(levels),
            evidence=evidence,
            decision=lowest.core.decision,
            stream=stream,
        )
        self.troubles = levels.views("ruled_out", "unsettled", "cut_short", "guessed")
        trial = evidence.views("step", "observed") | levels.views("surprise") | self.troubles
        self._trial = {f"trial.{name}": view for name, view in trial.items()}
        self.diagnostics = self.named(level.diagnostics for level in self.levels)
        self.needs_success = self.levels[0].needs_success
        self.needs_surprise = any(level.needs_surprise for level in self.levels)
        self.sleeps = any(level.sleeps for level in self.levels)
        if state:
            self.restore(state)

    def refuse_linked(self, level: int, names: Iterable[str]) -> None:
        """Refuse dotted names of tables that come from above, which nothing else could change."""
        model = self.config.levels[level].model
        given = {model._first(link.kind) + link.target for link in self._links[level]}
        for name in names:
            head = str(name).upper().split(".")[0]
            table = ".".join(str(name).split(".")[: 1 + (head != "E")])
            if head in tuple("CDE") and given & set(model._find(table)):
                raise Error(
                    f"The level {self.config.names[level]!r} takes {table} from above, so setting "
                    "it would have no effect. Set the level above, or only the tables and beliefs "
                    "that are not linked, as {name: value}."
                )

    def named(self, by_level: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Each level's items, under that level's name."""
        pairs = zip(self.config.names, by_level, strict=True)
        return {f"{level}.{name}": item for level, items in pairs for name, item in items.items()}

    def columns(self) -> dict[str, Floats]:
        """As in `Runtime`. The surprise is the lowest level's, and the tallies are over all."""
        names = dict.fromkeys(
            n for level in self.levels for n in level.columns() if n in self.troubles
        )
        tallies = {name: self.troubles[name] for name in names}
        return self.compiled.views("surprise") | tallies | self.diagnostics

    def assignment(self, names: Sequence[str]) -> "LevelsAssignment":
        """As in `Runtime`."""
        return LevelsAssignment(self, names)

    def state(self, *, passing: bool = False) -> State:
        """As in `Runtime`."""
        state = self.named(level.state(passing=passing) for level in self.levels)
        return state | self._trial if passing else state

    def restore(self, state: Mapping[str, Any]) -> None:
        """As in `Runtime`."""
        for name, level in zip(self.config.names, self.levels, strict=True):
            level.restore(under(name, state))
        for name in self._trial.keys() & state:
            self._trial[name][...] = state[name]

    def snapshot(self) -> Snapshot:
        """As in `Runtime`."""
        return take_snapshot(
            self.state().values(),
            [array for each in self.levels for array in each.pending],
            [carried for each in self.levels for carried in each.carried],
            [array for each in self.levels for array in each.spared],
        )


def under(name: str, state: Mapping[str, Any]) -> State:
    """The state of a level, or of a hierarchy within another, by its own names."""
    return {n.removeprefix(f"{name}."): v for n, v in state.items() if n.startswith(f"{name}.")}


class LevelsAssignment:
    """An `Assignment` for each level, over one vector of values."""

    def __init__(self, runtime: LevelsRuntime, names: Sequence[str]) -> None:
        self.names, self.targets = list(names), []
        self._shares: list[tuple[Assignment, list[int]]] = []
        runtime.config.by_level(dict.fromkeys(names))  # which refuses two names for one thing
        routes = [runtime.config.route(name) for name in names]
        for i, level in enumerate(runtime.levels):
            if columns := [column for column, (owner, _) in enumerate(routes) if owner == i]:
                with at_level(runtime.config.names[i]):
                    level_assignment = level.assignment([routes[column][1] for column in columns])
                runtime.refuse_linked(i, level_assignment.names)
                for target in level_assignment.targets:
                    target.parameter = columns[target.parameter]
                self.targets += level_assignment.targets
                self._shares.append((level_assignment, columns))

    def checked(self, values: Any) -> Floats2:
        """As in `Assignment`."""
        values = np.ascontiguousarray(values, np.float64).reshape(-1, len(self.names))
        for level_assignment, columns in self._shares:
            level_assignment.checked(values[:, columns])
        return values


def _level(runtime: Runtime, stream: Stream) -> Level:
    builder, core = runtime.builder, runtime.core
    assert builder.smooth
    core.stream = runtime.handle.stream = stream
    core.smooth, core.tallies = builder.smooth(), []  # those run on through the whole's trial
    last, held = np.full((2, len(builder.evidence.shown)), NOT_SEEN)
    level = Level(
        agent=runtime.handle,
        core=core,
        revises=runtime.config.inference._passes_messages,
        moves=runtime.longest_trial or -1,
        last=last,
        held=held,
        left_off=np.zeros(len(builder.evidence.prior) - 1),
        held_weights=np.zeros_like(builder.evidence.shown_weights),
    )
    kept = level.views("running", "has_run", "left_off", "last", "held", "held_weights")
    builder.passing |= {f"level.{name}": view for name, view in kept.items()}
    return level


def _join(level: Level, join: "Join", wiring: Wiring, upper: Runtime, lower: Runtime) -> None:
    builder, starts = lower.builder, lower.builder.packed.marginal_start
    level.messages = build_messages(wiring, upper.builder, builder, "links")
    level.moves = (lower.longest_trial or OPEN_ROWS - 1) if join.moves is None else join.moves
    level.follows_action, level.entropy_below = wiring.follows_action, join.entropy_below or 0.0
    level.reports = [Report(upper=g, lower=m, outcome=to) for g, (m, to) in wiring.reports.items()]
    level.until, level.success = (_outcomes(builder, f) for f in (wiring.until, wiring.success))
    level.linked, level.continuing = (
        as_indices([place for f in factors for place in range(starts[f], starts[f + 1])])
        for factors in ([link.target for link in wiring.informing], wiring.continuing)
    )
    level.opening = as_indices(wiring.opening)


def _outcomes(builder: Builder, flags: Mapping[int, Any]) -> list[Outcomes]:
    parents = builder.model.A_dependencies
    return [
        Outcomes(
            modality=m, flags=seen_flags.astype(np.uint8), states=builder.state_map(parents[m])
        )
        for m, seen_flags in flags.items()
    ]


def _check(
    join: "Join", wiring: Wiring, below: list[Wiring], runtimes: list[Runtime], pause: bool
) -> None:
    """Refuse what could not run. `below` has the next join down, if there is one."""
    upper, lower = runtimes
    ends = wiring.until or join.entropy_below or lower.config.model.moves or join.moves is not None
    spans = lower.policies and not lower.policies.replan and lower.longest_trial
    opens_itself = below[0].follows_action if below else not pause
    faults = {
        "A lower trial would never end. Give `moves`, `until` or `entropy_below`.": not (
            ends or spans
        ),
        "A memory rule of the lower level depends on success. Say what that is, with `success`.": (
            lower.needs_success and not wiring.success
        ),
        "`success` has no effect: no memory rule of the lower level depends on it.": (
            wiring.success and not lower.needs_success
        ),
        "Only the lowest level can be told the truth. Give the others another rule.": upper.told,
        "The pause is the world's, so give `pause` where the lowest level is joined.": (
            below and join.pause is not None
        ),
        "`opening` has no effect: this level's trials start with an observation of their own.": (
            wiring.opening and not opens_itself
        ),
        "A trial of no moves needs an observation of its own. Set `pause`, or allow a move.": (
            join.moves == 0 and opens_itself
        ),
    }
    for message in [message for message, stands in faults.items() if stands]:
        raise Error(message)
