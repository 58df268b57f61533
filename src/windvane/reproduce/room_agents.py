"""The agents that face the rooms. They use public parts only, so they serve as examples."""

import math
from typing import Any

from windvane.agent import Agent
from windvane.habits import Doubt, Fade, Gate, LastAction
from windvane.hierarchy import Hierarchy
from windvane.memory import Accumulate
from windvane.planning import Backward
from windvane.worlds import Rooms

HOUSE = Rooms()  # its models fit every layout, set of doors and reward
DOORS, CHESTS = range(12), range(12, 21)  # as those models tie them
KEEP, HABIT_PRIOR, ERRAND_MOVES = 0.85, 0.5, 24
_CHOICE: dict[str, Any] = {"precision": 2, "action_precision": math.inf, "information_gain": 0}
_EACH_STEP, _SUCCESSES = Accumulate(every="step"), [LastAction(), Gate()]


def _planner(horizon: int, has_habits: bool, keeps_plan: bool) -> Backward:
    return Backward(
        horizon,
        tolerance=0.2 if keeps_plan else 0.05,
        across_trials=keeps_plan,
        skip_below=0.05 if has_habits else 0.0,
        count_work=True,
    )


def _forgetting(keep: float, keeps_plan: bool) -> Fade:
    """An agent that would keep its plan must not forget doors, or the plan would go stale."""
    return Fade(keep, ties=CHESTS if keeps_plan else [*DOORS, *CHESTS])


def two_level(
    *, keep: float = KEEP, doubt: float = 0.5, has_habits: bool = True, keeps_plan: bool = False
) -> Hierarchy:
    """An upper level that chooses errands and forgets steadily, over one that doubts on failure."""
    upper: dict[str, Any] = {"B": [_EACH_STEP, _forgetting(keep, keeps_plan)]}
    lower: dict[str, Any] = {"B": [_EACH_STEP, Doubt(doubt, after=ERRAND_MOVES)]}
    if has_habits:
        upper["E"], lower["E"] = [*_SUCCESSES, Fade(keep)], [*_SUCCESSES, Doubt(doubt)]
    errands, moves = (HOUSE.model(n, habits=HABIT_PRIOR * has_habits) for n in ("upper", "lower"))
    return Hierarchy(
        Agent(errands, _planner(8, has_habits, keeps_plan), upper, **_CHOICE),
        Agent(moves, _planner(20, has_habits, keeps_plan), lower, novelty=1, **_CHOICE),
        links={"subgoal": "action"},
        reports={"room": "room", "event": "event"},
        until={"event": ["north", "east", "south", "west", "paid", "empty"]},
        moves=ERRAND_MOVES,
        success={"progress": "arrived"},
        opening=["place"],
    )


def deep(*, shared: bool = True, has_habits: bool = False, keeps_plan: bool = False) -> Agent:
    """A flat agent that looks 80 moves ahead, with the same priors, forgetting and doubt."""
    rules = {"B": [_EACH_STEP, _forgetting(KEEP, keeps_plan), Doubt(after=HOUSE.moves)]}
    if has_habits:
        rules["E"] = [*_SUCCESSES, Doubt()]
    model = HOUSE.model(shared=shared, habits=HABIT_PRIOR * has_habits)
    return Agent(model, _planner(80, has_habits, keeps_plan), rules, novelty=1, **_CHOICE)


def shallow() -> Agent:
    """A flat agent that looks 8 moves ahead, samples its actions, and leaves the rest to habit."""
    return Agent(
        HOUSE.model(habits=HABIT_PRIOR),
        _planner(8, has_habits=True, keeps_plan=False),
        {"B": _EACH_STEP, "E": _SUCCESSES},
        precision=2,
        habit_weight=2,
        action_precision=1,
        information_gain=0,
        novelty=4,
    )


def routes(agent: Agent) -> dict[str, Any]:
    """What an agent forgets when it is told that the maze is new: all but its skill in rooms."""
    if isinstance(agent, Hierarchy):
        return {f"upper.{table}": True for table in agent.upper.memory}
    return dict.fromkeys(agent.memory, True) | {"B": [*DOORS, *CHESTS]}
