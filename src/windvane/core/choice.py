"""From the costs of options to the probabilities of actions."""

import math

from windvane._jit import Floats, inline, kernel
from windvane._jit.lanes import WIDTH, exp, largest, load, maximum, splat, store, total
from windvane._maths import fill, peak, safe_log
from windvane.core.state import Mind, at_step
from windvane.core.tables import E

TIE = 1e-9  # at infinite action precision, options this close to the best share the choice


@inline
def log_action_habit(mind: Mind, action: int) -> float:
    """ln sum_s q(s) E(action | s), or 0 if habits are not per state."""
    if len(mind.situation) == 0:
        return 0.0
    tables = mind.tables
    first = tables.start[tables.first_column[tables.first[E]]] + action
    habit = 0.0
    for column in range(len(mind.situation)):
        if mind.situation[column] > 0.0:
            habit += mind.situation[column] * tables.value[first + column * len(mind.action_score)]
    return safe_log(habit)


@inline
def weigh_actions(mind: Mind) -> None:
    """For planners whose options are the actions: ln q(u) = w ln E(u) - gamma G(u) + constant."""
    precision = at_step(mind.precision, mind.step)
    habit_weight = at_step(mind.habit_weight, mind.step)
    mind.options = len(mind.action_score)
    for action in range(len(mind.action_score)):
        habit = mind.log_habit[action] if len(mind.log_habit) else log_action_habit(mind, action)
        weight = habit_weight * habit - precision * mind.cost[action]
        mind.log_weight[action] = mind.action_score[action] = weight


@inline
def sharpen(gap: float, precision: float) -> float:
    """`precision` times how far a log probability lies below the largest."""
    if precision == math.inf:
        return 0.0 if gap > -TIE else -math.inf
    return precision * gap if gap > -math.inf else gap


@kernel
def pool(mind: Mind, scratch: Floats) -> None:
    """Sum the options' posterior by action: ln q(u) = ln sum_{pi takes u} q(pi).

    `scratch` is as long as `mind.log_weight`.
    """
    weights, score = mind.log_weight, mind.action_score
    bundles = (mind.options + WIDTH - 1) // WIDTH
    for option in range(mind.options, bundles * WIDTH):
        weights[option] = -math.inf
    lanes = splat(-math.inf)
    for bundle in range(bundles):
        lanes = maximum(lanes, load(weights, bundle))
    top = largest(lanes)
    fill(score, 0.0)
    each = mind.options // len(score)
    if mind.sorted_options and each % WIDTH == 0:
        for action in range(len(score)):
            shares = splat(0.0)
            for bundle in range(action * each // WIDTH, (action + 1) * each // WIDTH):
                shares += exp(load(weights, bundle) - top)
            score[action] = total(shares)
    else:
        for bundle in range(bundles):
            store(scratch, bundle, exp(load(weights, bundle) - top))
        for option in range(mind.options):
            score[mind.option_action[option]] += scratch[option]
    for action in range(len(score)):
        if score[action] > 1e-280:
            score[action] = math.log(score[action])
        else:
            score[action] = _pool_in_logs(mind, 0, mind.options, action, top, 1.0)
    mind.sharpened = False


@kernel
def _pool_in_logs(
    mind: Mind, first: int, end: int, action: int, top: float, precision: float
) -> float:
    """ln sum_{pi takes action} (q(pi) / q_top)^precision, however small that is."""
    best, mass = -math.inf, 0.0
    for option in range(first, end):
        if mind.log_weight[option] > -math.inf and mind.option_action[option] == action:
            weight = sharpen(mind.log_weight[option] - top, precision)
            if weight > best:
                best, mass = weight, mass * math.exp(best - weight) + 1.0
            elif weight > -math.inf:
                mass += math.exp(weight - best)
    return best + math.log(mass) if mass > 0.0 else -math.inf


@kernel
def pool_committed(mind: Mind) -> None:
    """As `pool`, for an agent that draws one policy from q(pi)^alpha and follows it.

    Drawing each action given the earlier ones is the same as drawing the policy once, and it
    lets a replay score the actions.
    """
    first, end = 0, mind.options  # all else is ruled out
    while first + 1 < end and mind.log_weight[first] == -math.inf:
        first += 1
    while first + 1 < end and mind.log_weight[end - 1] == -math.inf:
        end -= 1
    top = peak(mind.log_weight[first:end])
    for action in range(len(mind.action_score)):
        score = _pool_in_logs(mind, first, end, action, top, mind.action_precision)
        mind.action_score[action] = score
    mind.sharpened = True


@inline
def form_action_probabilities(mind: Mind) -> None:
    """P(u) = (1 - lapse) q(u)^alpha / Z + lapse / U, leaving ln q(u)^alpha in `action_score`."""
    score, probability = mind.action_score, mind.action_probability
    precision = 1.0 if mind.sharpened else mind.action_precision
    top, mass = peak(score), 0.0
    for action in range(len(score)):
        score[action] = sharpen(score[action] - top, precision)
        probability[action] = 1.0 if score[action] == 0.0 else math.exp(score[action])
        mass += probability[action]
    mind.normaliser = mass
    scale, floor = (1.0 - mind.lapse) / mass, mind.lapse / len(score)
    for action in range(len(score)):
        probability[action] = scale * probability[action] + floor


@inline
def log_probability(mind: Mind, action: int) -> float:
    """ln P(action), finite even where the probability itself underflows."""
    if mind.action_probability[action] > 1e-280:
        return math.log(mind.action_probability[action])
    return float(mind.action_score[action] - math.log(mind.normaliser))
