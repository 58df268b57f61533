"""Free parameters: their bounds and their prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from windvane._jit import Floats, Floats2
from windvane._settings import FINITE, REQUIRED, Range, Settings, flag, setting
from windvane.errors import Error, shown

MAX_PARAMETERS = 64


@dataclass(frozen=True)
class Parameter(Settings):
    """A free parameter x. Its prior is normal in z = logit((x - low) / (high - low)).

    Args:
        low, high: Its bounds.
        typical: The prior's median. By default halfway.
        spread: The prior's standard deviation in z. With 1.5, a prior about halfway is near flat.
        shared: In a hierarchy it has one value for the whole group, with no spread between people.
    """

    low: float = setting(REQUIRED, FINITE)
    high: float = setting(REQUIRED, FINITE)
    typical: float | None = setting(None, FINITE)
    spread: float = setting(1.5, Range(0.01, 100))
    shared: bool = setting(False, flag)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.typical is None:
            self.__dict__["typical"] = (self.low + self.high) / 2
        if not self.low < self.typical < self.high:  # type: ignore[operator]
            raise Error(
                f"A Parameter needs low < typical < high, not {self.low:g}, {self.typical:g} and "
                f"{self.high:g}. To fix a value, set it in the agent."
            )


@dataclass(frozen=True)
class Prior:
    """Independent normal distributions over z."""

    mean: Floats
    spread: Floats

    def cost(self, z: Floats2) -> Floats:
        """-ln p(z) for each row."""
        terms = 0.5 * ((z - self.mean) / self.spread) ** 2 + np.log(
            self.spread * np.sqrt(2 * np.pi)
        )
        return terms.sum(axis=-1)

    def draw(self, count: int, seed: Any) -> Floats2:
        """Some rows of z. Asking for more leaves the first ones as they were."""
        return np.random.default_rng(seed).normal(self.mean, self.spread, (count, len(self.mean)))


class Space:
    """Several parameters, and three ways to write a point among them.

    x is in the parameters' own units. z is unbounded, for priors and Laplace's method.
    u = expit(z - typical z) fills the unit box, in which a search can reach a bound exactly.
    """

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        if not isinstance(parameters, Mapping) or not all(
            isinstance(name, str) and isinstance(each, Parameter)
            for name, each in parameters.items()
        ):
            example = '{"precision": windvane.fit.Parameter(0, 20)}'
            raise Error(f"parameters must be something like {example}, not {shown(parameters)}.")
        if not 0 < len(parameters) <= MAX_PARAMETERS:
            raise Error(f"Free from 1 to {MAX_PARAMETERS} parameters, not {len(parameters)}.")
        self.names = list(parameters)
        self.declared = {
            name: {key: value for key, value in each._options().items() if value is not False}
            for name, each in parameters.items()
        }
        self.shared = np.array([each.shared for each in parameters.values()])
        table = np.array([(p.low, p.high, p.typical, p.spread) for p in parameters.values()])
        self.low, self.high, self.typical, spread = table.T
        self.prior = Prior(self.z_of_x(self.typical), spread)
        self._odds = np.exp(self.prior.mean)

    def __len__(self) -> int:
        return len(self.names)

    def z_of_x(self, x: Any) -> Any:
        return logit((x - self.low) / (self.high - self.low))

    def x_of_z(self, z: Any) -> Any:
        return self._between(expit(z))

    def u_of_z(self, z: Any) -> Any:
        return expit(z - self.prior.mean)

    def z_of_u(self, u: Any) -> Any:
        return logit(u) + self.prior.mean

    def x_of_u(self, u: Any) -> Any:
        tilted = u * self._odds
        return self._between(tilted / (1 - u + tilted))

    def _between(self, share: Any) -> Any:
        return np.minimum(self.low + (self.high - self.low) * share, self.high)
