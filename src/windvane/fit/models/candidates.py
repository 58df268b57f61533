"""An agent with free parameters, as a model of a participant."""

from collections.abc import Mapping

import numpy as np

from windvane._jit import Floats2, Ints
from windvane._jit.compiler import rehearsal
from windvane.agent import Agent, restored
from windvane.engine.record import PARTS
from windvane.errors import Error, shown
from windvane.fit.data.choices import Choices
from windvane.fit.data.trials import Trials
from windvane.fit.models.base import ChoiceModel, SettingsScorer
from windvane.fit.models.parameters import Link, Parameter
from windvane.fit.models.playing import Player
from windvane.fit.models.regressors import regressors_of
from windvane.fit.replaying import Replayer
from windvane.worlds.base import World


class Candidate(ChoiceModel):
    """An agent with free parameters.

    Args:
        agent: It holds every value that is not free. Give it `action_precision=1` for the usual
            softmax, since that multiplies `precision`.
        parameters: A `Parameter` for each dotted name, such as "memory.B.keep", or for each name
            of your own that `links` uses.
        links: Dotted names that follow from the parameters, each with a parameter's name or a
            function of some, such as `{"memory.B.keep": lambda forgetting: 1 - forgetting}`.
            Functions are given arrays.
    """

    def __init__(
        self,
        agent: Agent,
        parameters: Mapping[str, Parameter],
        links: Mapping[str, Link] | None = None,
    ) -> None:
        if not isinstance(agent, Agent):
            raise Error(f"Expected a windvane.Agent, not {shown(agent)}.")
        super().__init__(parameters, {} if links is None else links)
        self._agent = restored(agent._config, agent._state())  # a copy: the user's may be stepped
        with rehearsal():
            assignment = agent._config.build().assignment(self._links.names)
        space = self._space
        alone = np.eye(len(space), dtype=bool)
        corners = [np.where(alone, space.low, space.high), np.where(alone, space.high, space.low)]
        try:
            assignment.checked(self._links(np.vstack([space.low, space.high, *corners])))
        except Error as error:
            raise Error(f"{error} Narrow the parameters' bounds.") from None

    def __repr__(self) -> str:
        return f"Candidate({self._agent!r}, free: {', '.join(self.parameters)})"

    def _indexed(self, choices: Choices | Trials) -> Trials:
        return choices._indexed(self._agent.model)

    def _score(self, trials: Trials, conditions: Ints) -> SettingsScorer:
        return Replayer(self._agent, trials, self._links.names, conditions, scores_only=True)

    def _regressors(
        self, trials: Trials, settings: Floats2, conditions: Ints
    ) -> tuple[dict[str, Floats2], list[str]]:
        replayer = Replayer(self._agent, trials, self._links.names, conditions)
        _, record = replayer.watch(settings[None], PARTS)
        assert record is not None
        return regressors_of(record, self._agent.model), replayer.notices

    def _play(
        self, world: World, settings: Floats2, conditions: Ints, trials: int | Trials, seed: int,
        episodes: range,
    ) -> list[Trials]:  # fmt: skip
        world._check(model := self._agent.model)
        player = Player(world, trials, len(model._seen))
        replayer = Replayer(self._agent, player.blank, self._links.names, conditions, player.play)
        if replayer.needs_success and not world._interface.has_success:
            raise Error("A memory rule depends on success, which this world does not tell.")
        return player.episodes(
            lambda: replayer.watch(settings[None], ()), replayer.stream, seed, episodes
        )
