"""The sentences that open a fit's report, all computed from its tables."""

import numpy as np
import pandas as pd

from windvane._results import Results

CLEAR = 2.0  # standard errors
_MOST_NAMED = 8
_WHY = {
    "BIC": "BIC charges each parameter in full, even where a person's choices say nothing of it",
    "the evidence": "the evidence depends on the priors",
    "held-out choices": "held-out choices are only the last trials, so they are noisier, and "
    "they test whether behaviour stays the same",
    "frequency in the population": "a sum can be carried by a few people, and a frequency cannot",
    "left-out people": "left-out people are judged on all their trials, early learning included",
}


def verdict(results: Results) -> list[str]:
    """Which model predicts best, which effects are credible, and what should not be trusted."""
    fits, comparison = results.table("fits"), results.table("comparison")
    sentences = [_best(comparison, fits)]
    if results.has("effects"):
        best = next(iter([*comparison["model"], *fits["model"]]))
        sentences.append(_credible(results.table("effects"), best))
    notes = results.note("notes") if results.has("notes") else []
    sentences.append(" ".join([*_doubts(fits, results.has("effects")), *notes]))
    return [sentence for sentence in sentences if sentence]


def _best(comparison: pd.DataFrame, fits: pd.DataFrame) -> str:
    if len(comparison) < 2:
        return ""
    table, favours = comparison.set_index("model"), {}
    if "elpd" in table:
        favours["left-out people"] = table["elpd"].idxmax()
        text = _lead(-table["elpd_difference"], table["elpd_se"], "left-out people")
    elif "held_out_se" in table:
        text = _lead(table["held_out_difference"], table["held_out_se"], "held-out choices")
    else:
        totals = table["integrated_bic" if "integrated_bic" in table else "bic"].sort_values()
        first, second = totals.index[:2]
        text = (
            f"{first} has the best {totals.name.replace('_', ' ').replace('bic', 'BIC')}, by "
            f"{totals[second] - totals[first]:,.0f} over {second}."
        )
    if "held_out_nll" in table and table["held_out_nll"].notna().all():
        favours["held-out choices"] = table["held_out_nll"].idxmin()
    if "elpd" not in table:
        favours |= {"BIC": table["bic"].idxmin(), "the evidence": table["log_evidence"].idxmax()}
    favours["frequency in the population"] = table["frequency"].idxmax()
    if len(set(favours.values())) == 1:
        return f"{text} The other criteria agree."
    sides = pd.Series(list(favours), list(favours.values())).groupby(level=0, sort=False).agg(list)
    told = "; ".join(f"{model} wins by {_listed(names)}" for model, names in sides.items())
    reasons = [_WHY[name] for names in sides.iloc[1:] for name in names]
    loose = (fits["at_bound"] + fits["ridge"] != "").groupby(fits["model"]).mean()[sides.index]
    if "BIC" in favours and favours["BIC"] != favours["the evidence"] and loose.max() > 0.25:
        reasons.append(f"{loose.max():.0%} of {loose.idxmax()}'s fits are at a bound or on a ridge")
    return f"{text} The criteria disagree: {told}. They can, because {'; '.join(reasons)}."


def _lead(gaps: pd.Series, errors: pd.Series, what: str) -> str:
    (first, second), size = gaps.sort_values(kind="stable").index[:2], gaps.nsmallest(2).iloc[1]
    text = (
        f"{first} predicts {what} best, by {size:,.1f} nats over {second} "
        f"(standard error {errors[second]:,.1f})."
    )
    close = [name for name in gaps.index if name != first and not gaps[name] > CLEAR * errors[name]]
    return text + f" The data do not clearly set it above {_listed(close)}." * bool(close)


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
