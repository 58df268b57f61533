"""All that estimation knows of a model, and of a person's data."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats2, Floats3, Floats4, Ints
from windvane.estimate.parameters import Space

Scorer = Callable[[Any], Floats3]


class Responses(Protocol):
    """One person's trials, ready for some model."""

    def __len__(self) -> int: ...

    @property
    def scored(self) -> NDArray[np.bool_]:
        """`[trial, move]`: the responses that count."""

    @property
    def choices(self) -> int:
        """How many those are."""

    def first(self, trials: int) -> Self:
        """The first so many trials."""


class GroupScorer(Protocol):
    """From `x[batch, person, condition, parameter]` to log-likelihoods `[batch, person]`.

    A person's batch fills the lanes, so it costs least in multiples of eight.
    """

    @property
    def rows_in_lanes(self) -> int:
        """How many parameter vectors have so far been scored in lockstep."""

    def __call__(self, x: Floats4, /) -> Floats2: ...


class Likelihood(Protocol):
    """A model with free parameters. It pickles; the functions that it makes are for one thread."""

    _space: Space

    def likelihood(self, choices: Any, conditions: Any = None) -> Scorer:
        """From `x[batch, parameter]` to ln P `[batch, trial, move]`.

        With `conditions[trial]`, it takes `x[batch, condition, parameter]`.
        """

    def _score_people(self, people: Sequence[Any], conditions: Sequence[Ints]) -> GroupScorer:
        """The totals of several people at once."""

    def _guessing(self, trials: Any) -> Floats2 | None:
        """ln P `[trial, move]` of one who responds at random, where that has a meaning."""
