"""The report of a user's study."""

import pandas as pd

from windvane._results import Results
from windvane.report import grid_figures, study_figures
from windvane.report.page import Block, Heading, Page, Plot, Table, Viewer, interval, p_value

MAX_PLOTTED = 60  # rows of the summary


def page(results: Results) -> Page:
    """Results, change over trials, and for grids the steps taken and the cells visited."""
    about, summary = results.note("study"), results.table("summary")
    columns, measure = about["columns"], about["measure"]
    names = study_figures.condition_names(summary, columns)
    table = readable(summary, columns, measure)
    plotted = summary.head(MAX_PLOTTED)
    cut = f" The first {MAX_PLOTTED} rows of the table." if len(summary) > MAX_PLOTTED else ""
    players = summary["player"].nunique() if "player" in columns else 1
    blocks: list[Block] = [
        f"Conditions: {len(names) // players:,}. Episodes of each: {about['episodes']:,}, from "
        f"seed {about['seed']}. Every trial is in trials.parquet, and all means in summary.csv.",
        Heading("Results"),
        Table(table, _caption(summary)),
        Plot(
            "means",
            lambda: study_figures.means(plotted, names, measure),
            f"Mean {measure} per trial, with 95% intervals.{cut}",
        ),
        Heading("Over trials"),
        Plot(
            "curves",
            lambda: study_figures.curves(results.table("curves"), plotted, columns, measure),
            f"Mean {measure} over episodes, with a band of one standard error.{cut}",
        ),
    ]
    if len(steps := results.table("steps")):
        blocks += [
            Heading("Steps to the goal"),
            Plot(
                "steps",
                lambda: grid_figures.steps_by_condition(steps, plotted, names),
                f"Moves per arrival, counted across trials. {grid_figures.BOXES}{cut}",
            ),
        ]
    if results.has("visits"):
        blocks += [
            Heading("Where the agent goes"),
            Plot(
                "visits",
                lambda: grid_figures.visits(results.table("visits"), names),
                "Mean visits per trial, by where the wind blows to, for up to eight conditions.",
            ),
        ]
    return Page(about["title"], [*blocks, *viewer(results)], table)


def viewer(results: Results) -> list[Heading | Viewer]:
    """The section that plays recorded episodes, if any were small enough to keep."""
    episodes = results.note("viewer")
    return [Heading("Inside one episode"), Viewer(episodes)] if episodes else []


def readable(summary: pd.DataFrame, columns: list[str], measure: str) -> pd.DataFrame:
    """The summary with its intervals as text. Arrivals are per 1024 trials, as in the thesis."""
    table = summary[[*columns, *(["phase"] if "phase" in summary else [])]].copy()
    scale, digits, name = (
        (1024, 0, "arrivals per 1024") if measure == "arrived" else (1, 3, measure)
    )

    def intervals(*names: str) -> list[str]:
        rows = (scale * summary[list(names)]).itertuples(index=False)
        return [interval(middle, low, high, digits) for middle, low, high in rows]

    table[name] = intervals(measure, "low", "high")
    if "difference" in summary:
        table["against baseline"] = intervals("difference", "difference_low", "difference_high")
    if "steps_median" in summary:
        table["steps to goal"] = [
            quartiles(row.steps_median, row.steps_q1, row.steps_q3) for row in summary.itertuples()
        ]
    if "steps_p" in summary:
        table["p of steps"] = summary["steps_p"].map(p_value)
    return table


def quartiles(median: float, low: float, high: float) -> str:
    """Such as "6 [4, 11.75]"."""
    return "" if pd.isna(median) else f"{median:g} [{low:g}, {high:g}]"


def _caption(summary: pd.DataFrame) -> str:
    caption = "Means with 95% intervals over episodes."
    if "difference" in summary:
        caption += " Differences from the baseline pair episodes of the same number."
    if "steps_median" in summary:
        caption += " Steps are the median and quartiles."
    if "steps_p" in summary:
        caption += " p is from a two-sided Mann-Whitney test, which takes arrivals as independent."
    return caption
