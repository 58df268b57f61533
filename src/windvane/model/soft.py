"""An outcome that is a weighting over all of a modality's outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from windvane._jit import Floats
from windvane._settings import LARGEST, flag
from windvane.errors import Error, shown
from windvane.model.axis import Axis
from windvane.model.entries import numeric


@dataclass(frozen=True, eq=False)
class Soft:
    """An uncertain or graded outcome, wherever an index or a label may stand.

        likelihood(s) = sum_o w[o] A[o, s]                  as in SPM
        ln likelihood(s) = sum_o w[o] ln A[o, s]            with `log`, as in pymdp

    Under both, learning adds w to the counts where an index would add 1.

    Args:
        weights: w, as `[outcome]` or `{label: weight}`. They are used as given, not normalised.
        log: Whether they weigh the log-likelihoods.
    """

    weights: Floats | Sequence[float] | Mapping[str, float]
    _: KW_ONLY
    log: bool = False

    def __post_init__(self) -> None:
        given = self.weights
        listed = list(given.values()) if isinstance(given, Mapping) else given
        values = numeric(listed, "Soft's weights")
        if values.ndim != 1 or not values.any() or not np.all((values >= 0) & (values <= LARGEST)):
            raise Error(
                "Soft needs a list of finite weights, none negative and some above 0, not "
                f"{shown(self.weights)}. For an outcome that was not seen, give None."
            )
        kept = dict(zip(given, values, strict=True)) if isinstance(given, Mapping) else values
        self.__dict__.update(weights=kept, log=flag("Soft's log", self.log))

    def _over(self, modality: Axis) -> Floats:
        """One weight for each of a modality's outcomes."""
        if isinstance(self.weights, dict):
            places = [modality.index(label, "outcome") for label in self.weights]
            return np.bincount(places, list(self.weights.values()), len(modality)).astype(float)
        if len(self.weights) != len(modality):
            raise Error(
                f"{modality.name!r} has {len(modality)} outcomes, but Soft has {len(self.weights)} "
                "weights. Give one for each."
            )
        return np.asarray(self.weights)
