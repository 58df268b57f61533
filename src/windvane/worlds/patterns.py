"""Items of a few kinds, for learning concepts, after Smith and colleagues (2020)."""

import functools
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from windvane._jit import Ints2, Part, Struct, part
from windvane._maths import uniform
from windvane._settings import FRACTION, SEED, count, setting
from windvane.errors import Error
from windvane.model import Model
from windvane.worlds.base import Interface, Port, World

_DRAWS = 10_000


@dataclass(frozen=True)
class Patterns(World):
    """Each trial shows one item, and has no moves. The measure `kind` says which kind it was.

    Kinds are equally common. Each is a random pattern of features that are "no" or "yes".

    Args:
        kinds, features: How many there are.
        noise: The probability that a feature of an item is flipped.
        apart: Any two kinds differ in at least this many features.
        layout: The seed from which the patterns are drawn.
    """

    kind = "patterns"
    moves: ClassVar[int] = 0  # type: ignore[misc]
    kinds: int = setting(5, count(1, 1000))
    features: int = setting(12, count(1, 1000))
    _: KW_ONLY
    noise: float = setting(0.1, FRACTION, kw_only=True)
    apart: int = setting(4, count(1, 1000), kw_only=True)
    layout: int = setting(0, SEED, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self._patterns

    def model(self) -> Model:
        """The true tables, over the factor `kind` and a modality for each feature."""
        yes = np.abs(self._patterns.T - self.noise)
        return Model(
            A=[np.array([1 - chances, chances]) for chances in yes],
            B=[np.eye(self.kinds)],
            states={"kind": [str(kind) for kind in range(self.kinds)]},
            outcomes={f"feature{f}": ("no", "yes") for f in range(self.features)},
        )

    @functools.cached_property
    def _patterns(self) -> Ints2:
        """`[kind, feature]`."""
        rng, kept = np.random.default_rng(self.layout), np.zeros((0, self.features), np.int64)
        for _ in range(_DRAWS):
            drawn = rng.integers(2, size=self.features)
            if ((kept != drawn).sum(axis=1) >= self.apart).all():
                kept = np.vstack([kept, drawn])
            if len(kept) == self.kinds:
                return kept
        raise Error(
            f"No {self.kinds} patterns of {self.features} features were found that are "
            f"{self.apart} apart. Give more features, or a smaller `apart`."
        )

    @property
    def _interface(self) -> Interface:
        return Interface((), (2,) * self.features, {"kind": int}, headline=None, states=1)

    def _build(self, port: Port) -> tuple[Part, Part]:
        show = _show.bind(_Patterns(patterns=self._patterns, noise=self.noise))
        return show, show


class _Patterns(Struct):
    patterns: Ints2
    noise: float


@part
def _show(world: _Patterns, port: Port) -> None:
    kind = int(uniform(port.stream) * len(world.patterns))
    port.states[0], port.measures[0] = kind, kind
    for feature in range(len(port.outcomes)):
        flipped = uniform(port.stream) < world.noise
        port.outcomes[feature] = world.patterns[kind, feature] != flipped
