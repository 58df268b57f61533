"""A user's own rival, written as a plain function."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats3, Ints, Part, Struct, call, part
from windvane._jit.user import UserFunction, arguments_of
from windvane._maths import fill
from windvane._settings import FINITE
from windvane.errors import Error, match, shown
from windvane.fit.data.choices import Choices
from windvane.fit.data.trials import Trials
from windvane.fit.models.parameters import Parameter
from windvane.fit.models.regressors import MAX_COLUMNS
from windvane.fit.models.rivals.base import TrialModel
from windvane.fit.models.trial import Trial
from windvane.model import Model


class Rival(TrialModel):
    """A model of your own, as a function of one trial. It is compiled if Numba can.

        def delta_rule(trial, values, alpha, beta):
            choice = trial.choose(beta * values)
            values[choice] += alpha * (trial.reward - values[choice])

    `trial.choose(logits)` gives the participant's choice and scores it under softmax(logits), or in
    a simulation draws one. Call it once for each move. Missed and forced trials, options that are
    not on offer, and restarts are taken care of. The trial also has:

    * `options`, its `number` from 0, and `first`, which is true where learning starts afresh;
    * `move`, the choices made so far, and `ended`, once they all are;
    * `stimulus`, a number for all that is seen now, and `outcome`, the first modality's alone;
    * once it has ended, `reward` from 0 to 1, and `gain` and `loss` in the table's own units.

    Args:
        function: Takes `trial`, and any of the parameters and the state, by name.
        parameters: A `Parameter` for each that is free.
        state: What is learned, each with its start: a number, or a parameter's name. The function
            gets an array `[option]` for the stimulus that the trial starts with or, if it chooses
            more than once, may ask for all of it, `[stimulus, option]`, as `all_` and its name.
            The state before each trial is kept among the regressors.
        model: For `Choices` only: a `Model` that has their outcomes and actions.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        parameters: Mapping[str, Parameter],
        state: Mapping[str, float | str] | None = None,
        *,
        model: Model | None = None,
    ) -> None:
        super().__init__(parameters, {})
        if not isinstance(state := {} if state is None else state, Mapping):
            raise Error(f'state must be something like {{"values": 0.5}}, not {shown(state)}.')
        if not isinstance(model, Model | None):
            raise Error(f"Expected a windvane.Model, not {shown(model)}.")
        free, self._state = list(self.parameters), dict(state)
        self._function, self._model = function, model
        offered = {"trial": "shared"} | {name: f"own.cells[{i}]" for i, name in enumerate(free)}
        for i, (name, start) in enumerate(state.items()):
            if name in offered:
                raise Error(f"{name!r} names both some state and another argument. Rename one.")
            offered |= {name: f"own.state[{i}, shared.stimulus]", f"all_{name}": f"own.state[{i}]"}
            what = f"start of {name}"
            self._state[name] = (
                match(f"{what}:", start, free)
                if isinstance(start, str)
                else FINITE(f"The {what}", start)
            )
        asked = arguments_of(function, offered)[0]
        if idle := [n for n in ["trial", *free] if n not in (*asked, *self._state.values())]:
            raise Error(f"{function.__name__} takes no argument {idle[0]!r}. Add it.")
        self._sources = {name: offered[name] for name in asked if name in offered}
        self._user = UserFunction(function, self._sources, _finish, (_Own, Trial))

    def __repr__(self) -> str:
        return f"Rival({self._function.__name__}, free: {', '.join(self.parameters)})"

    def _indexed(self, choices: Choices | Trials) -> Trials:
        if isinstance(choices, Trials):
            return choices
        if self._model is None:
            raise Error("To read Choices, a Rival needs their labels: give it model=YOUR_MODEL.")
        return choices._indexed(self._model)

    def _bind(self, trial: Trial, stimuli: int) -> tuple[Part, Floats, Ints]:
        free, starts = list(self.parameters), list(self._state.values())
        own = _Own(
            cells=np.array([*np.zeros(len(free)), *(0 if s in free else s for s in starts)], float),
            starts=np.array(
                [free.index(s) if s in free else len(free) + i for i, s in enumerate(starts)],
                np.int64,
            ),
            state=np.zeros((len(starts), stimuli, trial.options)),
        )
        own.function = self._user.bind(own, trial)
        return _step.bind(own), own.cells, np.arange(len(free))

    def _noted(self, options: int) -> list[str]:
        return [
            f"{name}.{i}" for name in self._state for i in range(options * (options <= MAX_COLUMNS))
        ]


class _Own(Struct):
    function: Part
    cells: Floats  # the parameters, and then the fixed starts
    starts: Ints  # [name]: a cell
    state: Floats3  # [name, stimulus, option]


def _finish(_: Any, own: _Own, trial: Trial) -> None:
    pass


@part
def _step(own: _Own, trial: Trial) -> None:
    notes = trial.history.notes
    for name in range(len(own.state)):
        for stimulus in range(own.state.shape[1] * trial.first):
            fill(own.state[name, stimulus], own.cells[own.starts[name]])
        for option in range(trial.options if notes.size else 0):
            value = own.state[name, trial.stimulus, option]
            notes[trial.number, 0, name * trial.options + option] = value
    call(own.function, trial)
