"""The structs through which the engine and its swappable parts talk."""

from windvane._jit import Floats, Floats2, Floats3, Indices, Ints, Ints2, Part, Struct, inline
from windvane._jit.lanes import Lanes, load, store
from windvane._maths import Stream
from windvane.core.tables import Tables

# The terms of expected free energy, G = -(utility + information gain + novelty), each already
# times its weight. Ambiguity is kept to give risk = G + novelty - ambiguity.
UTILITY, INFORMATION, NOVELTY, AMBIGUITY = range(4)
TERMS = 4


class Night(Struct):
    """What a rule does at night, which falls after every so many trials (0: only on request)."""

    rule: Part
    every: int


class Memory(Struct):
    """What a memory rule sees. The arrays are its own stretch of those in `Tables`."""

    lasting = ("updates",)
    passing = ("surprise",)

    counts: Floats  # [slot]: the rule's to change
    experience: Floats  # [slot]: expected counts since the last update
    prior: Floats  # [slot]
    probability: Floats  # [slot]: what the agent predicted with
    pinned: Floats  # [slot]: negative where a count can be learned; otherwise its fixed value
    floor: Floats  # [table]
    group_start: Indices  # [group + 1]
    table_start: Indices  # [table + 1]: a table's first slot
    success: float  # 1 or 0 at the end of a trial
    surprise: float  # -ln P(outcomes since the last update)
    updates: int  # how often the rules have run: they set up their state when this is 0

    tables: Indices
    rules: list[Part]  # run in order
    nights: list[Night]
    moments: int  # BY_STEP and BY_TRIAL, as bits
    learns_at_start: bool  # whether the first outcome of a trial teaches it anything


class Prediction(Struct):
    """Asks a filter to predict one move for a bundle of beliefs, one in each lane.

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
    information_gain: float
    novelty: float


class Mind(Struct):
    """One agent. A row of the history is a step of the trial, until the history has to wrap."""

    lasting = ("trials", "carried", "has_carried")
    passing = (
        *("step", "row", "wrapped", "outcomes", "actions", "beliefs", "restarted"),
        *("initial", "situation", "terms"),
        *("trial_surprise", "trial_ruled_out", "trial_unsettled", "trial_cut_short"),
    )

    tables: Tables
    stream: Stream

    precision: Floats  # [step]: the last serves for all later steps
    habit_weight: Floats  # [step]
    action_precision: float
    information_gain: float
    novelty: float
    lapse: float
    moves: int  # 0 if the model has no last step
    learning: bool
    wants_surprise: bool  # a replay that keeps no record can spare the logarithms
    explain: bool  # whether planners should fill `terms`

    prepare: list[Part]  # run after tables change, to update whatever derives from them
    infer: Part  # fills `beliefs[row]`, `surprise`, `restarted[row]`, and `situation` if in use
    summarise: Part  # fills `marginals`
    credit: Part  # adds the experience of the A and B that learn at `moment`; `first_marginals`
    plan: Part  # fills the options and `action_score`
    after_action: list[Part]
    memories: list[Memory]
    credits: int  # the moments at which `credit` has work, as bits
    moment: int
    wants_first_marginals: bool

    trials: int  # from which the agent has learned
    step: int  # moves made in this trial
    row: int
    wrapped: bool  # whether row 0 was credited before the history wrapped
    outcomes: Ints2  # [row, modality]: negative if not seen
    actions: Ints  # [row]
    beliefs: Floats2  # [row, belief]: over joint states, or the marginals and then a 1
    restarted: Ints  # [row]: whether the model ruled out what was seen
    surprise: float
    trial_surprise: float
    trial_ruled_out: float  # steps at which it did
    trial_unsettled: float  # steps at which an iterative scheme did not converge
    trial_cut_short: float  # steps at which the planner's budget ended its search
    cut_short: bool  # whether it did so in the last plan

    initial: Floats  # [marginal + 1]: this trial's D
    marginals: Floats  # [marginal + 1]: the factors' end to end, and then a 1
    first_marginals: Floats  # [marginal + 1]: about step 0, in hindsight
    persistent: Floats  # [factor]: the chance that it carries over from the last trial
    carries: bool
    carried: Floats  # [marginal + 1]
    has_carried: bool
    situation: Floats  # [column of E]: the belief, if habits are per state; else empty
    log_habit: Floats  # [policy]: ln E, if habits are over policies; else empty

    options: int  # how many policies the last plan weighed
    cost: Floats  # [option]: G, or infinity if not scored
    log_weight: Floats  # [option]: the log posterior, up to a constant
    option_action: Indices  # [option]: the action that it takes now
    sorted_options: bool  # whether those rise, in runs of equal length
    terms: Floats2  # [term, option]
    action_score: Floats  # [action]: the log action posterior, up to a constant
    sharpened: bool  # whether the planner applied action precision itself
    action_probability: Floats  # [action]: what actions are drawn from
    normaliser: float  # the sum of exp(`action_score`), once that is sharpened


@inline
def at_step(values: Floats, step: int) -> float:
    """A setting that may differ by step."""
    return float(values[min(step, len(values) - 1)])


@inline
def moves_left(mind: Mind, horizon: int) -> int:
    """A horizon, cut at the model's last step."""
    return min(horizon, mind.moves - mind.step) if mind.moves else horizon


@inline
def add_terms(
    bundle: Prediction, utility: Lanes, entropy: Lanes, ambiguity: Lanes, novelty: Lanes
) -> None:
    """Store the source's terms plus one move's. Information gain is H(o) - ambiguity."""
    before, after = bundle.terms[bundle.source], bundle.terms[bundle.target]
    weight = bundle.information_gain
    store(after, UTILITY, load(before, UTILITY) + utility)
    store(after, INFORMATION, load(before, INFORMATION) + weight * (entropy - ambiguity))
    store(after, NOVELTY, load(before, NOVELTY) + bundle.novelty * novelty)
    store(after, AMBIGUITY, load(before, AMBIGUITY) + weight * ambiguity)
