"""From the costs of options to the probabilities of actions."""

import math

from windvane._jit import Floats, Read, in_lockstep, inline, kernel, part
from windvane._jit.lanes import WIDTH, exp, largest, load, maximum, splat, store
from windvane._jit.lanes import total as lane_total
from windvane._maths import copy, exp_of_gap, fill, peak, safe_log, total
from windvane.core.state import Decision, at_step, precision_at
from windvane.core.tables import E, Tables

TIE = 1e-9  # at infinite action precision, options this close to the best share the choice


@inline
def log_action_habit(decision: Decision, action: int) -> float:
    """ln sum_s q(s) E(action | s), or 0 if habits are not per state."""
    if len(decision.habit_states) == 0:
        return 0.0
    tables = decision.tables
    first = tables.start[tables.first_column[tables.first[E]]] + action
    habit = 0.0
    for column in range(len(decision.habit_states)):
        if decision.habit_states[column] > 0.0:
            habit += (
                decision.habit_states[column]
                * tables.value[first + column * len(decision.action_score)]
            )
    return safe_log(habit)


@inline
def is_barred(decision: Decision, action: int) -> bool:
    """Whether an action may not be taken now."""
    return bool(decision.restricted and decision.available[action] == 0.0)


@inline
def drop_unavailable(decision: Decision) -> None:
    """Leave unscored each option whose next action may not be taken."""
    for option in range(decision.options if decision.restricted else 0):
        if is_barred(decision, decision.option_action[option]):
            decision.cost[option], decision.log_weight[option] = math.inf, -math.inf


@inline
def weigh_actions(decision: Decision) -> None:
    """For planners whose options are the actions: ln q(u) = w ln E(u) - gamma G(u) + constant."""
    step, log_habit = decision.evidence.step, decision.tables.log_habit
    precision = precision_at(decision.parameters, step)
    habit_weight = at_step(decision.parameters.habit_weight, step)
    decision.options = len(decision.action_score)
    for action in range(decision.options):
        habit = log_habit[action] if len(log_habit) else log_action_habit(decision, action)
        decision.log_weight[action] = habit_weight * habit - precision * decision.cost[action]
    drop_unavailable(decision)
    copy(decision.action_score, decision.log_weight)


@in_lockstep
@part
def clear_bias(_: Read[Tables], decision: Decision) -> None:
    """Make ready for the habits' terms."""
    fill(decision.bias, 0.0)


@in_lockstep
@part
def add_bias(_: Read[Tables], decision: Decision) -> None:
    """Multiply each option's posterior by exp(bias) of its next action."""
    for option in range(decision.options):
        decision.log_weight[option] += decision.bias[decision.option_action[option]]
    for action in range(len(decision.bias)):
        decision.action_score[action] += decision.bias[action]


@inline
def sharpen(gap: float, precision: float) -> float:
    """`precision` times how far a log probability lies below the largest."""
    if precision == math.inf:
        return 0.0 if gap > -TIE else -math.inf
    return precision * gap if gap > -math.inf else gap


@kernel
def pool(decision: Decision, scratch: Floats) -> None:
    """Sum the options' posterior by action: ln q(u) = ln sum_{pi takes u} q(pi).

    `scratch` is as long as `decision.log_weight`.
    """
    drop_unavailable(decision)
    weights, score = decision.log_weight, decision.action_score
    bundles = (decision.options + WIDTH - 1) // WIDTH
    for option in range(decision.options, bundles * WIDTH):
        weights[option] = -math.inf
    lanes = splat(-math.inf)
    for bundle in range(bundles):
        lanes = maximum(lanes, load(weights, bundle))
    top = max(largest(lanes), -1e300)
    fill(score, 0.0)
    each = decision.options // len(score)
    if decision.sorted_options and each % WIDTH == 0:
        for action in range(len(score)):
            shares = splat(0.0)
            for bundle in range(action * each // WIDTH, (action + 1) * each // WIDTH):
                shares += exp(load(weights, bundle) - top)
            score[action] = lane_total(shares)
    else:
        for bundle in range(bundles):
            store(scratch, bundle, exp(load(weights, bundle) - top))
        if decision.sorted_options:
            for action in range(len(score)):
                score[action] = total(scratch[action * each : (action + 1) * each])
        else:
            for option in range(decision.options):
                score[decision.option_action[option]] += scratch[option]
    for action in range(len(score)):
        if score[action] > 1e-280:
            score[action] = math.log(score[action])
        else:
            score[action] = _pool_in_logs(decision, 0, decision.options, action, top, 1.0)
    decision.sharpened = False


@kernel
def _pool_in_logs(
    decision: Decision, first: int, end: int, action: int, top: float, precision: float
) -> float:
    """ln sum_{pi takes action} (q(pi) / q_top)^precision, however small that is."""
    best, mass = -math.inf, 0.0
    for option in range(first, end):
        if decision.log_weight[option] > -math.inf and decision.option_action[option] == action:
            weight = sharpen(decision.log_weight[option] - top, precision)
            if weight > best:
                best, mass = weight, mass * math.exp(best - weight) + 1.0
            elif weight > -math.inf:
                mass += math.exp(weight - best)
    return best + math.log(mass) if mass > 0.0 else -math.inf


@kernel
def pool_committed(decision: Decision) -> None:
    """As `pool`, for an agent that draws one policy from q(pi)^alpha and follows it.

    Drawing each action given the earlier ones is the same as drawing the policy once, and it
    lets a replay score the actions.
    """
    drop_unavailable(decision)
    first, end = 0, decision.options  # all else is ruled out
    while first + 1 < end and decision.log_weight[first] == -math.inf:
        first += 1
    while first + 1 < end and decision.log_weight[end - 1] == -math.inf:
        end -= 1
    top = peak(decision.log_weight[first:end])
    for action in range(len(decision.action_score)):
        score = _pool_in_logs(
            decision, first, end, action, top, decision.parameters.action_precision
        )
        decision.action_score[action] = score
    decision.sharpened = True


@inline
def form_action_probabilities(decision: Decision) -> None:
    """P(u) = (1 - lapse) q(u)^alpha / Z + lapse / U, over the U actions that are available.

    It leaves ln q(u)^alpha in `action_score`. Where no option takes any of them, they are equal.
    """
    score, probability = decision.action_score, decision.action_probability
    precision = 1.0 if decision.sharpened else decision.parameters.action_precision
    top, mass, choices, lapse = peak(score), 0.0, 0, decision.parameters.lapse
    for action in range(len(score)):
        if is_barred(decision, action):
            score[action] = -math.inf
        else:
            score[action] = sharpen(score[action] - top, precision) if top > -math.inf else 0.0
            choices += 1
        probability[action] = exp_of_gap(score[action])
        mass += probability[action]
    decision.normaliser = mass
    scale, floor = (1.0 - lapse) / mass, lapse / choices
    for action in range(len(score)):
        if not is_barred(decision, action):
            probability[action] = scale * probability[action] + floor


@inline
def log_probability(decision: Decision, action: int) -> float:
    """ln P(action), finite even where the probability itself underflows."""
    if decision.action_probability[action] > 1e-280:
        return math.log(decision.action_probability[action])
    return float(decision.action_score[action] - math.log(decision.normaliser))
