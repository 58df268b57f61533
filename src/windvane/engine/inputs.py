"""Checking what a caller shows and offers an agent, and writing it into the evidence."""

from typing import Any

from windvane.core import Builder, Decision, Evidence
from windvane.core.outcomes import NOT_SEEN, SOFT, SOFT_LOG
from windvane.errors import Error, shown
from windvane.model import Model, Soft
from windvane.model.availability import read_offer
from windvane.model.axis import in_order


def show(evidence: Evidence, builder: Builder, outcomes: Any) -> None:
    """Write one outcome per modality."""
    modalities = builder.model.modalities
    if type(outcomes) is not list or len(outcomes) != len(modalities):
        outcomes = _one_each(builder.model, outcomes)
    for m, outcome in enumerate(outcomes):
        if outcome is None:
            evidence.shown[m] = NOT_SEEN
        elif isinstance(outcome, Soft):
            first, end = builder.packed.outcome_start[m : m + 2]
            evidence.shown_weights[first:end] = outcome._over(modalities[m])
            evidence.shown[m] = SOFT_LOG if outcome.log else SOFT
        else:
            evidence.shown[m] = modalities[m].index(outcome, "outcome")


def _one_each(model: Model, outcomes: Any) -> Any:
    """Outcomes as a caller may give them, in the order of the modalities."""
    modalities = model.modalities
    if isinstance(outcomes, dict):
        outcomes = in_order(outcomes, modalities, "modality")
    elif isinstance(outcomes, str) or not hasattr(outcomes, "__len__"):
        outcomes = [outcomes]
    if len(outcomes) == len(modalities) - len(model.unseen) != len(modalities):
        outcomes = [*outcomes, *[None] * len(model.unseen)]
    if len(outcomes) != len(modalities):
        raise Error(f"Give one outcome per modality ({len(modalities)}), not {shown(outcomes)}.")
    return outcomes


def offer(evidence: Evidence, model: Model, available: Any) -> None:
    """Write what is on offer for one move. None is everything."""
    if available is not None:
        evidence.offer[:] = read_offer(available, model._joint_action_axis())
    evidence.has_offer = available is not None


def check_available(decision: Decision, model: Model, action: int) -> None:
    """Refuse a joint action that the last decision had barred."""
    if decision.restricted and not decision.available[action]:
        labels = model._joint_action_axis().labels
        others = [label for label, flag in zip(labels, decision.available, strict=True) if flag]
        raise Error(
            f"The action {labels[action]!r} is not available at step {decision.evidence.step}. "
            f"Take one of {shown(others)}."
        )
