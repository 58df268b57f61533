"""Tasks of one response a trial: a bandit of any options and stimuli, and any other table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats, Floats2, Ints
from windvane.errors import Error
from windvane.experiment import behaviour
from windvane.experiment.behaviour import Measure, curve, one_hot
from windvane.experiment.coding import Code, QuestionError, code_of, each_cell, listed
from windvane.experiment.roles import ANY, OTHER_TASKS, Role
from windvane.experiment.table import Table
from windvane.experiment.tasks import amounts, options
from windvane.experiment.tasks.base import Task, UnknownWorldError, blanked, completed, scheme_of
from windvane.experiment.trials import NONE, Flags, Trials, with_grades
from windvane.worlds.base import World
from windvane.worlds.experiments import LOSS, Bandit

_SIZES = ANY[1 : options.MAX_OPTIONS]
STIMULUS = Role(("stimulus", "cue"), sizes=ANY, kind="text", several=True)
_ROLES = {
    "choice": Role(("choice", "response", "action"), None, "side", _SIZES, "label", response=True),
    "side": Role((), sizes=_SIZES, kind="label", response=True),
    **amounts.ROLES,
    "stimulus": STIMULUS,
    "available": Role(("available", "offered"), sizes=(), kind="list", several=True),
    "forgone": Role(("forgone", "foregone"), sizes=(), coded_as="outcome"),
    "payoffs": Role((), sizes=(), several=True, pattern=r"payoff\d+"),
    "best": Role(("best",), sizes=(), kind="column"),
}
_ANY_TABLE = {name: role for name, role in _ROLES.items() if name not in ("gain", "loss")} | {
    "choice": replace(_ROLES["choice"], names=("choice", "action"), required=False),
    "response": Role(("response",), None, "choice side", (), "label", response=True),
    "outcome": replace(amounts.OUTCOME, names=("outcome",), required=False),
    "stimulus": replace(STIMULUS, names=("stimulus",)),
}
_FEW = 12  # different numbers in `response`, which may then be choices too


def one_choice(
    world: Bandit, choice: Floats, made: Flags, stimuli: tuple[Ints, Ints], reward: Floats | None,
    paid: Floats2 | None,
) -> Trials:  # fmt: skip
    """Trials in which a stimulus is seen throughout, and feedback after the choice."""
    outcomes = np.zeros((len(made), 2, 2), np.int64)
    outcomes[:, :, 0] = stimuli[1][:, None]
    if reward is not None:
        reward = np.where(made, reward, 0.0)
        outcomes[:, 1, 1] = LOSS + (reward > 0.5)
        outcomes[np.isnan(reward), 1] = NONE
    outcomes[~made] = NONE
    trials = Trials(
        outcomes,
        np.where(made, choice, NONE).astype(np.int64)[:, None],
        reward,
        None if paid is None else np.where(made[:, None], paid, 0.0),
        stimuli=stimuli[0],
        sizes=(len(world.options), *world._interface.outcomes),
        options=world.options,
        outcome_range=(world.low, world.high),
    )
    return with_grades(trials, 1) if world.graded and reward is not None else trials


def _encode(task: Task, table: Table) -> tuple[Task, Trials]:
    strict = task.family == "bandit"  # its models all learn from rewards, stimulus by stimulus
    paid = amounts.gains_and_losses(table) if {"outcome", "gain"} & table.places.keys() else None
    net = None if paid is None else paid[:, 0] - paid[:, 1]
    codes, choice, offers = _choices(table, net)
    made = completed(table, choice)
    low, high, graded, reward, plain = 0.0, 1.0, False, None, {"world": table.scheme.world}
    if net is not None:
        try:
            low, high, graded = amounts.range_of(table, "outcome", net, made & ~np.isnan(net))
            reward, plain["outcome_range"] = (net - low) / (high - low), (low, high)  # type: ignore[assignment]
            table.remarks.add(f"Outcomes from {low:g} to {high:g} count as rewards from 0 to 1.")
        except QuestionError as question:  # which is asked later, of a model that needs rewards
            if strict:
                raise
            (low, high), graded = question.answer["outcome_range"], True
    stimuli = options.stimuli_of(table, made, few=strict)
    world = replace(
        task.world, options=options.labels_of(codes), stimuli=int(stimuli[1].max()) + 1,
        graded=graded, low=low, high=high,
    )  # fmt: skip
    trials = one_choice(world, choice, made, stimuli, reward, paid)
    if "available" in table and len(codes) > 1:
        roles = "available", "side" if "side" in table else "choice"
        trials = replace(
            trials, available=options.offered(table, offers, codes, choice, made, roles)[:, None]
        )
    columns = {"outcome": net} if net is not None and "outcome" in table else {}
    columns |= {role: table.decoded(role) for role in ("forgone",) if role in table}
    if "side" in table or "choice" in table:
        numbers = np.array([code if isinstance(code, float) else n for n, code in enumerate(codes)])
        columns["choice"] = np.where(made, numbers[trials.actions[:, 0]], np.nan)
    if "best" in table:
        columns["@best"] = options.positions(each_cell(table.text("best"), code_of), codes)
    trials = replace(trials, columns=columns, payoffs=_payoffs(table, world, codes))
    usual = [*task.default_models]
    if graded and usual[-1:] == ["rw-sticky"] and strict:
        usual[-1] = "kalman"
    plain["codes"] = {"choice": list(range(len(codes)))} if len(codes) > 1 else {}  # type: ignore[assignment]
    return replace(task, world=world, default_models=usual, plain=plain), trials


def _choices(table: Table, net: Floats | None) -> tuple[Sequence[Code], Floats, Any]:
    """The options, the position of the one taken, and those on offer. A number has one option."""
    if "choice" in table or "side" in table:
        chosen = options.choices_in(table)
    else:
        chosen = table.decoded("response")
        held = table.held("response")
        numbers = [code for code in held if isinstance(code, float)]
        graded = len(held) > _FEW or any(number % 1 for number in numbers)
        if table.scheme.columns.get("choice") == "" or (graded and numbers == held):
            return ["number"], np.where(pd.isna(chosen), np.nan, 0.0), None
        table.places["choice"] = table.places["response"]
        chosen = table.decoded("choice")
    declared, seen = table.codes("choice") or (), {*chosen[pd.notna(chosen)]}
    offers = options.listed_offers(table.text("available"), declared, seen, "side" not in table)
    codes = declared or options.options_of(table, chosen, net, offers)
    table.remarks.add(f"Options: {listed(codes)}.")
    return codes, options.positions(chosen, codes), offers


def _payoffs(table: Table, world: Bandit, codes: Sequence[Code]) -> Floats2 | None:
    """`[trial, option]`: rewards, or their chances."""
    if "payoffs" not in table:
        return None
    if len(table.places["payoffs"]) != len(codes):
        raise Error(
            f"Name a column of payoffs for each of the options {listed(codes)}, in order, or leave "
            "them unread with --column payoffs="
        )
    payoffs = table.decoded("payoffs")
    known = payoffs[~np.isnan(payoffs)]
    amounts_given = world.graded or np.isin(known, (world.low, world.high)).all()
    if amounts_given or not ((known >= 0) & (known <= 1)).all():
        return (payoffs - world.low) / (world.high - world.low)
    return payoffs


def _decode(task: Task, trials: Trials) -> dict[str, Any]:
    world, columns = task.world, dict[str, Any]()
    if task.family == "table":
        shown = {
            name: values for name, values in trials.columns.items() if not name.startswith("@")
        }
        columns |= {name: values for name, values in shown.items() if name not in trials.roles}
        columns |= {
            name: shown[name]
            for name, role in trials.roles.items()
            if name in shown and role in ("available", "payoffs") and name != role
        }
    if world.stimuli > 1:
        columns |= blanked(
            {"stimulus": trials.outcomes[:, 0, 0] if trials.stimuli is None else trials.stimuli},
            trials,
        )
    if len(world.options) > 1:
        columns |= blanked({"choice": trials.actions[:, 0]}, trials)
    if trials.amounts is not None:
        columns["outcome"] = np.where(
            trials.made, trials.amounts[:, 0] - trials.amounts[:, 1], np.nan
        )
    if trials.available is not None:
        columns["available"] = [
            " ".join(map(str, np.flatnonzero(a))) for a in trials.available[:, 0]
        ]
    columns |= {
        n.lstrip("@"): trials.columns[n] for n in ("forgone", "@best") if n in trials.columns
    }
    if trials.payoffs is not None:
        payoffs = (
            world.low + trials.payoffs * (world.high - world.low)
            if world.graded
            else trials.payoffs
        )
        columns |= {f"payoff_{option}": values for option, values in enumerate(payoffs.T)}
    return columns


def _design(task: Task, trials: Trials) -> World:
    """Each option pays as `forgone`, `payoffs` or `best` say; or all as the one that was taken."""
    world, shape = task.world, (len(trials), trials.sizes[0])
    net = (
        np.zeros(len(trials))
        if trials.amounts is None
        else trials.amounts[:, 0] - trials.amounts[:, 1]
    )
    reward, taken = (
        (net - world.low) / (world.high - world.low),
        one_hot(trials, trials.actions[:, 0]) > 0,
    )
    offered = np.ones(shape, bool) if trials.available is None else trials.available[:, 0]
    payoffs = np.full(shape, np.nan) if trials.payoffs is None else trials.payoffs
    if (
        trials.payoffs is not None and world.graded
    ):  # those may be means, so all share a trial's luck
        payoffs = payoffs + np.nan_to_num(reward - (payoffs * taken).sum(axis=1))[:, None]
    elif trials.payoffs is None and "@best" in trials.columns and not world.graded:
        best, seen = one_hot(trials, trials.columns["@best"]), trials.made & trials.feedback
        rates = [
            reward[rows].mean() if rows.any() else usual
            for usual in (0, 1)
            for rows in [seen & ((best * taken).sum(axis=1) == usual)]
        ]
        payoffs = rates[0] + best * (rates[1] - rates[0])
    if task.plain.get("world") == "fixed":
        payoffs = np.broadcast_to(reward[:, None], shape)
    elif "forgone" in trials.columns:
        other = (trials.columns["forgone"] - world.low) / (world.high - world.low)
        known = (offered.sum(axis=1) == 2) & ~np.isnan(other)
        payoffs = np.where(
            known[:, None], np.where(taken, reward[:, None], other[:, None]), payoffs
        )
    free = offered if trials.forced is None else np.where(trials.forced, taken, offered)
    if trials.forced is not None:
        payoffs = np.where(trials.forced & np.isnan(payoffs), reward[:, None], payoffs)
    if (np.isnan(payoffs) & free)[trials.made & trials.feedback].any():
        raise UnknownWorldError(
            "The table does not say what other responses would have brought. Name columns that do, "
            "with --column payoffs=A,B or --column forgone=NAME or --column best=NAME; or, if no "
            "column depends on the response, add --world fixed"
        )
    payoffs = np.nan_to_num(payoffs)
    payoffs = payoffs if trials.success is None else payoffs.clip(0, 1)
    return replace(world, shown=trials.outcomes[:, 0, 0].clip(0), payoffs=payoffs)


def _measures(trials: Trials) -> Iterator[Measure]:
    """A bandit's signature is how exploring dies down."""
    yield from behaviour.learning(trials)
    if trials.sizes[0] < 2:
        return
    (now, before), last = behaviour.repeats(trials), np.full(len(trials), np.nan)
    last[now] = trials.actions[before, 0]
    yield curve(trials, "switch", 1 - one_hot(trials, last))
    if "@best" in trials.columns:
        yield curve(trials, "correct", one_hot(trials, trials.columns["@best"]))


def _any_measures(trials: Trials) -> Iterator[Measure]:
    yield from _measures(trials)
    if trials.sizes[0] > 1:
        yield behaviour.shares(trials, "choice", trials.options)


BANDIT = Task(
    "bandit",
    Bandit(),
    scheme_of(_ROLES, *OTHER_TASKS),
    _encode,
    _decode,
    _design,
    _measures,
    ("active-inference", "full", "no-habits", "recency-only", "fading-trace", "rw-sticky"),
    "bandit",
    takes=("outcome_range", "world"),
)
TABLE = replace(
    BANDIT,
    name="table",
    scheme=scheme_of(_ANY_TABLE),
    measures=_any_measures,
    default_models=(),
    family="table",
)
