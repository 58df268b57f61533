"""Models of a participant: the contract, and an agent with free parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Floats3
from windvane._jit.compiler import rehearsal
from windvane.agent import Agent, _revive
from windvane.engine.build import Runtime
from windvane.engine.parameters import Assignment
from windvane.engine.record import PARTS
from windvane.errors import Error, shown
from windvane.fit.data.choices import Choices, Trials
from windvane.fit.models.parameters import Link, Links, Parameter, Space
from windvane.fit.models.regressors import regressors_of
from windvane.fit.replaying import Player
from windvane.simulation import Phase, Simulation
from windvane.worlds.base import World

Scorer = Callable[[Floats2], Floats3]


class Contender(ABC):
    """Anything that can be fitted: it scores choices, and makes them, given parameters x."""

    def __init__(self, parameters: Mapping[str, Parameter], links: Mapping[str, Link]) -> None:
        self._space = Space(parameters)
        self._links = Links(self._space.names, links)
        self.parameters = dict(parameters)

    @abstractmethod
    def _indexed(self, choices: Choices | Trials) -> Trials:
        """A participant's choices in this model's terms."""

    @abstractmethod
    def _scorer(self, trials: Trials) -> Scorer:
        """A function from `x[batch, parameter]` to ln P `[batch, trial, move]`, 0 for no choice."""

    @abstractmethod
    def _regressors(self, trials: Trials, x: Floats) -> tuple[dict[str, Floats2], list[str]]:
        """Hidden variables `[trial, move]` by name, and anything that a user should be told."""

    @abstractmethod
    def _play(
        self, world: World, x: Floats, trials: int, seed: int, episodes: range
    ) -> list[Trials]:
        """Simulated participants. The extra `state` is the world's first, as each trial starts."""


class Candidate(Contender):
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
        self._agent = _revive(agent._config, agent._memento())  # a copy: the user's may be stepped
        with rehearsal():
            assignment = Assignment(Runtime(agent._config).builder, self._links.names)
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

    def _scorer(self, trials: Trials) -> Scorer:
        player = Player(self._agent, trials, self._links.names)
        return lambda x: player(self._links(x))

    def _regressors(self, trials: Trials, x: Floats) -> tuple[dict[str, Floats2], list[str]]:
        player = Player(self._agent, trials, self._links.names)
        _, record = player.watch(self._links(x[None]), PARTS)
        assert record is not None
        return regressors_of(record, self._agent.model), player.notices

    def _play(
        self, world: World, x: Floats, trials: int, seed: int, episodes: range
    ) -> list[Trials]:
        settings = dict(zip(self._links.names, self._links(x[None])[0].tolist(), strict=True))
        simulation = Simulation(
            self._agent, [Phase(world, trials, parameters=settings)], None, seed
        )
        run = simulation.run(episodes.start, len(episodes), threads=1, record="steps")
        record: Any = run.record
        success = None
        if world._interface.has_success and world._interface.headline:
            success = run.trials[world._interface.headline].to_numpy(float).reshape(-1, trials)
        return [
            Trials(
                record.outcomes[e],
                np.ascontiguousarray(record.joint_actions[e]),
                None if success is None else success[e].copy(),
                {"state": record.states[e, :, 0, 0]} if world._interface.states else {},
            )
            for e in range(len(episodes))
        ]
