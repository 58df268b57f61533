"""The report of the study of learned states."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane._style import COLOURS, panels, styled
from windvane.report.map_figures import Graph, draw_graphs
from windvane.report.page import Heading, Page, Plot, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAPS = (
    "Each learner sees one random walk in a room whose cells show one of four symbols. Under noise "
    "a tenth of sightings are wrong, and under slip a tenth of moves go astray. In an empty room "
    "only the edge differs from the inside. EM is told how many states show each symbol, and keeps "
    "the likeliest of 30 restarts, or of 10 under noise and in the empty room, where they are slow."
)
_MEASURES = (
    "A map is exact if it has one state for each cell and every likeliest transition is right. The "
    "gap is the median surprise above the true model's on a fresh walk, in bits a step. Trips join "
    "all pairs of cells, and are walked blind along the map's shortest way. Of those that arrive, "
    "length is the ratio to the true shortest. Seconds are medians of processor time."
)


def page(results: Results) -> Page:
    """Maps, how sure the learner was, a life, concepts, and outcomes with no structure."""
    graphs = {
        name: Graph(shows, np.array(moves, np.int64).reshape(-1, 3))
        for name, (shows, moves) in results.note("graphs").items()
    }
    maps, lives = _maps(results.table("summary")), results.table("lives")
    random = results.table("random").groupby("outcomes", as_index=False).max()
    random.columns = ["outcomes", "most states found", "the same with noisy=False"]
    return Page(
        "Agents that learn their own states",
        [
            f"Each row has {results.settings['episodes']:,} rooms, from seed "
            f"{results.settings['seed']}. {_MAPS}",
            Heading("Maps"),
            Plot("maps", lambda: draw_graphs(graphs), "The first room, from 5,000 steps."),
            Table(maps, _MEASURES),
            Table(
                _sureness(results.table("maps")),
                "How often the number of states was the number of cells, by the probability that "
                "the learner gave it.",
            ),
            Heading("A life"),
            Plot("growth", lambda: growth(lives), "Each line is an agent in a room of its own."),
            Table(
                _trips(lives),
                "After 6,000 random steps, trips to the goal from wherever wandering has led. One "
                "that does not arrive counts as its 50 moves.",
            ),
            Heading("Concepts"),
            Table(
                _concepts(results.table("concepts")),
                "Runs with 3 to 8 kinds of 12 features, by the number of concepts found.",
            ),
            Heading("Nothing to find"),
            Table(random, "3,000 independent random outcomes, under four actions."),
        ],
        maps,
    )


@styled
def growth(lives: pd.DataFrame) -> "Figure":
    """The number of states through each agent's youth."""
    figure, ((panel,),) = panels(width=6.0)
    young = lives[lives["phase"] == "youth"].dropna(subset="states")
    for _, life in young.groupby("layout"):
        panel.plot(50 * (life["trial"] + 1), life["states"], color=COLOURS[0], alpha=0.5)
    panel.axhline(48, color="black", linestyle=":", linewidth=1)
    panel.set(xlabel="Steps lived", ylabel="States (the room has 48 cells)", ylim=(0, None))
    return figure


def _maps(summary: pd.DataFrame) -> pd.DataFrame:
    def states(fewest: int, most: int) -> str:
        return str(most) if fewest == most else f"{fewest} to {most}"

    return pd.DataFrame([
        {
            "learner": row.learner,
            "room": f"{row.rows} × {row.columns}, {row.variant}",
            "steps": row.steps,
            "states": states(row.fewest_states, row.most_states),
            "exact": f"{row.exact} of {row.rooms}",
            "gap": f"{row.gap:.3f}",
            "seconds": f"{row.seconds:.1f}",
            "arrive": f"{row.arrive:.1%}",
            "length": f"{row.length:.3f}",
        }
        for row in summary.itertuples()
    ])  # fmt: skip


def _sureness(maps: pd.DataFrame) -> pd.DataFrame:
    maps = maps.dropna(subset="sure")
    bands = pd.cut(maps["sure"], [0, 0.9, 0.99, 1], labels=["to 0.9", "to 0.99", "above 0.99"])
    right = (maps["states"] == maps["rows"] * maps["columns"]).groupby(bands, observed=True)
    return right.agg(maps="size", right="sum").rename_axis("probability").reset_index()


def _trips(lives: pd.DataFrame) -> pd.DataFrame:
    trips = lives[lives["phase"] == "trip"].groupby(["agent", "layout"], sort=False)
    rooms = pd.DataFrame({
        "arrive": trips["success"].mean(),
        "length": trips["trip"].sum() / trips["shortest"].sum(),
    }).groupby("agent", sort=False)  # fmt: skip
    return rooms.mean().assign(**{"length in the worst room": rooms["length"].max()}).reset_index()


def _concepts(runs: pd.DataFrame) -> pd.DataFrame:
    excess = runs["found"] - runs["kinds"]
    verdicts = runs.assign(**{"too few": excess < 0, "right": excess == 0, "too many": excess > 0})
    grouped = verdicts.groupby(["items", "noise", "sleeps"], sort=False, as_index=False)
    return grouped[["too few", "right", "too many"]].sum()
