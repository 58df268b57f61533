"""The report of the adaptation study."""

import functools
from typing import Any

import pandas as pd

from windvane._results import Results
from windvane.report import adaptation_figures
from windvane.report.page import Heading, Page, Plot, Table, interval

_READING = (
    "Each memory rule faces seven worlds that change every 4, 16 or 64 trials, or never. Decay, "
    "window and constant are tuned for each world and period, on other seeds than those shown. All "
    "other rules are used as they come, though Adaptive was designed on these worlds. The "
    "reference is the tuned rule that did best in tuning or, where nothing changes, never "
    "forgetting. An agent that is told the truth is the ceiling."
)


def page(results: Results) -> Page:
    """The claims, the league, curves aligned on the changes, and the thesis's wind."""
    summary, curves, wind = (results.table(name) for name in ("summary", "curves", "wind"))
    league, episodes = _league(summary), results.settings["episodes"]
    return Page(
        "Memory that adapts",
        [
            f"Each condition has {episodes:,} episodes of 256 trials, from seed "
            f"{results.settings['seed']}. Intervals are 95%, over episodes.",
            _READING,
            Heading("Claims"),
            Table(results.table("claims")),
            Heading("The league"),
            Table(league, "Success as a percentage of the reference's."),
            Plot(
                "ratios",
                lambda: adaptation_figures.ratios(summary),
                "Success as a percentage of the reference's, by world and period.",
            ),
            Table(_by_world(summary), "The share of trials that succeed. All are in summary.csv."),
            Heading("After a change"),
            *(
                Plot(
                    f"aligned-{period}",
                    functools.partial(adaptation_figures.aligned, of_period, summary),
                    f"Success by trials since the last change, at a period of {period}. The "
                    "drifting bandit slides all the time.",
                )
                for period, of_period in curves[curves["period"] > 4].groupby("period")
            ),
            Heading("What each advance is worth"),
            Table(
                _contributions(wind),
                f"Arrivals per 1024 trials in the thesis's wind, over {2 * episodes:,} episodes of "
                "128 trials. The thesis's best are 475 on map1 and 306 on map2.",
            ),
            Plot(
                "cycles",
                lambda: adaptation_figures.cycles(results.table("cycles")),
                "A long run on map1. A cycle is the four winds in turn.",
            ),
            Plot(
                "beliefs",
                lambda: adaptation_figures.beliefs(results.table("beliefs")),
                "What Adaptive believed in episode 0 on map1. Grey lines mark the true changes.",
            ),
        ],
        league,
    )


def _intervals(table: pd.DataFrame, names: list[str], digits: int) -> list[str]:
    return [interval(*row, digits) for row in table[names].itertuples(index=False)]  # type: ignore[call-arg]


def _league(summary: pd.DataFrame) -> pd.DataFrame:
    def row(of_rule: pd.DataFrame) -> dict[str, Any]:
        changing, steady = of_rule[of_rule["period"] > 0], of_rule[of_rule["period"] == 0]
        worst = changing.loc[changing["ratio"].idxmin()]
        ends = 100 * worst[["ratio", "ratio_low", "ratio_high"]].to_numpy(float)
        return {
            "mean when changing": round(100 * changing["ratio"].mean(), 1),
            "worst": interval(ends[0], ends[1], ends[2], 1),
            "where": f"{worst['world']}, period {worst['period']}",
            "worst when steady": round(100 * steady["ratio"].min(), 1),
        }

    rows = [{"rule": rule, **row(of_rule)} for rule, of_rule in summary.groupby("rule")]
    return pd.DataFrame(rows).sort_values("mean when changing", ascending=False)


def _by_world(summary: pd.DataFrame) -> pd.DataFrame:
    rows = []
    shown = summary.assign(found=_intervals(summary, ["success", "low", "high"], 3))
    for (world, period), case in shown.groupby(["world", "period"], sort=False):
        found, reference = case.set_index("rule")["found"], case["reference"].iloc[0]
        rules = {"never forget": found["never forget"], "reference": found[reference]}
        rules |= found[["adaptive", "told the truth"]].to_dict()
        rows.append({"world": world, "period": period or "never", **rules})
    return pd.DataFrame(rows)


def _contributions(wind: pd.DataFrame) -> pd.DataFrame:
    shown = wind.assign(found=_intervals(wind, ["arrivals_per_1024", "low", "high"], 0))
    keys = ["planner", "counts", "memory"]
    return shown.pivot_table("found", keys, "map", "first", sort=False).reset_index()
