"""The one handle for every model of a participant."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from windvane._jit import Floats2, Ints
from windvane._settings import FINITE, SEED, count
from windvane.engine.loop.state import Trial
from windvane.errors import Error, match, shown
from windvane.estimate.contract import Scorer
from windvane.estimate.parameters import Parameter, Space
from windvane.experiment.choices import Choices
from windvane.experiment.trials import Trials
from windvane.models import columns
from windvane.models.links import Link, Links
from windvane.models.playing import play_episodes
from windvane.models.sitting import Occupant, Sitting
from windvane.models.times import TIMINGS, Timing
from windvane.worlds.base import World


class ChoiceModel(ABC):
    """Anything that can be fitted: given parameters, it scores responses, and makes them.

    `Candidate` is an agent that does so, and `Rival` a plain function.

    Attributes:
        parameters: Those that are free, by name, in the order of every vector `x`.
        parts: What `ablate` leaves out by default: for each part, the values that switch it off.
    """

    parts: Mapping[str, Mapping[str, float]] = {}
    _explains: tuple[str, ...] = ("choice",)  # as a `Response` has it
    _timing: Timing | None = None
    _scale = ""  # what its values run over, for one whose name has another scale in another task
    _learns = True  # from one trial to the next
    _ours = False  # then its names were not chosen with the user's table in view

    def __init__(self, parameters: Mapping[str, Parameter], links: Mapping[str, Link]) -> None:
        self._space = Space(parameters)
        self._links = Links.checked(self._space.names, links)
        self.parameters = dict(parameters)

    def likelihood(self, choices: Choices | Trials, conditions: ArrayLike | None = None) -> Scorer:
        """A function from `x[batch, parameter]` to ln P of each response, `[batch, trial, move]`.

        That is 0 for one that is not scored. The function releases the GIL, and is for one thread
        at a time.

        Args:
            choices: One participant's `Choices`, or one of those that `read` gives.
            conditions: `[trial]`: whole numbers from 0. The function then takes
                `x[batch, condition, parameter]`, and learning carries on across conditions.
        """
        trials = self._prepared(choices)
        which = _conditions(conditions, len(trials))
        sitting, size, needed = (
            Sitting(self, [trials], [which]),
            len(self._space),
            which.max(initial=0) + 1,
        )
        axes = ["batch", "parameter"] if conditions is None else ["batch", "condition", "parameter"]

        def scorer(x: Any) -> Any:
            x = np.asarray(x, np.float64)
            if x.ndim != len(axes) or x.shape[-1] != size or (x.ndim > 2 and x.shape[1] < needed):
                raise Error(f"x must be [{', '.join(axes)}] for {size} parameters, not {x.shape}.")
            return sitting.scores(x if x.ndim > 2 else x[:, None])

        return scorer

    def play(
        self, world: World, x: ArrayLike, trials: int | Trials, *, seed: int = 0, episode: int = 0,
        conditions: ArrayLike | None = None,
    ) -> Trials:  # fmt: skip
        """One simulated participant, who depends only on the arguments.

        Args:
            world: Gives the outcomes.
            x: `[parameter]`, or `[condition, parameter]` with `conditions`.
            trials: How many; or a participant, whose columns, restarts, offers, forced choices
                and missed trials are then kept.
            conditions: As in `likelihood`.
        """
        if not isinstance(world, World):
            raise Error(f"Expected a world, such as data.world, not {shown(world)}.")
        trials = trials if isinstance(trials, Trials) else count()("trials", trials)
        x = np.atleast_2d(np.asarray(x, np.float64))
        which = _conditions(conditions, trials if isinstance(trials, int) else len(trials))
        if x.shape[1:] != (len(self._space),) or len(x) <= which.max(initial=0):
            raise Error(f"x must hold {len(self._space)} parameters for each condition.")
        episodes = range(episode, episode + 1)
        return play_episodes(self, world, x, which, trials, SEED("seed", seed), episodes)[0]

    def fixing(self, values: Mapping[str, float]) -> Self:
        """The same model with some of its parameters held at values."""
        fixed = {
            match("parameter to fix:", n, self.parameters): FINITE(n, v) for n, v in values.items()
        }
        free = {name: each for name, each in self.parameters.items() if name not in fixed}
        links = replace(self._links, free=list(free), fixed={**self._links.fixed, **fixed})
        return self._changed(free, links)

    def freeing(self, parameters: Mapping[str, Parameter]) -> Self:
        """The same model with other bounds and priors for some parameters, fixed ones included."""
        known = [*self.parameters, *self._links.fixed]
        free = self.parameters | {
            match("parameter", n, known): each for n, each in parameters.items()
        }
        fixed = {name: value for name, value in self._links.fixed.items() if name not in free}
        return self._changed(free, replace(self._links, free=list(free), fixed=fixed))

    def with_times(self, times: str) -> Self:
        """The model, explaining `rt` too: by "diffusion", a "log-normal", or "unlinked" to it."""
        timing = TIMINGS[match("model of times", times, TIMINGS)]
        if self._explains != ("choice",):
            raise Error(f"Only a model of choices alone can be given times, which {self!r} is not.")
        if taken := timing.settings.keys() & {*self.parameters, *self._links.by_setting}:
            raise Error(f"Times bring a parameter {min(taken)!r}, as the model does. Rename that.")
        free = {n: each for n, each in timing.settings.items() if isinstance(each, Parameter)}
        more = Links.checked(
            list(free),
            {n: n if isinstance(v, Parameter) else v for n, v in timing.settings.items()},
        )
        links = replace(
            self._links,
            free=[*self.parameters, *free],
            by_setting={**self._links.by_setting, **more.by_setting},
            arguments={**self._links.arguments, **more.arguments},
        )
        timed = self._changed(self.parameters | free, links)
        timed._timing, timed._explains = timing, ("choice", "rt")
        return timed

    def _changed(self, parameters: dict[str, Parameter], links: Links) -> Self:
        changed = copy.copy(self)
        changed.parameters, changed._space, changed._links = parameters, Space(parameters), links
        return changed

    def _score_people(self, people: Sequence[Trials], conditions: Sequence[Ints]) -> Sitting:
        return Sitting(self, people, conditions)

    def _guessing(self, trials: Trials) -> Floats2 | None:
        if self._explains != ("choice",):
            return None
        offered = trials.sizes[0] if trials.available is None else trials.available.sum(axis=2)
        return -np.log(np.maximum(offered, 1)) * trials.scored

    def _prepared(self, choices: Choices | Trials) -> Trials:
        """A participant's trials in this model's terms, once they have all that it needs."""
        if not isinstance(choices, Choices | Trials):
            raise Error(f"Expected windvane.fit.Choices, not {shown(choices)}.")
        trials = self._indexed(choices)
        for name in self._links.columns:
            values = columns.numbers_in(trials, name, "name in a link:", self.parameters)
            columns.check_filled(trials, name, values, trials.made)
        if "response" in self._explains:
            values = columns.numbers_in(trials, "response", "column of responses:")
            columns.check_filled(trials, "response", values, trials.made)
        if "choice" in self._explains and trials.sizes[0] < 2:
            raise Error(
                "The model makes choices, but the table has no column with a few options. Name it "
                "with --column choice=NAME, or list them with --codes choice=A,B"
            )
        if "rt" in self._explains:
            columns.times_of(trials)
        if self._timing is TIMINGS["diffusion"]:
            offered = trials.sizes[0] if trials.available is None else trials.available.sum(axis=2)
            if (more := (trials.scored & (offered != 2)).sum(axis=1) > 0).any():
                raise Error(
                    f"{trials.place(more)} has more than two options on offer, which a diffusion "
                    "cannot choose among. Use --times log-normal"
                )
        return trials

    @property
    def _columns(self) -> list[str]:
        """The names of the columns that it may read."""
        return self._links.columns

    def _modalities_in(self, world: World) -> int | None:
        """How many of a world's modalities it sees, once it is known to suit that. None is all."""
        return None

    @abstractmethod
    def _indexed(self, choices: Choices | Trials) -> Trials:
        """As `_prepared`, for what is particular to this kind of model."""

    @abstractmethod
    def _occupant(self, trial: Trial, people: Sequence[Trials], noting: bool) -> Occupant:
        """The model in a seat of the loop. With `noting`, it keeps its hidden variables."""

    @abstractmethod
    def _code(self) -> list[Any]:
        """All that its results depend on, for `fingerprint`."""


def _conditions(given: Any, trials: int) -> Ints:
    which = np.zeros(trials, np.int64) if given is None else np.asarray(given)
    if which.shape != (trials,) or which.dtype.kind not in "iub" or (which < 0).any():
        raise Error(f"conditions must be a whole number from 0 for each of {trials:,} trials.")
    return np.ascontiguousarray(which, np.int64)
