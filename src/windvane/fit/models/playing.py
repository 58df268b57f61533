"""Simulating a participant: a model's own loop over trials, with a world to fill them in."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from windvane._maths import Stream
from windvane.engine.drivers.playing import Play, seed_streams
from windvane.errors import Error
from windvane.fit.data.trials import AMOUNTS, NONE, Trials, with_grades
from windvane.worlds.base import World


class Player:
    """A world, and the trials for a model to play in it.

    Args:
        like: How many trials, or those of a participant to play again.
        modalities: How many of the world's the model sees. By default all.

    Attributes:
        blank: The trials, whose arrays the model's loop must share with `play`, and not copy.
    """

    def __init__(self, world: World, like: int | Trials, modalities: int | None = None) -> None:
        self._interface = interface = world._interface
        sizes = (math.prod(interface.actions), *interface.outcomes[:modalities])
        length = like if isinstance(like, int) else len(like.actions)
        outcomes = np.full((length, world.moves + 1, len(sizes) - 1), NONE)
        if isinstance(like, int):
            like = Trials(outcomes, np.zeros((length, world.moves), np.int64))
        if like.actions.shape[1] != world.moves or like.sizes[: len(sizes)] not in ((), sizes):
            raise Error("The world lacks these trials' moves, actions or outcomes.")
        self._like, self._offers = like, like.available
        if interface.offers and like.available is None:
            self._offers = np.ones((*like.actions.shape, sizes[0]), bool)
        self.blank = replace(
            like,
            outcomes=outcomes,
            actions=np.array(like.actions, np.int64, order="C"),
            success=np.zeros(length),
            available=None if self._offers is None else self._offers.astype(np.int64, order="C"),
            soft=None,
            sizes=sizes,
        )
        begin, move = world._build(port := interface.open_port())
        self.play = Play(
            port=port,
            begin=begin,
            move=move,
            sizes=np.array(interface.actions, np.int64),
            graded=interface.graded,
            outcomes=outcomes,
            actions=self.blank.actions,
            success=self.blank.success,
            measures=np.zeros((length, len(interface.measures))),
            states=np.zeros(length, np.int64),
            **{} if self._offers is None else {"offers": self.blank.available},
        )

    def episodes(
        self, run: Callable[[], Any], stream: Stream, seed: int, episodes: range
    ) -> list[Trials]:
        """What comes of running the loop, whose choices are drawn from `stream`, in each."""
        played = []
        for episode in episodes:
            self.play.actions[:], self.play.outcomes[:] = self._like.actions, NONE
            if self._offers is not None:
                self.play.offers[:] = self._offers
            seed_streams(self.play, stream, seed, episode)
            run()
            played.append(self._played())
        return played

    def _played(self) -> Trials:
        play, interface = self.play, self._interface
        measures = dict(zip(interface.measures, play.measures.T.copy(), strict=True))
        extras = {name: measures[name] for name in AMOUNTS if set(AMOUNTS) <= measures.keys()}
        extras |= {"state": play.states.copy()} if interface.states else {}
        offers, forced = None if self._offers is None else play.offers > 0, self._like.forced
        if offers is not None and (alone := offers.sum(axis=2) == 1).any():
            forced = alone if forced is None else alone | forced
        trials = replace(
            self.blank,
            outcomes=play.outcomes.copy(),
            actions=play.actions.copy(),
            success=play.success.copy() if interface.has_success else None,
            extras={**self._like.extras, **extras},
            available=offers,
            forced=forced,
        )
        return trials if interface.graded < 0 else with_grades(trials, interface.graded)
