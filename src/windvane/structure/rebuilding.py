"""A memory rule that learns an agent's states in its sleep."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from windvane._jit import Floats, Ints, Read, Struct, inline, part
from windvane._settings import count, flag, setting
from windvane.core import Builder, Evidence, Learning, Memory, Night
from windvane.errors import Error
from windvane.memory import Accumulate
from windvane.memory.base import Hooks, Rule
from windvane.model import Table
from windvane.structure.diary import (
    Diary,
    HeldCounts,
    build_diary,
    check_tables,
    in_python,
    read,
    write,
)
from windvane.structure.fits import FINAL_PRIOR, Fit, fit_of_states, improve, posterior
from windvane.structure.search import Search
from windvane.structure.sequences import MAX_STEPS, START

_SAME_STATE = -2  # in place of an action: a trial starts where the last one ended


@dataclass(frozen=True)
class Rebuild(Rule):
    """Learn the hidden states by night, as `learn` does, going on from the last night's.

    It governs "A+B+D" of a `blank` model, or "A+B" if the state persists from trial to trial. By
    day the counts accumulate. Each night they are made afresh from the steps that are kept. It
    reports the number of `states` in use.

    Args:
        day: Trials between nights, or None to sleep only when told to.
        steps: How many of the latest steps are kept. A night takes time in proportion.
        noisy: As in `learn`.
        patience: A night ends after this many rounds in a row that gain nothing.
    """

    kind = "rebuild"
    day: int | None = setting(10, lambda name, day: None if day is None else count()(name, day))
    _: KW_ONLY
    steps: int = setting(20_000, count(2, MAX_STEPS), kw_only=True)
    noisy: bool | None = setting(None, flag, kw_only=True)
    patience: int = setting(2, count(), kw_only=True)

    def _check_company(self, rules: Sequence[Rule]) -> None:
        for rule in rules:
            if rule is not self and not (isinstance(rule, Accumulate) and rule.rate == 1):
                raise Error(
                    f"Rebuild counts every kept step once each night, which would undo {rule!r}. "
                    "To forget, give Rebuild fewer `steps`."
                )

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        model = builder.model
        if len(model.factors) > 1:
            raise Error("Rebuild learns one factor. Make the model with windvane.structure.blank.")
        persists = model.persistent.get(0) == 1
        wanted = [table.name for table in model._tables if table.kind in "ABD"[: 3 - persists]]
        check_tables("Rebuild", "map", model, wanted, tables)
        in_use = 1.0 * (model.D[0] > 0)
        keeper = _Keeper(
            diary=build_diary(self.steps, len(model.modalities)),
            evidence=builder.evidence,
            persists=persists,
            led_by=START,
            kept_step=-1,
            in_use=in_use,
            states=in_use.sum(),
        )
        builder.after_action.append(_keep_move.bind(keeper))
        builder.diagnostics |= keeper.views("states")
        sleeper = _Sleeper(self, builder, keeper, HeldCounts(memory, tables))
        lasting = keeper.views("led_by", "kept_step", "trials", "in_use", "states", "noisy")
        return Hooks(
            keeper,
            _keep_last.bind(keeper),
            Night(rule=in_python(sleeper.sleep, keeper.diary, memory), every=self.day or 0),
            also_by_trial=True,
            lasting=lasting | keeper.diary.views("outcomes", "actions", "written"),
        )


class _Keeper(Struct):
    diary: Diary
    evidence: Read[Evidence]
    persists: bool
    led_by: int  # what leads to the next step
    kept_step: int  # the latest of this trial that is in the diary
    trials: int  # the agent's, at the last update
    in_use: Floats  # [state]: 1 or 0
    states: float
    noisy: bool  # whether the last night's fit was


@inline
def _keep(keeper: _Keeper) -> None:
    if keeper.led_by != _SAME_STATE:
        write(keeper.diary, keeper.evidence.shown, keeper.led_by)
    keeper.kept_step = keeper.evidence.step


@part
def _keep_move(keeper: _Keeper, _: Learning) -> None:
    if keeper.evidence.learn:
        _keep(keeper)
    keeper.led_by = keeper.evidence.action if keeper.evidence.learn else START


@part
def _keep_last(keeper: _Keeper, memory: Memory) -> None:
    if keeper.trials == memory.trials:  # the trial goes on
        return
    seen = keeper.kept_step != keeper.evidence.step  # or else the last move's outcome was not
    if seen:
        _keep(keeper)
    keeper.led_by = _SAME_STATE if keeper.persists and seen else START
    keeper.trials, keeper.kept_step = memory.trials, -1


class _Sleeper:
    """The night. The states that the agent was born with keep their places and their outcomes, so
    that one not yet seen stays possible, and whatever the model fixes about them stays true.
    """

    def __init__(self, rule: Rebuild, builder: Builder, keeper: _Keeper, held: HeldCounts) -> None:
        model = builder.model
        self._rule, self._keeper, self._held, self._lasting = rule, keeper, held, builder.lasting
        self._A, (self._B,), (self._D,) = (model._tables_of(kind) for kind in "ABD")
        self._first_A = model.A
        self._born = np.flatnonzero(keeper.in_use)
        outcomes = np.column_stack([table.argmax(axis=0) for table in self._first_A])
        self._home = {tuple(outcomes[state]): state for state in self._born}

    def sleep(self) -> None:
        keeper, (room, _, actions) = self._keeper, self._B.shape
        if not keeper.diary.written:
            return
        sequences = read(keeper.diary, self._A, actions)
        rng = np.random.default_rng(keeper.diary.written)
        search = Search(sequences, self._rule.noisy, room, rng)
        used = np.flatnonzero(keeper.in_use + np.isin(np.arange(room), self._born))
        noisy = keeper.noisy or bool(self._rule.noisy)
        shown = [self._held.get(table).T[used] for table in self._A]
        if not noisy:
            shown = [1.0 * (c.argmax(axis=1)[:, None] == np.arange(c.shape[1])) for c in shown]
        held = fit_of_states(sequences, shown, noisy)
        held = replace(held, moves=self._held.get(self._B).T[:, used][:, :, used])
        held = search.settle(improve(search.smoother, held, 5, "mean"))
        # While steps were few, outcomes may have looked like noise around fewer states.
        start = held if held.states >= len(sequences.symbols) else search.start()
        self._wake(search.grow(start, self._rule.patience))

    def _wake(self, fit: Fit) -> None:
        keeper, held, (room, _, actions) = self._keeper, self._held, self._B.shape
        places = self._places(fit)
        fit = fit.with_best_priors(FINAL_PRIOR)
        shown, moved, first = posterior(fit)
        # The outcomes not yet seen are together as likely as a move to a state that was never made.
        unseen, anywhere = np.setdiff1d(self._born, places), np.zeros(room)
        anywhere[unseen], anywhere[places] = 1 / max(len(unseen), 1), 1.0
        anywhere /= fit.states
        for table, before, learned in zip(self._A, self._first_A, shown, strict=True):
            counts = np.array(before)
            counts[:, places] = learned
            held.put(table, counts)
        counts = np.tile(anywhere[:, None, None], (1, room, actions)) * fit.priors.moves
        counts[np.ix_(places, places)] = moved
        held.put(self._B, counts)
        if keeper.persists:
            belief = fit.last if keeper.led_by == _SAME_STATE and fit.last.any() else fit.visits
            # The filter should not be left sure of a state that the new map may have wrong.
            belief = belief / belief.sum() + 1e-6
            self._lasting["carried"][:] = np.bincount(places, belief / belief.sum(), room)
        else:
            counts = anywhere * fit.priors.first
            counts[places] = first
            held.put(self._D, counts)
        keeper.in_use[:] = np.bincount(places, minlength=room)
        keeper.states, keeper.noisy = fit.states, fit.noisy

    def _places(self, fit: Fit) -> Ints:
        """Where each of a fit's states goes among the model's."""
        homes, outcomes = dict(self._home), fit.likeliest
        spare = np.setdiff1d(np.arange(self._B.shape[0]), self._born).tolist()[::-1]
        places = np.zeros(fit.states, np.int64)
        for state in np.argsort(-fit.visits):
            if not spare and tuple(outcomes[state]) not in homes:
                raise Error(
                    f"The agent's map has outgrown its room for {self._B.shape[0]:,} states. Give "
                    "blank a larger max_states."
                )
            home = homes.pop(tuple(outcomes[state]), None)
            places[state] = spare.pop() if home is None else home
        return places
