"""The one step: infer, plan, choose, learn. It is compiled once, and every driver calls it.

A driver writes into the `Evidence` and gives some commands, which are carried out in the order
below. A trial is BEGIN, OBSERVE, then DECIDE, ACT and OBSERVE for each move, and last END.
"""

from windvane._jit import (
    Cell,
    Floats,
    Indices,
    Part,
    Read,
    Struct,
    call,
    in_lockstep,
    inline,
    kernel,
    part,
)
from windvane._jit.lanes import load, store, where_positive
from windvane._maths import Stream, copy, draw, fill, left_over, whole_rows
from windvane.core import (
    BY_STEP,
    BY_TRIAL,
    NEVER,
    Belief,
    Decision,
    Evidence,
    Learning,
    Memory,
    Night,
    Tables,
)
from windvane.core.choice import form_action_probabilities
from windvane.core.outcomes import NOT_SEEN
from windvane.core.state import read_states
from windvane.core.tables import D, E, first_entry, refresh

REFRESH = 1  # recompute all that derives from counts and parameters, after those were set
BEGIN = 2  # clear the history, and take the prior from D unless one was given
OBSERVE = 4  # take in what is `shown`, and let step-wise memories learn
PEEK = 8  # only put into the present row what would then be believed
REVISE = 16  # have a scheme that plans as it infers do so again, with the present settings
DECIDE = 32  # plan, given any `offer`, and form the action probabilities
ACT = 64  # take the `action`, or draw one
END = 128  # learn from the trial and its `success`, and sleep if it was the last of a day
SLEEP = 256  # run every rule's night now
SMOOTH = 512  # fill the belief's `smoothed` and `first_marginals`, and learn nothing
SUMMARISE = 1024  # fill its `marginals`


class Handle(Struct):
    """All that a driver sees of an agent."""

    step: Part
    evidence: Evidence
    decision: Read[Decision]
    stream: Stream


@inline
def advance(agent: Handle, commands: int) -> None:
    """Run the step."""
    agent.evidence.commands = commands
    call(agent.step, agent.evidence)


class Rules(Struct):
    """The rules that govern one stretch of the counts, and when they run."""

    memory: Memory
    tables: Indices
    updates: list[Part]  # run in order
    nights: list[Night]
    moments: int  # BY_STEP and BY_TRIAL, as bits
    learns_at_start: bool  # whether the first outcome of a trial teaches it anything


class Core(Struct):
    """The step's own view of an agent: the states, and the parts that `Builder` documents."""

    tables: Tables
    evidence: Evidence
    belief: Belief
    decision: Decision
    learning: Learning
    stream: Stream

    on_change: list[Part]
    infer: Part
    filter: Part
    summarise: Part
    smooth: Part
    find_available: Part
    plan: Part
    appraisals: list[Part]
    biases: list[Part]  # between `clear_bias` and `add_bias`
    after_outcome: list[Part]
    after_action: list[Part]
    after_trial: list[Part]
    releases: list[Part]  # of what was learned from this step, but withheld until it is over
    tallies: list[Cell]
    memories: list[Rules]
    smooths: int  # the moments at which `smooth` has work, as bits
    told: Indices  # tables whose counts the driver sets before each trial

    trials: int  # from which the agent has learned
    persistent: Floats  # [factor]: the chance that it carries over from the last trial
    carried: Floats  # [marginal]: empty if no factor does
    has_carried: bool


@in_lockstep
@part
def step(core: Core, evidence: Evidence) -> None:
    """Carry out `evidence.commands`."""
    commands = evidence.commands
    if commands & REFRESH:
        _refresh_all(core)
    if commands & BEGIN:
        _begin(core, evidence)
    if commands & OBSERVE:
        evidence.observed = True
    if commands & (OBSERVE | PEEK):
        _keep_outcomes(core, evidence)
    if commands & OBSERVE:
        _observe(core, evidence)
    if commands & PEEK:
        belief = core.belief
        free_energy, unsettled = belief.free_energy, belief.trial_unsettled
        call(core.filter, belief)
        belief.free_energy, belief.trial_unsettled = free_energy, unsettled
    if commands & REVISE:
        _catch_up(core)
        evidence.revising = True
        call(core.infer, core.belief)
        evidence.revising = False
    if commands & DECIDE:
        _decide(core, evidence)
    if commands & ACT:
        _act(core, evidence)
    if commands & END:
        _end(core, evidence)
    if commands & SLEEP:
        for i in range(len(core.memories)):
            _pass_night(core, core.memories[i], True)
    if commands & (SMOOTH | SUMMARISE):
        _look_back(core, evidence)


@inline
def _refresh_all(core: Core) -> None:
    tables, parameters = core.tables, core.decision.parameters
    tables.wants_entropy = parameters.information_gain != 0.0
    tables.wants_novelty = parameters.novelty != 0.0
    for table in range(len(tables.kind)):
        refresh(tables, table)


@inline
def _catch_up(core: Core) -> None:
    if core.tables.changed:
        for i in range(len(core.on_change)):
            call(core.on_change[i], core.tables)
        core.tables.changed = 0


@inline
def _begin(core: Core, evidence: Evidence) -> None:
    tables, belief, prior = core.tables, core.belief, evidence.prior
    for table in core.told:
        refresh(tables, table)
    evidence.step, evidence.row, evidence.observed, evidence.wrapped = 0, 0, False, False
    belief.trial_surprise = belief.trial_ruled_out = belief.trial_unsettled = 0.0
    core.decision.trial_cut_short = 0.0
    for i in range(len(core.tallies)):
        core.tallies[i].values[0] = 0.0
    if evidence.prior_given:
        return
    first = first_entry(tables, tables.first[D], 0)  # the factors' D lie end to end
    for i in range(len(prior) - 1):
        prior[i] = tables.value[first + i]
    for factor in range(len(core.persistent) if core.has_carried else 0):
        stays = core.persistent[factor]
        for i in range(tables.marginal_start[factor], tables.marginal_start[factor + 1]):
            prior[i] = stays * core.carried[i] + (1.0 - stays) * prior[i]


@inline
def _keep_outcomes(core: Core, evidence: Evidence) -> None:
    starts = core.tables.outcome_start
    for modality in range(len(evidence.shown)):
        evidence.outcomes[evidence.row, modality] = evidence.shown[modality]
        if evidence.shown[modality] < NOT_SEEN:
            for place in range(starts[modality], starts[modality + 1]):
                evidence.weights[evidence.row, place] = evidence.shown_weights[place]
    for i in range(len(core.appraisals)):
        call(core.appraisals[i], evidence)
    _catch_up(core)


@inline
def _observe(core: Core, evidence: Evidence) -> None:
    belief, learning, row = core.belief, core.learning, evidence.row
    call(core.infer, belief)
    belief.trial_surprise += belief.surprise
    belief.trial_ruled_out += belief.restarted[row]
    if not evidence.learn:
        return
    for i in range(len(core.after_outcome)):
        call(core.after_outcome[i], learning)
    if core.smooths & BY_STEP:
        learning.moment = BY_STEP
        call(core.smooth, learning)
    for i in range(len(core.memories)):
        rules = core.memories[i]
        rules.memory.surprise += belief.surprise
        if rules.moments & BY_STEP and (evidence.step > 0 or rules.learns_at_start):
            _remember(core, rules)


@inline
def _decide(core: Core, evidence: Evidence) -> None:
    decision, belief = core.decision, core.belief.history[evidence.row]
    _catch_up(core)
    read_states(decision.habit_map, belief, decision.habit_states)
    decision.restricted = evidence.has_offer or len(core.tables.allows) > 0
    if len(core.tables.allows):
        call(core.find_available, decision)
    else:
        for action in range(len(evidence.offer) if evidence.has_offer else 0):
            decision.available[action] = evidence.offer[action]
    call(core.plan, decision)
    for i in range(len(core.biases)):
        call(core.biases[i], decision)
    form_action_probabilities(decision)


@inline
def _act(core: Core, evidence: Evidence) -> None:
    tables, decision, learning = core.tables, core.decision, core.learning
    if evidence.action < 0:
        evidence.action = draw(core.stream, decision.action_probability)
    if evidence.row + 1 == len(evidence.actions):
        _wrap_history(core, evidence)
    evidence.actions[evidence.row] = evidence.action
    decision.trial_cut_short += decision.cut_short
    states, actions = decision.habit_states, len(decision.action_score)
    if len(states) and evidence.learn and learning.learns[tables.first[E]]:
        first = first_entry(tables, tables.first[E], 0) + evidence.action
        for column in range(len(states)):
            if states[column] > 0.0:
                learning.experience[tables.slot[first + column * actions]] += states[column]
    for i in range(len(core.after_action)):
        call(core.after_action[i], learning)
    evidence.step, evidence.row, evidence.observed = evidence.step + 1, evidence.row + 1, False


@inline
def _end(core: Core, evidence: Evidence) -> None:
    for i in range(len(core.releases)):
        call(core.releases[i], core.learning)
    if not evidence.observed:  # the last move's outcome was not seen, so it teaches A and B nothing
        evidence.step, evidence.row, evidence.observed = evidence.step - 1, evidence.row - 1, True
    if len(core.carried):
        call(core.summarise, core.belief)
        copy(core.carried, core.belief.marginals)
        core.has_carried = True
    if evidence.learn:
        _credit_history(core, evidence)
        core.trials += 1
        for i in range(len(core.memories)):
            rules = core.memories[i]
            rules.memory.success = evidence.success
            if rules.moments & BY_TRIAL:
                _remember(core, rules)
            if len(rules.nights):
                _pass_night(core, rules, False)
        for i in range(len(core.after_trial)):
            call(core.after_trial[i], core.learning)
            core.tables.changed |= 1 << E  # as with habits, soft plans are out of date
    evidence.prior_given = False


@inline
def _look_back(core: Core, evidence: Evidence) -> None:
    """Report on the last step that was observed."""
    behind = 0 if evidence.observed else 1
    evidence.row -= behind
    if evidence.commands & SMOOTH:
        _catch_up(core)
        core.learning.moment = NEVER
        call(core.smooth, core.learning)
    if evidence.commands & SUMMARISE:
        call(core.summarise, core.belief)
    evidence.row += behind


@kernel
def _pass_night(core: Core, rules: Rules, on_request: bool) -> None:
    for i in range(len(rules.nights)):
        night = rules.nights[i]
        if on_request or (night.every and core.trials % night.every == 0):
            call(night.rule, rules.memory)
            for table in rules.tables:
                refresh(core.tables, table)


@kernel
def _remember(core: Core, rules: Rules) -> None:
    """Hand a memory's experience to its rules."""
    memory, pinned, experience = rules.memory, rules.memory.pinned, rules.memory.experience
    memory.trials = core.trials
    for row in whole_rows(pinned):
        store(experience, row, where_positive(0.0 - load(pinned, row), load(experience, row), 0.0))
    for slot in left_over(pinned):
        experience[slot] = where_positive(-pinned[slot], experience[slot], 0.0)
    for i in range(len(rules.updates)):
        call(rules.updates[i], memory)
    fill(experience, 0.0)
    memory.surprise = 0.0
    memory.updates += 1
    for i in range(len(rules.tables)):
        refresh(core.tables, rules.tables[i])


@inline
def _credit_history(core: Core, evidence: Evidence) -> None:
    if not core.smooths & BY_TRIAL:
        return
    tables, belief, learning = core.tables, core.belief, core.learning
    _catch_up(core)
    learning.moment = BY_TRIAL
    call(core.smooth, learning)
    if belief.wants_first_marginals and not evidence.wrapped:
        first = first_entry(tables, tables.first[D], 0)
        for i in range(len(belief.first_marginals) - 1):
            learning.experience[tables.slot[first + i]] += belief.first_marginals[i]


@kernel
def _wrap_history(core: Core, evidence: Evidence) -> None:
    """Credit a full history and start it again, so that a trial can go on for ever."""
    if evidence.learn:
        _credit_history(core, evidence)
    copy(core.belief.history[0], core.belief.history[evidence.row])
    evidence.row, evidence.wrapped = 0, True
