"""The Iowa Gambling Task. The decks are A to D, of which the last two gain in the long run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2
from windvane.errors import Error
from windvane.experiment import behaviour
from windvane.experiment.coding import Code, QuestionError, listed, option, quoted
from windvane.experiment.roles import OTHER_TASKS, Layout, Role
from windvane.experiment.table import Table
from windvane.experiment.tasks import amounts
from windvane.experiment.tasks.bandit import one_choice
from windvane.experiment.tasks.base import Task, blanked, completed, scheme_of
from windvane.experiment.tasks.options import positions
from windvane.experiment.trials import Trials
from windvane.worlds.base import World
from windvane.worlds.experiments import Gambling

_ROLES = {
    "choice": Role(("choice", "deck", "response"), None, True, (4,), "label", response=True),
    **amounts.ROLES,
    "outcome": replace(amounts.OUTCOME, names=("outcome", "net"), sizes=()),
    "gain": replace(amounts.ROLES["gain"], names=("gain", "win", "reward")),
}
_FROM_ONE = (1.0, 2.0, 3.0, 4.0)
_USUAL_CODES: list[Sequence[Code]] = [(0.0, 1.0, 2.0, 3.0), _FROM_ONE, tuple("abcd")]


def _encode(task: Task, table: Table) -> tuple[Task, Trials]:
    if "loss" not in table and "outcome" not in table:
        net = "If its gains are net amounts, name those: --column outcome=NAME."
        raise Error(f"{table.no_column('loss')} {net}")
    codes, paid = table.codes("choice") or _decks(table), amounts.gains_and_losses(table)
    choice = positions(table.decoded("choice"), codes)
    made, nothing = completed(table, choice), np.zeros(len(table), np.int64)
    won = np.where(np.isnan(paid[:, 0]), np.nan, paid[:, 0] >= paid[:, 1])
    trials = one_choice(task.world, choice, made, (nothing, nothing), won, paid)
    unit = table.scheme.unit or _unit(table, trials)
    table.remarks.add(
        f"Decks A to D: {listed(codes)}. A card wins if its gain is at least its loss. Rivals take "
        f"amounts in units of {unit:g}."
    )
    people = [
        trials.at(rows)
        for rows in np.split(np.arange(len(table)), np.flatnonzero(np.diff(table.person)) + 1)
    ]
    longest = [max((_cards(each, deck) for each in people), key=len) for deck in range(4)]
    classic = Gambling().drawn(max(1, *map(len, longest)), np.random.default_rng(0))
    usual = np.asarray(classic.payoffs) * unit / 100
    decks = [
        cards[np.arange(len(usual)) % len(cards)] if len(cards) else usual[:, d]
        for d, cards in enumerate(longest)
    ]
    columns = {"gain": paid[:, 0], "loss": paid[:, 1], "amount_unit": np.full(len(table), unit)}
    plain = {"codes": {"choice": [0, 1, 2, 3]}, "unit": unit}
    world = replace(task.world, payoffs=np.stack(decks, axis=1))
    return replace(task, world=world, plain=plain), replace(trials, columns=columns)


def _unit(table: Table, trials: Trials) -> float:
    """What stands for the classic 100, if the decks are evidently those of 1994 or of 2001."""
    gains, deck = np.asarray(trials.amounts)[:, 0], trials.actions[:, 0]
    rich, poor = (gains[(gains > 0) & trials.made & side] for side in (deck < 2, deck >= 2))
    if (
        len(rich)
        and len(poor)
        and _is_fixed(rich)
        and _is_fixed(poor)
        and np.isclose(rich.max(), 2 * poor.max())
    ):
        return float(rich.max())
    typical = np.median(rich) if len(rich) else 2 * np.median(poor) if len(poor) else 100.0
    unit = 10.0 ** np.round(np.log10(typical))
    steps = 20 * np.append(rich, poor) / unit
    richer = not (len(rich) and len(poor)) or np.median(rich) > np.median(poor)
    if richer and 0.9 <= typical / unit <= 1.35 and np.allclose(steps, steps.round()):
        return float(unit)
    raise QuestionError(
        f"{table.source(0)} has other amounts than the classic task, in which the decks A and B "
        f"pay 100 a card. Say what stands for that here, such as --unit {typical:g}",
        unit=float(typical),
    )


def _is_fixed(gains: Floats) -> bool:
    """Whether cards pay alike, but for those of which only the net amount is known."""
    return bool(np.mean(gains == gains.max()) >= 0.5)


def _decks(table: Table) -> Sequence[Code]:
    held = table.held("choice")
    fitting = [codes for codes in _USUAL_CODES if set(held) <= set(codes)]
    if len(fitting) == 1 or (fitting and table.layout.marks):
        return fitting[0] if len(fitting) == 1 else _FROM_ONE
    nearest = max(_USUAL_CODES[::-1], key=lambda codes: len(set(held) & set(codes)))
    odd = [code for code in held if code not in nearest]
    at = table.cell("choice", table.decoded("choice") == (odd or held)[0])
    start, likely = (
        f"{at}: the choices are {listed(held[:20])}.",
        held if len(held) == 4 else nearest,
    )
    if len(held) > 4:
        raise Error(
            f"{start} If one marks a missed trial, say so, as with --missing "
            f"{quoted(listed(odd[:1]))}. For more than four options, use --task bandit."
        )
    declare = option("codes", "choice", listed(likely))
    raise QuestionError(
        f"{start} Declare the codes of the decks A to D, in order: {declare}",
        codes={"choice": likely},
    )


def _cards(trials: Trials, deck: int) -> Floats2:
    return np.asarray(trials.amounts)[(trials.actions[:, 0] == deck) & trials.feedback]


def _decode(task: Task, trials: Trials) -> dict[str, Any]:
    gain, loss = np.where(trials.made, np.asarray(trials.amounts).T, np.nan)
    return blanked({"choice": trials.actions[:, 0]}, trials) | {"gain": gain, "loss": loss}


def _design(task: Task, trials: Trials) -> World:
    """Each deck has the cards that the person drew, and then those that others did."""
    cards = np.resize(task.world.payoffs, (len(trials), 4, 2))
    for deck in range(4):
        drawn = _cards(trials, deck)
        cards[: len(drawn), deck] = drawn
    return replace(task.world, payoffs=cards)


def _measures(trials: Trials) -> Iterator[behaviour.Measure]:
    """Turning to the good decks, and the liking for those that seldom cost."""
    yield behaviour.curve(trials, "good decks", np.tile([0.0, 0, 1, 1], (len(trials), 1)))
    yield from list(behaviour.learning(trials))[1:]
    yield behaviour.shares(trials, "deck", "ABCD")


TASK = Task(
    "gambling",
    Gambling(),
    scheme_of(_ROLES, *OTHER_TASKS, Layout("hBayesDM", (("subjID", "choice", "gain", "loss"),))),
    _encode,
    _decode,
    _design,
    _measures,
    ("active-inference", "full", "no-habits", "fading-trace", "orl", "vse", "pvl-delta"),
    "gambling",
    takes=("unit",),
)
