"""The sentences that open a fit's report, all computed from its tables."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from windvane._results import Results

CLEAR = 2.0  # standard errors
_MOST_NAMED = 8
_LEAST_GAP = 3.0  # nats: odds of 20 to 1
_MOST_UNSETTLED = 0.1  # of the people, who are left out of a verdict because a fit did not converge
_WHY = {
    "BIC": "BIC charges each parameter in full, even where a person's choices say nothing of it",
    "held-out choices": "held-out choices are only the last trials, so they are noisier, and "
    "they test whether behaviour stays the same",
    "frequency in the population": "a sum can be carried by a few people, and a frequency cannot",
}


def verdict(results: Results) -> list[str]:
    """Which model is best, which effects are credible, and what should not be trusted."""
    fits, comparison = results.table("fits"), results.table("comparison")
    sentences = [best_model(comparison, fits)[1]]
    if results.has("effects"):
        best = next(iter([*comparison["model"], *fits["model"]]))
        sentences.append(_credible(results.table("effects"), best))
    notes = results.note("notes") if results.has("notes") else []
    sentences.append(" ".join([*_doubts(fits, results.has("effects")), *notes]))
    return [sentence for sentence in sentences if sentence]


def best_model(comparison: pd.DataFrame, fits: pd.DataFrame) -> tuple[str | None, str]:
    """The model that is clearly the best, if one is, and the sentences that say how things stand.

    It must lead every other by `CLEAR` standard errors over people, in fits that converged, and no
    other may predict held-out trials better by twice that.
    """
    if len(comparison) < 2:
        return None, ""
    table = comparison.set_index("model")
    what = "predicts left-out people best" if "elpd" in table else "has the best evidence"
    compared = fits[fits["model"].isin(table.index)]
    evidence, settled = (
        compared.pivot(index="participant", columns="model", values=v)
        for v in ("log_evidence", "converged")
    )
    settled = settled[evidence.notna().all(axis=1)].astype(bool)
    if (~settled.all(axis=1)).mean() > _MOST_UNSETTLED:
        names = _listed(list(settled.columns[~settled.all()]))
        return None, f"No model is named the best, since fits of {names} did not converge."
    evidence = evidence.loc[settled.index[settled.all(axis=1)]]
    if "integrated_bic" in table:  # each total is charged for its group's prior
        evidence += (table["log_evidence"] - compared.groupby("model")["log_evidence"].sum()) / len(
            settled
        )
    first, second = evidence.sum().sort_values(ascending=False, kind="stable").index[:2]
    gaps = evidence.rsub(evidence[first], axis=0).drop(columns=first)
    totals, errors = gaps.sum(), gaps.std() * np.sqrt(len(gaps))
    margin = stdtrit(len(gaps) - 1, ndtr(CLEAR)) * errors if len(gaps) > 1 else 0.0
    lead = f"by {totals[second]:,.1f} nats over {second}"
    lead += f" (standard error {errors[second]:,.1f})" * (len(gaps) > 1)
    close = list(totals.index[~(totals > np.maximum(margin, _LEAST_GAP))])
    if (
        "held_out_se" in table
        and table["held_out_difference"][first] > 2 * CLEAR * table["held_out_se"][first]
    ):
        close.append(table["held_out_nll"].idxmin())
    if close:
        names = _listed(list(dict.fromkeys([first, *close])))
        return None, f"The data cannot tell which is best of {names}. The first leads {lead}."
    return first, f"{first} {what}, {lead}. {_other_criteria(table, first)}"


def _other_criteria(table: pd.DataFrame, best: str) -> str:
    favours = {"frequency in the population": table["frequency"].idxmax()}
    if "held_out_nll" in table and table["held_out_nll"].notna().all():
        favours["held-out choices"] = table["held_out_nll"].idxmin()
    if "elpd" not in table:
        favours["BIC"] = table["bic"].idxmin()
    if not (others := [name for name, model in favours.items() if model != best]):
        return "The other criteria agree."
    reasons = "; ".join(_WHY[name] for name in others)
    return f"It does not lead by {_listed(others)}. That can happen, because {reasons}."


def _credible(effects: pd.DataFrame, model: str) -> str:
    own = effects[(effects["model"] == model) & (effects["term"] != "Intercept")]
    if own.empty:
        return ""
    found = own[own["credible"]]
    if found.empty:
        return (
            f"In {model}, none of the {len(own)} effects has a 95% interval that excludes 0. That "
            "does not show that there is none: see how wide the intervals are."
        )
    strongest = found.iloc[np.argsort(-np.abs(found["mean"] / found["sd"]))[:_MOST_NAMED]]
    named = [
        f"{row.parameter} is {'higher' if row.mean > 0 else 'lower'} with {row.term} "
        f"({row.mean:.2f} [{row.low:.2f}, {row.high:.2f}]{', not converged' * (not row.converged)})"
        for row in strongest.itertuples()
    ]
    more = "; and more" * (len(found) > len(named))
    return (
        f"In {model}, {len(found)} of {len(own)} effects {'has' if len(found) == 1 else 'have'} a "
        f"95% interval that excludes 0: {'; '.join(named)}{more}. By"
        f" chance alone, up to about {len(own) / 20:.1f} would."
    )


def _doubts(fits: pd.DataFrame, shrunken: bool) -> list[str]:
    doubts, fitted = [], fits[fits["error"] == ""]
    if failed := fits.loc[fits["error"] != "", "participant"].nunique():
        doubts.append(f"{failed} of the participants could not be fitted by every model.")
        first = fits[fits["error"] != ""].iloc[0]
        doubts.append(f"For {first['participant']} under {first['model']}: {first['error']}")
    if not shrunken and (unsettled := (~fitted["converged"]).sum()):
        doubts.append(f"{unsettled} of the {len(fitted)} fits did not converge.")
    loose = []
    for model, own in fitted.groupby("model", sort=False):
        flagged = (own["at_bound"] + " " + own["ridge"]).map(lambda names: set(names.split()))
        shares = flagged.explode().value_counts() / len(own)
        if names := sorted(shares.index[shares > 0.25]):
            loose.append(f"{_listed(names)} in {model}")
    if loose:
        doubts.append(
            f"Do not trust single people's {'; '.join(loose)}: over a quarter of those estimates "
            "are at a bound or on a ridge."
        )
    return doubts


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
