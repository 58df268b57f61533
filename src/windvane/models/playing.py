"""Simulating a participant: the same loop, with a world to fill in the trials."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from windvane._jit import Floats2, Ints
from windvane.engine.loop import state
from windvane.engine.loop.playing import seed_streams
from windvane.errors import Error
from windvane.experiment.tasks.base import UnknownWorldError
from windvane.experiment.trials import NONE, Trials, with_grades
from windvane.models.columns import time_columns
from windvane.models.sitting import Sitting
from windvane.worlds.base import World
from windvane.worlds.experiments import Bandit

if TYPE_CHECKING:
    from windvane.models.base import ChoiceModel

_AMOUNTS = ("gain", "loss")  # among a world's measures
_ANSWERS = {
    "outcome": state.NET, "reward": state.NET, "gain": state.GAIN, "loss": state.LOSS,
    "forgone": state.FORGONE,
}  # fmt: skip
# Columns that depend on the response, and that no world fills in before the model reads them.
_RESPONSES = {
    "choice",
    "choice1",
    "choice2",
    "state",
    "common",
    "correct",
    "side",
    "response",
    "rt",
}
_LONGEST = 5.0  # seconds, for stray responses where no participant shows how long they may take


def play_episodes(
    model: "ChoiceModel", world: World, x: Floats2, conditions: Ints, like: int | Trials, seed: int,
    episodes: range,
) -> list[Trials]:  # fmt: skip
    """As `ChoiceModel.play`, for several. The column `@state` is the world's first state."""
    blank, interface = _blank(model, world, like), world._interface
    if reason := why_not_playable(model, blank):
        raise Error(reason)
    sitting = Sitting(model, [blank], [conditions])
    history, roles = sitting.history, [blank.roles.get(n) for n in sitting.occupant.columns]
    begin, move = world._build(port := interface.open_port())
    measures = list(interface.measures)
    history.play = play = state.Play(
        port=port,
        begin=begin,
        move=move,
        sizes=np.array(interface.actions, np.int64),
        graded=interface.graded,
        paid=np.array(
            [*map(measures.index, _AMOUNTS)] if {*_AMOUNTS} <= {*measures} else [], np.int64
        ),
        forgone=_forgone(blank, world),
        answers=np.array([_ANSWERS.get(role or "", state.AS_RECORDED) for role in roles], np.int64),
        states=np.zeros(len(blank), np.int64),
    )
    sitting.alone = sitting.trial.playing = history.playing = True
    sitting.occupant.begin_playing()
    given, played = like.columns if isinstance(like, Trials) else (), []
    for episode in episodes:
        history.actions[:], history.outcomes[:] = blank.actions, NONE
        if blank.available is not None:
            history.offers[:] = blank.available
        seed_streams(play, sitting.trial.stream, seed, episode)
        if (broken := np.isnan(sitting.scores(x[None])[0]).any(axis=1)).any():
            raise UnknownWorldError(  # a report then says why it has no simulation, and goes on
                f"In a simulation, the model gave no number at trial {np.argmax(broken)}. Narrow "
                "its parameters' bounds."
            )
        played.append(_played(model, blank, given, history, world))
    return played


def why_not_playable(model: "ChoiceModel", trials: Trials) -> str:
    """Why a model cannot simulate some trials, or else nothing."""
    if not model._explains:
        return "A model that calls trial.score cannot simulate, since it draws no response."
    for name in model._columns:
        role = trials.roles.get(trials.find(name) or "")
        if role in _RESPONSES or (role in _ANSWERS and name in model._links.columns):
            return f"The model cannot simulate: it reads {name!r}, which follows the response."
    return ""


def _blank(model: "ChoiceModel", world: World, like: int | Trials) -> Trials:
    """The trials to play, with room for all that the model and the world will write."""
    interface = world._interface
    sizes = (math.prod(interface.actions), *interface.outcomes[: model._modalities_in(world)])
    length = like if isinstance(like, int) else len(like)
    outcomes = np.full((length, world.moves + 1, len(sizes) - 1), NONE)
    if isinstance(like, int):
        paid, labels = np.zeros(length), world._axes[0]
        like = Trials(
            outcomes,
            np.zeros((length, world.moves), np.int64),
            paid if interface.has_success else None,
            columns=dict.fromkeys(["outcome"] * interface.has_success, paid),
            roles={"outcome": "outcome"},
            options=tuple(labels[0].labels) if len(labels) == 1 else (),
        )
    if like.actions.shape[1] != world.moves or like.sizes[: len(sizes)] not in ((), sizes):
        raise Error("The world lacks these trials' moves, actions or outcomes.")
    offers = like.available
    if interface.offers and offers is None:
        offers = np.ones((*like.actions.shape, sizes[0]), bool)
    needed = ["response"] * ("response" in model._explains)
    needed += time_columns(world.moves) * ("rt" in model._explains)
    room = {name: np.full(length, _LONGEST) for name in needed if not like.find(name)}
    like = model._prepared(replace(like, available=offers, sizes=sizes).with_columns(**room))
    return replace(like, outcomes=outcomes, soft=None)


def _forgone(trials: Trials, world: World) -> Floats2:
    """`[trial, action]`: what the other of two options would be shown to have paid."""
    found = np.full((len(trials), trials.sizes[0]), np.nan)
    if trials.roles.get("forgone") and type(world) is Bandit and world.payoffs is not None:
        offered = np.ones(found.shape, bool) if trials.available is None else trials.available[:, 0]
        amounts = np.where(offered, world.low + world.payoffs * (world.high - world.low), 0)
        shown = ~np.isnan(trials.columns["forgone"])
        found[shown] = (amounts.sum(axis=1, keepdims=True) - amounts)[shown]
    return found


def _played(
    model: "ChoiceModel",
    blank: Trials,
    given: Collection[str],
    history: state.History,
    world: World,
) -> Trials:
    """Of the columns that do not follow the response, only those `given` are the table's."""
    interface, play, made = world._interface, history.play, blank.made
    shown = np.where(blank.feedback, 1.0 * made, np.nan)
    gain, loss = np.nan_to_num(history.amounts).T * shown
    answers = {
        state.NET: gain - loss,
        state.GAIN: gain,
        state.LOSS: loss,
        state.FORGONE: play.forgone[np.arange(len(blank)), history.actions[:, 0]],
    }
    columns = {"@state": play.states.copy()} if interface.states else {}
    for name, values in blank.columns.items():
        if (role := blank.roles.get(name, "")) in _ANSWERS:
            columns[name] = np.where(made, answers[_ANSWERS[role]], np.nan)
        elif role not in _RESPONSES and name in given:
            columns.setdefault(name, values)
    if "response" in model._explains:
        columns["response"] = np.where(made, history.responses, np.nan)
    if "rt" in model._explains:
        timed = np.where(blank.scored, history.times, np.nan).T
        columns |= zip(time_columns(world.moves), timed, strict=True)
    offers, forced = None if blank.available is None else history.offers > 0, blank.forced
    if offers is not None and (alone := offers.sum(axis=2) == 1).any():
        forced = alone if forced is None else alone | forced
    paid = blank.amounts is not None or blank.success is not None
    trials = replace(
        blank,
        outcomes=history.outcomes.copy(),
        actions=history.actions.copy(),
        success=None if blank.success is None else np.nan_to_num(history.success) * shown,
        amounts=np.column_stack([gain, loss]) if len(play.paid) and paid else None,
        columns=columns,
        available=offers,
        forced=forced,
        places=None,
    )
    graded = interface.graded >= 0 and trials.success is not None
    return with_grades(trials, interface.graded) if graded else trials
