"""The types of what users give to describe a model, or to say what an agent meets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias, TypeVar

from numpy.typing import ArrayLike

T = TypeVar("T")


class Sparse(Protocol):
    """One of SciPy's sparse arrays or matrices."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""

    def tocoo(self) -> object:
        """The same in coordinate form."""


Key: TypeAlias = int | str  # an index or a label
ByKey: TypeAlias = Mapping[str, T] | Mapping[int, T] | Mapping[Key, T]
Array: TypeAlias = ArrayLike | Sparse | Sequence[Sparse]  # or one sparse matrix for each action
Distribution: TypeAlias = str | Mapping[str, float]  # a label that is certain, or probabilities
Preferences: TypeAlias = Mapping[str, float | Sequence[float]]  # by outcome, and perhaps by time
Condition: TypeAlias = Mapping[str, str | Sequence[str]]  # the states of some factors
Dependence: TypeAlias = (  # an item of A or B: see `Model.from_labels`
    str | Callable[..., Distribution] | Sequence[Mapping[str, Condition | Distribution]]
)
Offer: TypeAlias = Key | Iterable[Key] | ArrayLike  # some actions, or a flag for each
