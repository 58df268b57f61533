"""Sleep: each night, the prior is replaced by those that explain the day best."""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windvane._jit import Floats, Struct, entry, kernel, offsets, part
from windvane._maths import TINY, copy
from windvane._settings import NON_NEGATIVE, POSITIVE, Range, count, one_of, setting
from windvane.core import Builder, Memory, Night
from windvane.errors import Error, shown
from windvane.habits.averaging import ReducedModels, average_prior
from windvane.habits.reduction import checked_counts
from windvane.memory.base import Hooks, Rule
from windvane.model import Table

MAX_ENTRIES = 32_768  # a night then takes about half a minute
METHODS = ("average", "select", "window")
_INCLUSION = Range(0, 1 - 1e-12, above=True)


def _scales(name: str, value: Any) -> tuple[float, ...]:
    if isinstance(value, str) or not isinstance(value, Collection) or not 0 < len(value) <= 1000:
        raise Error(f"{name} must be a list of numbers, such as [0.25, 1], not {shown(value)}.")
    return tuple(POSITIVE(f"Each of {name}", scale) for scale in value)


@dataclass(frozen=True)
class Sleep(Rule):
    """Bayesian model reduction by night (Chen et al. 2020, as in their program).

    A reduced prior scales the morning's counts p and boosts any subset S of them,
    rho_k = s p_k + boost [k in S]. The next morning's counts are the day's new ones plus rho,
    averaged over such models by their evidence. Each distribution of a table sleeps on its own.

    Args:
        day: Trials between nights, or None to sleep only when told to.
        method: "average" over all models; "select" the best; or average over Occam's "window".
        scales: The values of s, equally probable beforehand.
        boost: The count that a chosen entry gains.
        inclusion: The prior probability that an entry is in S. By default 3.5 / K for K entries,
            up to 1/2, so that S is expected to be no larger than among the paper's seven policies.
        window: For the method "window": how far, in nats, a model may lie below the best. By
            default 3.
    """

    kind = "sleep"
    day: int | None = setting(None, count())
    _: KW_ONLY
    method: str = setting("average", one_of(*METHODS), kw_only=True)
    scales: Sequence[float] = setting((0.25, 1.0), _scales, kw_only=True)
    boost: float = setting(8.0, NON_NEGATIVE, kw_only=True)
    inclusion: float | None = setting(None, _INCLUSION, kw_only=True)
    window: float | None = setting(None, Range(0, 500), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None and self.method != "window":
            raise Error(f"Sleep's window is for the method 'window', not {self.method!r}.")

    def _ranges(self) -> dict[str, Range]:
        return super()._ranges() | {"inclusion": _INCLUSION}

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        sleeper = _Sleeper(
            reduced=self._reduced_models(memory), morning=np.zeros(len(memory.counts))
        )
        night = Night(rule=_night.bind(sleeper), every=self.day or 0)
        tunable = {name: sleeper.reduced.view(name) for name in self._ranges()}
        return Hooks(
            sleeper, night=night, lasting=sleeper.views("morning", "has_morning"), cells=tunable
        )

    def _reduced_models(self, memory: Memory) -> ReducedModels:
        size, method = int(np.diff(memory.group_start).max()), METHODS.index(self.method)
        count(1, MAX_ENTRIES)("The entries of a distribution that sleeps", size)
        vectors = (
            "prior",
            "seen",
            "result",
            "gain",
            "by_size",
            "sums",
            "sizes",
            "best_from",
            "score",
        )
        return ReducedModels(
            method=method,
            scales=np.array(self.scales, np.float64),
            boost=self.boost,
            inclusion=self.inclusion or 0.0,
            window=3.0 if self.window is None else self.window,
            included=np.zeros((len(self.scales), size)),
            evidence=np.zeros(len(self.scales)),
            order=np.zeros(size, np.int64),
            chosen=np.zeros(size + 1, np.int64),
            **{name: np.zeros(size + 1) for name in vectors},
        )


def sleep(
    prior: ArrayLike,
    posterior: ArrayLike,
    *,
    method: str = "average",
    scales: Sequence[float] = (0.25, 1.0),
    boost: float = 8.0,
    inclusion: float | None = None,
    window: float | None = None,
) -> NDArray[np.float64]:
    """The next morning's counts, from this morning's and this evening's, `[entry, column...]`.

    The options are those of `Sleep`. Entries that are zero in both arrays stay zero.
    """
    rule = Sleep(method=method, scales=scales, boost=boost, inclusion=inclusion, window=window)
    morning, evening = checked_counts(prior=prior, posterior=posterior)
    if ((morning == 0) & (evening > 0)).any():
        raise Error(
            "The posterior has counts where the prior has none. Give those a prior above 0."
        )
    counts = evening.T.flatten()
    memory = Memory(
        counts=counts,
        pinned=np.where(counts > 0, -1.0, 0.0),
        group_start=offsets([len(morning)] * (morning.size // len(morning))),
    )
    _sleep_once(rule._reduced_models(memory), memory, morning.T.flatten())
    return counts.reshape(morning.T.shape).T


@kernel
def sleep_on(
    reduced: ReducedModels, memory: Memory, morning: Floats, counts: Floats, share: float
) -> None:
    """Move `counts` a `share` of the way to their slept values, and make them the new morning's.

    Where another rule has made a count fade below the morning's, the faded count is the prior.
    """
    for group in range(len(memory.group_start) - 1):
        slots = range(memory.group_start[group], memory.group_start[group + 1])
        reduced.size = 0
        for slot in slots:
            if memory.pinned[slot] < 0.0:
                reduced.prior[reduced.size] = max(min(morning[slot], counts[slot]), TINY)
                reduced.seen[reduced.size] = max(counts[slot] - morning[slot], 0.0)
                reduced.size += 1
        if reduced.size:
            average_prior(reduced)
        k = 0
        for slot in slots:
            if memory.pinned[slot] < 0.0:
                counts[slot] = (1.0 - share) * counts[slot] + share * (
                    reduced.seen[k] + reduced.result[k]
                )
                k += 1
    copy(morning, counts)


@entry
def _sleep_once(reduced: ReducedModels, memory: Memory, morning: Floats) -> None:
    sleep_on(reduced, memory, morning, memory.counts, 1.0)


class _Sleeper(Struct):
    reduced: ReducedModels
    morning: Floats
    has_morning: bool


@part
def _night(sleeper: _Sleeper, memory: Memory) -> None:
    if not sleeper.has_morning:
        copy(sleeper.morning, memory.prior)
        sleeper.has_morning = True
    sleep_on(sleeper.reduced, memory, sleeper.morning, memory.counts, 1.0)
