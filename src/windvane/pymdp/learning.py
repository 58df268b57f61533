"""The experience that pymdp learns from."""

from collections.abc import Callable

import numpy as np

from windvane._jit import Floats, Part, Struct, kernel, part
from windvane._maths import copy, fill
from windvane.core import BY_STEP, BY_TRIAL, Builder, Learning
from windvane.core.tables import B
from windvane.errors import Error
from windvane.inference.mean_field.filter import Filter, predict_marginals, smooth_chains
from windvane.inference.mean_field.marginals import columns_under, credit_move, credit_outcomes


class _Smoother(Struct):
    filter: Filter
    window: int  # 0 if beliefs are not smoothed
    later: Floats  # smoothed marginals of two neighbouring steps
    earlier: Floats


def build_smoother(builder: Builder, shared: Filter, window: int | None) -> Callable[[], Part]:
    """The scheme's `smooth`."""
    model = builder.model
    for f, parents in enumerate(model.B_dependencies if window else ()):
        if parents != (f,):
            raise Error(
                f"pymdp smooths each factor's own chain, but B_dependencies has factor "
                f"{model.factors[f].name!r} depend on others. Use inference_algo='fpi', or "
                "inference=windvane.inference.Exact()."
            )
    later, earlier = np.ones((2, len(shared.prior)))
    smoother = _Smoother(filter=shared, window=window or 0, later=later, earlier=earlier)
    return lambda: _smooth.bind(smoother)


@part
def _smooth(smoother: _Smoother, learning: Learning) -> None:
    belief, evidence, later = smoother.filter.belief, learning.evidence, smoother.later
    if len(belief.smoothed):
        smooth_chains(smoother.filter)
    if learning.moment != BY_STEP and learning.moment != BY_TRIAL:
        return
    oldest = int(evidence.wrapped)
    if learning.moment == BY_STEP:
        oldest = max(oldest, evidence.row + 1 - max(smoother.window, 1))
    copy(later, belief.history[evidence.row])
    for row in range(evidence.row, oldest - 1, -1):
        credit_outcomes(learning, row, later)
        if row == 0:
            copy(belief.first_marginals, later)
        elif smoother.window == 0:
            credit_move(learning, evidence.actions[row - 1], belief.history[row - 1], later, 1.0)
            copy(later, belief.history[row - 1])
        elif learning.moment == BY_TRIAL or row > evidence.row + 1 - smoother.window:
            _step_back(smoother, learning, row)


@kernel
def _step_back(smoother: _Smoother, learning: Learning, row: int) -> None:
    """Credit q(s) B(s' | s) / predicted(s') * later(s'), and leave its sum over s' in `later`."""
    tables, predicted, earlier = learning.tables, smoother.filter.prior, smoother.earlier
    filtered, action = smoother.filter.belief.history[row - 1], learning.evidence.actions[row - 1]
    predict_marginals(tables, filtered, action, predicted)
    fill(earlier[: len(earlier) - 1], 0.0)
    for factor in range(len(tables.action_count)):
        learns = learning.learns[tables.first[B] + factor] == learning.moment
        for column in columns_under(tables, factor, action):
            state = tables.parents[column, 0]
            for entry in range(tables.start[column], tables.start[column + 1]):
                following = tables.marginal_start[factor] + tables.row[entry]
                if predicted[following] > 0.0:
                    pair = filtered[state] * tables.value[entry] / predicted[following]
                    earlier[state] += pair * smoother.later[following]
                    learning.experience[tables.slot[entry]] += (
                        learns * pair * smoother.later[following]
                    )
    copy(smoother.later, earlier)
