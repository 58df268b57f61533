"""Seeded tables of random choices for each built-in task, with missed and forced trials."""

import functools

import numpy as np
import pandas as pd

from windvane.fit import read

TRIALS = 90
KINDS = ["reversal", "hints", "two-step", "gambling", "go-no-go", "cued", "amounts", "levers"]


def random_table(kind, seed=1):
    """One person in three blocks, and the arguments with which `read` takes the table."""
    rng = np.random.default_rng(seed)
    draw = functools.partial(rng.integers, size=TRIALS)
    table = pd.DataFrame({"block": np.arange(TRIALS) // 30, "forced": draw(9) == 0})
    options, more = {"task": kind, "restart": "block"}, {"choice": draw(2), "outcome": draw(2)}
    if kind == "hints":
        options["task"], more["choice"] = "reversal", draw(3)
        more["outcome"] += 2 * (more["choice"] == 2)
    elif kind == "two-step":
        more = {"choice1": draw(2), "choice2": draw(2), "reward": draw(2), "cue": draw(3)}
        more["state"] = more["choice1"] ^ (draw(10) < 3)
    elif kind == "gambling":
        more = {"choice": draw(4), "gain": 50 * draw(1, 4), "loss": 50 * draw(6) * draw(2)}
        options["unit"] = 100
    elif kind == "go-no-go":
        more |= {"stimulus": draw(4)}
        more |= {"valence": np.where(more["stimulus"] < 2, 1, -1)}
        more["outcome"] *= more["valence"]
    elif kind == "cued":
        options["task"], more = "bandit", more | {"choice": draw(3), "stimulus": draw(3)}
    elif kind == "amounts":
        more["outcome"] = rng.permutation(np.linspace(-20, 30, TRIALS))
        options |= {"task": "bandit", "outcome_range": (-20, 30)}
    elif kind == "levers":
        labels = {"tone": ["low", "high"], "response": ["left", "right"]}
        labels["result"] = ["nothing", "food"]
        more = {name: np.array(pair)[draw(2)] for name, pair in labels.items()}
    table = table.assign(**more)
    missed = (draw(12) == 0) & (table.get("outcome", 0 * table.block).abs() < 19)
    return table.assign(missed=missed | (table.index == 30)), options


@functools.cache
def experiment(kind):
    """The rows that were not missed, with their rewards `r`, and what is read."""
    table, options = random_table(kind)
    data = read(table, **options)
    rewards = {
        "gambling": lambda: table.gain >= table.loss,
        "go-no-go": lambda: table.outcome + (table.valence < 0),
        "amounts": lambda: (table.outcome + 20) / 50,
    }
    table["r"] = 1.0 * rewards.get(kind, lambda: table.get("outcome", 0))()
    return table.assign(stimulus=table.get("stimulus", 0))[~table.missed], data
