"""A rival: any model that is written as a plain function of one trial."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from windvane._jit import Floats
from windvane._jit.frozen import names_used
from windvane._jit.tracing import TracedFunction
from windvane._jit.user import check_names
from windvane._settings import FINITE, call_with_options, count, flag
from windvane.engine.loop.state import Trial
from windvane.errors import Error, match, shown
from windvane.estimate.parameters import Parameter
from windvane.experiment.choices import Choices
from windvane.experiment.trials import Trials
from windvane.model import Model
from windvane.models import columns
from windvane.models.base import ChoiceModel
from windvane.models.links import Link
from windvane.models.rival_seat import (
    AFTER_THE_RESPONSE,
    FORGONE_REWARD,
    UNCHOSEN,
    SeatedRival,
    State,
    column_of,
)
from windvane.models.sitting import Sitting
from windvane.responses import RESPONSES

_TESTS_OF_NAN = {"isnan", "isfinite"}


class Rival(ChoiceModel):
    """A model of your own, as a function of one trial. It is compiled, and runs in lanes if it can.

        def delta_rule(trial, values, alpha, beta):
            choice = trial.choose(beta * values)
            values[choice] += alpha * (trial.reward - values[choice])

    For each move, call one of these. It scores the participant's response and returns it or, in a
    simulation, draws one. Missed and forced trials, offers and restarts are taken care of.

    * `trial.choose(logits)` or `trial.choose(chances=p)`: an option, numbered from 0.
    * `trial.respond(mean, sd)`: the number in the column `response`.
    * `trial.diffuse(drift, boundary, delay, bias)`: a choice, 1 for the upper boundary, with `rt`.
    * `trial.score(log_probability)`: any other likelihood. Such a model cannot simulate.

    The trial also has:

    * `options` and `moves`, its `number` from 0, and `first`, true where learning starts afresh;
    * `move`, the responses made so far, and `ended`, once they all are;
    * `stimulus`, a number for what is seen before a move, and `outcome`, the first modality's now;
    * once it has ended, `reward` from 0 to 1, `gain` and `loss` in the table's own units, and
      `feedback`. Without feedback those are NaN. A function that reads them, and never asks for
      `feedback` or `isnan`, has its state put back after such a trial.

    Where two options are on offer, the argument `unchosen` is the one that was not taken, and
    `forgone_reward` is the column `forgone` on the scale of `trial.reward`. Both are for use after
    the choice. Give them defaults, and a table need not have that column.

    Args:
        function: Takes `trial`, and by name any parameters, state and columns. A column's default
            stands for a blank, or for the whole column where the table lacks it.
        parameters: A `Parameter` for each that is free.
        state: What is learned, each with its start: a number, or a parameter's name. The function
            gets an array `[option]` for the stimulus that the trial starts with, or may ask for
            all of it, `[stimulus, option]`, as `all_` and its name. A list of starts is an array
            that all stimuli share, as is `{"start": 0, "size": "options"}`. A size may be a number
            or a list of two, and `"lasting": True` keeps the array over restarts.
        model: For `Choices` only: a `Model` that has their outcomes and actions.
        links: More arguments, each a function of parameters and columns, as for a `Candidate`.
        regressors: Arrays for the function to fill in, which are kept in place of its state before
            each trial: `{"value": "options"}` is `[move, option]`, and `{"error": 1}` is `[move]`.
        derive: Gives more columns, by name, from one person's trials.
        ranges: The lowest and highest value that some of its columns may have: `{"prob": (0, 1)}`.
    """

    def __init__(
        self,
        function: Callable[..., object],
        parameters: Mapping[str, Parameter],
        state: Mapping[str, object] | None = None,
        *,
        model: Model | None = None,
        links: Mapping[str, Link] | None = None,
        regressors: Mapping[str, object] | None = None,
        derive: Callable[[Trials], Mapping[str, ArrayLike]] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        if not inspect.isfunction(function):
            raise Error(f"Expected a plain Python function, not {type(function).__name__}.")
        if not isinstance(state := {} if state is None else state, Mapping):
            raise Error(f'state must be something like {{"values": 0.5}}, not {shown(state)}.')
        if not isinstance(model, Model | None):
            raise Error(f"Expected a windvane.Model, not {shown(model)}.")
        check_names(function)
        self._asked = asked = dict(inspect.signature(function).parameters)
        free = parameters if isinstance(parameters, Mapping) else {}
        direct = {name: name for name in asked if name in free and name not in (regressors or ())}
        super().__init__(parameters, {**(links or {}), **direct})
        self._function, self._traced = function, TracedFunction(function)
        self._model, self._derive, self._names = model, derive, names_used(function)
        self._state = {name: self._declared(name, given) for name, given in state.items()}
        self._regressors = {
            name: _by_option(name, size) for name, size in (regressors or {}).items()
        }
        self._learns = bool(state)
        wholes = [f"all_{name}" for name, each in self._state.items() if each.size is None]
        self._offered = ["trial", *self._links.names, *state, *wholes, *self._regressors]
        if twice := [name for name in self._offered if self._offered.count(name) > 1]:
            raise Error(f"{twice[0]!r} names two of the function's arguments. Rename one.")
        self._unchosen = None if UNCHOSEN in self._offered else asked.get(UNCHOSEN)
        self._offered += [UNCHOSEN] * bool(self._unchosen)
        read = [name for name in asked if name not in self._offered]
        self._ranges = {
            match("column with a range:", name, read): ends for name, ends in (ranges or {}).items()
        }
        started = {start for each in self._state.values() for start in each.starts}
        if idle := [n for n in ["trial", *self._links.names] if n not in (*asked, *started)]:
            raise Error(f"{function.__name__} takes no argument {idle[0]!r}. Add it.")
        responses = [each for each in RESPONSES if each.method in self._names]
        if not responses:
            calls = ", ".join(dict.fromkeys(f"trial.{each.method}" for each in RESPONSES))
            raise Error(f"{function.__name__} never responds. In each move, call one of {calls}.")
        drawn = all(each.explains for each in responses)
        self._explains = tuple(
            dict.fromkeys(n for each in responses for n in each.explains) if drawn else ()
        )

    def __repr__(self) -> str:
        return f"Rival({self._function.__name__}, free: {', '.join(self.parameters)})"

    def _declared(self, name: str, given: Any) -> State:
        def start_of(value: Any) -> float | str:
            if isinstance(value, str):
                return match(f"start of {name}:", value, self._links.names)
            return float(FINITE(f"The start of {name}", value))

        def sized(size: Any, start: Any = 0.0, lasting: bool = False) -> State:
            axes = size if isinstance(size, list | tuple) else [size]
            shape = tuple(a if a == "options" else count()(f"The size of {name}", a) for a in axes)
            return State((start_of(start),), shape, flag("lasting", lasting))

        if isinstance(given, Mapping):
            return call_with_options(sized, given, f"state {name}")
        if isinstance(given, list | tuple | np.ndarray) and len(given):
            return State(tuple(map(start_of, given)), (len(given),))
        return State((start_of(given),))

    @property
    def _reads_feedback(self) -> set[str]:
        return self._names & {"reward", "gain", "loss", "outcome"}

    @property
    def _heeds_blanks(self) -> bool:
        return bool(self._names & {"feedback", *_TESTS_OF_NAN})

    def _tests_blanks_of(self, role: str | None) -> bool:
        """`trial.feedback` tells only of the columns that follow the response."""
        return (
            self._heeds_blanks if role in AFTER_THE_RESPONSE else bool(self._names & _TESTS_OF_NAN)
        )

    @property
    def _columns(self) -> list[str]:
        return [*super()._columns, *(column_of(n) for n in self._asked if n not in self._offered)]

    def _reads_unchosen(self, trials: Trials) -> bool:
        """With a default, it is only wanted beside a forgone outcome."""
        asked = self._unchosen
        return bool(asked and (asked.default is asked.empty or trials.find("forgone")))

    def _column_values(self, trials: Trials) -> dict[str, Floats]:
        """The columns that are arguments, `[trial]` by name."""
        found, function = {}, self._function.__name__
        for key, argument in self._asked.items():
            name, default = column_of(key), argument.default
            usual = default is not argument.empty
            if key in self._offered or (usual and not trials.find(name)):
                continue
            values = columns.numbers_in(trials, name, f"argument of {function}:", self._offered)
            if usual:
                values[np.isnan(values)] = np.nan if default is None else default
            elif not self._tests_blanks_of(trials.roles.get(trials.find(name) or "")):
                remedy = f"say what a blank means by a default, as in {function}(..., {key}=0), "
                columns.check_filled(trials, name, values, trials.made, remedy)
            if key == FORGONE_REWARD:
                widen = "widen --outcome-range"
                columns.check_range(trials, name, values, *trials.outcome_range, widen)
            if key in self._ranges:
                columns.check_range(trials, name, values, *self._ranges[key])
            found[key] = np.where(trials.made, values, 0.0)
        return found

    def _indexed(self, choices: Choices | Trials) -> Trials:
        if isinstance(trials := choices, Choices):
            if self._model is None:
                raise Error(
                    "To read Choices, a Rival needs their labels: give it model=YOUR_MODEL."
                )
            trials = trials._indexed(self._model)
        if not self._ours:
            columns.check_distinct(trials, self.parameters, "a parameter")
            columns.check_distinct(trials, self._state, "some state")
            columns.check_distinct(trials, [UNCHOSEN] * bool(self._unchosen), "the other option")
        self._check_outcomes(trials)
        if self._reads_unchosen(trials):
            asked, needed = self._asked[UNCHOSEN], trials.made
            if asked.default is not asked.empty:
                needed = needed & ~np.isnan(columns.numbers_in(trials, "forgone", "column"))
            columns.check_pairs(trials, needed, self._function.__name__)
        if self._derive and "@derived" not in trials.columns:
            derived = {**self._derive(trials), "@derived": 1}
            trials = trials.with_columns(
                **{n: np.resize(v, len(trials)) for n, v in derived.items()}
            )
        self._column_values(trials)
        return trials

    def _check_outcomes(self, trials: Trials) -> None:
        if "reward" in self._names and trials.success is None and trials.amounts is not None:
            low, high = np.nanquantile(trials.amounts @ [1, -1], [0, 1])
            raise Error(
                f"{self._function.__name__} reads trial.reward, which is from 0 to 1. Give the "
                "worst and best outcome that there could be, such as --outcome-range "
                f"{low:g},{high:g}"
            )
        unpaid = trials.success is None and trials.amounts is None
        if unpaid and (read := self._reads_feedback - {"outcome"}):
            raise Error(
                f"{self._function.__name__} reads trial.{min(read)}, but these trials have no "
                "outcome. Name its column with --column outcome=NAME, or give Choices a success."
            )

    def _prepared(self, choices: Choices | Trials) -> Trials:
        """A function that tests for blanks may not test for all, which a trial run shows."""
        trials = super()._prepared(choices)
        blanks = {name: np.isnan(values) for name, values in self._column_values(trials).items()}
        blanks |= {"outcome": trials.made & ~trials.feedback} if self._reads_feedback else {}
        if self._heeds_blanks and not self._ours and any(each.any() for each in blanks.values()):
            sitting = Sitting(self, [trials], [np.zeros(len(trials), np.int64)])
            broken = np.isnan(sitting.scores(self._space.typical[None, None])[0]).any(axis=1)
            latest = {n: np.flatnonzero(b[: np.argmax(broken) + 1]) for n, b in blanks.items()}
            if broken.any() and (at := {n: rows[-1] for n, rows in latest.items() if len(rows)}):
                name = max(at, key=at.__getitem__)
                raise Error(
                    f"{trials.place(at[name])}, column {name!r} is blank, after which "
                    f"{self._function.__name__} gives no number. Fill it in, or test for NaN."
                )
        return trials

    def _occupant(self, trial: Trial, people: Sequence[Trials], noting: bool) -> SeatedRival:
        return SeatedRival(self, trial, people, noting)

    def _code(self) -> list[Any]:
        return [
            [self._function, self._state, self._derive, self._links.by_setting, self._links.fixed]
        ]


def _by_option(name: str, size: object) -> bool:
    if size not in (1, "options"):
        raise Error(f'The regressor {name} must have the size 1 or "options", not {shown(size)}.')
    return size == "options"
