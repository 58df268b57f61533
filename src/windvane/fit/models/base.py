"""The contract that every model of a participant meets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from windvane._jit import Floats2, Floats3, Floats4, Ints
from windvane._settings import SEED, count
from windvane.errors import Error, shown
from windvane.fit.data.choices import Choices
from windvane.fit.data.trials import Trials
from windvane.fit.models.parameters import Link, Links, Parameter, Space
from windvane.worlds.base import World

Scorer = Callable[[Any], Floats3]


class SettingsScorer(Protocol):
    """From `settings[batch, condition, setting]` to ln P `[batch, trial, move]`."""

    @property
    def rows_in_lanes(self) -> int:
        """How many of the rows so far were scored in lockstep."""

    def __call__(self, settings: Floats3, /) -> Floats3:
        """The scores."""


class ChoiceModel(ABC):
    """Anything that can be fitted: given parameters, it scores choices, and makes them.

    `Candidate` is an agent that does so, and `Rival` a plain function.

    Attributes:
        parameters: Those that are free, by name, in the order of every vector `x`.
    """

    def __init__(self, parameters: Mapping[str, Parameter], links: Mapping[str, Link]) -> None:
        self._space = Space(parameters)
        self._links = Links(self._space.names, links)
        self.parameters = dict(parameters)

    def likelihood(self, choices: Choices | Trials, conditions: Any = None) -> Scorer:
        """A function from `x[batch, parameter]` to ln P of each choice, `[batch, trial, move]`.

        That is 0 for a choice that was missed or forced. The function releases the GIL, and is
        for one thread at a time.

        Args:
            choices: One participant's `Choices`, or one of those that `read` gives.
            conditions: `[trial]`: whole numbers from 0. The function then takes
                `x[batch, condition, parameter]`, and learning carries on across conditions.
        """
        if not isinstance(choices, Choices | Trials):
            raise Error(f"Expected windvane.fit.Choices, not {shown(choices)}.")
        trials = self._indexed(choices)
        which = _conditions(conditions, len(trials.actions))
        score, size, needed = self._score(trials, which), len(self._space), which.max(initial=0) + 1
        axes = ["batch", "parameter"] if conditions is None else ["batch", "condition", "parameter"]

        def scorer(x: Any) -> Floats3:
            x = np.asarray(x, np.float64)
            if x.ndim != len(axes) or x.shape[-1] != size or (x.ndim > 2 and x.shape[1] < needed):
                raise Error(f"x must be [{', '.join(axes)}] for {size} parameters, not {x.shape}.")
            return score(self._settings(x if x.ndim > 2 else x[:, None]))

        return scorer

    def play(
        self, world: World, x: Any, trials: int | Trials, *, seed: int = 0, episode: int = 0,
        conditions: Any = None,
    ) -> Trials:  # fmt: skip
        """One simulated participant, who depends only on the arguments.

        Args:
            world: Gives the outcomes.
            x: `[parameter]`, or `[condition, parameter]` with `conditions`.
            trials: How many; or a participant, whose restarts, offers, forced choices and missed
                trials are then kept.
            conditions: As in `likelihood`.
        """
        if not isinstance(world, World):
            raise Error(f"Expected a world, such as data.world, not {shown(world)}.")
        trials = trials if isinstance(trials, Trials) else count()("trials", trials)
        length = len(trials.actions) if isinstance(trials, Trials) else trials
        x, which = np.atleast_2d(np.asarray(x, np.float64)), _conditions(conditions, length)
        if x.shape[1:] != (len(self._space),) or len(x) <= which.max(initial=0):
            raise Error(f"x must hold {len(self._space)} parameters for each condition.")
        settings, episodes = self._settings(x[None])[0], range(episode, episode + 1)
        return self._play(world, settings, which, trials, SEED("seed", seed), episodes)[0]

    def _score_people(
        self, people: Sequence[Trials], conditions: Sequence[Ints]
    ) -> Callable[[Floats4], Floats2]:
        """A function from `settings[batch, person, condition, setting]` to log-likelihoods."""
        each = list(map(self._score, people, conditions))
        return lambda settings: np.column_stack(
            [score(settings[:, person]).sum(axis=(1, 2)) for person, score in enumerate(each)]
        )

    def _settings(self, x: Any) -> Any:
        """`[..., setting]` from `x[..., parameter]`, by the links."""
        return self._links(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)

    @abstractmethod
    def _indexed(self, choices: Choices | Trials) -> Trials:
        """A participant's choices in this model's terms."""

    @abstractmethod
    def _score(self, trials: Trials, conditions: Ints) -> SettingsScorer:
        """As `likelihood`, but a function of the settings."""

    @abstractmethod
    def _play(
        self, world: World, settings: Floats2, conditions: Ints, trials: int | Trials, seed: int,
        episodes: range,
    ) -> list[Trials]:  # fmt: skip
        """As `play`, for several. The extra `state` is the world's first, as each trial starts."""

    @abstractmethod
    def _regressors(
        self, trials: Trials, settings: Floats2, conditions: Ints
    ) -> tuple[dict[str, Floats2], list[str]]:
        """Hidden variables `[trial, move]` by name, and anything that a user should be told."""


def _conditions(given: Any, trials: int) -> Ints:
    which = np.zeros(trials, np.int64) if given is None else np.asarray(given)
    if which.shape != (trials,) or which.dtype.kind not in "iub" or (which < 0).any():
        raise Error(f"conditions must be a whole number from 0 for each of {trials:,} trials.")
    return np.ascontiguousarray(which, np.int64)
