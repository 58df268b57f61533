"""What a step costs an agent among others, beside what the same step costs it alone.

python benchmarks/social.py
"""

import time

import numpy as np

import windvane as wv
from windvane.worlds.partners import Against

STEPS = 200_000  # in each timing, over all the players


def seconds_per_step(players: list[wv.Agent], world: object) -> float:
    """Processor time for one agent's trial, less the fixed cost of setting a run up."""
    trials = STEPS // len(players)

    def best(length: int) -> float:
        times = []
        for _ in range(3):
            start = time.process_time()
            wv.simulate(players, world, length, threads=1)
            times.append(time.process_time() - start)
        return min(times)

    return (best(trials + 1) - best(1)) / STEPS


def start(rng, state):
    """A world for one, which shows the truth in all four modalities of `Signalling`."""
    state[0] = rng.random() < 0.5
    return [int(state[0])] * 4


def step(state):
    """It goes on showing it."""
    return [int(state[0])] * 4


def main() -> None:
    """Print a line for each world."""
    matrix = np.array([[3, 0], [5, 1]])
    game = wv.worlds.Game([matrix, matrix.T])
    pair = [wv.Agent(game.model(player)) for player in range(2)]
    alone = seconds_per_step(pair[:1], Against(game, wv.worlds.TitForTat()))
    shared = seconds_per_step(pair, game)
    print(
        f"game: {1e6 * alone:.2f} µs alone, {1e6 * shared:.2f} µs in a pair: {shared / alone:.2f}"
    )
    agent = wv.Agent(wv.worlds.Signalling().model())
    solitary = wv.worlds.Custom(start, step, actions=[2], outcomes=[2] * 4, moves=2)
    alone = seconds_per_step([agent], solitary)
    for players in 3, 10, 30, 100:
        shared = seconds_per_step([agent] * players, wv.worlds.Signalling(players))
        print(f"signalling, {players} players: {1e6 * shared:.2f} µs each: {shared / alone:.2f}")


if __name__ == "__main__":
    main()
