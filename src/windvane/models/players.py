"""A rival as one of the players of a simulation.

A rival is a function of a whole trial, which cannot wait for the others' moves. So for each of its
moves it is taken through the trial so far, which gives its chances, and its state is put back. Once
the trial is over it is taken through all of it, and learns.
"""

import math
from collections.abc import Mapping
from typing import cast

import numpy as np

from windvane._jit import Floats, Ints, Part, Struct, call, inline, part
from windvane._maths import Stream, copy, draw, fill, total
from windvane._settings import Range
from windvane.core import Evidence
from windvane.engine.guests import Guest, SeatedGuest, guest_handle, joint_axis
from windvane.engine.loop.running import RESPOND_ONCE, open_trial
from windvane.engine.loop.state import Trial
from windvane.engine.step import ACT, BEGIN, END, OBSERVE
from windvane.errors import Error, match, shown
from windvane.experiment.trials import NONE, Trials
from windvane.models import catalogue
from windvane.models.rival_seat import SeatedRival
from windvane.models.rivals import Rival
from windvane.models.sitting import Sitting
from windvane.worlds.base import Port, SharedWorld, World
from windvane.worlds.games import RepeatedGame
from windvane.worlds.partners import Against, Random

_NO_CHANCES = "A rival gave chances that are not numbers. Check its logits and its parameters."


class Player(Guest):
    """A rival with values for its parameters, which can take an agent's place in `simulate`.

    In a game, its `trial.outcome` is the first other player's choice, `gain` and `loss` are its
    payoff, and `reward` is that payoff scaled from 0 to 1.

    Args:
        rival: A `Rival` that makes choices and reads no columns, or a standard model's name.
        parameters: Values by name. Any that is left out has its typical value.
    """

    def __init__(self, rival: Rival | str, parameters: Mapping[str, float] | None = None) -> None:
        if isinstance(rival, str):
            rival = match("standard model", rival, catalogue.standard_files())
        elif not isinstance(rival, Rival):
            raise Error(f"Expected a windvane.fit.Rival or a model's name, not {shown(rival)}.")
        if not isinstance(parameters, Mapping | None):
            raise Error(f"parameters must map names to values, not be {shown(parameters)}.")
        self.rival, self.parameters = rival, dict(parameters or {})

    def __repr__(self) -> str:
        return f"Player({self.rival!r}, {self.parameters})"

    def _model(self, world: SharedWorld, player: int) -> Rival:
        rival: object = self.rival
        if isinstance(rival, str):
            alone = Against(world, Random(), player) if isinstance(world, RepeatedGame) else world
            rival = catalogue.standard(rival, cast("World", alone))  # most do not read it
        if not isinstance(rival, Rival) or rival._explains != ("choice",):
            raise Error(f"Only a rival that makes choices alone can play, not {rival!r}.")
        return rival

    def _values(self, rival: Rival) -> Floats:
        space = rival._space
        x = space.typical.copy()
        for name, value in self.parameters.items():
            place = space.names.index(match("parameter", name, space.names))
            x[place] = Range(space.low[place], space.high[place])(name, value)
        return x

    def _sit(self, world: SharedWorld, player: int, port: Port) -> SeatedGuest:
        rival, interface = self._model(world, player), world._interfaces[player]
        options, handle = math.prod(interface.actions), guest_handle(interface)
        moves = 1 if isinstance(world, RepeatedGame) else world.moves
        blank = Trials(
            np.full((1, moves + 1, len(interface.outcomes)), NONE),
            np.zeros((1, moves), np.int64),
            np.zeros(1) if interface.has_success else None,
            available=np.ones((1, moves, options), bool),
            sizes=(options, *interface.outcomes),
            options=joint_axis(world, player).labels,
        )
        sitting = Sitting(rival, [rival._prepared(blank)], [np.zeros(1, np.int64)])
        trial, occupant = sitting.trial, sitting.occupant
        assert isinstance(occupant, SeatedRival)
        trial.settings[:] = sitting.values(self._values(rival)[None, None, None])[0, 1:]
        trial.predictions = np.zeros((1, moves, options + 1))
        measures = list(interface.measures)
        paid = [n for n in ("gain", "loss") if {"gain", "loss"} <= {*measures}]
        paid = paid or ["payoff"] * ("payoff" in measures)
        seated = _Player(
            trial=trial,
            live=occupant.live,
            state=occupant._seat.state,
            saved=np.zeros(len(occupant._seat.state)),
            first=True,
            chances=handle.decision.action_probability,
            stream=handle.stream,
            measures=port.measures,
            paid=np.array([measures.index(name) for name in paid], np.int64),
        )
        handle.step = _step.bind(seated)
        spared = [seated.state, seated.view("trials"), seated.view("opened")]
        return SeatedGuest(handle, [seated.view("first")], spared)


class _Player(Struct):
    trial: Trial  # whose history is the present trial alone
    live: Part
    state: Floats
    saved: Floats
    trials: int  # that it has played
    opened: bool  # whether it has learned from any
    first: bool  # whether it is to start afresh
    move: int
    chances: Floats
    stream: Stream
    measures: Floats
    paid: Ints  # the measures that are the gain and the loss, or the one that is both, or none


@inline
def _live(player: _Player, learns: bool) -> None:
    trial = player.trial
    trial.number, trial.first, trial.opening = player.trials, player.first, not player.opened
    copy(player.saved, player.state)
    open_trial(trial)
    call(player.live, trial)
    if not trial.ended:
        raise Error(RESPOND_ONCE)
    if learns:
        player.first, player.opened = False, True
    else:
        copy(player.state, player.saved)


@inline
def _choose(player: _Player, evidence: Evidence) -> None:
    """The rest of the trial is made up, and has no bearing on the chances of this move."""
    history, move = player.trial.history, player.move
    for action in range(len(player.chances) - 1, -1, -1):
        history.offers[0, move, action] = not evidence.has_offer or evidence.offer[action] > 0
        if history.offers[0, move, action]:
            history.actions[0, move] = action
    for later in range(move + 1, player.trial.moves):
        history.actions[0, later] = 0
        fill(history.offers[0, later], 1)
    for later in range(move + 1, player.trial.moves + 1):
        fill(history.outcomes[0, later], 0)
    _live(player, False)
    copy(player.chances, player.trial.predictions[0, move])
    if not total(player.chances) > 0.0:
        raise Error(_NO_CHANCES)
    evidence.action = history.actions[0, move] = draw(player.stream, player.chances)
    player.move += 1


@inline
def _learn(player: _Player, evidence: Evidence) -> None:
    history, gain, loss = player.trial.history, evidence.success, 0.0
    if len(player.paid) == 2:
        gain, loss = player.measures[player.paid[0]], player.measures[player.paid[1]]
    elif len(player.paid) == 1:
        payoff = player.measures[player.paid[0]]
        gain, loss = max(payoff, 0.0), max(-payoff, 0.0)
    history.success[0], history.amounts[0, 0], history.amounts[0, 1] = evidence.success, gain, loss
    fill(history.actions[0, player.move :], NONE)
    if player.move and evidence.learn:
        _live(player, True)
    player.trials += 1


@part
def _step(player: _Player, evidence: Evidence) -> None:
    if evidence.commands & BEGIN:
        player.move = 0
    if evidence.commands & OBSERVE:
        copy(player.trial.history.outcomes[0, player.move], evidence.shown)
    if evidence.commands & ACT:
        _choose(player, evidence)
    if evidence.commands & END:
        _learn(player, evidence)
