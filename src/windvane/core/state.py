"""An agent's state, split by who writes it.

    Evidence -> Belief -> Decision -> Learning -> Tables

A part is handed the one state that it writes, which holds read-only links to those before it.
Marginals lie end to end, followed by a 1. A row of a history is a step of the trial, until the
history is full and has to wrap.
"""

from windvane._jit import (
    Bytes,
    Floats,
    Floats2,
    Indices,
    Indices2,
    Ints,
    Ints2,
    Part,
    Read,
    Struct,
    inline,
)
from windvane._maths import fill
from windvane.core.tables import Tables

# The terms of expected free energy, G = -(utility + information gain + novelty), each already
# times its weight. Ambiguity is kept to give risk = G + novelty - ambiguity.
UTILITY, INFORMATION, NOVELTY, AMBIGUITY = range(4)
TERMS = 4
NEVER, BY_STEP, BY_TRIAL = -1, 1, 2  # moments of learning; a table that does not learn has 0


class Parameters(Struct):
    """The agent's own real-valued settings, which `Agent` documents."""

    precision: Floats  # [step]: the last serves for all later steps
    precision_scale: float  # what practice has made of 1
    habit_weight: Floats  # [step]
    action_precision: float
    information_gain: float
    novelty: float
    lapse: float


class Evidence(Struct):
    """Written by the driver: what it tells the next step, and what it has told this trial."""

    commands: int  # as bits, from `engine.step`
    shown: Ints  # [modality]: an outcome, or one of the codes in `core.outcomes`
    shown_weights: Floats  # [outcome]: of the soft ones, the modalities end to end
    has_offer: bool
    offer: Bytes  # [action]
    action: int  # to take; if negative, the step draws one and leaves it here
    success: float  # 1 or 0
    learn: bool
    explain: bool  # whether planners should fill the terms
    wants_surprise: bool  # a replay that keeps no record can spare the logarithms
    revising: bool  # the settings have changed since this step was inferred
    prior_given: bool  # whether the driver set `prior`, which otherwise comes from D
    recorded: bool  # whether the actions come from a record
    prior: Floats  # [marginal]: over this trial's first states
    # [joint state], or empty: for an exact filter, what `prior` and `shown` leave out, as factors
    prior_coupling: Floats
    coupling: Floats

    moves: int  # in a trial; 0 if the model has no last step
    step: int  # moves made
    row: int
    observed: bool  # whether this step has been
    wrapped: bool  # whether row 0 was credited before the history wrapped
    outcomes: Ints2  # [row, modality]
    weights: Floats2  # [row, outcome]
    actions: Ints  # [row]


class Belief(Struct):
    """Written by the inference scheme."""

    tables: Read[Tables]
    parameters: Read[Parameters]
    evidence: Read[Evidence]

    history: Floats2  # [row, belief]: filtered, over joint states or as marginals
    restarted: Ints  # [row]: the belief does not follow from the last, so hindsight stops here
    surprise: float
    free_energy: float
    marginals: Floats  # of the present step, on request
    wants_first_marginals: bool
    first_marginals: Floats  # of step 0, in hindsight
    first: Floats  # [joint state]: the same, from an exact filter; empty unless it is wanted
    smoothed: Floats2  # [row, marginal]: no rows, unless they are wanted
    trial_surprise: float
    trial_ruled_out: float  # steps at which the model ruled out what was seen
    trial_unsettled: float  # steps at which an iterative scheme did not converge


class StateMap(Struct):
    """Reads P(the states of some factors) off a belief, in whichever form the scheme holds it.

    Each case adds the product of some entries of the belief to one column.
    """

    entries: Indices2  # [case, factor of the product]
    column: Indices  # [case]


class Decision(Struct):
    """Written by the planner and the choice rule. An option is a policy, or else an action."""

    tables: Read[Tables]
    parameters: Read[Parameters]
    evidence: Read[Evidence]
    belief: Read[Belief]

    habit_map: Read[StateMap]
    habit_states: Floats  # [column of E]: the belief, if habits are per state; else empty
    allow_map: Read[StateMap]
    restricted: bool  # whether `available` is in force
    available: Floats  # [action]: 1 if it is on offer and the state allows it, else 0

    bias: Floats  # [action]: the terms of the habits beside E
    options: int  # how many the last plan weighed
    cost: Floats  # [option]: G, or infinity if not scored
    log_weight: Floats  # [option]: the log posterior, up to a constant
    option_action: Indices  # [option]: the action that it takes now
    sorted_options: bool  # whether those rise, in runs of equal length
    terms: Floats2  # [term, option]
    action_score: Floats  # [action]: the log action posterior, up to a constant
    sharpened: bool  # whether the planner applied action precision itself
    action_probability: Floats  # [action]: what actions are drawn from
    normaliser: float  # the sum of exp(`action_score`), once that is sharpened
    cut_short: bool  # whether the planner's budget ended the last search
    trial_cut_short: float  # steps at which it did


class Night(Struct):
    """What a rule does at night, which falls after every so many trials (0: only on request)."""

    rule: Part
    every: int


class Memory(Struct):
    """Written by memory rules. The arrays are their own stretch of the agent's."""

    counts: Floats  # [slot]: the rule's to change
    experience: Floats  # [slot]: expected counts since the last update
    prior: Read[Floats]  # [slot]
    probability: Read[Floats]  # [slot]: what the agent predicted with
    pinned: Floats  # [slot]: negative where a count can be learned; otherwise its fixed value
    floor: Read[Floats]  # [table]
    group_start: Read[Indices]  # [group + 1]
    table_start: Read[Indices]  # [table + 1]: a table's first slot
    success: float  # 1 or 0 at the end of a trial
    surprise: float  # -ln P(outcomes since the last update)
    updates: int  # how often the rules have run: they set up their state when this is 0
    trials: int  # from which the agent has learned


class Learning(Struct):
    """Experience on its way to the memory rules. Schemes and planners add to it."""

    tables: Read[Tables]
    evidence: Read[Evidence]
    belief: Read[Belief]
    decision: Read[Decision]

    learns: Read[Indices]  # [table]: its moment
    moment: int  # the present one
    experience: Floats  # [slot + 1]: the spare slot takes that of fixed entries


@inline
def at_step(values: Floats, step: int) -> float:
    """A setting that may differ by step."""
    return float(values[min(step, len(values) - 1)])


@inline
def precision_at(parameters: Parameters, step: int) -> float:
    """gamma."""
    return at_step(parameters.precision, step) * parameters.precision_scale


@inline
def moves_left(evidence: Evidence, horizon: int) -> int:
    """A horizon, cut at the model's last step."""
    return min(horizon, evidence.moves - evidence.step) if evidence.moves else horizon


@inline
def case_weight(states: StateMap, case: int, belief: Floats) -> float:
    """The probability of one case."""
    weight = belief[states.entries[case, 0]]
    for i in range(1, states.entries.shape[1]):
        weight *= belief[states.entries[case, i]]
    return float(weight)


@inline
def read_states(states: StateMap, belief: Floats, columns: Floats) -> None:
    """Fill the probability of each column."""
    fill(columns, 0.0)
    for case in range(len(states.column)):
        columns[states.column[case]] += case_weight(states, case, belief)
