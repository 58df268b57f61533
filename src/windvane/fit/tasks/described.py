"""The task that a file's steps describe."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from windvane._jit import Ints, Ints2
from windvane.experiment import behaviour
from windvane.experiment.coding import QuestionError, codes_of, listed, option
from windvane.experiment.table import Table
from windvane.experiment.tasks import amounts, options
from windvane.experiment.tasks.base import Task, UnknownWorldError, scheme_of
from windvane.experiment.trials import NONE, Trials, with_grades
from windvane.fit.tasks.steps import Steps
from windvane.model import Axis
from windvane.worlds.base import World


def described_task(name: str, world: World, steps: Steps, goal: Ints, has_world: bool) -> Task:
    """`goal[modality]` is the outcome on which a trial must end to succeed, or -1."""
    return Task(
        name,
        world,
        scheme_of(steps.roles),
        functools.partial(_encode, steps, goal),
        functools.partial(_decode, steps),
        _design if has_world else _unknown,
        _measures,
        ("fading-trace",) * bool(steps.done and ((goal >= 0).any() or steps.graded)),
        takes=("outcome_range",) * bool(steps.graded),
        given=True,
    )


def _check_codes(steps: Steps, table: Table) -> None:
    """Say how codes were read, and ask if numbers that count from 0 may count from 1."""
    unsure, has_zero = {}, False
    for name, labels in steps.labels.items():
        codes = table.codes(name) or ()
        if codes != codes_of(labels):
            pairs = [
                f"{listed([code])} is {label}" for code, label in zip(codes, labels, strict=False)
            ]
            table.remarks.add(f"In {name!r}, {', '.join(pairs[:20])}.")
        elif codes == tuple(range(len(labels))) and name not in table.scheme.codes:
            has_zero |= 0 in table.held(name)
            unsure[name] = len(codes)
    if unsure and not has_zero:
        from_1 = {name: list(range(1, size + 1)) for name, size in unsure.items()}
        from_0 = {name: list(range(size)) for name, size in unsure.items()}
        one, zero = (
            " ".join(option("codes", name, listed(each)) for name, each in way.items())
            for way in (from_1, from_0)
        )
        raise QuestionError(
            f"Codes count from 0, which no column of {table.source(0)} holds. If they count from "
            f"1, as MATLAB does, give {one}; and if not, {zero}",
            codes=from_1,
        )


def _encode(steps: Steps, goal: Ints, task: Task, table: Table) -> tuple[Task, Trials]:
    _check_codes(steps, table)
    model, decoded = (
        steps.model,
        {n: table.decoded(n) for n, role in steps.roles.items() if role.kind != "list"},
    )

    def indices(column: str, axis: Axis) -> Ints:
        return steps.indices(column, axis)[np.nan_to_num(decoded[column], nan=-1).astype(int)]

    actions = np.zeros((len(table), steps.moves), np.int64)
    made = np.repeat(~(table.flags("missed") | table.marked)[:, None], steps.moves, axis=1)
    for (move, place), column in steps.done.items():
        taken = indices(column, axis := model.actions[model.controlled[place]])
        actions[:, move] = actions[:, move] * len(axis) + taken
        made[:, move] &= taken != NONE
    if steps.rating:
        made &= ~np.isnan(decoded[steps.rating[1]])[:, None]
    reached = np.logical_and.accumulate(made, axis=1)
    table.remark(
        "Choices that follow a blank one in their trial were not used",
        (made != reached).any(axis=1),
    )
    outcomes = np.full((len(table), steps.moves + 1, len(model._seen)), NONE)
    there = np.column_stack([reached[:, 0], reached])
    for (step, m), source in steps.seen.items():
        seen = indices(source, model.modalities[m]) if isinstance(source, str) else source
        outcomes[:, step, m] = np.where(there[:, step], seen, NONE)
        table.remark(
            f"A blank {source!r} after a choice counts as not seen", there[:, step] & (seen == NONE)
        )
    actions, last = (
        np.where(reached, actions, NONE),
        outcomes[np.arange(len(table)), reached.sum(axis=1)],
    )
    unseen = reached[:, -1] & ((last == NONE) & (goal >= 0)).any(axis=1)
    success = np.where(unseen, np.nan, ((last == goal) | (goal < 0)).all(axis=1))
    trials = Trials(
        outcomes,
        actions,
        success if (goal >= 0).any() else None,
        available=_offers(steps, table, decoded, actions),
        columns={"response": decoded[steps.rating[1]]} if steps.rating else {},
        sizes=(len(model._joint_actions), *map(len, model._seen)),
        options=tuple(model._joint_action_axis().labels),
    )
    if not steps.graded:
        return task, trials
    (m, column), ended = steps.graded, reached[:, -1]
    known = ended & ~np.isnan(decoded[column])
    low, high, _ = amounts.range_of(table, column, decoded[column], known)
    table.remarks.add(f"Outcomes from {low:g} to {high:g} count as rewards from 0 to 1.")
    reward = np.where(ended, (decoded[column] - low) / (high - low), 0.0)
    outcomes[:, -1, m] = np.where(known, outcomes[:, -1, m] - (reward < 1), NONE)
    return replace(task, plain={"outcome_range": (low, high)}), with_grades(
        replace(trials, success=reward), m
    )


def _offers(steps: Steps, table: Table, decoded: dict[str, Any], actions: Ints2) -> Any:
    model = steps.model
    available = np.ones((*actions.shape, len(model._joint_actions)), bool)
    for move, role in steps.offers.items():
        if role not in table:
            raise table.no_column(role)
        chosen, made = steps.done[move, 0], actions[:, move] != NONE
        codes = table.codes(chosen) or ()
        offers = options.listed_offers(table.text(role), codes)
        offered = options.offered(table, offers, codes, decoded[chosen], made, (role, chosen))
        available[:, move] = False
        available[:, move, steps.indices(chosen, model.actions[model.controlled[0]])[:-1]] = offered
    return None if available.all() else available


def _decode(steps: Steps, task: Task, trials: Trials) -> dict[str, Any]:
    model, columns = steps.model, dict[str, Any]()

    def codes_in(column: str) -> Any:
        return np.array([listed([code]) for code in steps.roles[column].codes or ()], object)

    def write(column: str, axis: Axis, indices: Ints) -> None:
        codes = np.full(len(axis) + 1, None, object)
        codes[steps.indices(column, axis)[:-1]] = codes_in(column)
        columns.setdefault(column, codes[indices.clip(NONE)])

    taken = model._joint_actions[trials.actions][..., list(model.controlled)]
    for (move, place), column in steps.done.items():
        made = np.where(trials.actions[:, move] == NONE, NONE, taken[:, move, place])
        write(column, model.actions[model.controlled[place]], made)
    for (step, m), source in steps.seen.items():
        if isinstance(source, str):
            write(source, model.modalities[m], trials.outcomes[:, step, m])
    for move, column in steps.offers.items():
        role, axis = steps.done[move, 0], model.actions[model.controlled[0]]
        flags = (
            np.ones((len(taken), len(axis)), bool)
            if trials.available is None
            else trials.available[:, move]
        )
        columns[column] = [
            ",".join(codes_in(role)[each]) for each in flags[:, steps.indices(role, axis)[:-1]]
        ]
    if steps.rating:
        columns[steps.rating[1]] = trials.columns["response"]
    if steps.graded:
        low, high = task.plain.get("outcome_range") or task.scheme.outcome_range or (0, 1)
        unseen = trials.outcomes[:, -1, steps.graded[0]] == NONE
        columns[steps.graded[1]] = np.where(
            unseen, np.nan, low + (high - low) * np.asarray(trials.success)
        )
    return columns


def _design(task: Task, _: Trials) -> World:
    return task.world


def _unknown(task: Task, _: Trials) -> World:
    raise UnknownWorldError(
        "The task file does not say what other responses would have brought. Give it a [world]."
    )


def _measures(trials: Trials) -> Iterator[behaviour.Measure]:
    yield from behaviour.learning(trials)
    if trials.sizes[0] > 1:
        yield behaviour.shares(trials, "choice", trials.options)
