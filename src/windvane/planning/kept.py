"""Keeping a plan: the planner works on a copy of the model, until the two have drifted apart."""

import math
import zlib

import numpy as np

from windvane._jit import Floats, Read, Struct, inline, kernel, part
from windvane._maths import copy
from windvane.core import Builder, Decision, Tables
from windvane.core.tables import C, D, is_learned
from windvane.inference.exact.joint import Joint
from windvane.planning.lazy_recursion import LazyRecursion

_COPIED = ("transition", "emission", "utility", "ambiguity", "state_novelty", "move_novelty")


class Kept(Struct):
    """The model as it was when the plan was made."""

    live: Read[Joint]
    held: Joint
    lazy: Read[LazyRecursion]
    tolerance: float
    across_trials: bool
    reviewed: int  # the live model's revision at the last review
    structure: float  # a checksum of which entries are possible
    settings: Floats  # that, and the weights, as they were
    live_preferences: Read[Floats]  # the entries of C
    preferences: Floats  # as they were


def build_kept(builder: Builder, lazy: LazyRecursion, across_trials: bool) -> Kept:
    """Make a planner keep its plan. The plan is then part of what the agent remembers."""
    recursion, tables = lazy.recursion, builder.packed
    live = recursion.joint
    copies = {name: np.zeros_like(getattr(live, name)) for name in _COPIED}
    shared = {name: getattr(live, name) for name in live._layout}
    recursion.joint = held = Joint(**shared | copies)
    possible = live.transition_start, live.next_state, live.outcome, tables.allows
    first, end = tables.start[tables.first_column[tables.first[[C, D]]]].tolist()
    kept = Kept(
        live=live,
        held=held,
        lazy=lazy,
        across_trials=across_trials,
        structure=zlib.crc32(b"".join(array.tobytes() for array in possible)),
        settings=np.full(4, -math.inf),
        live_preferences=tables.value[first:end],
        preferences=np.zeros(end - first),
    )
    lazy.keeps, lazy.review = True, _review.bind(kept)
    state = copies | kept.views("settings", "preferences") | lazy.views("reviewed")
    state |= recursion.views("onward", "gain", "known", "ending", "revision")
    state |= {"depths": lazy.known, "copies": held.view("revision")}
    builder.lasting |= {f"planner.kept.{name}": view for name, view in state.items()}
    return kept


@kernel
def _has_moved(now: Floats, then: Floats, tolerance: float) -> bool:
    """Whether some |sqrt(now) - sqrt(then)| > tolerance, without roots or branches."""
    moved, square = False, tolerance**2
    for i in range(len(now)):
        gap, total = now[i] - then[i], now[i] + then[i]
        moved |= (abs(gap) > square) & (gap * gap > square * (2.0 * total - square))
    return moved


@inline
def _preferences_moved(kept: Kept, tables: Tables, tolerance: float) -> bool:
    """Learned ones are the logs of probabilities. Fixed ones may not move at all."""
    now, moved, place = kept.live_preferences, False, 0
    for table in range(tables.first[C], tables.first[D]):
        first, end = tables.first_column[table], tables.first_column[table + 1]
        for _ in range(tables.start[first], tables.start[end]):
            then = kept.preferences[place]
            if now[place] != then and is_learned(tables, table):
                moved |= abs(math.exp(now[place] / 2) - math.exp(then / 2)) > tolerance
            else:
                moved |= now[place] != then
            place += 1
    return moved


@part
def _review(kept: Kept, decision: Decision) -> None:
    live, held, parameters = kept.live, kept.held, decision.parameters
    lenient, discount = kept.across_trials or kept.lazy.reviewed, kept.lazy.recursion.discount
    if lenient and kept.reviewed == live.revision:
        return
    tolerance = kept.tolerance if lenient else 0.0
    kept.reviewed, moved = live.revision, False
    now = (kept.structure, discount, parameters.novelty, parameters.information_gain)
    for i in range(len(now)):
        moved |= kept.settings[i] != now[i]
        kept.settings[i] = now[i]
    moved = moved or _has_moved(live.transition, held.transition, tolerance)
    moved = moved or _has_moved(live.emission, held.emission, tolerance)
    moved = moved or _preferences_moved(kept, decision.tables, tolerance)
    if tolerance == 0.0:
        moved = moved or _has_moved(live.move_novelty, held.move_novelty, 0.0)
        moved = moved or _has_moved(live.state_novelty, held.state_novelty, 0.0)
    if moved:
        copy(kept.preferences, kept.live_preferences)
        copy(held.transition, live.transition)
        copy(held.emission, live.emission)
        copy(held.ambiguity, live.ambiguity)
        copy(held.state_novelty, live.state_novelty)
        copy(held.move_novelty, live.move_novelty)
        for time in range(len(live.utility)):
            copy(held.utility[time], live.utility[time])
        held.revision += 1
