"""The agent that a user holds and steps."""

import contextlib
import copy
import math
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windvane._jit.compiler import rehearsal
from windvane._settings import SEED, flag
from windvane.core.builder import State
from windvane.engine import changes, inputs, notices, step
from windvane.engine.build import Runtime
from windvane.engine.config import Config
from windvane.engine.drivers.stepping import NO_SEED, command
from windvane.engine.journal import Journal
from windvane.engine.levels.config import LevelsConfig
from windvane.engine.plan import Plan, read_plan
from windvane.errors import Error, FrozenError, shown
from windvane.habits import Habit, Practice
from windvane.inference.base import Inference
from windvane.memory import Reference
from windvane.memory.base import Rule
from windvane.model import Model
from windvane.model.counts import Counts
from windvane.model.forms import Array, ByKey, Distribution, Key, Offer, Preferences
from windvane.model.soft import Soft
from windvane.planning.base import Planner

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from windvane.engine.explanation import Explanation
    from windvane.engine.labelled import Labelled

Action = Sequence[Key] | dict[str, Key]
_NUMBERS = ("precision", "habit_weight", "action_precision", "information_gain", "novelty", "lapse")
_TABLES = ("A", "B", "C", "D", "E", "beliefs")
_FIXED = ("model", "planner", "memory", "inference", "habits", "reference", "practice", "carry")
Outcome = Key | Soft | ArrayLike | None  # an array is read as the inference scheme has it
NewTable = Array | Counts | Distribution | Preferences | None
NewTables = Sequence[NewTable] | ByKey[NewTable]
RuleLike = Rule | Callable[..., ArrayLike | None]
Rules = Mapping[str, RuleLike | Sequence[RuleLike]]


class Agent:
    """An active inference agent. Call `observe` and `act` in turn, and `end_trial` to learn.

    Args:
        model: Its generative model.
        planner: From `windvane.planning`, or a plain function, as docs/explaining.md describes. By
            default it looks one move ahead.
        memory: A rule for each learned table, such as `{"B": windvane.memory.Window(8)}`. A key
            is a kind ("B"), one table ("B.place", "B.0") or several ("A+B"). A value is a rule, a
            plain function or a list of rules. Tables without one accumulate.
        inference: From `windvane.inference`. By default exact where that is affordable.
        precision: gamma in q(pi) = softmax(w ln E - gamma G). One number, or one per step.
        habit_weight: w in the same, of either sign. One number, or one per step.
        action_precision: Actions are drawn from their posterior raised to this. It may be infinite.
        information_gain: The weight on information about states.
        novelty: The weight on information about the counts of A and B.
        lapse: The probability of a uniformly random action, among those available.
        habits: Habits beside the model's E, by names of your choice, such as
            `{"slow": windvane.habits.Repetition(keep=0.98)}`.
        reference: `{modality: windvane.memory.Reference(...)}`, to judge its outcomes against what
            has been received.
        practice: A `windvane.habits.Practice`, for a precision that changes with experience.
        carry: The share of each learned part that outlasts a restart, such as
            `{"A": 0.5, "habits.slow": 1, "reference": 1, "practice": 1}`. By default none does.
        parameters: Values by dotted name, such as `{"C.feedback.reward": 4}`, set last of all.
        seed: For the actions that `act` draws. By default a new one, which is kept in `seed`.
            `simulate` has a seed of its own.
    """

    def __init__(
        self,
        model: Model,
        planner: Planner | Callable[..., ArrayLike] | None = None,
        memory: Rules | None = None,
        *,
        inference: Inference | None = None,
        precision: float | Sequence[float] = 1.0,
        habit_weight: float | Sequence[float] = 1.0,
        action_precision: float = 16.0,
        information_gain: float = 1.0,
        novelty: float = 0.0,
        lapse: float = 0.0,
        habits: Mapping[str, Habit] | None = None,
        reference: Mapping[int | str, Reference] | None = None,
        practice: Practice | None = None,
        carry: Mapping[str, float] | None = None,
        parameters: Mapping[str, float] | None = None,
        seed: int | None = None,
    ) -> None:
        config = Config(
            model=model,
            planner=planner,  # type: ignore[arg-type]
            memory=memory,
            inference=inference,  # type: ignore[arg-type]
            precision=precision,
            habit_weight=habit_weight,
            action_precision=action_precision,
            information_gain=information_gain,
            novelty=novelty,
            lapse=lapse,
            habits={} if habits is None else habits,
            reference={} if reference is None else reference,
            practice=practice,
            carry={} if carry is None else carry,
            parameters=parameters,  # type: ignore[arg-type]
        )
        notices.check_edits(model)
        self._start(config, seed)
        for notice in notices.symmetry_notice(model), notices.idle_weight_notice(self._config):
            if notice:
                notices.warn(notice)

    @property
    def model(self) -> Model:
        """The agent's model, before any learning."""
        return self._config.model

    @property
    def inference(self) -> Inference:
        """The inference scheme in use, whether it was given or chosen."""
        return self._config.inference

    @property
    def beliefs(self) -> list[NDArray[np.float64]]:
        """One marginal per factor, given all that has been observed in this trial."""
        builder = self._live.builder
        if self._in_trial:
            self._run(step.SUMMARISE)
        return self._by_factor(
            builder.belief.marginals if self._in_trial else builder.evidence.prior
        )

    @property
    def smoothed(self) -> list[NDArray[np.float64]]:
        """Per factor, `[time, state]`: each step of this trial so far, in the light of all."""
        runtime = self._live
        builder, evidence = runtime.builder, runtime.builder.evidence
        smoothed = np.ones((self._steps_seen, len(evidence.prior)))
        if evidence.wrapped:
            notices.warn(f"Only the last {len(smoothed):,} steps are kept. Give the model `moves`.")
        if len(smoothed) and builder.smooth:
            runtime.core.smooth, builder.belief.smoothed = builder.smooth(), smoothed
            self._run(step.SMOOTH)
            builder.belief.smoothed = smoothed[:0]
        return self._by_factor(smoothed)

    @property
    def free_energy(self) -> float | None:
        """The variational free energy of the last observation, or None before there is one.

        Under `Exact` it is the surprise, -ln P(outcomes | the past). Under message passing it
        covers the whole trial: it is the mean of `plan().free_energy` over the policies.
        """
        value = self._runtime.builder.belief.free_energy
        return None if math.isnan(value) else value

    @property
    def counts(self) -> dict[str, Any]:
        """Present counts by kind, such as `counts["B"][0]`, shaped like the priors."""
        return self._runtime.counts_by_kind(self._runtime.levels[-1].counts)

    @property
    def diagnostics(self) -> dict[str, float]:
        """What the memory rules, the scheme and the planner report at present, by name."""
        return {name: float(view[0]) for name, view in self._runtime.diagnostics.items()}

    def observe(self, outcomes: Sequence[Outcome] | ByKey[Outcome]) -> None:
        """Take in one outcome per modality: an index, a label, a `Soft`, or None if not seen.

        They come in order, or as `{modality: outcome}`.
        """
        runtime = self._live
        evidence = runtime.handle.evidence
        inputs.show(evidence, runtime.builder, self.inference._read(outcomes))
        if evidence.observed:
            if self._must_choose:
                raise Error("The agent has observed this step already. Call act or end_trial.")
            self.act()  # there is nothing to choose
        self._run(step.OBSERVE)
        for name in "ruled_out", "unsettled":
            if runtime.troubles[name].item():
                self._warn_once(notices.TROUBLES[name])

    def plan(self, available: Offer | None = None) -> Plan:
        """Weigh the policies. Calling it changes nothing about what the agent then does.

        Args:
            available: As in `act`.
        """
        self._decide(available, explain=True)
        return read_plan(self._runtime)

    def act(self, action: Action | None = None, available: Offer | None = None) -> list[int]:
        """Draw an action, or take the one given, and return it as one index per factor.

        Args:
            available: What is on offer for this move: a flag for each joint action, or the
                labels of some. By default all that the model allows.
        """
        model = self._live.builder.model
        given = -1 if action is None else model._joint_action(action)
        decided = (journal := self._journal) and journal.stands
        if given < 0 and not decided:  # one call into compiled code then does both
            taken = self._decide(available, explain=False, then=step.ACT)
        else:
            if not decided or available is not None:
                self._decide(available, explain=False)
            if given >= 0:
                inputs.check_available(self._runtime.handle.decision, model, given)
            taken = self._run(step.ACT, given)
        return model._joint_actions[taken].tolist()

    def explain(self) -> "Explanation":
        """The last decision, term by term, in the model's labels. It changes nothing.

        That is the last call of `act` or `plan`, whatever the agent has seen or learned since.
        """
        from windvane.engine.explanation import read_explanation

        if (journal := self._journal) is None:
            if self._recall:
                return self._recall()
            raise Error(
                "This agent has made no decision yet. Call observe and act first. For a step of a "
                "simulation, which leaves the agent as it was, call run.explain(trial)."
            )
        runtime = restored(cast(Config, journal.config), journal.state)._live
        journal.repeat(runtime.handle)
        return read_explanation(runtime, journal.action)

    def labelled(self) -> "Labelled":
        """Its beliefs, counts and last action as they are now, in the model's labels."""
        from windvane.engine.labelled import read_labelled

        marginals = np.concatenate(self.beliefs)
        return read_labelled(self._runtime.levels[-1], marginals)

    def end_trial(self, success: bool | None = None) -> None:
        """Learn from the trial and start another. Some rules need to be told of its `success`."""
        runtime = self._live
        if success is None and runtime.needs_success:
            raise Error("A memory rule depends on success: call end_trial(success=True or False).")
        runtime.handle.evidence.success = success is not None and flag("success", success)
        if not self._in_trial:
            raise Error("There is no trial to end: the agent has observed nothing yet.")
        self._run(step.END)
        self._run(step.BEGIN)

    def sleep(self) -> None:
        """Between trials, run the nightly part of each memory rule now."""
        if self._in_trial:
            raise Error("The agent is in the middle of a trial. Call end_trial before sleep.")
        if not self._live.sleeps:
            raise Error("No memory rule of this agent acts at night. Add windvane.habits.Sleep.")
        self._run(step.SLEEP)
        self._run(step.BEGIN)

    def set(
        self,
        parameters: Mapping[str, float] | None = None,
        *,
        A: NewTables | None = None,
        B: NewTables | None = None,
        C: NewTables | None = None,
        D: NewTables | None = None,
        E: Array | Counts | None = None,
        beliefs: NewTables | None = None,
    ) -> None:
        """Change the agent between any two steps. It compiles nothing.

        Args:
            parameters: Values by dotted name, as in `Agent`. A prior count moves, and what has
                been learned stays on top of it.
            A, B, C, D, E: Whole tables, as in `Model`, or only some as `{name: table}`. A learned
                one is given as `Counts`, and its learning starts again from those. A new D counts
                from the next first observation. C and D may be by label, as in `Model.from_labels`.
            beliefs: In place of `beliefs`, likewise. Before a trial's first observation they are
                its prior. Later, hindsight does not reach back past them.
        """
        tables = {k: v for k, v in zip("ABCDE", (A, B, C, D, E), strict=True) if v is not None}
        if not isinstance(parameters, Mapping | None):
            raise Error(
                f"Expected values by name, as in {{'lapse': 0.1}}, not {shown(parameters)}."
            )
        self._set(parameters or {}, tables, beliefs)
        self._note_change()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model, settings, counts, memory and random state to a file, without pickle."""
        from windvane.saving.archive import save_agent

        save_agent(self._config, self._state(), path, overwrite=overwrite)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        memory: Rules | None = None,
        planner: Callable[..., ArrayLike] | None = None,
    ) -> "Agent":
        """An agent that carries on exactly as the saved one would have.

        A file holds no code, so an agent with a rule of your own needs its `memory` given again,
        and likewise its `planner`. The function is enough: the saved settings and parameters hold,
        unless you give others.
        """
        from windvane.saving.archive import load_agent

        return restored(*load_agent(path, memory, planner))

    def plot(self, *, hindsight: bool = False) -> "Figure":
        """Its beliefs at each step of this trial so far, or with `hindsight` those `smoothed`."""
        from windvane.engine.figures import beliefs_figure

        # Message passing revises the past, and keeps no other.
        hindsight = flag("hindsight", hindsight) or self.inference._passes_messages
        return beliefs_figure(self._live.builder, self.smoothed if hindsight else None)

    def _repr_html_(self) -> str:
        from windvane.engine.display import agent_html

        return agent_html(
            {
                name: (level._runtime, level.beliefs if level._in_trial else None)
                for name, level in self._levels().items()
            }
        )

    def _levels(self) -> dict[str, "Agent"]:
        """A hierarchy's levels by name, or an ordinary agent under no name."""
        return {name: self._named(name) for name in getattr(self._config, "names", ())} or {
            "": self
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored_as, (KINDS[type(self._config)], self._config, self._state())

    def _identity(self) -> tuple[Config, State | None]:
        """What simulations and replays depend on, which the seed is not. See `fingerprint`."""
        return self._config, self._learned()

    def __repr__(self) -> str:
        config, sets = self._config, self._runtime.rule_sets
        rules = {each.name: each.rules[0] if len(each.rules) == 1 else each.rules for each in sets}
        return (
            f"Agent({config.model!r}, planner={shown(config.planner, 100)}, memory={rules}, "
            f"inference={config.inference!r})"
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("habits", "reference", "carry"):  # an edit could not take effect
            return MappingProxyType(getattr(self._config, name))
        if name in (*_NUMBERS, *_FIXED, "parameters"):
            return getattr(self._config, name)
        if name in ("A", "B", "C", "D"):
            return getattr(self.model, name)
        if name in ("seed", "E"):
            return self._seed if name == "seed" else copy.deepcopy(self.model._arguments["E"])
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning to a setting is `set`, or is refused. Any other name is the caller's own."""
        if name[0] == "_" or not hasattr(self, "_runtime"):
            object.__setattr__(self, name, value)
        elif name in (*_NUMBERS, "parameters"):
            self.set(value if name == "parameters" else {name: value})
        elif name in _TABLES and value is not None:
            self.set(**{name: value})
        elif name == "seed":
            self._seed, self._seeded, self._seed_given = SEED("seed", value), False, True
            self._close_journal()
        elif name == "counts":
            raise FrozenError("To replace counts, write agent.set(A=[windvane.Counts(...)]).")
        elif name not in (*_FIXED, *_TABLES):
            object.__setattr__(self, name, value)
        elif value is not getattr(self, name):
            raise FrozenError(
                f"An agent keeps its {name}. Change tables and parameters with agent.set, or make "
                "another Agent."
            )

    @property
    def _live(self) -> Runtime:
        """The runtime, compiled. Until it is needed, one without code holds the agent's state."""
        if not self._compiled:
            runtime = self._config.build()
            if runtime.told:
                raise Error("Only a world can tell an agent the truth. Run this agent in simulate.")
            self._take_over(runtime, self._runtime.state(passing=True))
        return self._runtime

    @property
    def _in_trial(self) -> bool:
        evidence = self._runtime.handle.evidence
        return evidence.observed or evidence.step > 0

    @property
    def _must_choose(self) -> bool:
        return len(self._runtime.handle.evidence.offer) > 1

    @property
    def _steps_seen(self) -> int:
        evidence = self._runtime.builder.evidence
        return evidence.row + evidence.observed

    def _start(self, config: Any, seed: int | None) -> None:
        self._config: Config = config
        self._seed = secrets.randbits(63) if seed is None else SEED("seed", seed)
        self._seed_given = seed is not None
        self._seeded = False  # whether the random stream has left the seed
        self._started = False  # whether there is any state besides the config
        self._compiled = False
        self._warned: list[str] = []
        self._journal: Journal | None = None
        self._recall: Callable[[], Explanation] | None = None  # a decision from before the journal
        with rehearsal():
            self._runtime: Runtime = config.build()

    def _take_over(self, runtime: Runtime, state: State, *, compiled: bool = True) -> None:
        self._close_journal()
        runtime.restore(state)
        runtime.handle.stream.position = self._runtime.handle.stream.position
        self._runtime, self._config, self._compiled = runtime, runtime.config, compiled
        if compiled:
            self._started = True
            self._run(step.REFRESH | (0 if self._in_trial else step.BEGIN))

    def _note_change(self) -> None:
        if journal := vars(self).get("_journal"):
            journal.stands = False
        self._close_journal()

    def _close_journal(self) -> None:
        """After a change that no command made, the next decision starts a new one."""
        if journal := vars(self).get("_journal"):
            journal.room = 0

    def _set(self, parameters: Mapping[str, Any], tables: Mapping[str, Any], beliefs: Any) -> None:
        marginals = changes.read_beliefs(beliefs, self._runtime)
        if parameters or tables:
            self._change(*changes.changed_config(self._config, parameters, tables))
        if marginals:
            changes.believe(self._live, marginals)

    def _change(self, config: Any, replaced: Any) -> None:
        for notice in filter(None, map(notices.idle_weight_notice, config.levels)):
            self._warn_once(notice)
        plans_early = any(level.inference._passes_messages for level in config.levels)
        revises = plans_early and self._runtime.handle.evidence.observed
        compiled = self._compiled or revises
        with contextlib.nullcontext() if compiled else rehearsal():
            runtime = config.build()
        self._take_over(runtime, self._carried_over(runtime, replaced), compiled=compiled)
        if revises:
            self._run(step.REVISE)

    def _carried_over(self, runtime: Any, replaced: Any) -> State:
        return changes.carried_over(self._runtime, runtime, replaced)

    def _run(self, commands: int, action: int = -1) -> int:
        runtime, journal, seed = self._runtime, self._journal, NO_SEED
        if commands & step.DECIDE and not (journal and journal.room):
            self._journal = journal = Journal(runtime.handle, self._config, self._state())
        if not self._seeded:
            seed, self._seeded = self._seed, True
        taken = command(runtime.handle, commands, action, seed)
        if journal:
            journal.note(commands, action, taken)
        return taken

    def _by_factor(self, marginals: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        ends = self._runtime.builder.packed.marginal_start[1:-1]
        return np.split(marginals[..., :-1].copy(), ends, axis=-1)

    def _learned(self) -> State | None:
        """Views of what lasts between trials, or None if the agent has never been stepped."""
        return self._runtime.state() if self._started else None

    def _state(self) -> State:
        """A copy of all state, as `saving.schema` lists it."""
        state = {"seed": np.array([self._seed])}
        if self._started:
            state |= self._runtime.state(passing=True)
        if self._seeded:
            state["stream"] = self._runtime.handle.stream.view("position")
        return {name: view.copy() for name, view in state.items()}

    def _decide(self, available: Any, *, explain: bool, then: int = 0) -> int:
        runtime = self._live
        evidence = runtime.handle.evidence
        if not evidence.observed:
            raise Error("The agent has not observed this step yet. Call observe first.")
        if evidence.step == runtime.longest_trial:
            raise Error(f"The trial is over: it has {evidence.step} moves. Call end_trial.")
        if available is not None or evidence.has_offer:
            inputs.offer(evidence, runtime.builder.model, available)
        evidence.explain = explain
        taken = self._run(step.DECIDE | then)
        if available is None and not then and self._journal:
            self._journal.stands = True
        if runtime.handle.decision.cut_short:
            self._warn_once(notices.TROUBLES["cut_short"])
        return taken

    def _warn_once(self, notice: str) -> None:
        if notice not in self._warned:
            self._warned.append(notice)
            notices.warn(notice)


KINDS: dict[type, type[Agent]] = {Config: Agent}  # by the type of their config


def restored(config: Config | LevelsConfig, state: State) -> Agent:
    """The agent, or the hierarchy, that has a config and a state."""
    return _restored_as(KINDS[type(config)], config, state)


def _restored_as(kind: type[Agent], config: Any, state: State) -> Agent:
    agent, state = kind.__new__(kind), dict(state)
    agent._start(config, int(state.pop("seed")[0]))
    if "stream" in state:
        agent._runtime.handle.stream.position, agent._seeded = int(state.pop("stream")[0]), True
    if state:
        agent._runtime.restore(state)
        agent._started = True
    return agent
