"""Why an agent chose as it did, in its model's labels."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windvane._html import MOST, frame_html, paragraph
from windvane._jit import Floats, Floats2
from windvane._settings import count
from windvane.core import Builder
from windvane.core.tables import A, B, E
from windvane.engine.build import Runtime
from windvane.engine.drivers.stepping import NO_SEED, command
from windvane.engine.labelled import beliefs_of
from windvane.engine.plan import Plan, read_plan
from windvane.engine.step import SUMMARISE
from windvane.errors import Error
from windvane.inference.exact.joint import build_joint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LIKELIEST = 4  # states or outcomes that the text names
_MOST_ACTIONS = 8  # in the text
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """One decision. Print it for a summary in words.

    An action's terms are in nats, and more is better. Only their differences between actions count.
    Where several policies start with an action, each term is their mean, weighted by probability.

    * `preference`, `information` and `novelty` are the plan's `utility`, `information_gain` and
      `novelty`, so they sum to minus the expected free energy, -G.
    * `precision` is what a precision gamma other than 1 adds to that: (gamma - 1)(-G).
    * `habit` is w ln E, with any of the agent's other `habits`.
    * `evidence` is -F: how well the policies fit what was seen. Only message passing has it.
    * `options` is the entropy over the action's policies: two good ones count for more than one.

    Their `total` is ln q(action) plus a constant. `probability` is what the action was drawn with:
    softmax(`action_precision` x total), mixed with any `lapse`. A planner that commits to a policy
    sharpens the policies instead. An action that was not weighed has NaN for its terms.

    Attributes:
        action: The label of the action that was taken, or None if the agent had only planned.
        step: How many moves it had made in the trial.
        beliefs: By factor: the probability of each state.
        predictions: By modality, `[action, outcome]`: what was expected straight after each action.
        plan: The policies, as `Agent.plan` gives them.
    """

    action: str | None
    step: int
    beliefs: Mapping[str, "pd.Series[float]"]
    predictions: Mapping[str, pd.DataFrame]
    plan: Plan
    _terms: pd.DataFrame
    _choice: str  # how totals became probabilities

    def to_frame(self) -> pd.DataFrame:
        """A row for each action, with its terms, their `total` and its `probability`."""
        return self._terms.copy()

    def plot(self, most: int = 8) -> "Figure":
        """The beliefs, and the terms and the probabilities of the `most` probable actions."""
        from windvane.engine.figures import explanation_figure

        terms = self._shown(count(1, 200)("most", most))
        return explanation_figure(self._verdict(), self.beliefs, terms, self.action)

    def __repr__(self) -> str:
        terms = self._shown(_MOST_ACTIONS)
        lines = [self._verdict(), "", "It believed"]
        lines += [f"  {name}: {_likeliest(belief)}" for name, belief in self.beliefs.items()]
        for action in terms.index:
            lines.append(f"After {action} it expected")
            lines += [f"  {n}: {_likeliest(p.loc[action])}" for n, p in self.predictions.items()]
        table = (terms.round(3) + 0.0).rename_axis(None).to_string(float_format="{:.3f}".format)
        some = f" These are the {len(terms)} likeliest of {len(self._terms):,} actions."
        return "\n".join([*lines, "", table, self._choice + some * (len(terms) < len(self._terms))])

    def _repr_html_(self) -> str:
        terms = self._shown(MOST)
        expected = {
            f"expected {name}": [_likeliest(table.loc[action]) for action in terms.index]
            for name, table in self.predictions.items()
        }
        believed = pd.Series({name: _likeliest(belief) for name, belief in self.beliefs.items()})
        return "".join([
            paragraph(self._verdict()),
            frame_html(believed.to_frame("believed")),
            frame_html((terms.round(9) + 0.0).assign(**expected)),
            paragraph(self._choice),
        ])  # fmt: skip

    def _shown(self, most: int) -> pd.DataFrame:
        """The action taken and the likeliest others, without terms that are 0 for all."""
        ranked = self._terms.sort_values(["probability", "total"], ascending=False, kind="stable")
        ranked = ranked.iloc[np.argsort(ranked.index != self.action, kind="stable")[:most]]
        matters = (ranked.abs() > _ROUNDING).any()
        return ranked.loc[:, matters | ranked.columns.isin(["preference", "total", "probability"])]

    def _verdict(self) -> str:
        terms = self._shown(2)
        action, chance = terms.index[0], terms["probability"].iloc[0]
        verb = "favours" if self.action is None else "took"
        opening = f"The agent {verb} {action}, which had probability {chance:.3g}."
        if len(terms) < 2 or terms["total"].isna().any():
            return opening
        gaps, other = (terms.iloc[0] - terms.iloc[1]).drop("probability"), terms.index[1]
        if abs(lead := gaps.pop("total")) < _ROUNDING:
            return f"{opening} It was level with {other}."
        reason = (gaps * np.sign(lead)).idxmax()
        return (
            f"{opening} It was {abs(lead):.3g} {'ahead of' if lead > 0 else 'behind'} {other}, "
            f"above all by {reason} ({gaps[reason]:+.3g})."
        )


def _likeliest(chances: "pd.Series[float]") -> str:
    if len(chances) > _LIKELIEST and np.ptp(chances) < _ROUNDING:
        return f"all {len(chances):,} alike"
    top = chances.round(9).nlargest(_LIKELIEST)
    return ", ".join(f"{label} ({p:.0%})" for label, p in top.items() if p >= min(0.005, top.max()))


def read_explanation(runtime: Runtime, action: int) -> Explanation:
    """The decision that has just been made with its terms, and not yet acted on."""
    if getattr(getattr(runtime, "compiled", None), "idle", False):
        raise Error("That move was a pause between two lower trials, so nothing was decided.")
    builder, plan = runtime.builder, read_plan(runtime)
    command(runtime.handle, SUMMARISE, -1, NO_SEED)
    axis, parameters = builder.model._joint_action_axis(), builder.decision.parameters
    actions = pd.Index(axis.labels, name="action")
    terms = pd.DataFrame(_action_terms(builder, plan), actions)
    terms["total"] = terms.sum(axis=1, min_count=1)
    terms["probability"] = plan.action_probabilities
    predictions = {
        modality.name: pd.DataFrame(chances, actions, pd.Index(modality.labels, name=modality.name))
        for modality, chances in zip(builder.model.modalities, _predictions(builder), strict=True)
    }
    choice = f"Probabilities are softmax({parameters.action_precision:g} x total)"
    if builder.decision.sharpened:
        choice = f"The planner applies action precision {parameters.action_precision:g} itself"
    choice += f", with a lapse of {parameters.lapse:g}" * bool(parameters.lapse)
    return Explanation(
        action=axis.labels[action] if action >= 0 else None,
        step=builder.evidence.step,
        beliefs=beliefs_of(builder.model, builder.belief.marginals),
        predictions=predictions,
        plan=plan,
        _terms=terms,
        _choice=f"{choice}.",
    )


def _action_terms(builder: Builder, plan: Plan) -> dict[str, Floats]:
    """With r = q(policy | u): ln sum_{policy takes u} exp(weight) = E_r[weight] + H[r]."""
    decision, step = builder.decision, builder.evidence.step
    actions, scored = len(decision.action_score), decision.log_weight[: decision.options] > -np.inf
    weight = decision.log_weight[: decision.options][scored]
    taken = decision.option_action[: decision.options][scored].astype(np.int64)
    value = -np.nan_to_num(plan.expected_free_energy[scored])  # NaN where habit alone decided
    terms = {
        "preference": plan.utility[scored],
        "information": plan.information_gain[scored],
        "novelty": plan.novelty[scored],
    }
    if plan.free_energy is None:
        precisions = decision.parameters.precision
        gamma = precisions[min(step, len(precisions) - 1)] * decision.parameters.precision_scale
        terms |= {"habit": weight - gamma * value, "precision": (gamma - 1) * value}
    else:  # where the scheme may have inferred gamma
        habit, evidence = _habits(builder)[scored], -plan.free_energy[scored]
        precision = weight - habit - evidence - value
        terms |= {"habit": habit, "precision": precision, "evidence": evidence}
    best = np.full(actions, -np.inf)
    np.maximum.at(best, taken, weight)
    gaps = weight - best[taken]
    terms["options"] = np.log(np.bincount(taken, np.exp(gaps))[taken]) - gaps
    shares = np.exp(-terms["options"])
    return {
        name: np.where(best > -np.inf, np.bincount(taken, shares * term, actions), np.nan)
        for name, term in terms.items()
    }


def _habits(builder: Builder) -> Floats:
    """`[option]`: w ln E, and the terms of the habits beside E."""
    decision, packed = builder.decision, builder.packed
    taken, weights = decision.option_action[: decision.options], decision.parameters.habit_weight
    logs = packed.log_habit[: decision.options] if len(packed.log_habit) else np.zeros(len(taken))
    if len(decision.habit_states):
        habits = _values(builder, packed.first[E]).reshape(len(decision.habit_states), -1)
        logs = np.log(np.maximum(decision.habit_states @ habits, 1e-300))[taken]
    weight = weights[min(builder.evidence.step, len(weights) - 1)]
    return weight * logs + (decision.bias[taken] if builder.biases else 0.0)


def _values(builder: Builder, table: int) -> Floats:
    """A table's entries as they are now."""
    first = builder.packed.start[builder.packed.first_column[table]]
    return builder.packed.value[first : first + len(builder.tables[table].row)]


def _predictions(builder: Builder) -> list[Floats2]:
    """By modality, `[action, outcome]`: sum_s' A(o | s') sum_s B(s' | s, action) q(s)."""
    model, belief = builder.model, builder.belief
    found = [np.zeros((len(model._joint_actions), len(axis))) for axis in model.modalities]
    columns_of = functools.cache(model._columns_of)

    def mixed(position: int, columns: Floats, action: int = 0, actions: int = 1) -> Floats:
        table = builder.tables[position]
        column, slice_ = np.divmod(table.column, actions)
        weights = _values(builder, position) * columns[column] * (slice_ == action)
        return _sums(table.row, weights, table.shape[0])

    def product(marginals: list[Floats], factors: tuple[int, ...]) -> Floats:
        return np.ravel(math.prod(np.ix_(*(marginals[f] for f in factors)), start=np.ones(1)))

    for action, by_factor in enumerate(model._joint_actions):
        if builder.factorised:
            now = np.split(belief.marginals[:-1], builder.packed.marginal_start[1:-1])
            then = [
                mixed(builder.packed.first[B] + f, product(now, parents), by_factor[f], len(axis))
                for f, (parents, axis) in enumerate(
                    zip(model.B_dependencies, model.actions, strict=True)
                )
            ]
            columns = [product(then, parents) for parents in model.A_dependencies]
        else:
            states = _next_states(builder, belief.history[builder.evidence.row], action)
            columns = [_sums(columns_of(each), states) for each in model.A_dependencies]
        for m, chances in enumerate(found):
            chances[action] = mixed(builder.packed.first[A] + m, columns[m])
    return found


def _sums(places: NDArray[np.integer], weights: Floats, size: int = 0) -> Floats:
    return np.asarray(np.bincount(places, weights, size), np.float64)


def _next_states(builder: Builder, belief: Floats, action: int) -> Floats:
    joint = builder.shared(build_joint)
    move = np.repeat(np.arange(len(joint.transition_start) - 1), np.diff(joint.transition_start))
    state, taken = np.divmod(move, joint.actions)
    weights = joint.transition * belief[state] * (taken == action)
    return _sums(joint.next_state, weights, joint.states)
