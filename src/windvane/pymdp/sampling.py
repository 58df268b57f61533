"""pymdp's two ways from the posterior over policies to an action."""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Part, Struct, call, inline, kernel, part
from windvane._maths import copy, fill, peak, softmax
from windvane.core import Builder, Decision
from windvane.core.choice import is_barred
from windvane.pymdp.logs import guarded_log

ROUNDING = 1e-12  # in ln q: what only rounding keeps from being a tie
LEGACY_TIE = 1e-8  # in q


class _Sampling(Struct):
    plan: Part
    legacy: bool
    posterior: Floats  # [option]
    mass: Floats  # [action]
    marginals: Floats2  # [factor, its action]


def sample_as_pymdp(builder: Builder, mode: str, legacy: bool) -> None:
    """Follow the builder's plan with a `sampling_mode`."""
    decision, actions = builder.decision, builder.model.actions
    sampling = _Sampling(
        plan=builder.plan,
        legacy=legacy,
        posterior=np.zeros(len(decision.cost)),
        mass=np.zeros(len(decision.action_score)),
        marginals=np.zeros((len(actions), max(map(len, actions)))),
    )
    builder.sharpens = True
    builder.plan = (_draw_policy if mode == "full" else _draw_factors).bind(sampling)


@inline
def _find_posterior(sampling: _Sampling, decision: Decision) -> None:
    copy(sampling.posterior[: decision.options], decision.log_weight[: decision.options])
    softmax(sampling.posterior[: decision.options])


@part
def _draw_policy(sampling: _Sampling, decision: Decision) -> None:
    """P(u) ~ sum of q(pi)^alpha over the policies that start with u."""
    call(sampling.plan, decision)
    alpha, score, weights = (
        decision.parameters.action_precision,
        decision.action_score,
        decision.log_weight,
    )
    top = peak(weights[: decision.options])
    if top == -math.inf:
        return
    decision.sharpened = True
    fill(score, -math.inf)
    if alpha == math.inf and not sampling.legacy:
        option = 0
        while weights[option] < top - ROUNDING:
            option += 1
        score[decision.option_action[option]] = 0.0
        return
    _find_posterior(sampling, decision)
    logs, best = sampling.posterior, peak(sampling.posterior[: decision.options])
    for option in range(decision.options):
        if weights[option] == -math.inf:
            logs[option] = -math.inf
        elif alpha == math.inf:
            logs[option] = 0.0 if logs[option] >= best - LEGACY_TIE else -math.inf
        else:
            logs[option] = alpha * guarded_log(logs[option], sampling.legacy)
    _pool(sampling, decision)


@kernel
def _pool(sampling: _Sampling, decision: Decision) -> None:
    logs, score = sampling.posterior, decision.action_score
    fill(sampling.mass, 0.0)
    for option in range(decision.options):
        action = decision.option_action[option]
        score[action] = max(score[action], logs[option])
    for option in range(decision.options):
        if logs[option] > -math.inf:
            action = decision.option_action[option]
            sampling.mass[action] += math.exp(logs[option] - score[action])
    for action in range(len(score)):
        if sampling.mass[action] > 0.0:
            score[action] += math.log(sampling.mass[action])


@part
def _draw_factors(sampling: _Sampling, decision: Decision) -> None:
    """P(u) ~ prod_f q(u_f)^alpha, over the joint actions that are available."""
    call(sampling.plan, decision)
    score, parts, marginals = (
        decision.action_score,
        decision.tables.joint_actions,
        sampling.marginals,
    )
    if peak(score) == -math.inf:
        return
    copy(sampling.mass, score)
    softmax(sampling.mass)
    for factor in range(len(marginals)):
        fill(marginals[factor], 0.0)
        for action in range(len(score)):
            marginals[factor, parts[action, factor]] += sampling.mass[action]
    certain = decision.parameters.action_precision == math.inf
    for factor in range(len(marginals)):
        marginal, best = marginals[factor], peak(marginals[factor])
        for i in range(len(marginal)):
            tied = certain and sampling.legacy and marginal[i] >= best - LEGACY_TIE
            marginal[i] = guarded_log(best if tied else marginal[i], sampling.legacy)
    for action in range(len(score)):
        score[action] = -math.inf if is_barred(decision, action) else 0.0
        for factor in range(len(marginals)):
            score[action] += marginals[factor, parts[action, factor]]
    if certain and not sampling.legacy:
        least, action = peak(score) - ROUNDING, 0
        while score[action] < least:
            action += 1
        fill(score, -math.inf)
        score[action] = 0.0
