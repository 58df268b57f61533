"""The agent that a user holds and steps."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit.compiler import rehearsal
from windvane._settings import SEED, flag
from windvane.engine import notices
from windvane.engine.build import Runtime, State
from windvane.engine.config import Config
from windvane.engine.drivers import stepping
from windvane.engine.drivers.stepping import advance
from windvane.engine.record import named_terms
from windvane.errors import Error, shown
from windvane.inference.base import Inference
from windvane.model import Model
from windvane.model.axis import in_order
from windvane.planning.base import Planner

_WAITING, _OBSERVED, _DECIDED, _EXPLAINED = range(4)  # how far the present step has come


@dataclass(frozen=True, eq=False)
class Plan:
    """The policies that an agent weighed. Terms are summed over a policy's remaining moves.

        expected_free_energy = -(utility + information_gain + novelty) = risk + ambiguity - novelty

    Information gain and novelty are already times their weights. A policy that was not scored has
    probability 0 and infinite expected free energy.

    Attributes:
        policies: `[policy, step, factor]`.
        probabilities: `[policy]`, before any sharpening by action precision.
        action_probabilities: `[joint action]`, from which the next action is drawn.
        free_energy: `[policy]`: F, under message passing. None under a filter.
    """

    policies: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    expected_free_energy: NDArray[np.float64]
    utility: NDArray[np.float64]
    information_gain: NDArray[np.float64]
    novelty: NDArray[np.float64]
    risk: NDArray[np.float64]
    ambiguity: NDArray[np.float64]
    action_probabilities: NDArray[np.float64]
    free_energy: NDArray[np.float64] | None = None


class Agent:
    """An active inference agent. Call `observe` and `act` in turn, and `end_trial` to learn.

    Args:
        model: Its generative model.
        planner: From `windvane.planning`. By default it looks one move ahead.
        memory: A rule for each learned table, such as `{"B": windvane.memory.Window(8)}`. A key
            is a kind ("B"), one table ("B.place", "B.0") or several ("A+B"). A value is a rule, a
            plain function or a list of rules. Tables without one accumulate.
        inference: From `windvane.inference`. By default exact where that is affordable.
        precision: gamma in q(pi) = softmax(w ln E - gamma G). One number, or one per step.
        habit_weight: w in the same. One number, or one per step.
        action_precision: Actions are drawn from their posterior raised to this. It may be infinite.
        information_gain: The weight on information about states.
        novelty: The weight on information about the counts of A and B.
        lapse: The probability of a uniformly random action.
        parameters: Values by dotted name, such as `{"C.feedback.reward": 4}`, set last of all.
        seed: For the actions that `act` draws. `simulate` has a seed of its own.
    """

    def __init__(
        self,
        model: Model,
        planner: Planner | None = None,
        memory: Mapping[Any, Any] | None = None,
        *,
        inference: Inference | None = None,
        precision: float | Sequence[float] = 1.0,
        habit_weight: float | Sequence[float] = 1.0,
        action_precision: float = 16.0,
        information_gain: float = 1.0,
        novelty: float = 0.0,
        lapse: float = 0.0,
        parameters: Mapping[str, float] | None = None,
        seed: int = 0,
    ) -> None:
        self._config = Config(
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
            parameters=parameters,  # type: ignore[arg-type]
        )
        self._seed = SEED("seed", seed)
        self._progress = _WAITING
        self._warned: set[str] = set()
        self._resumed = False  # whether the outline holds a state to take on, once compiled
        with rehearsal():
            self._outline = Runtime(self._config)
        for notice in notices.symmetry_notice(model), notices.idle_weight_notice(self._config):
            if notice:
                notices.warn(notice)

    @property
    def model(self) -> Model:
        """The model that the agent started with."""
        return self._config.model

    @property
    def inference(self) -> Inference:
        """The inference scheme in use, whether it was given or chosen."""
        return self._config.inference

    @property
    def beliefs(self) -> list[NDArray[np.float64]]:
        """One marginal per factor, given all that has been observed in this trial."""
        mind = self._live.mind
        marginals = mind.initial
        if self._progress != _WAITING or mind.step:
            behind = self._progress == _WAITING  # it has acted, but not yet seen what came of it
            mind.row -= behind
            advance(mind, stepping.SUMMARISE, 0)
            mind.row += behind
            marginals = mind.marginals
        return np.split(marginals[:-1].copy(), mind.tables.marginal_start[1:-1])

    @property
    def counts(self) -> dict[str, Any]:
        """Present counts by kind, such as `counts["B"][0]`, shaped like the priors."""
        return self._current.counts_by_kind(self._current.mind.tables.counts)

    @property
    def diagnostics(self) -> dict[str, float]:
        """What the memory rules, the scheme and the planner report at present, by name."""
        return {name: float(view[0]) for name, view in self._current.diagnostics.items()}

    def observe(self, outcomes: Sequence[int | str | None] | dict[str, Any]) -> None:
        """Take in one outcome per modality, by index or label. None means not seen.

        They come in order, or as `{modality: outcome}`.
        """
        mind, modalities = self._live.mind, self._config.model.modalities
        if isinstance(outcomes, dict):
            outcomes = in_order(outcomes, modalities, "modality")
        elif isinstance(outcomes, str) or not hasattr(outcomes, "__len__"):
            outcomes = [outcomes]  # type: ignore[list-item]
        if len(outcomes) != len(modalities):
            raise Error(
                f"Give one outcome per modality ({len(modalities)}), not {shown(outcomes)}."
            )
        seen = [
            -1 if outcome is None else modality.index(outcome, "outcome")
            for modality, outcome in zip(modalities, outcomes, strict=False)
        ]
        if self._progress != _WAITING:
            if len(mind.action_score) > 1:
                raise Error("The agent has observed this step already. Call act or end_trial.")
            self.act()  # there is nothing to choose
        mind.outcomes[mind.row] = seen
        advance(mind, stepping.OBSERVE, 0)
        self._progress = _OBSERVED
        if mind.trial_ruled_out:
            self._warn_once("ruled_out")
        if mind.trial_unsettled:
            self._warn_once("unsettled")

    def plan(self) -> Plan:
        """Weigh the policies. Calling it changes nothing about what the agent then does."""
        self._decide(_EXPLAINED)
        mind, listed = self._live.mind, self._live.policies
        options = mind.options
        actions = np.arange(options)[:, None]
        if listed:
            actions = listed.actions[:: len(listed.actions) // options]
            if listed.replan and mind.moves:
                actions = actions[:, : mind.moves - mind.step]
        weights = np.exp(mind.log_weight[:options] - mind.log_weight[:options].max())
        free_energy = self._live.builder.free_energy
        return Plan(
            policies=self.model._joint_actions[actions],
            probabilities=weights / weights.sum(),
            expected_free_energy=mind.cost[:options].copy(),
            action_probabilities=mind.action_probability.copy(),
            free_energy=None if free_energy is None else free_energy.copy(),
            **named_terms(mind.terms[:, :options].copy()),
        )

    def act(self, action: Sequence[int | str] | dict[str, Any] | None = None) -> list[int]:
        """Draw an action, or take the one given, and return it as one index per factor."""
        given = -1 if action is None else self.model._joint_action(action)
        self._decide(_DECIDED)
        joint = advance(self._live.mind, stepping.ACT, given)
        self._progress = _WAITING
        return self._config.model._joint_actions[joint].tolist()

    def end_trial(self, success: bool | None = None) -> None:
        """Learn from the trial and start another. Some rules need to be told of its `success`."""
        mind = self._live.mind
        if success is None and self._live.needs_success:
            raise Error("A memory rule depends on success: call end_trial(success=True or False).")
        succeeded = success is not None and flag("success", success)
        if self._progress == _WAITING:
            if mind.step == 0:
                raise Error("There is no trial to end: the agent has observed nothing yet.")
            mind.step -= 1  # the last move's outcome was not seen, so it teaches A and B nothing
            mind.row -= 1
        advance(mind, stepping.END_TRIAL, int(succeeded))
        self._progress = _WAITING

    def sleep(self) -> None:
        """Between trials, run the nightly part of each memory rule now."""
        mind = self._live.mind
        if self._progress != _WAITING or mind.step:
            raise Error("The agent is in the middle of a trial. Call end_trial before sleep.")
        if not any(memory.nights for memory in mind.memories):
            raise Error("No memory rule of this agent acts at night. Add windvane.habits.Sleep.")
        advance(mind, stepping.SLEEP, 0)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model, settings, counts, memory and random state to a file, without pickle."""
        from windvane.saving.archive import save_agent

        save_agent(self._config, self._memento(), path, overwrite=overwrite)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, memory: Mapping[Any, Any] | None = None
    ) -> "Agent":
        """An agent that carries on exactly as the saved one would have.

        A file holds no code, so an agent with a rule of your own needs its `memory` given again.
        """
        from windvane.saving.archive import load_agent

        return _revive(*load_agent(path, memory))

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self._config, self._memento())

    def __repr__(self) -> str:
        config = self._config
        rules = {
            c.name: c.rules[0] if len(c.rules) == 1 else c.rules for c in self._outline.rule_sets
        }
        return (
            f"Agent({config.model!r}, planner={shown(config.planner, 100)}, memory={rules}, "
            f"inference={config.inference!r})"
        )

    @functools.cached_property
    def _live(self) -> Runtime:
        live = Runtime(self._config)
        if live.told:
            raise Error("Only a world can tell an agent the truth. Run this agent in simulate.")
        advance(live.mind, stepping.BEGIN, self._seed)
        if self._resumed:
            live.restore(self._outline.state(passing=True))
            live.mind.stream.position = self._outline.mind.stream.position
            advance(live.mind, stepping.RESUME, 0)
        return live

    @property
    def _current(self) -> Runtime:
        """The runtime that holds the agent's state, without compiling one for the purpose."""
        return self.__dict__.get("_live", self._outline)

    def _learned(self) -> State | None:
        """Views of what lasts between trials, or None if the agent has never been stepped."""
        return self._current.state() if "_live" in self.__dict__ or self._resumed else None

    def _memento(self) -> State:
        """A copy of all state: empty but for the seed, until the agent has first been stepped."""
        memento = {"seed": np.array([self._seed])}
        if self._learned():
            current = self._current
            memento |= {name: view.copy() for name, view in current.state(passing=True).items()}
            memento["stream"] = current.mind.stream.view("position").copy()
            memento["observed"] = np.array([self._progress != _WAITING])
        return memento

    def _decide(self, detail: int) -> None:
        mind = self._live.mind
        if self._progress == _WAITING:
            raise Error("The agent has not observed this step yet. Call observe first.")
        if mind.step == self._live.longest_trial:
            raise Error(f"The trial is over: it has {mind.step} moves. Call end_trial.")
        if self._progress < detail:
            mind.explain = detail == _EXPLAINED
            advance(mind, stepping.DECIDE, 0)
            self._progress = detail
            if mind.cut_short:
                self._warn_once("cut_short")

    def _warn_once(self, trouble: str) -> None:
        if trouble not in self._warned:
            self._warned.add(trouble)
            notices.warn(notices.TROUBLES[trouble])


def _revive(config: Config, memento: State) -> Agent:
    state = dict(memento)
    agent = Agent(**config._options(), seed=int(state.pop("seed")[0]))
    if state:
        agent._resumed = True
        agent._progress = _OBSERVED if state.pop("observed")[0] else _WAITING
        agent._outline.mind.stream.position = int(state.pop("stream")[0])
        agent._outline.restore(state)
    return agent
