"""Learning states: `python -m benchmarks.structure` prints how the cost grows, and harder cases."""

import math
import os
import time
import tracemalloc

import numpy as np

import windvane as wv
from benchmarks.common import in_new_process, in_turns
from windvane.reproduce.maps import judge, walk
from windvane.structure import Rebuild, blank, learn, model_of

LAYOUTS = range(9000, 9003)
TAXI = """
import gymnasium, windvane as wv
env = gymnasium.make(max(name for name in gymnasium.registry if name.startswith("Taxi")))
wv.gym.run(wv.gym.agent(env, [-10, -1, 20], seed=0), env, 200, seed=0)
"""


def growth() -> None:
    """Memory is the peak of what is allocated. It is traced apart, since tracing takes time."""
    learn([0, 1, 0, 2] * 9)
    for rows, columns, steps in (6, 8, 6000), (6, 8, 60_000), (12, 16, 24_000):
        room = wv.worlds.AliasedRoom(rows, columns, layout=LAYOUTS[0])
        outcomes, actions, _ = walk(room, steps, 0)
        started = time.process_time()
        model = learn(outcomes, actions)
        seconds = time.process_time() - started
        tracemalloc.start()
        learn(outcomes, actions)
        megabytes = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        found = judge(model, room, 1)
        print(f"{rows} x {columns}, {steps:,} steps: {seconds:.1f} s, {megabytes:.0f} MB, {found}")


def curiosity() -> None:
    """A life of 1,000 steps, at random or in search of novelty."""
    ways = {"at random": {"lapse": 1}, "curious": {"novelty": 1, "action_precision": math.inf}}
    for name, options in ways.items():
        found = []
        for layout in LAYOUTS:
            room = wv.worlds.AliasedRoom(layout=layout)
            rules = [wv.memory.Accumulate(every="step"), Rebuild(2)]
            planner, model = wv.planning.Backward(8, discount=0.9), blank(room.model(), "map", 72)
            agent = wv.Agent(model, planner, {"A+B": rules}, information_gain=0, seed=0, **options)
            env = wv.gym.Environment(room)
            for trial in range(20):
                agent.observe([env.reset(seed=None if trial else 0)[0]])
                for _ in range(room.moves):
                    agent.observe([env.step(*agent.act())[0]])
                agent.end_trial()
            found.append(judge(model_of(agent), room, 1))
        print(name, [(each["states"], round(float(each["arrive"]), 2)) for each in found])


def several_factors() -> None:
    """A room of 12 cells, and a lamp that blinks with a period of three: 36 joint states."""
    found = []
    for layout in LAYOUTS:
        outcomes, actions, _ = walk(wv.worlds.AliasedRoom(3, 4, layout=layout), 6000, 0)
        model = learn(np.column_stack([outcomes, np.arange(6000) % 3 == 0]), actions)
        found.append(len(model.factors[0]))
    print("two factors:", found)


def harder_rooms() -> None:
    for options in {"noise": 0.1, "slip": 0.1}, {"noise": 0.3}, {"symbols": 2}:
        found = []
        for layout in LAYOUTS:
            room = wv.worlds.AliasedRoom(layout=layout, **options)
            found.append(judge(learn(*walk(room, 8000, 0)[:2]), room, 1))
        print(options, [(each["states"], each["exact"], round(each["gap"], 3)) for each in found])


def large_worlds() -> None:
    before = os.times()
    megabytes, after = in_new_process(TAXI)[1], os.times()
    seconds = sum(after[2:4]) - sum(before[2:4])  # the child's processor time
    print(f"Taxi, 200 episodes, as a whole process: {seconds:.1f} s, {megabytes:.0f} MB")
    rows = ["." * 60] * 57 + ["..G".ljust(60, "."), "." * 60, "S".ljust(60, ".")]
    world = wv.worlds.WindyGrid("\n".join(rows), moves=20)
    rules = wv.memory.Accumulate(), wv.memory.Accumulate(every="step"), wv.memory.Adaptive()
    agents = [wv.Agent(world.model(), wv.planning.Policies(2), {"B": rule}) for rule in rules]
    runs = [lambda agent=agent: wv.simulate(agent, world, 100) for agent in agents]
    for rule, seconds in zip(rules, in_turns(*runs, repeats=1), strict=True):
        print(f"60 x 60 grid, 2,000 steps, {rule}: {seconds:.2f} s")


if __name__ == "__main__":
    for part in growth, curiosity, several_factors, harder_rooms, large_worlds:
        part()
