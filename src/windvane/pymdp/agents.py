"""An agent that does what a pymdp agent would."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from windvane import planning
from windvane._maths import EPSILON
from windvane._settings import flag
from windvane.agent import Agent
from windvane.engine.config import rules_by_tables
from windvane.engine.notices import warn
from windvane.errors import Error, match, shown
from windvane.memory import Accumulate
from windvane.memory.base import MOMENTS
from windvane.model import Model
from windvane.pymdp.fixed_point import FixedPoint
from windvane.pymdp.labels import read_labels
from windvane.pymdp.logs import LEGACY_PAD
from windvane.pymdp.models import assemble
from windvane.pymdp.policies import Policies
from windvane.pymdp.source import HONOURED, IDLE, REFUSED, Source

ROLLOUT_WINDOW = 32  # the steps that `rollout` smooths, where there is no inference_horizon


def agent(
    source: object,
    member: int | None = None,
    *,
    labels: Mapping[str, object] | None = None,
    every: str | None = None,
    legacy_novelty: bool | None = None,
    **options: Any,
) -> Agent:
    """An agent with the beliefs, plans, action probabilities and counts of a pymdp agent.

    It has the source's present tables, and is at the start of a trial.

    Args:
        source: A `pymdp.agent.Agent` or a `pymdp.legacy.agent.Agent`.
        member: Which agent of a batch.
        labels: The result of `compile_model` that the source was made from. pymdp's agent does not
            keep its labels.
        every: When A and B learn: at each "step" before planning, after each "choice", or after
            each "trial". By default "trial" if `learning_mode` is offline, and otherwise "choice".
        legacy_novelty: Whether to approximate novelty as the legacy agent does. By default, if
            the source is one.
        options: Arguments of `windvane.Agent` in place of those found. Rules in `memory` replace
            those of the tables that they name.
    """
    source = Source(source, member)
    options = {
        k: v for k, v in options.items() if v is not None or k not in ("memory", "inference")
    }
    if theirs := sorted(options.keys() & (HONOURED | REFUSED | IDLE)):
        raise Error(
            f"{theirs[0]} is an argument of pymdp's agent, so set it there. The options here are "
            "those of windvane.Agent, such as precision for gamma."
        )
    source.check(options.keys())
    if legacy_novelty and "inference" in options:
        raise Error("With your own inference, write windvane.pymdp.FixedPoint(novelty='legacy').")
    scheme_plans = getattr(options.get("inference"), "_passes_messages", False)
    tables = {name: source.tables(name) for name in ("A", "B", "C", "D", "pA", "pB", "pD")}
    tables["C"] = _preferences(source, tables["C"])
    policies = np.asarray(getattr(source.policies, "policy_arr", source.policies))
    found: dict[str, Any] = {}
    if "inference" not in options:
        found["inference"] = _scheme(source, _set_untaught_aside(source, tables), legacy_novelty)
    if "planner" not in options and not scheme_plans:
        found["planner"] = _planner(source, policies, _set_later_aside(source, tables))
    elif "planner" not in options:
        if source.inductive:
            raise Error("Message passing cannot take over use_inductive. Give a planner as well.")
        found["planner"] = planning.Policies(policies=policies, replan=True)
    model = _model(source, tables, policies, labels)
    if "planner" not in options:
        _warn_of_sampling(source, model)
    draws = source.action_selection != "deterministic"
    found |= {
        "precision": float(source.of_member("gamma")),
        "action_precision": float(source.of_member("alpha")) if draws else math.inf,
        "information_gain": float(source.use_states_info_gain),
        "novelty": float(source.use_param_info_gain and model._has_counts("AB")),
    }
    if every is None:
        every = "choice" if source.legacy or source.learning_mode == "online" else "trial"
    rules = _rules(source, model, options.pop("memory", None), match("every", every, MOMENTS))
    with warnings.catch_warnings():
        if getattr(found.get("inference"), "untaught", None):  # which the counts do not show
            warnings.filterwarnings("ignore", ".* cannot be told apart")
        return Agent(model, memory=rules, **found | options)


def _model(source: Source, tables: dict[str, Any], policies: Any, labels: Any) -> Model:
    if labels is not None and not (isinstance(labels, Mapping) and {"A", "B"} <= labels.keys()):
        raise Error(f"labels must be the result of pymdp's compile_model, not {shown(labels)}.")
    habits = np.asarray(source.of_member("E"), float)
    habits = habits + LEGACY_PAD if source.legacy else np.maximum(habits, EPSILON)
    parents = "factor_list" if source.legacy else "dependencies"
    # pymdp's policies may move factors that control_fac_idx leaves out.
    moved = {*source.control_fac_idx, *np.flatnonzero(policies.any(axis=(0, 1))).tolist()}
    action_dependencies, num_controls = source.controls(policies)
    return assemble(
        tables,
        habits / habits.sum() if np.ptp(habits) else None,
        {} if labels is None else read_labels(labels["A"], labels["B"]),
        A_dependencies=getattr(source, f"A_{parents}"),
        B_dependencies=getattr(source, f"B_{parents}"),
        controlled=sorted(moved) or None,
        action_dependencies=action_dependencies,
        num_controls=num_controls,
        legacy=source.legacy,
        grow_zeros=source.before_1_0_5,
    )


def _preferences(source: Source, given: list[Any]) -> list[Any] | None:
    """The legacy agent normalises its preferences."""
    if not source.use_utility or not source.legacy:
        return given if source.use_utility else None
    shares = [np.exp(each - each.max(axis=0)) for each in given]
    return [np.log(each / each.sum(axis=0) + LEGACY_PAD) for each in shares]


def _set_later_aside(source: Source, tables: dict[str, Any]) -> list[Any] | None:
    """Leave each C with its first step only, and return those that had more as [step, outcome]."""
    given = [each.T if source.legacy else each for each in tables["C"] or ()]
    if all(each.ndim == 1 for each in given):
        return None
    tables["C"] = [each[0] if each.ndim == 2 else each for each in given]
    return [each if each.ndim == 2 else None for each in given]


def _set_untaught_aside(source: Source, tables: dict[str, Any]) -> dict[str, Any] | None:
    """Take out each A and B that is not the mean of its counts: it holds until those change."""
    untaught = {}
    for kind in "AB":
        for i, counts in enumerate(tables[f"p{kind}"] or ()):
            table = tables[kind][i]
            if counts is None or counts.shape != table.shape:
                continue
            if table[counts == 0].any() and not source.before_1_0_5:
                continue  # there is no entry to hold it, so `assemble` warns
            rounding = 8 * np.finfo(np.result_type(getattr(source, kind)[i].dtype, "f4")).eps
            if not np.allclose(table * counts.sum(axis=0), counts, rtol=rounding, atol=0):
                untaught[f"{kind}.{i}"] = (table, counts)
                tables[kind][i] = None
    return untaught or None


def _scheme(source: Source, untaught: Any, legacy_novelty: bool | None) -> FixedPoint:
    approximate = source.legacy if legacy_novelty is None else legacy_novelty
    smooths = source.algorithm in ("ovf", "exact") and (source.learn_A or source.learn_B)
    stops = source.inference_params or {"num_iter": source.num_iter}
    return FixedPoint(
        stops["num_iter"],
        stops.get("dF_tol", 0.0) if stops.get("compute_vfe", True) else 0.0,
        legacy=source.legacy,
        novelty="legacy" if flag("legacy_novelty", approximate) else "exact",
        window=(source.inference_horizon or ROLLOUT_WINDOW) if smooths else None,
        categorical=bool(source.categorical_obs),
        untaught=untaught,
    )


def _planner(source: Source, policies: Any, preferences: Any) -> Policies:
    induction: dict[str, Any] = {}
    if source.inductive and source.learn_B and source.H is not None:
        induction["goals"], induction["depth"] = source.tables("H"), source.inductive_depth
        induction["threshold"] = float(source.of_member("inductive_threshold"))
    elif source.inductive:
        induction["reach"] = source.tables("I")
    if source.inductive and not source.legacy:
        induction["epsilon"] = float(source.of_member("inductive_epsilon"))
    return Policies(
        policies=policies,
        sampling=source.sampling_mode,
        legacy=source.legacy,
        preferences=preferences,
        **induction,
    )


def _warn_of_sampling(source: Source, model: Model) -> None:
    if source.sampling_mode != "marginal" or len(model.controlled) < 2:
        return
    if model._allowed is not None:
        warn(
            "With sampling_mode='marginal', pymdp can give one control two values at once. This "
            "agent chooses among the actions that exist. With 'full' the two agree."
        )
    elif source.before_1_0_5 and source.action_selection == "stochastic":
        warn(
            "With sampling_mode='marginal', this pymdp draws all factors with one key. This agent "
            "draws them apart, as pymdp does from 1.0.5."
        )


def _rules(source: Source, model: Model, given: Any, every: str) -> dict[str, Any]:
    """pymdp keeps counts that it does not learn, for novelty alone: their rate is 0."""
    rules: dict[str, Any] = rules_by_tables(given)
    governed = {t for key in rules for name in key.split("+") for t in model._find(name)}
    chosen = {"A": "modalities_to_learn", "B": "factors_to_learn", "D": "factors_to_learn"}
    for kind, name in chosen.items():
        rate = getattr(source, f"lr_p{kind}" if source.legacy else f"learn_{kind}")
        which = getattr(source, name)
        for i, table in enumerate(model._tables_of(kind)):
            if table.counts and model._first(kind) + i not in governed:
                table_rate = float(rate) * (which is None or isinstance(which, str) or i in which)
                rules[f"{kind}.{i}"] = Accumulate(
                    rate=table_rate, every=every if table_rate else "trial"
                )
    return rules
