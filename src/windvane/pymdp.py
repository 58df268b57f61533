"""Models and agents from pymdp, current or legacy, which need not be installed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from windvane._settings import count
from windvane.agent import Agent
from windvane.engine.notices import warn
from windvane.errors import Error, shown
from windvane.inference import MeanField
from windvane.memory import Accumulate
from windvane.model import Counts, Model
from windvane.model.entries import numeric
from windvane.planning import Policies

__all__ = ["agent", "model"]
_UNSUPPORTED = {
    "use_inductive": "inductive planning; planning.Backward reaches distant goals",
    "sophisticated": "its own tree search; use planning.Sophisticated",
    "action_maps": "transitions that depend on several factors' actions",
    "categorical_obs": "outcomes that are distributions",
}


def model(
    A: Any,
    B: Any,
    C: Any = None,
    D: Any = None,
    E: Any = None,
    *,
    pA: Any = None,
    pB: Any = None,
    pD: Any = None,
    A_dependencies: Sequence[Sequence[int]] | None = None,
    B_dependencies: Sequence[Sequence[int]] | None = None,
    control_fac_idx: Sequence[int] | None = None,
    legacy: bool = False,
) -> Model:
    """A model from pymdp's lists, object arrays or single arrays, without a batch axis.

    Where counts `pA`, `pB` or `pD` are given they replace the probabilities, and are learned.

    Args:
        legacy: Follow `pymdp.legacy`, in which zero counts never grow, and a C with two axes is
            `[outcome, step]`. Otherwise all counts can grow, and such a C is `[step, outcome]`.
            Either way it fixes the trial's length at that many moves.
    """

    def learned(name: str, tables: Any, counts: Any) -> Any:
        tables, counts = _arrays(tables, name), _arrays(counts, f"p{name}")
        if counts is None:
            return tables
        tables = tables or [None] * len(counts)
        if len(tables) != len(counts):
            raise Error(f"{name} has {len(tables)} arrays, but p{name} has {len(counts)}.")
        for i, (table, prior) in enumerate(zip(tables, counts, strict=True)):
            if table is None or prior is None:
                continue
            if table.shape != prior.shape:
                raise Error(f"{name}[{i}] has shape {table.shape}, but p{name}[{i}] {prior.shape}.")
            if not np.allclose(table * prior.sum(axis=0), prior, rtol=1e-3, atol=1e-6):
                warn(f"{name}[{i}] is not the mean of p{name}[{i}]. The agent believes the counts.")
        return [
            table if prior is None else Counts(prior, support=None if legacy else True)
            for table, prior in zip(tables, counts, strict=True)
        ]

    def by_time(preferences: Any) -> Any:
        if preferences is None or preferences.ndim != 2:
            return preferences
        steps = preferences if legacy else preferences.T
        return np.column_stack([np.zeros(len(steps)), steps])  # the first outcome is not planned

    preferences = _arrays(C, "C")
    return Model(
        learned("A", A, pA),
        learned("B", B, pB),
        preferences and [by_time(each) for each in preferences],
        learned("D", D, pD),
        None if E is None else numeric(E, "E"),
        A_dependencies=A_dependencies,
        B_dependencies=B_dependencies,
        controlled=control_fac_idx,
    )


def agent(source: Any, member: int | None = None, **options: Any) -> Agent:
    """An agent with the model, policies and settings of a pymdp agent, and its mean-field filter.

    Args:
        source: A `pymdp.agent.Agent` or a `pymdp.legacy.agent.Agent`.
        member: Which agent of a batch.
        options: Arguments of `windvane.Agent` in place of those found, such as `memory`.
    """
    if not all(hasattr(source, name) for name in ("A", "B", "policies", "gamma")):
        raise Error(f"Expected a pymdp agent, not {shown(source)}. For arrays use pymdp.model.")
    legacy, batch = not hasattr(source, "batch_size"), getattr(source, "batch_size", 1)
    if member is None and batch > 1:
        raise Error(f"This pymdp agent is a batch of {batch}. Say which `member` to take.")
    member = count(0, batch - 1)("member", member or 0)
    _check(source, legacy, options)

    def own(name: str) -> Any:
        value = getattr(source, name, None)
        if legacy or value is None:
            return value
        if isinstance(value, list | tuple):
            return [None if each is None else np.asarray(each)[member] for each in value]
        return np.asarray(value)[member]

    parents = "factor_list" if legacy else "dependencies"
    built = model(
        own("A"), own("B"), own("C") if source.use_utility else None, own("D"),
        own("E") if np.ptp(own("E")) else None,
        pA=own("pA"), pB=own("pB"), pD=own("pD"),
        A_dependencies=getattr(source, f"A_{parents}"),
        B_dependencies=getattr(source, f"B_{parents}"),
        control_fac_idx=source.control_fac_idx or None,
        legacy=legacy,
    )  # fmt: skip
    policies = np.asarray(getattr(source.policies, "policy_arr", source.policies))
    draws = source.action_selection != "deterministic"
    found: dict[str, Any] = {
        "planner": Policies(policies=policies, replan=True),
        "memory": _rules(source, built, legacy),
        "inference": MeanField(),
        "precision": float(own("gamma")),
        "action_precision": float(own("alpha")) if draws else math.inf,
        "information_gain": float(source.use_states_info_gain),
        "novelty": float(source.use_param_info_gain and built._has_counts("AB")),
    }
    return Agent(built, **found | options)


def _arrays(given: Any, name: str) -> list[Any] | None:
    if given is None:
        return None
    several = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object)
    return [
        None if each is None else numeric(_plain(each), f"{name}[{i}]")
        for i, each in enumerate(given if several else [given])
    ]


def _plain(array: Any) -> Any:
    return array.data if type(array).__name__ == "Distribution" else array


def _check(source: Any, legacy: bool, options: dict[str, Any]) -> None:
    used = {name: getattr(source, name, None) for name in _UNSUPPORTED}
    used["use_inductive"] = source.H is not None if legacy else used["use_inductive"]
    used["action_maps"] = any(len(m["multi_dims"]) > 1 for m in used["action_maps"] or ())
    for name, what in _UNSUPPORTED.items():
        plans = name in ("use_inductive", "sophisticated")
        if used[name] and not (plans and "planner" in options):
            raise Error(f"The pymdp agent sets {name}. windvane does not take over {what}.")
    if source.inference_algo.lower() not in ("fpi", "vanilla") and "inference" not in options:
        raise Error(
            f"windvane has no copy of pymdp's inference_algo {source.inference_algo!r}. Choose a "
            "scheme, such as inference=windvane.inference.Exact()."
        )


def _rules(source: Any, built: Model, legacy: bool) -> dict[str, Accumulate]:
    """pymdp keeps counts that it does not learn, for novelty alone: their rate is 0."""
    chosen = {"A": "modalities_to_learn", "B": "factors_to_learn", "D": "factors_to_learn"}
    rules = {}
    for kind, name in chosen.items():
        rate = getattr(source, f"lr_p{kind}" if legacy else f"learn_{kind}")
        which = getattr(source, name, "all")
        for i, table in enumerate(built._tables_of(kind)):
            if table.counts:
                learns = isinstance(which, str) or i in which
                rules[f"{kind}.{i}"] = Accumulate(rate=float(rate) * learns)
    return rules
