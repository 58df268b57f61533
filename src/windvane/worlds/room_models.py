"""The models with which an agent can face the rooms: one flat, and two that form a hierarchy.

Each has a last modality, `progress`, which no world gives and which carries the preferences. A goal
leads on to the state "done", so that it pays once.
"""

from typing import Any

import numpy as np

from windvane.model import Axis, Counts, Model
from windvane.worlds import room_plan
from windvane.worlds.room_plan import (
    CHEST,
    DIRECTIONS,
    DOOR,
    DOORS,
    DOORWAYS,
    EMPTY,
    EVENTS,
    NEXT_PLACE,
    NEXT_ROOM,
    NONE,
    OPEN,
    PAID,
    PLACES,
    ROOMS,
    SIDE,
    STAY,
)

ROOM = Axis("room", tuple(f"room {room}" for room in range(ROOMS)))
PLACE = Axis("place", tuple(f"r{place // SIDE}c{place % SIDE}" for place in range(PLACES)))
EVENT, MOVE = Axis("event", EVENTS), Axis("place", (*DIRECTIONS, "open"))
ERRANDS = (*DIRECTIONS, "chest")
REWARD, NO_REWARD, ERRAND, WRONG_EXIT = 300.0, -100.0, -8.0, -16.0  # a move has the utility -1
_ENDS = ("paid", "empty", "done")
_ROUTE_TIES = len(DOORS) + ROOMS
_RARE = 0.02  # of the prior count, for the ways in which a push or an errand can go astray


def _senses(size: int, outcomes: Any) -> Any:
    """A likelihood in which each state gives its outcome, or any one where that is -1."""
    return np.where(np.less(outcomes, 0), 1 / size, np.eye(size)[:, outcomes])


def _seeker(
    states: list[str], A: dict[Axis, Any], B: Counts, actions: Any, step: float, **rest: Any
) -> Model:
    """A model whose last three states are the `_ENDS`."""
    progress = _senses(4, [0] * (len(states) - 3) + [1, 2, 3])
    return Model(
        A=[*A.values(), progress],
        B=[B],
        C=[*[None] * len(A), [step, REWARD, NO_REWARD, 0.0]],
        states={"position": states},
        outcomes={axis.name: axis.labels for axis in A} | {"progress": ("under way", *_ENDS)},
        actions={"position": actions},
        unseen=["progress"],
        **rest,
    )


def _events(usual: Any) -> Any:
    return np.column_stack([usual, _senses(len(EVENTS), [PAID, EMPTY, NONE])])


def flat(prior: float, habits: float, *, shared: bool) -> Model:
    """States are the cells of the whole house. A move has five effects: four ways, or staying."""
    cells = np.arange(ROOMS * PLACES)
    (room, place), (paid, empty, done) = np.divmod(cells, PLACES), len(cells) + np.arange(3)
    effects = np.full((5, done + 1, 5), done)
    effects[:, cells] = cells[:, None]
    ways = room_plan.leads(np.zeros(PLACES, bool), np.ones(len(DOORS), bool)).reshape(4, -1)
    effects[:4, cells, :4] = ways[:, :, None]
    tie = np.full((done + 1, 5), _ROUTE_TIES)
    tie[cells, :4] += 4 * (place if shared else cells)[:, None] + np.arange(4)
    counts = np.full((5, tie.max() + 1), prior)
    for direction, inside in np.argwhere(DOOR >= 0):  # the effects now start from "through"
        cell = PLACES * inside + DOORWAYS[direction]
        effects[:4, cell, direction] = np.roll(ways[:, cell], -direction)
        tie[cell, direction] = DOOR[direction, inside]
    counts[1:STAY, : len(DOORS)] *= _RARE
    chests = cells[place == CHEST]
    effects[0, chests, OPEN], effects[1:, chests, OPEN] = paid, empty
    tie[chests, OPEN] = len(DOORS) + np.arange(ROOMS)
    counts[2:, len(DOORS) : _ROUTE_TIES] = 0.0
    unopened = np.tile(np.arange(len(EVENTS))[:, None] < PAID, len(cells)) / PAID
    A = {
        ROOM: _senses(ROOMS, [*room, -1, -1, -1]),
        PLACE: _senses(PLACES, [*place, CHEST, CHEST, CHEST]),
        EVENT: _events(unopened),
    }
    return _seeker(
        [f"{r} {p}" for r in ROOM.labels for p in PLACE.labels] + list(_ENDS),
        A,
        Counts(counts, tie=tie, effects=effects),
        MOVE.labels,
        -1.0,
        D=[(np.arange(done + 1) < paid) / paid],
        E=Counts(np.full((5, done + 1), habits)) if habits else None,
    )


def upper(prior: float, habits: float) -> Model:
    """States are the rooms, twice: after a door was pushed, and otherwise.

    So an errand that ran out of time says nothing against its door. An errand's first two effects,
    through and stopped or paid and empty, are learned. The others are its ways of going astray.
    """
    room, (paid, empty, done) = np.tile(np.arange(ROOMS), 2), 2 * ROOMS + np.arange(3)
    pushed, lost = ROOMS + room, room
    astray = [lost, *(ROOMS + NEXT_ROOM[:, room]), *np.full((2, len(room)), [[paid], [empty]])]
    effects = np.full((2 + len(astray), done + 1, 5), done)
    effects[2:, :paid] = np.array(astray)[:, :, None]
    effects[0, :paid, :4], effects[1, :paid, :4] = ROOMS + NEXT_ROOM[:, room].T, pushed[:, None]
    effects[:2, :paid, 4] = [[paid], [empty]]
    effects[-2:, :paid, 4] = pushed
    tie = np.full((done + 1, 5), _ROUTE_TIES)  # for outer walls, of which there is nothing to learn
    tie[:paid, :4] = np.where(DOOR < 0, _ROUTE_TIES, DOOR)[:, room].T
    tie[:paid, 4] = len(DOORS) + room
    counts = np.full((len(effects), _ROUTE_TIES + 1), prior)
    counts[2:] *= _RARE**2
    learned = np.zeros(counts.shape, bool)
    learned[:2, :_ROUTE_TIES] = True
    events = np.zeros((len(EVENTS), paid))
    events[NONE, :ROOMS], events[NONE + 1 : PAID, ROOMS:] = 1.0, 0.25
    by_room = [*room, ROOMS, ROOMS, ROOMS]
    return _seeker(
        [*ROOM.labels, *(f"{label}, at a door" for label in ROOM.labels), *_ENDS],
        {ROOM: _senses(ROOMS, [*room, -1, -1, -1]), EVENT: _events(events)},
        Counts(counts, support=learned, tie=tie, effects=effects),
        ERRANDS,
        ERRAND,
        D=[(np.arange(done + 1) < ROOMS) / ROOMS],
        E=Counts(np.full((5, done + 1), habits), tie=by_room) if habits else None,
    )


def lower(prior: float, habits: float) -> Model:
    """States are the places of one room and the five ways out of it, for each subgoal."""
    places, exits, done = np.arange(PLACES), PLACES + np.arange(5), PLACES + 5
    effects = np.full((5, done + 1, 5), done)
    effects[:, places] = places[:, None]
    effects[:4, places, :4] = NEXT_PLACE[:, :, None]
    effects[np.arange(4), DOORWAYS, :4], effects[:, CHEST, OPEN] = exits[:4, None], exits[4]
    tie = np.zeros((done + 1, 5), int)
    tie[places, :4] = 4 * places[:, None] + np.arange(4)
    events = _senses(len(EVENTS), [NONE] * PLACES + [1, 2, 3, 4, PAID, NONE])
    events[[PAID, EMPTY], exits[4]] = 0.5
    progress = np.zeros((done + 1, 5), int)
    progress[exits], progress[done] = 2 - np.eye(5), 3
    return Model(
        A=[
            _senses(ROOMS, [-1] * (done + 1)),
            _senses(PLACES, [*places, *[-1] * 6]),
            events,
            np.eye(4)[:, progress],
        ],
        B=[Counts(np.full((5, 4 * PLACES), prior), tie=tie, effects=effects), np.eye(5)],
        C=[None, None, None, [-1.0, 0.0, WRONG_EXIT, 0.0]],
        D=[(np.arange(done + 1) < PLACES) / PLACES, None],
        E=Counts(np.full((5, done + 1, 5), habits)) if habits else None,
        A_dependencies=[["place"]] * 3 + [["place", "subgoal"]],
        states={"place": [*PLACE.labels, *ERRANDS, "done"], "subgoal": ERRANDS},
        outcomes={axis.name: axis.labels for axis in (ROOM, PLACE, EVENT)}
        | {"progress": ("under way", "arrived", "astray", "done")},
        actions={"place": MOVE.labels},
        unseen=["progress"],
    )
