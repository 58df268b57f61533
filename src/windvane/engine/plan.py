"""What an agent weighed at one step, as its user sees it."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from windvane._settings import count
from windvane.engine.build import Runtime
from windvane.engine.record import named_terms

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MAX_MOVES = 8  # that a policy's name spells out in a notebook
_COLUMNS = (
    "expected_free_energy", "utility", "information_gain", "novelty", "risk", "ambiguity",
    "free_energy",
)  # fmt: skip
Labels = dict[int, tuple[str, ...]]  # of the actions, by controlled factor


@dataclass(frozen=True, eq=False)
class Plan:
    """The policies that an agent weighed. Terms are summed over a policy's remaining moves.

        expected_free_energy = -(utility + information_gain + novelty) = risk + ambiguity - novelty

    Information gain and novelty are already times their weights. A policy that was not scored has
    probability 0 and infinite expected free energy.

    Attributes:
        policies: `[policy, step, factor]`.
        probabilities: `[policy]`, before any sharpening by action precision.
        expected_free_energy: `[policy]`: G, which is a cost.
        utility, information_gain, novelty, risk, ambiguity: `[policy]`: its terms, as above.
        action_probabilities: `[joint action]`, from which the next action is drawn.
        free_energy: `[policy]`: F, under message passing. None under a filter.
    """

    policies: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    expected_free_energy: NDArray[np.float64]
    utility: NDArray[np.float64]
    information_gain: NDArray[np.float64]
    novelty: NDArray[np.float64]
    risk: NDArray[np.float64]
    ambiguity: NDArray[np.float64]
    action_probabilities: NDArray[np.float64]
    free_energy: NDArray[np.float64] | None = None
    _labels: ClassVar[Labels | None] = None  # an instance's own, but no field

    def to_frame(self) -> "pd.DataFrame":
        """A row for each policy, the most probable first, named by the labels of its moves.

        The index is the policy's place in the arrays.
        """
        return self._table(len(self.policies), self.policies.shape[1])

    def plot(self, most: int = 12) -> "Figure":
        """The terms and the probabilities of the `most` probable policies."""
        from windvane.engine.figures import plan_figure

        return plan_figure(self._table(count(1, 200)("most", most), MAX_MOVES), len(self.policies))

    def _repr_html_(self) -> str:
        import pandas as pd

        from windvane._html import MOST
        from windvane.engine.display import plan_html

        labels = self._labels and list(map("+".join, itertools.product(*self._labels.values())))
        chances = pd.Series(self.action_probabilities, labels or None, name="probability")
        return plan_html(self._table(MOST, MAX_MOVES), len(self.policies), chances)

    def _table(self, most: int, moves: int) -> "pd.DataFrame":
        import pandas as pd

        best = np.lexsort((self.expected_free_energy, -self.probabilities))[:most]

        def named(move: NDArray[np.int64]) -> str:
            if self._labels is None:
                return "+".join(map(str, move))
            return "+".join(labels[move[f]] for f, labels in self._labels.items()) or "0"

        cut = ", …" * (self.policies.shape[1] > moves)
        names = [", ".join(map(named, policy[:moves])) + cut for policy in self.policies[best]]
        table = pd.DataFrame({"policy": names, "probability": self.probabilities[best]}, best)
        for name in _COLUMNS:
            if getattr(self, name) is not None:
                table[name] = getattr(self, name)[best].round(12) + 0.0  # no rounding error, no -0
        return table


def read_plan(runtime: Runtime) -> Plan:
    """The last plan, which must have been explained."""
    builder, listed = runtime.builder, runtime.policies
    decision, evidence = builder.decision, builder.evidence
    options = decision.options
    actions = np.arange(options)[:, None]
    if listed:
        actions = listed.actions[:: len(listed.actions) // options]
        if listed.replan and evidence.moves:
            actions = actions[:, : evidence.moves - evidence.step]
    cost, weights = decision.cost[:options].copy(), decision.log_weight[:options]
    weights = np.exp(weights - weights.max(initial=-1e300))
    plan = Plan(
        policies=builder.model._joint_actions[actions],
        probabilities=weights / max(weights.sum(), 1.0),
        expected_free_energy=cost,
        action_probabilities=decision.action_probability.copy(),
        free_energy=None if builder.free_energies is None else builder.free_energies.copy(),
        **named_terms(np.where(cost < np.inf, decision.terms[:, :options], 0.0)),
    )
    plan.__dict__["_labels"] = {
        f: builder.model.actions[f].labels for f in builder.model.controlled
    }
    return plan
