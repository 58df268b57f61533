"""The step of a hierarchy. It takes the commands of `engine.step`, and drives each level by them.

A whole lower trial lies under each step of the level above. A level moves only once the one below
needs a new trial, so that a hierarchy can stop after any observation.
"""

from windvane._jit import Bytes, Cell, Floats, Indices, Ints, Read, Struct, inline, kernel, part
from windvane._maths import copy, fill, peak, safe_log
from windvane.core import BY_TRIAL, Evidence
from windvane.core.outcomes import NOT_SEEN
from windvane.core.state import StateMap, case_weight
from windvane.engine.levels.messages import Messages, send_down, send_up
from windvane.engine.step import (
    ACT,
    BEGIN,
    DECIDE,
    END,
    OBSERVE,
    PEEK,
    REFRESH,
    REVISE,
    SLEEP,
    SMOOTH,
    SUMMARISE,
    Core,
    Handle,
    advance,
)
from windvane.errors import Error

SURE = 0.99  # a hidden choice that was less probable than this counts as guessed
_TOP_IS_OVER = (
    "The top level has made all its moves, so the hierarchy's trial is over. End the trial here, "
    "or give that level's model more moves."
)


class Outcomes(Struct):
    """Some outcomes of one modality."""

    modality: int
    flags: Bytes  # [outcome]
    states: Read[StateMap]  # to the columns of its A


class Report(Struct):
    """A lower modality whose last outcome the upper level sees too."""

    lower: int
    upper: int
    outcome: Ints  # [lower outcome]


class Level(Struct):
    """A level, and how it lies under the one above, if there is one."""

    agent: Handle
    core: Core
    revises: bool  # whether its scheme plans as it infers
    moves: int  # the most in one of its trials, or -1

    running: bool  # whether it is in a trial
    messages: Messages
    follows_action: bool
    reports: list[Report]
    until: list[Outcomes]
    success: list[Outcomes]
    entropy_below: float
    linked: Indices  # the places of the linked factors among its marginals
    continuing: Indices  # likewise
    has_run: bool  # in the present trial of the whole
    left_off: Floats  # [marginal]: where its last trial ended
    opening: Indices
    last: Ints  # [modality]: its latest outcomes
    held: Ints  # [modality]: those that open its next trial
    held_weights: Floats


class Levels(Struct):
    """All levels, from the top down, and the tallies of the whole trial."""

    levels: list[Level]
    pause: bool
    idle: bool  # whether the present move is the pause between two lowest trials
    surprise: float
    ruled_out: float
    unsettled: float
    cut_short: float
    guessed: float
    tallies: list[Cell]  # those of the levels' parts


@part
def step_levels(stack: Levels, evidence: Evidence) -> None:
    """Carry out `evidence.commands`."""
    commands, levels = evidence.commands, stack.levels
    for i in range(len(levels) if commands & (REFRESH | BEGIN) else 0):
        advance(levels[i].agent, commands & (REFRESH | BEGIN))
    if commands & BEGIN:
        _begin(stack, evidence)
    if commands & OBSERVE:
        _observe(stack, evidence)
    for i in range(len(levels) if commands & REVISE else 0):
        if levels[i].revises and levels[i].running and levels[i].agent.evidence.observed:
            advance(levels[i].agent, REVISE)
    if commands & DECIDE:
        _decide(stack, evidence)
    if commands & ACT:
        _act(stack, evidence)
    if commands & END:
        _pass_up(stack, len(levels) - 1, True)
        levels[0].agent.evidence.success, levels[0].running = evidence.success, False
        advance(levels[0].agent, END)
    for i in range(len(levels) if commands & SLEEP else 0):
        advance(levels[i].agent, SLEEP)
    if commands & (SMOOTH | SUMMARISE):
        _look_back(stack, commands & (SMOOTH | SUMMARISE))


@inline
def _begin(levels: Levels, evidence: Evidence) -> None:
    evidence.step, evidence.observed = 0, False
    levels.surprise = levels.ruled_out = levels.unsettled = levels.cut_short = levels.guessed = 0.0
    for i in range(len(levels.tallies)):
        levels.tallies[i].values[0] = 0.0
    for i in range(len(levels.levels)):
        level, inner = levels.levels[i], levels.levels[i].agent.evidence
        inner.learn, inner.explain, inner.action = evidence.learn, evidence.explain, -1
        inner.wants_surprise, level.running = evidence.wants_surprise, i == 0
        level.has_run = False
        fill(level.held, NOT_SEEN)


@inline
def _observe(stack: Levels, evidence: Evidence) -> None:
    levels, bottom = stack.levels, len(stack.levels) - 1
    inner = levels[bottom].agent.evidence
    copy(levels[bottom].last, evidence.shown)
    if not levels[bottom].running:
        for i in range(bottom, 0, -1):
            _report(levels[i], levels[i - 1].last)
        _start_trials(stack, evidence.recorded, True)
    copy(inner.shown, evidence.shown)
    for modality in range(len(inner.shown)):
        if inner.shown[modality] < NOT_SEEN:
            copy(inner.shown_weights, evidence.shown_weights)
    evidence.observed = True
    if _takes_last_step(stack, bottom):
        _pass_up(stack, bottom, False)


@inline
def _report(level: Level, shown: Ints) -> None:
    """What the level above sees of a level's last outcomes."""
    fill(shown, NOT_SEEN)
    for i in range(len(level.reports)):
        report = level.reports[i]
        if level.last[report.lower] >= 0:
            shown[report.upper] = report.outcome[level.last[report.lower]]


@kernel
def _take_in(levels: Levels, i: int) -> None:
    agent, belief = levels.levels[i].agent, levels.levels[i].core.belief
    unsettled = belief.trial_unsettled
    advance(agent, OBSERVE)
    levels.surprise += belief.surprise if i == len(levels.levels) - 1 else 0.0
    levels.ruled_out += belief.restarted[agent.evidence.row]
    levels.unsettled += belief.trial_unsettled - unsettled


@kernel
def _open(levels: Levels, i: int, afresh: bool) -> None:
    """The first step of a trial that goes on from the last, or that has no trial below it."""
    level, inner = levels.levels[i], levels.levels[i].agent.evidence
    copy(inner.shown, level.last if afresh else level.held)
    copy(inner.shown_weights, level.held_weights)
    fill(level.held, NOT_SEEN)
    fill(inner.coupling, 1.0)
    _take_in(levels, i)


@kernel
def _start_trials(levels: Levels, recorded: bool, afresh: bool) -> None:
    """Start a trial at each level that is between two, moving the level above it on."""
    for i in range(1, len(levels.levels)):
        level, upper = levels.levels[i], levels.levels[i - 1]
        if level.running:
            continue
        above = upper.agent.evidence
        if level.follows_action and not above.observed:
            _open(levels, i - 1, afresh)
        if above.observed:
            _move_upper(levels, upper, recorded)
        fill(above.shown, NOT_SEEN)
        fill(above.coupling, 1.0)
        advance(upper.agent, PEEK)
        advance(level.agent, BEGIN)
        for place in level.continuing[: len(level.continuing) if level.has_run else 0]:
            level.agent.evidence.prior[place] = level.left_off[place]
        send_down(level.messages, upper.core, level.core)
        level.running = level.agent.evidence.prior_given = True
        if level.messages.sets_tables:
            advance(level.agent, REFRESH)


@inline
def _move_upper(levels: Levels, upper: Level, recorded: bool) -> None:
    """No record holds an upper level's actions, so in a replay it takes its likeliest."""
    evidence, decision = upper.agent.evidence, upper.core.decision
    if evidence.step == upper.moves:
        raise Error(_TOP_IS_OVER)
    advance(upper.agent, DECIDE)
    levels.cut_short += decision.cut_short
    evidence.action, best = -1, peak(decision.action_probability)
    for action in range(len(decision.action_probability) - 1 if recorded else -1, -1, -1):
        evidence.action = action if decision.action_probability[action] == best else evidence.action
    levels.guessed += recorded and best < SURE
    advance(upper.agent, ACT)


@kernel
def _came_about(level: Level, outcomes: list[Outcomes], inferred: bool) -> bool:
    """Whether one of some outcomes was seen or, if `inferred`, is probable where none was."""
    tables, belief = level.core.tables, level.core.belief
    latest = level.agent.evidence.row - (0 if level.agent.evidence.observed else 1)
    for i in range(len(outcomes)):
        observed, chance = outcomes[i], 0.0
        if level.last[observed.modality] >= 0:
            chance = observed.flags[level.last[observed.modality]]
        elif inferred:
            for case in range(len(observed.states.column)):
                weight = case_weight(observed.states, case, belief.history[latest])
                column = tables.first_column[observed.modality] + observed.states.column[case]
                for entry in range(tables.start[column], tables.start[column + 1]):
                    chance += weight * tables.value[entry] * observed.flags[tables.row[entry]]
        if chance > 0.5:
            return True
    return False


@kernel
def _takes_last_step(levels: Levels, i: int) -> bool:
    """Have a level observe what it is shown, and return whether that ends its trial."""
    level, inner = levels.levels[i], levels.levels[i].agent.evidence
    ends = i > 0 and (inner.step == level.moves or _came_about(level, level.until, False))
    if ends and len(level.opening):
        copy(level.held_weights, inner.shown_weights)
        for modality in level.opening:
            level.held[modality], inner.shown[modality] = inner.shown[modality], NOT_SEEN
    _take_in(levels, i)
    if ends or _came_about(level, level.until, True):
        return True
    if level.entropy_below == 0.0:
        return False
    advance(level.agent, SMOOTH)
    first, entropy = level.core.belief.first_marginals, 0.0
    for place in level.linked:
        entropy -= first[place] * safe_log(first[place])
    return entropy < level.entropy_below


@kernel
def _pass_up(levels: Levels, lowest: int, closing: bool) -> None:
    """End a level's trial, and those above that end with it; or all of them, if `closing`."""
    for i in range(lowest, 0, -1):
        level, upper = levels.levels[i], levels.levels[i - 1]
        if not level.running:
            continue
        _report(level, upper.last)
        copy(upper.agent.evidence.shown, upper.last)
        fill(upper.agent.evidence.coupling, 1.0)
        informs = len(level.messages.informing) > 0
        if informs and not (level.agent.evidence.learn and level.core.smooths & BY_TRIAL):
            advance(level.agent, SMOOTH)  # which a level that learns does as it ends
        level.agent.evidence.success = _came_about(level, level.success, True)
        if len(level.continuing):
            advance(level.agent, SUMMARISE)
            copy(level.left_off, level.core.belief.marginals)
        advance(level.agent, END)
        if informs:
            send_up(level.messages, upper.core, level.core)
        level.running, level.has_run = False, True
        if not _takes_last_step(levels, i - 1) and not closing:
            return


@inline
def _decide(levels: Levels, evidence: Evidence) -> None:
    bottom = len(levels.levels) - 1
    level, inner = levels.levels[bottom], levels.levels[bottom].agent.evidence
    levels.idle = levels.pause and not level.running
    if levels.idle:
        level.core.decision.options, level.core.decision.restricted = 0, False
        _certain_of(level, 0)
        return
    if not level.running:
        _start_trials(levels, evidence.recorded, False)
        _open(levels, bottom, False)
    inner.explain, inner.has_offer = evidence.explain, evidence.has_offer
    if evidence.has_offer:
        copy(inner.offer, evidence.offer)
    advance(level.agent, DECIDE)


@inline
def _certain_of(level: Level, action: int) -> None:
    fill(level.core.decision.action_probability, 0.0)
    level.core.decision.action_probability[action] = 1.0
    level.agent.evidence.action = action


@inline
def _act(levels: Levels, evidence: Evidence) -> None:
    level = levels.levels[len(levels.levels) - 1]
    if levels.idle:
        _certain_of(level, max(evidence.action, 0))
    else:
        level.agent.evidence.action = evidence.action
        levels.cut_short += level.core.decision.cut_short
        advance(level.agent, ACT)
    evidence.action, evidence.step = level.agent.evidence.action, evidence.step + 1
    evidence.observed = False


@inline
def _look_back(stack: Levels, commands: int) -> None:
    """A level whose lower trial is under way reports as if that ended now, reports aside."""
    levels = stack.levels
    for i in range(len(levels) - 1, -1, -1):
        level, inner = levels[i], levels[i].agent.evidence
        waiting = i + 1 < len(levels) and levels[i + 1].running
        if waiting:
            fill(inner.shown, NOT_SEEN)
            if len(levels[i + 1].messages.informing):
                send_up(levels[i + 1].messages, level.core, levels[i + 1].core)
            advance(level.agent, PEEK)
            inner.observed = True
        informs = i > 0 and level.running and len(level.messages.informing) > 0
        advance(level.agent, commands | (SMOOTH if informs else 0))
        if waiting:
            inner.observed = False
