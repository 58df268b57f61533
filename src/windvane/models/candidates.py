"""An agent with free parameters, as a model of a participant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windvane._jit.compiler import rehearsal
from windvane.agent import Agent, restored
from windvane.engine.loop.state import Trial
from windvane.engine.record import PARTS
from windvane.errors import Error, shown
from windvane.estimate.parameters import Parameter
from windvane.experiment.choices import Choices
from windvane.experiment.trials import Trials
from windvane.models import columns
from windvane.models.agent_seat import RATING_SD, Rating, SeatedAgent
from windvane.models.base import ChoiceModel
from windvane.models.links import Link
from windvane.worlds.base import World


class Candidate(ChoiceModel):
    """An agent with free parameters.

    Args:
        agent: It holds every value that is not free. Give it `action_precision=1` for the usual
            softmax, since that multiplies `precision`.
        parameters: A `Parameter` for each dotted name, such as "memory.B.keep", or for each name
            of your own that `links` uses.
        links: Dotted names that follow from the parameters and the trial's columns, each with the
            name of one or a function of some, such as
            `{"C.result.win": lambda scale, magnitude: scale * magnitude}`. Functions are given
            arrays.
        fixed: Values for some of the parameters, which are then not free.
    """

    _rating: Rating | None = None

    def __init__(
        self,
        agent: Agent,
        parameters: Mapping[str, Parameter],
        links: Mapping[str, Link] | None = None,
        *,
        fixed: Mapping[str, float] | None = None,
    ) -> None:
        if not isinstance(agent, Agent):
            raise Error(f"Expected a windvane.Agent, not {shown(agent)}.")
        super().__init__(parameters, {} if links is None else links)
        if fixed:
            vars(self).update(vars(self.fixing(fixed)))
        self._agent = restored(agent._config, agent._state())  # a copy: the user's may be stepped
        self._dotted = [name for name in self._links.names if name != RATING_SD or not self._rating]
        try:
            with rehearsal():
                assignment = agent._config.build().assignment(self._dotted)
        except Error as error:
            read = ", ".join(map(repr, self._links.columns))
            slip = f" Or is a link misspelt? Those take {read} for a column." * bool(read)
            raise Error(f"{error}{slip}") from None
        space = self._space
        alone = np.eye(len(space), dtype=bool)
        corners = [np.where(alone, space.low, space.high), np.where(alone, space.high, space.low)]
        if self._links.columns or not self._dotted:  # those are checked as the trials come
            return
        settings = self._links(np.vstack([space.low, space.high, *corners]), {})
        try:
            assignment.checked(settings[:, [self._links.names.index(n) for n in self._dotted]])
        except Error as error:
            raise Error(f"{error} Narrow the parameters' bounds.") from None

    def __repr__(self) -> str:
        return f"Candidate({self._agent!r}, free: {', '.join(self.parameters)})"

    def _indexed(self, choices: Choices | Trials) -> Trials:
        trials = choices._indexed(self._agent.model)
        if not self._ours:
            linked = {n for each in self._links.arguments.items() for n in each[1] if n != each[0]}
            columns.check_distinct(trials, linked & self.parameters.keys(), "a parameter")
        return trials

    def _modalities_in(self, world: World) -> int:
        world._check(self._agent.model)
        return len(self._agent.model._seen)

    def _occupant(self, trial: Trial, people: Sequence[Trials], noting: bool) -> SeatedAgent:
        settings = self._links.names
        seated = SeatedAgent(
            self._agent, self._dotted, trial, people, noting, self._rating, settings
        )
        if noting:
            seated.keep(PARTS, 1)
        return seated

    def _code(self) -> list[Any]:
        agent, links = self._agent, self._links
        return [[*agent._identity(), links.by_setting, links.fixed, self._rating]]


class RatingCandidate(Candidate):
    """One that also gives a number, which is normal about its `Rating` by `response_sd`."""

    def __init__(
        self, agent: Agent, parameters: Mapping[str, Parameter], links: Mapping[str, Link],
        rating: Rating, *, fixed: Mapping[str, float],
    ) -> None:  # fmt: skip
        if RATING_SD not in (*parameters, *links):
            raise Error(f"A rating needs its noise. Add {RATING_SD} = [LOW, HIGH] to [parameters].")
        self._rating = rating
        self._explains = ("choice", "response") if agent.model.controlled else ("response",)
        super().__init__(agent, parameters, links, fixed=fixed)
