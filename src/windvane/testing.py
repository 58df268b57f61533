"""Checkers for a memory rule or a world of your own. Each raises `Error` at the first fault."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windvane.agent import Agent
from windvane.engine.record import Record
from windvane.errors import Error, match, shown
from windvane.model import Counts, Model
from windvane.simulation import Simulation, simulate
from windvane.worlds import ArrayWorld
from windvane.worlds.base import Interface, SharedWorld

__all__ = ["check_rule", "check_world"]
_TRIALS = 24
_LONG_RUN = 2000  # trials: enough for a count that shrinks or grows geometrically to show it


def check_rule(rule: Any, table: str = "A") -> None:
    """Run a rule, or a list of rules, on one table of a small noisy task, and check that

    * counts respond to experience, and stay finite over a long run;
    * what the model holds to be impossible stays so;
    * an episode depends on its seed and number alone, and not on the episodes or threads before it;
    * an agent stepped by hand, and a copy of it, learn what the simulated one did.
    """
    table = match("table", table, "ABCDE")
    truth = Model(
        A=[[[0.8, 0.1, 0], [0.2, 0.6, 0.3], [0, 0.3, 0.7]]],
        B=[np.dstack([0.8 * np.roll(np.eye(3), turn, 0) + 0.2 * np.eye(3) for turn in (1, -1)])],
        C=[[0, 0, 1]],
        D=[[0.7, 0.3, 0]],
        moves=2,
    )
    world = ArrayWorld([truth], success={0: 2})
    agent = Agent(truth.learning(table, 4), memory={table: rule}, action_precision=1)
    run = simulate(agent, world, _TRIALS, record=["counts"])
    assert isinstance(run.record, Record)
    assert run.record.counts is not None
    prior, counts = _only(agent.counts), _only(run.record.counts)[0, :, -1]
    if np.all(counts == prior):
        raise Error(f"The rule left the counts as they were for {_TRIALS} trials. Return new ones.")
    if np.any(counts[:, prior == 0]):
        raise Error("The rule gave counts to entries that the model rules out.")
    _check_repeatable(agent, world, "rule")
    for trial, success in enumerate(run.trials["success"]):
        agent = copy.deepcopy(agent) if trial == _TRIALS // 2 else agent
        for step, outcomes in enumerate(run.record.outcomes[0, trial]):
            agent.observe(outcomes)
            if step < world.moves:
                agent.act(run.record.actions[0, trial, step])
        agent.end_trial(success)
        if not np.allclose(_only(agent.counts), counts[trial], rtol=1e-9, atol=0):
            raise Error(
                f"From the same trials, an agent stepped by hand has other counts after trial "
                f"{trial}. Keep all that the rule remembers in `state`, and draw no random numbers."
            )
    if not np.isfinite(simulate(agent, world, _LONG_RUN).trials["surprise"]).all():
        raise Error(f"Within {_LONG_RUN:,} trials the rule's counts stopped being probabilities.")


def check_world(world: SharedWorld, model: Model | Sequence[Model] | None = None) -> None:
    """Run a world with players who act at random, and check that

    * its outcomes are within their sizes, and its measures are not infinite;
    * every player gets to move;
    * an episode depends on its seed and number alone, and not on the episodes or threads before it;
    * `model`, if one is given, fits the world and rules out nothing that happens in it. For several
      players it is one model for all, or a list with one for each.
    """
    if not isinstance(world, SharedWorld):
        raise Error(f"Expected a world from windvane.worlds, not {shown(world)}.")
    seats = world._interfaces
    blanks = [Agent(_blank_model(interface), lapse=1) for interface in seats]
    run = simulate(blanks, world, 8 * _TRIALS, record=["steps"] * seats[0].waits)
    measures = run.trials[list(seats[0].measures)].astype(float)
    for name in measures.columns[np.isinf(measures).any()]:
        raise Error(f"The world's measure {name!r} became infinite. Use NaN where there is none.")
    for player, record in enumerate(run.record if isinstance(run.record, list) else []):
        if (record.joint_actions < 0).all():
            raise Error(f"Player {player} never got to move. Leave its `waiting` at 0 in its turn.")
    _check_repeatable(blanks, world, "world")
    if model is not None:
        models = model if isinstance(model, Sequence) else [model] * len(seats)
        agents = [Agent(each, lapse=1) for each in models]
        trials = Simulation(agents, world, 8 * _TRIALS, 0).run(0, 1).trials
        for trial, player in np.argwhere(trials["ruled_out"].to_numpy().reshape(-1, len(seats))):
            whom = f" player {player}" * (len(seats) > 1)
            raise Error(
                f"In trial {trial} the world showed{whom} an outcome that the model rules out."
            )


def _blank_model(sizes: Interface) -> Model:
    return Model(
        A=[Counts(np.ones((size, 1))) for size in sizes.outcomes],
        B=[np.ones((1, 1, size)) for size in sizes.actions or (1,)],
        A_dependencies=[[0]] * len(sizes.outcomes),
        controlled=range(len(sizes.actions)),
    )


def _only(counts: Mapping[str, Any]) -> Any:
    (table,) = counts.values()
    return table[0] if isinstance(table, list) else table


def _check_repeatable(agent: Agent | list[Agent], world: SharedWorld, what: str) -> None:
    in_turn = simulate(agent, world, _TRIALS, 4, threads=1).trials
    shared = simulate(agent, world, _TRIALS, 4, threads=2).trials
    alone = simulate(agent, world, _TRIALS, first_episode=3).trials
    if not (shared.equals(in_turn) and alone.equals(in_turn[-len(alone) :].reset_index(drop=True))):
        raise Error(
            f"The same episode came out differently when run again. Keep all that the {what} "
            "remembers in `state`, and draw random numbers only from a world's `rng`."
        )
