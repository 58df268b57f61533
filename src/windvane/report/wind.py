"""The report of the forgetting study."""

import functools

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane.report import grid_figures, wind_figures
from windvane.report.page import Heading, Page, Plot, Table, interval, p_value
from windvane.report.study import quartiles, readable, viewer

_READING = (
    "An agent crosses a grid while the wind turns east, south, west and north every 16 trials. It "
    "commits to the best of all 4^L policies for each trial of L moves, and learns the transitions "
    "under one of four memory rules: standard (never forget), constant (lose a tenth each trial), "
    "lstm (counts as an LSTM's cell) and rolling (a window of the last trials). The thesis's "
    "program is not public, so this is a reading of its text."
)
_COLUMNS = (
    "Arrivals are per 1024 trials, with a 95% interval over episodes. Steps to the goal "
    "are the median and quartiles. p is from a two-sided Mann-Whitney test of steps against the "
    "standard rule, which takes arrivals as independent though those of one episode are not."
)


def page(results: Results) -> Page:
    """The claims, the thesis's tables beside ours, its figures, and what it left untried."""
    about, summary = results.note("study"), results.table("summary")
    usual = summary[summary["window"].fillna(8) == 8]
    main = usual[usual["horizon"] < 6]
    windows = summary[(summary["memory"] == "rolling") & (summary["horizon"] == 4)]
    misfit = np.sqrt(np.mean(np.log(main["arrivals_per_1024"] / main["thesis_arrivals"]) ** 2))
    steps = results.table("steps")
    windy = main[(main["map"] == "map1") & (main["horizon"] == 4) & (main["wind"] == "cyclic")]
    rules = dict(zip(windy["condition"], windy["memory"], strict=True))
    return Page(
        about["title"],
        [
            "After N. Pancham (2021), Discrete state-space active inference in nonstationary "
            f"environments, MSc thesis, TU Delft. Each condition has {about['episodes']:,} "
            f"episodes of 128 trials, from seed {about['seed']}; the thesis had 8.",
            _READING,
            Heading("Claims"),
            Table(results.table("claims"), "Ratios of arrivals, with 95% intervals."),
            Heading("Arrivals and steps"),
            f"Over the {len(main)} main cells, the root mean square of ln(ours / thesis) is "
            f"{misfit:.3f}. The calm cells turn on near-ties between policies, and move with small "
            "details of the reading. The windy cells do not.",
            Plot(
                "arrivals",
                lambda: wind_figures.arrivals(main),
                "Bars are ours, with 95% intervals. Diamonds are the thesis's.",
            ),
            Table(_beside_thesis(main.drop(columns="window")), _COLUMNS),
            Plot(
                "steps",
                lambda: wind_figures.boxes(main, steps),
                f"{grid_figures.BOXES} Diamonds are the thesis's medians.",
            ),
            Plot(
                "histogram",
                lambda: wind_figures.histogram(steps, rules),
                "Steps to the goal on map1 in wind, at L = 4. The last bar holds all longer ones.",
            ),
            Heading("Other windows"),
            Table(_beside_thesis(windows.sort_values(["map", "wind", "window"]))),
            Heading("Six moves on map2"),
            "The thesis could not afford these 4,096 policies, with which the goal is in reach.",
            Table(_beside_thesis(usual[usual["horizon"] == 6]).filter(regex="^(?!thesis|window)")),
            Heading("Behaviour on map1 in wind"),
            Table(
                results.table("behaviour").round(3).rename(columns=lambda c: c.replace("_", " ")),
                "Bumps are moves or gusts into the edge, per trial. The best first action is north "
                "in an east or south wind and east otherwise, as a share of moves from the start.",
            ),
            Plot(
                "visits",
                lambda: grid_figures.visits(results.table("visits"), rules),
                "Mean visits per trial, by rule and by where the wind blows to.",
            ),
            *(
                Plot(
                    f"counts-{rule}",
                    functools.partial(wind_figures.counts, np.array(counts), rule),
                    "Transition counts in episode 0, at each change of wind and at its end. In "
                    "each square the present cell runs across and the next cell down, both "
                    "numbered down the map's columns.",
                )
                for rule, counts in results.note("counts").items()
            ),
            Heading("Rules that the thesis proposes"),
            Table(
                readable(results.table("proposed_rules"), ["map", "memory"], "arrived"),
                "In wind, at L = 4. The baseline is the standard rule.",
            ),
            Heading("The thesis's variational scheme"),
            "All of the above uses exact inference. Here the agent keeps a belief per policy and "
            "time, found by gradient descent on expected logs. The thesis does not say whether "
            "transitions are credited to the actions taken or by the policy posterior, nor "
            "whether the descent starts from flat beliefs or on the likeliest path.",
            Table(
                readable(results.table("variational"), ["reading", "memory"], "arrived"),
                f"On map1 in wind, at L = 4, over {results.note('variational_study')['episodes']} "
                "episodes. The thesis has 383 for the standard rule and 475 for the window.",
            ),
            *viewer(results),
        ],
        _beside_thesis(summary),
    )


def _beside_thesis(summary: pd.DataFrame) -> pd.DataFrame:
    table = summary.filter(["map", "horizon", "wind", "memory", "window"])
    rows = list(summary.itertuples())
    table["arrivals"] = [interval(1024 * r.arrived, 1024 * r.low, 1024 * r.high, 0) for r in rows]
    table["thesis"] = summary["thesis_arrivals"].astype("Int64")
    table["steps"] = [quartiles(r.steps_median, r.steps_q1, r.steps_q3) for r in rows]
    table["thesis steps"] = [quartiles(r.thesis_median, r.thesis_q1, r.thesis_q3) for r in rows]
    table["p"] = summary["steps_p"].map(p_value)
    return table.rename(columns={"horizon": "L"})
