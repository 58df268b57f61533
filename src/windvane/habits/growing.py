"""A policy set that grows: by night, unused policies give way to variations of those in use."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from windvane._jit import Bytes, Floats, Ints, Ints2, Struct, inline, kernel, part
from windvane._maths import Stream, copy, draw, normalise, reseed, uniform
from windvane._settings import FRACTION, Range, count, setting
from windvane.core import Builder, Learning, Memory, Night
from windvane.errors import Error
from windvane.habits.averaging import rising
from windvane.memory.base import Hooks, Rule
from windvane.model import Table
from windvane.planning.repertoire import proposal_seed

TRIES = 20  # variations that are already held, before a random policy is taken instead


@dataclass(frozen=True)
class Grow(Rule):
    """Each night, drop some policies of a `planning.Repertoire`, and propose others in their place.

    With p a policy's prior count, n what it has gained, P and N their sums over the policies, and
    h(x, n) = ln Gamma(x + n) - ln Gamma(x), a policy stays only if reducing its prior to
    rho = `reduce` p would lower the evidence:

        h(rho, n) - h(p, n) + h(P, N) - h(P - p + rho, N) < 0

    A proposal is a survivor, drawn in proportion to n, with one move changed. None is held twice.
    Variation needs partial credit: where only the perfect policy pays, `random` does as well.

    Proposals are drawn from the repertoire's seed and from all that the agent has seen and done.
    So episodes differ, and yet a replay meets the very policies that the agent held. The
    diagnostic `kept` is how many survived the last night.

    Args:
        day: Trials between nights, or None to grow only when the agent is told to sleep.
        reduce: The share of its prior count that a reduced policy keeps.
        keep: The share of n that a survivor keeps. At 1, old policies clog the set.
        redraw: The probability that all moves after the changed one are drawn anew too.
        random: The probability that a proposal is a random policy, and no variation.
    """

    kind = "grow"
    day: int | None = setting(None, count())
    _: KW_ONLY
    reduce: float = setting(1 / 16, Range(0, 1 - 1e-6, above=True), kw_only=True)
    keep: float = setting(0.5, FRACTION, kw_only=True)
    redraw: float = setting(0.5, FRACTION, kw_only=True)
    random: float = setting(0.0, FRACTION, kw_only=True)

    def _check_company(self, rules: Sequence[Rule]) -> None:
        for rule in rules:
            if rule.kind in ("sleep", "prune"):
                raise Error(
                    f"{type(rule).__name__} would hold a dropped policy's past against the one "
                    "that takes its place. Use Grow without it."
                )

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        if [(table.kind, len(table.shape)) for table in tables] != [("E", 1)]:
            raise Error('Grow is a rule for habits over policies alone, from model.learning("E").')
        if builder.policies is None or not builder.policies.changing:
            raise Error("Grow needs the planner Repertoire, whose policies can change.")
        capacity, horizon = builder.policies.actions.shape
        if len(memory.prior) < capacity or np.ptp(memory.prior) or not tables[0].learnable.all():
            raise Error("Under Grow, policies share places, so give them all one prior count.")
        grower = _Grower(
            policies=builder.policies.actions,
            actions=len(builder.decision.action_score),
            seed=builder.shared(proposal_seed),
            stream=Stream(),
            held=np.zeros(capacity, np.uint8),
            parents=np.zeros(capacity),
            proposal=np.zeros(horizon, np.int64),
        )
        builder.after_action.append(_stir.bind(grower))
        return Hooks(
            grower,
            night=Night(rule=_night.bind(grower), every=self.day or 0),
            lasting=grower.views("kept") | grower.stream.views("position"),
            diagnostics=grower.views("kept"),
        )


class _Grower(Struct):
    reduce: float
    keep: float
    redraw: float
    random: float
    policies: Ints2  # [policy, step]: the planner's
    actions: int
    seed: Ints
    stream: Stream
    kept: float
    held: Bytes  # [policy]: 0 while its place is empty
    parents: Floats  # [policy]: the probability that a proposal starts from it
    proposal: Ints  # [step]


@part
def _stir(grower: _Grower, learning: Learning) -> None:
    """Make the stream depend on this step's outcomes and action."""
    evidence = learning.evidence
    if evidence.learn:
        for outcome in evidence.outcomes[evidence.row]:
            reseed(grower.stream, grower.stream.position, outcome, evidence.action)


@part
def _night(grower: _Grower, memory: Memory) -> None:
    mass = seen = 0.0
    for policy in range(len(grower.held)):
        grower.parents[policy] = max(memory.counts[policy] - memory.prior[policy], 0.0)
        mass += memory.prior[policy] + memory.floor[0]
        seen += grower.parents[policy]
    grower.kept = 0.0
    for policy in range(len(grower.held)):
        prior, gained = memory.prior[policy] + memory.floor[0], grower.parents[policy]
        reduced = grower.reduce * prior
        evidence = rising(reduced, gained) - rising(prior, gained)
        evidence += rising(mass, seen) - rising(mass - prior + reduced, seen)
        grower.held[policy] = evidence < 0.0
        grower.parents[policy] = gained if evidence < 0.0 else 0.0
        grower.kept += grower.held[policy]
        memory.counts[policy] = memory.prior[policy] + grower.keep * grower.parents[policy]
    has_parents = normalise(grower.parents) > 0.0
    reseed(grower.stream, grower.stream.position, grower.seed[0], 0)
    for policy in range(len(grower.held)):
        if not grower.held[policy]:
            _propose(grower, has_parents and uniform(grower.stream) >= grower.random)
            copy(grower.policies[policy], grower.proposal)
            grower.held[policy] = 1


@inline
def _below(stream: Stream, end: int) -> int:
    return int(uniform(stream) * end)


@kernel
def _is_held(grower: _Grower) -> bool:
    for policy in range(len(grower.held)):
        step = 0
        while (
            step < len(grower.proposal) and grower.policies[policy, step] == grower.proposal[step]
        ):
            step += 1
        if step == len(grower.proposal) and grower.held[policy]:
            return True
    return False


@kernel
def _propose(grower: _Grower, varies: bool) -> None:
    """Fill `proposal` with a policy that is not held. One exists, as a place is empty."""
    stream, proposal = grower.stream, grower.proposal
    for _ in range(TRIES if varies else 0):
        copy(proposal, grower.policies[draw(stream, grower.parents)])
        changed = _below(stream, len(proposal))
        proposal[changed] = (
            proposal[changed] + 1 + _below(stream, grower.actions - 1)
        ) % grower.actions
        for step in range(changed + 1, len(proposal) if uniform(stream) < grower.redraw else 0):
            proposal[step] = _below(stream, grower.actions)
        if not _is_held(grower):
            return
    while True:
        for step in range(len(proposal)):
            proposal[step] = _below(stream, grower.actions)
        if not _is_held(grower):
            return
