"""The report of the habit study."""

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane.report import habit_figures
from windvane.report.page import Heading, Page, Plot, Table, interval
from windvane.report.study import viewer

_READING = (
    "An agent finds a reward in one of four arms, helped by a cue at each of two junctions. It "
    "trains for 32 days of 8 trials, counts the policies that it used, and sleeps each night. The "
    "specialist's reward is always on the left, the generalist's anywhere, and the naive agent "
    "does not train. In tests nothing is learned, and the first cue is right only 65% of the "
    "time. Where the paper's text and its program differ, this follows the program. Inference is "
    "exact, at a precision of 1/4."
)


def page(results: Results) -> Page:
    """The claims, counts, tests, the dependence on precision, and recovery."""
    about, summary = results.note("study"), results.table("summary")
    rates = _beside_paper(summary, ["agent", "environment"], "reward_rate", 3)
    counts, recovery = results.table("counts"), results.table("recovery")
    mornings = {agent: np.array(days) for agent, days in results.note("mornings").items()}
    waits = recovery.drop(columns="episodes").round(3).astype(object).replace(np.inf, "never")
    return Page(
        about["title"],
        [
            "After A. G. Chen, D. Benrimoh, T. Parr and K. J. Friston (2020), A Bayesian account "
            "of generalist and specialist formation under the active inference framework, "
            "Frontiers in Artificial Intelligence 3:69. Here each agent lives "
            f"{about['episodes']:,} times, from seed {about['seed']}.",
            _READING,
            Heading("Claims"),
            Table(results.table("claims"), "Means, with 95% intervals over episodes."),
            Heading("Counts over days"),
            Plot(
                "counts",
                lambda: habit_figures.counts(mornings, counts),
                "Mean habit counts after each night. A policy is named by where it goes. Diamonds "
                "are the paper's final counts.",
            ),
            Table(_beside_paper(counts, ["agent", "policies"], "count", 2), "After day 32."),
            Heading("Daily tests"),
            Plot(
                "daily",
                lambda: habit_figures.daily(results.table("daily")),
                "32 trials where the agent trains, after each night. Bands are one standard "
                "deviation over episodes.",
            ),
            Heading("Three agents in three environments"),
            Plot(
                "rates",
                lambda: habit_figures.boxes(summary, results.table("episodes")),
                "512 trials per episode. Boxes show the median and quartiles over episodes, and "
                "whiskers the range. Diamonds are the paper's.",
            ),
            Plot(
                "matrix",
                lambda: habit_figures.matrix(summary),
                "The reward is on the left (specialised), anywhere (general) or on the right "
                "(novel).",
            ),
            Table(rates, "The paper gives the naive agent's and the generalist's as about 60%."),
            Heading("Precision"),
            Plot(
                "precision",
                lambda: habit_figures.by_precision(results.table("precision")),
                "A habit overrules a cue only where precision is low. Above that, the specialist "
                "does as the naive agent does. The figures are in precision.csv.",
            ),
            Heading("Recovery"),
            "Past the paper, the trained specialist goes on learning while the reward moves to the "
            "right and back. With the gate, only successes strengthen a habit. With contexts, it "
            "keeps a set of habits for each situation that it infers.",
            Plot(
                "recovery",
                lambda: habit_figures.recovery(results.table("recovery_curves")),
                "The chance of a reward that the habits imply, over "
                f"{recovery['episodes'].iloc[0]} episodes. In the shaded trials the reward is on "
                "the right.",
            ),
            Table(
                waits.rename(columns=lambda name: name.replace("_", " ")),
                "To recover is to reach an expected reward of 0.85.",
            ),
            *viewer(results),
        ],
        rates,
    )


def _beside_paper(table: pd.DataFrame, keys: list[str], name: str, digits: int) -> pd.DataFrame:
    found = table[[name, "low", "high"]].itertuples(index=False)
    ours = [interval(middle, low, high, digits) for middle, low, high in found]
    return table[keys].assign(
        **{name.replace("_", " "): ours}, paper=table[f"paper_{name}"].round(3)
    )
