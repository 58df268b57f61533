"""Two levels joined, against the sum of the two run alone"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import windvane as wv
from benchmarks.common import Row, in_turns

UPPER_STEPS, LOWER_STEPS = 8, 8


def _model(states: int, actions: int, steps: int, learns: bool, goals: int = 0) -> wv.Model:
    """Dense random tables, so that a step costs the same whatever is seen and done."""
    rng = np.random.default_rng(states)

    def table(rows: int, *columns: int) -> Any:
        return np.moveaxis(rng.dirichlet(np.ones(rows), columns), -1, 0)

    sizes = [states, goals][: 1 + bool(goals)]
    model = wv.Model(
        A=[table(states, *sizes)],
        B=[table(states, states, actions), np.eye(goals)][: len(sizes)],
        C=[rng.normal(size=states)],
        D=[None, np.eye(goals)[0]] if goals else None,  # as sure of its goal alone as joined
        moves=steps - 1,
    )
    return model.learning("A") if learns else model


def _run(agent: wv.Agent, moves: int, trials: int) -> Callable[[], object]:
    """In the cheapest of worlds, which shows one of two outcomes at random."""
    outcomes, actions = len(agent.model.A[0]), agent.model.B[0].shape[2]
    noise = wv.Model([(np.arange(outcomes)[:, None] < 2) / 2], [np.ones((1, 1, actions))])
    world = wv.worlds.ArrayWorld([noise], moves=moves)
    return lambda: wv.simulate(agent, world, trials, threads=1)


def _row(name: str, trials: int, *, states: int, goals: int, infers: bool, learns: bool) -> Row:
    """Joined or alone, each level makes as many observations, choices and updates.

    The upper level's action sets one of some `goals`, and if it `infers`, its prediction sets the
    first state below and a likelihood comes back. Otherwise it is told the last outcome.
    """
    planner, actions = wv.planning.Backward(4) if goals else None, max(goals, 1)
    upper = wv.Agent(_model(states, actions, UPPER_STEPS, learns), planner)
    lower = wv.Agent(_model(states, actions, LOWER_STEPS, learns, goals), planner)
    links = ({0: 0} if infers else {}) | ({1: ("action", np.eye(goals))} if goals else {})
    both = wv.Hierarchy(upper, lower, links, reports=None if infers else {0: 0}, pause=True)
    errands = UPPER_STEPS - bool(goals)  # a first step that has no action has no trial under it
    joined, *alone = in_turns(
        _run(both, errands * LOWER_STEPS - 1, trials),
        _run(upper, UPPER_STEPS - 1, trials),
        _run(lower, LOWER_STEPS - 1, trials * errands),
        repeats=3,
    )
    times = [f"{t / (trials * errands * LOWER_STEPS) * 1e9:,.0f} ns" for t in (joined, sum(alone))]
    return Row(name, *times, f"{joined / sum(alone):.2f}×")


def measure() -> Iterator[Row]:
    for name, states, goals, infers, trials in (
        ("A step of an errand, with 16 states a level", 16, 4, False, (600, 40)),
        ("One that sends up a likelihood too", 16, 4, True, (600, 40)),
        ("A step that only perceives, with 16 states", 16, 0, True, (1000, 400)),
        ("With 2 states", 2, 0, True, (4000, 2000)),
    ):
        row = functools.partial(_row, states=states, goals=goals, infers=infers)
        yield row(name, trials[0], learns=False)
        yield row("The same, learning A at both levels", trials[1], learns=True)
