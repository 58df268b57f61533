"""How a planner asks a filter to look one move ahead, for bundles of beliefs at once."""

from windvane._jit import Floats, Floats2, Floats3, Indices2, Struct, inline
from windvane._jit.lanes import WIDTH, Lanes, load, store, where_positive
from windvane.core.state import AMBIGUITY, INFORMATION, NOVELTY, UTILITY


class Prediction(Struct):
    """A bundle has one belief in each lane, and a few targets in a row have the same source.

    For each, the filter writes the predicted beliefs, and the source's terms plus this move's.
    """

    beliefs: Floats3  # [bundle, belief, lane]: the three after the last target are scratch
    terms: Floats3  # [bundle, term, lane]
    source: int
    first_target: int
    end_target: int
    belief_shift: int  # from a target to its beliefs: the leaves of a policy tree share a few
    actions: Indices2  # [target, lane]
    run_length: int  # how many lanes in a row surely take one action
    lane_numbers: Floats
    time: int  # of the predicted outcome
    first: bool  # whether it is the first call for this time in the present plan
    from_root: bool  # whether the source is the present belief
    whole: bool  # whether terms that all policies share are wanted. They cancel in the choice.
    information_gain: float
    novelty: float


@inline
def targets(prediction: Prediction) -> range:
    """The bundles to predict."""
    return range(prediction.first_target, prediction.end_target)


@inline
def next_run(prediction: Prediction, target: int, lane: int) -> int:
    """The next lane that takes another action than this one, or else `WIDTH`."""
    actions, following = prediction.actions[target], lane + prediction.run_length
    # Runs that are left over repeat the last.
    return following if following < WIDTH and actions[following] != actions[lane] else WIDTH


@inline
def from_lane(prediction: Prediction, lane: int, new: Lanes, old: Lanes) -> Lanes:
    """`new` from one lane on, and `old` before it."""
    return where_positive(lane - load(prediction.lane_numbers, 0), old, new)


@inline
def take_lanes(prediction: Prediction, lane: int, new: Floats2, beliefs: Floats2) -> None:
    """Give beliefs new values from one lane on. For lane 0, the two arrays must be one."""
    for i in range(len(beliefs) * (lane > 0)):
        store(beliefs, i, from_lane(prediction, lane, load(new, i), load(beliefs, i)))


@inline
def add_terms(
    prediction: Prediction,
    target: int,
    utility: Lanes,
    entropy: Lanes,
    ambiguity: Lanes,
    novelty: Lanes,
) -> None:
    """Store the source's terms plus one move's. Information gain is H(o) - ambiguity."""
    before, after = prediction.terms[prediction.source], prediction.terms[target]
    weight = prediction.information_gain
    store(after, UTILITY, load(before, UTILITY) + utility)
    store(after, INFORMATION, load(before, INFORMATION) + weight * (entropy - ambiguity))
    store(after, NOVELTY, load(before, NOVELTY) + prediction.novelty * novelty)
    store(after, AMBIGUITY, load(before, AMBIGUITY) + weight * ambiguity)
