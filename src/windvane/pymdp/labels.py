"""What pymdp's `Distribution`s say about a model: its labels and its dependencies."""

from collections.abc import Mapping, Sequence
from typing import Any


def is_distribution(item: object) -> bool:
    """Whether this is one of pymdp's labelled arrays."""
    return all(hasattr(item, name) for name in ("event", "batch", "data"))


def items_of(given: Any) -> list[Any]:
    """The tables in a list, an object array, an attribute of `compile_model`, or on their own."""
    several = isinstance(given, list | tuple) or getattr(given, "dtype", None) == "object"
    return list(getattr(given, "distributions", given if several else [given]))


def read_labels(A: object, B: object) -> dict[str, Any]:
    """Arguments of `Model`, and each factor's `controls` by name, as far as the tables tell."""
    likelihoods, transitions = items_of(A), items_of(B)
    outcomes, states = _events(likelihoods), _events(transitions)
    found: dict[str, Any] = {"outcomes": _undotted(outcomes), "states": _undotted(states)}
    if states is None:
        return found
    factors = list(states)

    def parents(table: Any) -> list[int]:
        return [factors.index(name) for name in table.batch if name in states]

    if outcomes and all(table.batch and set(table.batch) <= set(states) for table in likelihoods):
        found["A_dependencies"] = [parents(table) for table in likelihoods]
    if all(f in parents(table) for f, table in enumerate(transitions)):
        found["B_dependencies"] = [parents(table) for table in transitions]
        found["controls"] = [
            {name: labels for name, labels in table.batch.items() if name not in states}
            for table in transitions
        ]
    return found


def _events(tables: Sequence[Any]) -> dict[Any, Any] | None:
    if not all(is_distribution(table) and len(table.event) == 1 for table in tables):
        return None
    events = {name: labels for table in tables for name, labels in table.event.items()}
    return events if len(events) == len(tables) else None


def _undotted(labels: Mapping[Any, Any] | None) -> dict[str, Any] | None:
    """Dots belong to the names of parameters."""
    return None if labels is None else {str(k).replace(".", "_"): v for k, v in labels.items()}
