"""How a planner asks a filter to look one move ahead, for a bundle of beliefs at once."""

from windvane._jit import Floats3, Struct, inline
from windvane._jit.lanes import Lanes, load, store
from windvane.core.state import AMBIGUITY, INFORMATION, NOVELTY, UTILITY


class Prediction(Struct):
    """A bundle has one belief in each lane.

    The filter writes the predicted beliefs, and the source's terms plus those of this move.
    """

    beliefs: Floats3  # [bundle, belief, lane]
    terms: Floats3  # [bundle, term, lane]
    source: int
    target: int  # for terms
    belief_target: int  # for beliefs: leaves of a policy tree share one
    action: int
    time: int  # of the predicted outcome
    first: bool  # whether it is the first bundle of this time in the present plan
    from_root: bool  # whether the source is the present belief
    whole: bool  # whether terms that all policies share are wanted. They cancel in the choice.
    information_gain: float
    novelty: float


@inline
def add_terms(
    prediction: Prediction, utility: Lanes, entropy: Lanes, ambiguity: Lanes, novelty: Lanes
) -> None:
    """Store the source's terms plus one move's. Information gain is H(o) - ambiguity."""
    before, after = prediction.terms[prediction.source], prediction.terms[prediction.target]
    weight = prediction.information_gain
    store(after, UTILITY, load(before, UTILITY) + utility)
    store(after, INFORMATION, load(before, INFORMATION) + weight * (entropy - ambiguity))
    store(after, NOVELTY, load(before, NOVELTY) + prediction.novelty * novelty)
    store(after, AMBIGUITY, load(before, AMBIGUITY) + weight * ambiguity)
