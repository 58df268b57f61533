"""The one step: infer, plan, choose, learn.

A trial is `begin_trial`, `observe`, then `decide`, `act` and `observe` for each move, and last
`end_trial`. Simulation, replay and the step-by-step agent differ only in where the outcomes and
the actions come from.
"""

from windvane._jit import call, inline, kernel
from windvane._maths import copy, fill, safe_log
from windvane.core import BY_STEP, BY_TRIAL, Memory, Mind
from windvane.core.choice import form_action_probabilities
from windvane.core.tables import C, D, E, first_entry, refresh


@kernel
def refresh_all(mind: Mind) -> None:
    """Recompute everything that derives from counts and parameters, after those were set."""
    tables = mind.tables
    tables.wants_entropy = mind.information_gain != 0.0
    tables.wants_novelty = mind.novelty != 0.0
    for table in range(len(tables.kind)):
        refresh(tables, table)


@kernel
def _catch_up(mind: Mind) -> None:
    tables = mind.tables
    if tables.changed & (1 << E):
        for policy in range(len(mind.log_habit)):
            habit = tables.value[first_entry(tables, tables.first[E], 0) + policy]
            mind.log_habit[policy] = safe_log(habit)
    for i in range(len(mind.prepare)):
        call(mind.prepare[i], mind)
    tables.changed = 0


@inline
def begin_trial(mind: Mind) -> None:
    """Clear the history, and set the prior over the first states."""
    tables = mind.tables
    mind.step, mind.row, mind.wrapped = 0, 0, False
    mind.trial_surprise = mind.trial_ruled_out = mind.trial_unsettled = mind.trial_cut_short = 0.0
    first = first_entry(tables, tables.first[D], 0)  # the factors' D lie end to end
    for i in range(len(mind.initial) - 1):
        mind.initial[i] = tables.value[first + i]
    if mind.has_carried:
        for factor in range(len(mind.persistent)):
            stays = mind.persistent[factor]
            for i in range(tables.marginal_start[factor], tables.marginal_start[factor + 1]):
                mind.initial[i] = stays * mind.carried[i] + (1.0 - stays) * mind.initial[i]


@kernel
def observe(mind: Mind) -> None:
    """Update beliefs with `mind.outcomes[mind.row]`, and let step-wise memories learn."""
    tables = mind.tables
    if tables.changed:
        _catch_up(mind)
    call(mind.infer, mind)
    mind.trial_surprise += mind.surprise
    mind.trial_ruled_out += mind.restarted[mind.row]
    if not mind.learning:
        return
    for modality in range(mind.outcomes.shape[1]):
        table, outcome = tables.first[C] + modality, mind.outcomes[mind.row, modality]
        if tables.learns[table] and outcome >= 0:
            tables.experience[tables.slot[first_entry(tables, table, mind.step) + outcome]] += 1.0
    if mind.credits & BY_STEP:
        mind.moment = BY_STEP
        call(mind.credit, mind)
    for i in range(len(mind.memories)):
        memory = mind.memories[i]
        memory.surprise += mind.surprise
        if memory.moments & BY_STEP and (mind.step > 0 or memory.learns_at_start):
            _remember(mind, memory)


@inline
def decide(mind: Mind) -> None:
    """Plan, and leave the probability of each action in `mind.action_probability`."""
    if mind.tables.changed:
        _catch_up(mind)
    call(mind.plan, mind)
    form_action_probabilities(mind)


@inline
def act(mind: Mind, action: int) -> None:
    """Take an action, whoever chose it, and move on to the next step."""
    tables = mind.tables
    if mind.row + 1 == len(mind.actions):
        _wrap_history(mind)
    mind.actions[mind.row] = action
    mind.trial_cut_short += mind.cut_short
    if len(mind.situation) and mind.learning and tables.learns[tables.first[E]]:
        first, actions = first_entry(tables, tables.first[E], 0) + action, len(mind.action_score)
        for column in range(len(mind.situation)):
            if mind.situation[column] > 0.0:
                tables.experience[tables.slot[first + column * actions]] += mind.situation[column]
    for i in range(len(mind.after_action)):
        call(mind.after_action[i], mind)
    mind.step += 1
    mind.row += 1


@kernel
def end_trial(mind: Mind, success: float) -> None:
    """Learn from the trial, and sleep if it was the last of a day."""
    if mind.carries:
        call(mind.summarise, mind)
        copy(mind.carried, mind.marginals)
        mind.has_carried = True
    if not mind.learning:
        return
    _credit_history(mind)
    mind.trials += 1
    for i in range(len(mind.memories)):
        memory = mind.memories[i]
        memory.success = success
        if memory.moments & BY_TRIAL:
            _remember(mind, memory)
        if len(memory.nights):
            _pass_night(mind, memory, False)


@kernel
def sleep(mind: Mind) -> None:
    """Run every rule's night now, whatever its schedule."""
    for i in range(len(mind.memories)):
        _pass_night(mind, mind.memories[i], True)


@kernel
def _pass_night(mind: Mind, memory: Memory, on_request: bool) -> None:
    for i in range(len(memory.nights)):
        night = memory.nights[i]
        if on_request or (night.every and mind.trials % night.every == 0):
            call(night.rule, memory)
            for table in memory.tables:
                refresh(mind.tables, table)


@kernel
def _remember(mind: Mind, memory: Memory) -> None:
    """Hand a memory's experience to its rules."""
    for slot in range(len(memory.pinned)):
        if memory.pinned[slot] >= 0.0:
            memory.experience[slot] = 0.0
    for i in range(len(memory.rules)):
        call(memory.rules[i], memory)
    fill(memory.experience, 0.0)
    memory.surprise = 0.0
    memory.updates += 1
    for i in range(len(memory.tables)):
        refresh(mind.tables, memory.tables[i])


@inline
def _credit_history(mind: Mind) -> None:
    if not mind.credits & BY_TRIAL:
        return
    tables = mind.tables
    if tables.changed:
        _catch_up(mind)
    mind.moment = BY_TRIAL
    call(mind.credit, mind)
    if mind.wants_first_marginals and not mind.wrapped:
        first = first_entry(tables, tables.first[D], 0)
        for i in range(len(mind.first_marginals) - 1):
            tables.experience[tables.slot[first + i]] += mind.first_marginals[i]


@kernel
def _wrap_history(mind: Mind) -> None:
    """Credit a full history and start it again, so that a trial can go on for ever."""
    if mind.learning:
        _credit_history(mind)
    copy(mind.beliefs[0], mind.beliefs[mind.row])
    copy(mind.outcomes[0], mind.outcomes[mind.row])
    mind.row, mind.wrapped = 0, True
