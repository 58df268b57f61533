"""A model from pymdp's arrays or `Distribution`s."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from windvane.engine.notices import warn
from windvane.errors import Error, shown
from windvane.model import Counts, Model
from windvane.model.entries import numeric
from windvane.pymdp.controls import Controls
from windvane.pymdp.labels import is_distribution, items_of, read_labels

# An array for each modality or factor, or one alone. A `Distribution` counts as an array.
Arrays = ArrayLike | Iterable[ArrayLike | None]
Dependencies = Sequence[Sequence[int]] | None
_OF_ENVIRONMENT = ("A", "B", "D", "A_dependencies", "B_dependencies")


class Environment(Protocol):
    """One of pymdp's environments, which holds the tables that it follows."""

    A: Arrays
    B: Arrays
    D: Arrays


def model(
    A: Arrays | Mapping[str, object] | Environment,
    B: Arrays | None = None,
    C: Arrays | None = None,
    D: Arrays | None = None,
    E: ArrayLike | None = None,
    *,
    pA: Arrays | None = None,
    pB: Arrays | None = None,
    pD: Arrays | None = None,
    A_dependencies: Dependencies = None,
    B_dependencies: Dependencies = None,
    control_fac_idx: Sequence[int] | None = None,
    legacy: bool = False,
    B_action_dependencies: Dependencies = None,
    num_controls: Sequence[int] | None = None,
    H: Arrays | None = None,
    grow_zeros: bool | None = None,
) -> Model:
    """A model from pymdp's lists, object arrays or single arrays, without a batch axis.

    The arguments are those of pymdp's agent. `Distribution`s bring their labels and dependencies,
    and the result of `compile_model`, or a `PymdpEnv`, may be given whole. Where counts `pA`, `pB`
    or `pD` are given they replace the probabilities, and are learned.

    Args:
        legacy: Follow `pymdp.legacy`, in which a C with two axes is `[outcome, step]`. Otherwise it
            is `[step, outcome]`. Either way it fixes the trial's length at that many moves.
        B_action_dependencies: Per factor, the controls on the last axes of its B. They become one
            axis of actions, and only the joint actions that the controls can give are `available`.
        H: Goal states belong to the planner, `Policies(goals=H)`. Any that are set give a warning.
        grow_zeros: Whether counts of 0 can be learned, as they could up to pymdp 1.0.4. By default
            they can, unless `legacy` is set.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    if hasattr(A, "policies"):
        raise Error("This is a pymdp agent. For its model, write windvane.pymdp.agent(it).model.")
    if not isinstance(A, Mapping) and all(hasattr(A, name) for name in _OF_ENVIRONMENT):
        A = {name: getattr(A, name) for name in _OF_ENVIRONMENT}
    if isinstance(A, Mapping) and "B" in A and not hasattr(A, "distributions"):
        del given["A"]
        return model(**{**A, **given})
    if B is None and pB is None:
        raise Error(f"Give A and B, or the result of compile_model, not just {shown(A)}.")
    if any(goals is not None and np.ptp(goals) for goals in arrays(H, "H") or ()):
        warn("A model holds no goal states. To use H, plan with windvane.pymdp.Policies(goals=H).")
    tables = {"A": A, "B": B, "C": C, "D": D, "pA": pA, "pB": pB, "pD": pD}
    tables = {name: arrays(table, name) for name, table in tables.items()}
    if _has_batch_axis(tables):
        raise Error(
            "A and B start with a batch axis, as a pymdp agent's own do. Give one member's, such "
            "as [a[0] for a in A], or give the agent to windvane.pymdp.agent."
        )
    return assemble(
        tables,
        None if E is None else numeric(plain(E), "E"),
        read_labels(A, B),
        A_dependencies=A_dependencies,
        B_dependencies=B_dependencies,
        controlled=control_fac_idx,
        action_dependencies=B_action_dependencies,
        num_controls=num_controls,
        legacy=legacy,
        grow_zeros=not legacy if grow_zeros is None else grow_zeros,
    )


def assemble(
    tables: dict[str, Any],
    E: Any,
    labels: Mapping[str, Any],
    *,
    A_dependencies: Dependencies,
    B_dependencies: Dependencies,
    controlled: Sequence[int] | None,
    action_dependencies: Dependencies,
    num_controls: Sequence[int] | None,
    legacy: bool,
    grow_zeros: bool,
) -> Model:
    """The model of lists of plain arrays, by pymdp's names, and what `read_labels` found."""
    A_dependencies = labels.get("A_dependencies") if A_dependencies is None else A_dependencies
    B_dependencies = labels.get("B_dependencies") if B_dependencies is None else B_dependencies
    named, available = labels.get("controls", ()), None
    if action_dependencies is None and any(len(controls_of) > 1 for controls_of in named):
        sizes = {name: len(values) for controls_of in named for name, values in controls_of.items()}
        action_dependencies = [
            [list(sizes).index(name) for name in controls_of] for controls_of in named
        ]
        num_controls = list(sizes.values())
    if action_dependencies is not None:
        controls = Controls(action_dependencies, num_controls, len(tables["B"] or tables["pB"]))
        parents = [len(each) for each in B_dependencies or ()] + [1] * len(controls.of_factor)
        tables = tables | {
            name: [controls.flatten(array, name, f, parents[f]) for f, array in enumerate(given)]
            for name in ("B", "pB")
            if (given := tables[name]) and len(given) == len(controls.of_factor)
        }
        available = controls.existing(controlled)
    actions = {
        factor: ["+".join(map(str, values)) for values in itertools.product(*controls_of.values())]
        for factor, controls_of in zip(labels.get("states") or (), named, strict=False)
        if controls_of
    }
    built = Model(
        _learned("A", tables, grow_zeros),
        _learned("B", tables, grow_zeros),
        tables["C"] and [_by_time(each, legacy) for each in tables["C"]],
        _learned("D", tables, grow_zeros),
        E,
        A_dependencies=A_dependencies,
        B_dependencies=B_dependencies,
        controlled=controlled,
        states=labels.get("states"),
        outcomes=labels.get("outcomes"),
        actions=actions or None,
        available=available,
    )
    found = [len(axis) for axis in built.actions]
    if action_dependencies is None and num_controls is not None and list(num_controls) != found:
        raise Error(
            f"num_controls is {shown(num_controls)}, but B has {found} actions. If controls are "
            "not tied to factors, give B_action_dependencies too."
        )
    return built


def arrays(given: object, name: str) -> list[Any] | None:
    """One array of floats, or None, for each modality or factor."""
    if given is None:
        return None
    return [
        None if each is None else numeric(plain(each), f"{name}[{i}]")
        for i, each in enumerate(items_of(given))
    ]


def plain(array: Any) -> Any:
    """The numbers in a `Distribution` or in one of JAX's sparse arrays."""
    array = array.data if is_distribution(array) else array
    return array.todense() if type(array).__module__.startswith("jax.experimental") else array


def _has_batch_axis(tables: Mapping[str, Any]) -> bool:
    """Whether distributions lie along the second axis, and B's could not lie along the first."""
    A, B = ([each for each in tables[name] or () if each is not None] for name in "AB")
    return (
        all(each.ndim > 2 and np.allclose(each.sum(axis=1), 1) for each in A + B)
        and len({len(each) for each in A + B}) == 1
        and any(len(each) not in each.shape[1:] or not np.allclose(each.sum(0), 1) for each in B)
        and not (tables["pA"] or tables["pB"])
    )


def _learned(name: str, given: Mapping[str, Any], grow_zeros: bool) -> Any:
    tables, counts = given[name], given[f"p{name}"]
    if counts is None:
        return tables
    tables = tables or [None] * len(counts)
    if len(tables) != len(counts):
        raise Error(f"{name} has {len(tables)} arrays, but p{name} has {len(counts)}.")
    for i, (table, prior) in enumerate(zip(tables, counts, strict=True)):
        if table is None or prior is None:
            continue
        if table.shape != prior.shape:
            raise Error(f"{name}[{i}] has shape {table.shape}, but p{name}[{i}] {prior.shape}.")
        if not np.allclose(table * prior.sum(axis=0), prior, rtol=1e-3, atol=1e-6):
            warn(f"{name}[{i}] is not the mean of p{name}[{i}]. The agent believes the counts.")
    return [
        table if prior is None else Counts(prior, support=True if grow_zeros else None)
        for table, prior in zip(tables, counts, strict=True)
    ]


def _by_time(preferences: Any, legacy: bool) -> Any:
    if preferences is None or preferences.ndim != 2:
        return preferences
    steps = preferences if legacy else preferences.T
    return np.column_stack([np.zeros(len(steps)), steps])  # the first outcome is not planned
