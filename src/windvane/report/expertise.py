"""The report of the expertise study."""

import math
from collections.abc import Mapping

import pandas as pd

from windvane._results import Results
from windvane.report import expertise_figures
from windvane.report.page import Heading, Page, Plot, Table, interval
from windvane.report.study import viewer

_ROOMS = (
    "Nine rooms share a layout, and one room's chest pays. An agent learns the walls, the doors "
    "and the reward for 128 trials at home, and then meets one change. To have learned is to begin "
    "a run of 8 successes, and costs to learn are medians. Work is state-action backups per move, "
    "at first (8 trials) and at last (32). It leaves out inference and learning, so it is not "
    "time."
)
_AGENTS = (
    "With two levels, the upper chooses a door or the chest, and the lower walks there. Both form "
    "habits. The flat agents have the same senses, priors and forgetting, look 80 moves ahead, and "
    "share counts between rooms unless it says otherwise. The short one looks 8 ahead and relies "
    "on habits. An agent whose plan is kept replans only when its model has moved far, and never "
    "forgets a door."
)
_GROWTH = (
    "Each trial shows one of four cues, and a policy is six moves of four actions. In the typing "
    "tasks each right letter pays, or only those before the first error (prefix), or only the "
    "whole word. Ten letters make a million policies. In the graph, each state that is reached "
    "pays. Halfway, the words or prizes are drawn anew. Policies are replaced after every 8 "
    "trials."
)
Columns = Mapping[str, tuple[str, str, int]]  # by heading: a phase, a measure and its decimals
_AT_HOME: Columns = {
    "moves to learn": ("home", "moves to learn", 0),
    "success": ("home", "success", 2),
    "moves / optimum": ("home", "moves / optimum", 2),
    "work at first": ("home", "work at first", 0),
    "work at last": ("home", "work at last", 0),
}
_CHANGES: Columns = {
    "reward moved: trials": ("reward moved", "trials to learn", 1),
    "new maze: moves": ("new maze", "moves to learn", 0),
    "new maze, as a novice": ("new maze, as a novice", "moves to learn", 0),
    "new layout: moves": ("new layout", "moves to learn", 0),
    "new layout, as a novice": ("new layout, as a novice", "moves to learn", 0),
}


def page(results: Results) -> Page:
    """The claims, each agent at home and after each change, and the sets of policies."""
    summary, curves = results.table("summary"), results.table("curves")
    pooled, mazes = summary[summary["maze"] == "all"], summary[summary["maze"] != "all"]
    mazes, claims = mazes[mazes["episodes"] >= 6], results.table("claims")
    return Page(
        "Expertise: habits at two levels, and policies that grow",
        [
            f"From seed {results.settings['seed']}. Intervals are 95%, over episodes. The costlier "
            f"agents have fewer than {results.settings['episodes']:,} in each maze: summary.csv "
            "gives each figure's number, and one from fewer than six may have no interval.",
            Heading("Claims"),
            Table(claims),
            Heading("At home"),
            _ROOMS,
            Plot(
                "mazes",
                lambda: expertise_figures.mazes(results.note("mazes")),
                "The three homes. Dots are chests, and the star is the one that pays.",
            ),
            _AGENTS,
            Table(_table(pooled, ["agent"], _AT_HOME), "The three mazes together."),
            Plot(
                "practice",
                lambda: expertise_figures.practice(curves),
                "Planning falls with practice. Means over the mazes.",
            ),
            Heading("After a change"),
            "The reward moves unannounced. A new maze has other doors and another reward, and the "
            "agent is told to forget those and its routes. A new layout is that maze with other "
            "walls in its rooms, of which the agent is told nothing.",
            Table(
                _table(pooled, ["agent"], _CHANGES),
                "Costs to learn, in the mazes together. Never means not in the trials run.",
            ),
            Plot(
                "changes",
                lambda: expertise_figures.changes(curves),
                "Success in the trials after each change.",
            ),
            Heading("Maze by maze"),
            "Only figures from six episodes or more are shown here.",
            Table(_table(mazes, ["agent", "maze"], _AT_HOME), "At home."),
            Table(_table(mazes, ["agent", "maze"], _CHANGES), "After a change."),
            Heading("A policy set that grows"),
            _GROWTH,
            Plot(
                "growth",
                lambda: expertise_figures.growth(results.table("growth_curves")),
                "Reward as a share of the full list's, or with a million policies of the most that "
                "can be had. The grey line is the change.",
            ),
            Table(
                _growth(results.table("growth")),
                "Trials until the mean reward is 95% of the full list's, and the final share.",
            ),
            *viewer(results),
        ],
        claims[["claim", "verdict"]],
    )


def _shown(value: float, low: float, high: float, digits: int) -> str:
    return (
        "never" if value == math.inf else interval(value, low, high, digits).replace("inf", "never")
    )


def _table(summary: pd.DataFrame, keys: list[str], columns: Columns) -> pd.DataFrame:
    rows = []
    for key, measured in summary.groupby(keys, sort=False):
        found = {(r.phase, r.measure): (r.value, r.low, r.high) for r in measured.itertuples()}
        cells = {
            heading: _shown(*found[phase, measure], digits) if (phase, measure) in found else ""
            for heading, (phase, measure, digits) in columns.items()
        }
        rows += [dict(zip(keys, key, strict=True)) | cells] * any(cells.values())
    return pd.DataFrame(rows, columns=[*keys, *columns])


def _growth(growth: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (task, policies), phases in growth.groupby(["task", "policies"], sort=False):
        trials = {r.phase: _shown(r.trials, r.low, r.high, 0) for r in phases.itertuples()}
        last = phases.iloc[-1]
        final = interval(last.final_reward, last.final_low, last.final_high, 2)
        rows.append({"task": task, "policies": policies, **trials, "final reward": final})
    return pd.DataFrame(rows)
