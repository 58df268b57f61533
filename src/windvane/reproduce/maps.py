"""Walks in a room, and how a learned map compares with the true one."""

import dataclasses
from typing import NamedTuple

import numpy as np

from windvane._jit import Floats2, Ints
from windvane.agent import Agent
from windvane.engine.record import Record
from windvane.model import Counts, Model
from windvane.simulation import Simulation
from windvane.structure.expectation import Smoother
from windvane.structure.fits import fit_of_states, improve, posterior
from windvane.structure.sequences import read_sequences
from windvane.worlds import AliasedRoom

TEST_STEPS = 5_000


class Walk(NamedTuple):
    """`actions[t]` leads from step t to the next."""

    outcomes: Ints
    actions: Ints
    cells: Ints


def walk(room: AliasedRoom, steps: int, seed: int) -> Walk:
    """A uniformly random walk from a random cell."""
    world = dataclasses.replace(room, moves=steps - 1)
    blind = Model([np.full((n, 1), 1 / n) for n in world._interface.outcomes], [np.ones((1, 1, 4))])
    record = Simulation(Agent(blind), world, 1, seed).run(0, 1, record=["steps"]).record
    assert isinstance(record, Record)
    return Walk(record.outcomes[0, 0, :, 0], record.joint_actions[0, 0], record.states[0, 0, :, 0])


def track(model: Model, walked: Walk) -> tuple[Floats2, float]:
    """Beliefs `[step, state]` from an even start, and the surprise in bits a step."""
    (shows,), moves = model.A, np.ascontiguousarray(np.moveaxis(model.B[0], 2, 0))
    beliefs, chances = np.zeros((len(walked.outcomes), shows.shape[1])), []
    predicted = np.full(shows.shape[1], 1 / shows.shape[1])
    for step, outcome in enumerate(walked.outcomes):
        if step:
            predicted = moves[walked.actions[step - 1]] @ beliefs[step - 1]
        chances.append(predicted @ shows[outcome])
        beliefs[step] = predicted * shows[outcome] / chances[-1]
    return beliefs, float(-np.log2(chances).mean())


def judge(model: Model, room: AliasedRoom, seed: int) -> dict[str, float]:
    """On a fresh walk, each cell stands for the state that is most believed there.

    The map is `exact` if that pairs cells with states one to one, and every likeliest transition
    is right. Its `gap` is its surprise above the true model's, in bits a step. Trips join all pairs
    of cells, by the shortest way along likeliest transitions, walked blind and without slips. Of
    those that `arrive`, `length` is the ratio to the true shortest ways.
    """
    from scipy.sparse.csgraph import shortest_path

    truth = room.model()
    leads, after = truth.B[0].argmax(axis=0), model.B[0].argmax(axis=0)
    fresh = walk(room, max(TEST_STEPS, 100 * len(leads)), seed)
    beliefs, bits = track(model, fresh)
    state = np.array(
        [beliefs[fresh.cells == cell].sum(axis=0).argmax() for cell in range(len(leads))]
    )
    believed, shortest = (shortest_path(np.eye(len(m))[m].max(axis=1)) for m in (after, leads))
    starts, goals = np.nonzero(shortest)
    cell, here, moves = starts.copy(), state[starts], np.zeros(len(starts))
    for _ in after:
        going = np.flatnonzero(here != state[goals])
        action = believed[after[here[going]], state[goals[going], None]].argmin(axis=1)
        cell[going], here[going] = leads[cell[going], action], after[here[going], action]
        moves[going] += 1
    arrived, paired = cell == goals, len(after) == len(set(state)) == len(leads)
    return {
        "states": len(after),
        "exact": paired and bool((after[state] == state[leads]).all()),
        "gap": bits - track(truth, fresh)[1],
        "arrive": arrived.mean(),
        "length": moves[arrived].sum() / shortest[starts, goals][arrived].sum(),
    }


def plain_em(room: AliasedRoom, walked: Walk, restarts: int, seed: int, copies: int = 1) -> Model:
    """The rival: EM that is told the true states' likelihoods, and keeps its likeliest restart.

    It has `copies` of each true state. Each restart runs to convergence. The counts then
    get the priors with the most evidence.
    """
    (shows,), rng = room.model().A, np.random.default_rng(seed)
    sequences = read_sequences(walked.outcomes, walked.actions, False, ([len(shows)], 4))
    shows = shows[:, np.argsort(shows.argmax(axis=0)).repeat(copies)]
    smoother, start = Smoother(sequences), fit_of_states(sequences, [shows.T], room.noise > 0)
    fits = []
    for _ in range(restarts):
        start.moves[...] = rng.exponential(size=start.moves.shape)
        fits.append(improve(smoother, start, 1_000, "plain"))
    A, B, _ = posterior(max(fits, key=lambda fit: fit.log_likelihood))
    return Model([Counts(A[0])], [Counts(B)])
