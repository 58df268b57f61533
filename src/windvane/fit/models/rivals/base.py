"""What rivals share: each is a compiled function of one trial, which `run_trials` calls."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Floats4, Ints, Part, Struct
from windvane._jit.compiler import PartFunction
from windvane._jit.lockstep import Batches, in_runs
from windvane._maths import Stream
from windvane.errors import Error
from windvane.fit.data.choices import Choices
from windvane.fit.data.trials import AMOUNTS, Trials
from windvane.fit.models.base import ChoiceModel
from windvane.fit.models.parameters import Link, Parameter
from windvane.fit.models.playing import Player
from windvane.fit.models.trial import (
    History,
    Runner,
    Runners,
    Trial,
    run_people,
    run_trials,
)
from windvane.worlds.base import World

MAX_CELLS = 2**22  # stimuli times options
_TOGETHER = 16  # people in one compiled call: where one's lanes part, all are run singly
RATE = Parameter(0, 1)


class TrialModel(ChoiceModel):
    """A model that is one function of a `Trial`."""

    @abstractmethod
    def _bind(self, trial: Trial, stimuli: int) -> tuple[Part, Floats, Ints]:
        """The function, the cells that it reads, and where among them each setting goes."""

    @abstractmethod
    def _noted(self, options: int) -> list[str]:
        """The names of the regressors."""

    def _runner(self, trials: Trials, conditions: Ints, **more: Any) -> Runner:
        shape, (options, *sizes) = trials.actions.shape, trials.sizes
        if trials.success is None:
            raise Error("A rival learns from each trial's success, which these trials do not have.")
        if options * math.prod(sizes) > MAX_CELLS:
            raise Error(f"A rival keeps at most {MAX_CELLS:,} values: outcomes times actions.")

        def whole(given: Any, absent: tuple[int, ...]) -> Any:
            return np.ascontiguousarray(np.zeros(absent) if given is None else given, np.int64)

        if "amounts" not in more and set(AMOUNTS) <= trials.extras.keys():
            amounts = np.column_stack([trials.extras[name] for name in AMOUNTS])
            more |= {"amounts": amounts.astype(float), "paid": np.arange(2)}
        history = History(
            outcomes=whole(trials.outcomes, ()),
            actions=whole(trials.actions, ()),
            rewards=np.ascontiguousarray(trials.success, float),
            cues=whole(trials.extras.get("cue"), shape[:1]),
            conditions=conditions,
            restarts=whole(trials.restarts, shape[:1]),
            available=whole(trials.available, (0, 0, 0)),
            forced=whole(trials.forced, shape),
            strides=np.cumprod([1, *sizes[:-1]], dtype=np.int64),
            scores=np.zeros(math.prod(shape)),
            **more,
        )
        trial = Trial(options=options, logits=np.zeros(options), history=history)
        rival, cells, places = self._bind(trial, math.prod(sizes))
        return Runner(trial=trial, rival=rival, cells=cells, places=places)

    def _score_people(
        self, people: Sequence[Trials], conditions: Sequence[Ints]
    ) -> Callable[[Floats4], Floats2]:
        runners = list(map(self._runner, people, conditions))
        teams = in_runs(np.arange(len(people)), _TOGETHER)
        runs = [Batches(run_people, Runners(each=[runners[i] for i in t]), t.shape) for t in teams]
        return lambda settings: np.hstack(
            [run(settings[:, team]) for run, team in zip(runs, teams, strict=True)]
        )

    def _open(self, trials: Trials, conditions: Ints, **more: Any) -> Batches:
        """The function of `settings[batch, condition, setting]` that runs through the trials."""
        return Batches(run_trials, self._runner(trials, conditions, **more), trials.actions.shape)

    def _score(self, trials: Trials, conditions: Ints) -> Batches:
        return self._open(trials, conditions)

    def _regressors(
        self, trials: Trials, settings: Floats2, conditions: Ints
    ) -> tuple[dict[str, Floats2], list[str]]:
        names = self._noted(trials.sizes[0])
        notes = np.full((*trials.actions.shape, len(names)), np.nan)
        run = self._open(trials, conditions, notes=notes)
        run(settings[None])
        return {name: notes[..., i] for i, name in enumerate(names)}, []

    def _play(
        self, world: World, settings: Floats2, conditions: Ints, trials: int | Trials, seed: int,
        episodes: range,
    ) -> list[Trials]:  # fmt: skip
        interface, player, stream = world._interface, Player(world, trials), Stream()
        if not interface.has_success:
            raise Error("A rival learns from each trial's success, which this world does not tell.")
        measures = list(interface.measures)
        paid = [measures.index(name) for name in AMOUNTS] if set(AMOUNTS) <= {*measures} else []
        run = self._open(
            player.blank, conditions, playing=True, play=player.play, stream=stream,
            amounts=player.play.measures, paid=np.array(paid, np.int64),
        )  # fmt: skip
        return player.episodes(lambda: run(settings[None]), stream, seed, episodes)


class BuiltIn(TrialModel):
    """One of our rivals, `step(own, trial)`, which is compiled once and kept on disk.

    Args:
        make: From the numbers of stimuli and options, gives `step` and a fresh struct for it.
            Its fields are the settings, which are 0 unless they are free or `fixed`.
        actions: Labels.
        noted: What the function passes to `note`.
    """

    def __init__(
        self,
        make: Callable[[int, int], tuple[PartFunction, Struct]],
        actions: Sequence[str],
        parameters: Mapping[str, Parameter],
        links: Mapping[str, Link] | None = None,
        noted: tuple[str, str] = ("value", "trace"),
        **fixed: Any,
    ) -> None:
        super().__init__(parameters, links or {})
        self._make, self._actions, self._fixed, self._names = make, actions, fixed, noted

    def _indexed(self, choices: Choices | Trials) -> Trials:
        if not isinstance(choices, Trials):
            raise Error("A built-in model needs the data of its task, from windvane.fit.read.")
        return choices

    def _bind(self, trial: Trial, stimuli: int) -> tuple[Part, Floats, Ints]:
        if trial.options != len(self._actions):
            raise Error(f"This model has {len(self._actions)} options, not {trial.options}.")
        step, own = self._make(stimuli, trial.options)
        for name, value in self._fixed.items():
            setattr(own, name, value)
        places = [own._layout[name][0] for name in self._links.names]
        return step.bind(own), own._reals, np.array(places, np.int64)

    def _noted(self, options: int) -> list[str]:
        each = [f"{name}.{label}" for name in self._names for label in self._actions]
        return ["prediction_error", *each]
