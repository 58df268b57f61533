"""The sentences that open a fit's report, all computed from its tables."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc, ndtr, stdtrit

from windvane._results import Results
from windvane.estimate.groups.diagnostics import SENSITIVE
from windvane.report.groups import effects_of, leading_model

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
    sentences, together = [best_model(comparison, fits)[1]], results.has("effects")
    notes = results.note("notes") if results.has("notes") else []
    caveats = [*_caveats(fits, together), *notes]
    if together:
        effects, model = effects_of(results), leading_model(results)
        people = fits[(fits["model"] == model) & (fits["error"] == "")]
        effects = effects[(effects["model"] == model) & effects["joint_low"].notna()]
        if formula := results.settings["formula"]:
            question = f"The question is how parameters vary among {len(people):,} participants"
            named = _listed(results.settings.get("test", []))
            advance = f" Named in advance: {named}." * bool(named)
            sentences.insert(0, f'{question}, by the formula "{formula}".{advance}')
        if people["converged"].all():
            passed, failed = _checks(results, effects, people, model)
            sentences.insert(1, _credible(effects, model))
            sentences.append(" ".join(passed))
            caveats = [*failed, *caveats]
        else:
            sentences.insert(
                1, f"There is no verdict on {model}, since its chains did not converge."
            )
        caveats.append(
            "People's estimates in fits.csv are shrunk together, so they are not for t-tests or "
            "for correlating. Put a covariate in --formula, or read correlations.csv."
        )
    return [sentence for sentence in (*sentences, " ".join(caveats)) if sentence]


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
    if effects.empty:
        return ""
    found, count = effects[effects["credible_jointly"]], len(effects)
    allowing = f", allowing for the {count} that were tested" * (count > 1)
    if found.empty:
        return (
            f"In {model}, no effect is credible{allowing}. That does not show that there is none: "
            "see how wide the intervals are."
        )
    strongest = found.iloc[np.argsort(-np.abs(found["mean"] / found["sd"]))[:_MOST_NAMED]]
    named = [
        f"{row.parameter} is {'higher' if row.mean > 0 else 'lower'} with {row.term} "
        f"({row.mean:.2f}; joint 95% interval {row.joint_low:.2f} to {row.joint_high:.2f})"
        for row in strongest.itertuples()
    ]
    some = "one effect is" if len(found) == 1 else f"{len(found)} effects are"
    more = "; and more" * (len(found) > len(named))
    return f"In {model}, {some} credible{allowing}: {'; '.join(named)}{more}."


def _checks(
    results: Results, effects: pd.DataFrame, people: pd.DataFrame, model: str
) -> tuple[list[str], list[str]]:
    """What a converged group model passed, and what it did not."""
    passed, failed = [f"The chains of {model} converged."], []
    if len(swayed := effects[effects["prior_sensitivity"] > SENSITIVE]):
        failed.append(
            f"The priors sway effects on {_listed(list(swayed['parameter'].unique()))}: see "
            "whether those hold with other widths, such as --prior effect=0.5."
        )
    elif effects["prior_sensitivity"].notna().any():
        passed.append("No tested effect is sensitive to the priors.")
    if results.has("checks"):
        checks = results.table("checks")
        outside = checks[~checks["observed"].between(checks["low"], checks["high"])]
        if bdtrc(len(outside) - 1, len(checks), 0.05) < 0.05:
            failed.append(
                f"{model} does not reproduce all that people did: {len(outside)} of {len(checks)} "
                f"statistics ({_listed(list(outside['measure'].unique()))}) are outside the 95% "
                "intervals of its replays."
            )
        else:
            inside = len(checks) - len(outside)
            passed.append(f"Its replays cover {inside} of {len(checks)} statistics of behaviour.")
    if "p_guessing" in people:
        guessing = (people["p_guessing"] > 0.5).sum()
        passed.append(f"{guessing} of the participants probably responded at random.")
    return passed, failed


def _caveats(fits: pd.DataFrame, shrunken: bool) -> list[str]:
    caveats, fitted = [], fits[fits["error"] == ""]
    if failed := fits.loc[fits["error"] != "", "participant"].nunique():
        caveats.append(f"{failed} of the participants could not be fitted by every model.")
        first = fits[fits["error"] != ""].iloc[0]
        caveats.append(f"For {first['participant']} under {first['model']}: {first['error']}")
    if not shrunken and (unsettled := (~fitted["converged"]).sum()):
        caveats.append(f"{unsettled} of the {len(fitted)} fits did not converge.")
    loose = []
    for model, rows in fitted.groupby("model", sort=False):
        flagged = (rows["at_bound"] + " " + rows["ridge"]).map(lambda names: set(names.split()))
        shares = flagged.explode().value_counts() / len(rows)
        if names := sorted(shares.index[shares > 0.25]):
            loose.append(f"{_listed(names)} in {model}")
    if loose:
        caveats.append(
            f"Do not trust single people's {'; '.join(loose)}: over a quarter of those estimates "
            "are at a bound or on a ridge."
        )
    return caveats


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
