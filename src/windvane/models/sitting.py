"""A model in a seat of the loop, with some people's trials before it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Cell, Floats, Floats2, Floats3, Floats4, Ints, Part
from windvane._jit.lockstep import Batches
from windvane._maths import Stream
from windvane.engine.loop.running import Seat, run_trials
from windvane.engine.loop.state import History, Trial
from windvane.errors import Error
from windvane.experiment.trials import Trials
from windvane.models import columns
from windvane.models.links import Links
from windvane.models.times import Timing
from windvane.responses.base import MOST_INPUTS


class Occupant:
    """What sits in a seat.

    Attributes:
        live: The part that takes it through a trial.
        tallies: As `Batches` takes them.
        columns: The names of those in `trial.columns`.
    """

    live: Part
    tallies: Sequence[NDArray[Any]] = ()
    columns: Sequence[str] = ()

    def begin_playing(self) -> None:
        """Get ready to make its own responses, in the history's world."""

    def check(self, settings: Floats2) -> None:
        """Refuse settings that are out of range."""

    def check_run(self) -> None:
        """Refuse scores that are not what they claim to be."""

    def regressors(self) -> Mapping[str, Floats2]:
        """Its hidden variables `[trial, move]` by name, after one run with `noting`."""
        return {}

    def notices(self) -> list[str]:
        """What a user should be told about all that it has lived through."""
        return []


class Seatable(Protocol):
    """What `Sitting` needs of a `ChoiceModel`."""

    @property
    def _explains(self) -> tuple[str, ...]: ...

    @property
    def _timing(self) -> Timing | None: ...

    @property
    def _links(self) -> Links: ...

    def _occupant(self, trial: Trial, people: Sequence[Trials], noting: bool) -> Occupant: ...


class Sitting:
    """A model that is ready to score some people, for one thread.

    Args:
        people: As `model._prepared` gave them.
        conditions: For each person, `[trial]`: which of several parameter vectors holds.
        noting: Whether to keep predictions and hidden variables. It then runs one vector at a time.
    """

    def __init__(
        self, model: Seatable, people: Sequence[Trials], conditions: Sequence[Ints],
        *, noting: bool = False,
    ) -> None:  # fmt: skip
        self._links, self._people, self.alone = model._links, people, noting
        self.history = history = _history(people, model._explains)
        history.conditions = self._cells(conditions)
        options, (rows, moves) = people[0].sizes[0], history.actions.shape
        self.trial = trial = Trial(
            options=options,
            moves=moves,
            history=history,
            settings=np.zeros(len(self._links.by_setting)),
            stream=Stream(),
            inputs=np.zeros(max(options, MOST_INPUTS)),
            chances=np.zeros(options),
            scores=np.zeros(moves),
            predictions=np.full((rows * noting, moves, options + 1), np.nan),
        )
        if model._timing:
            trial.timed, trial.timing = True, model._timing.part.bind(Cell())
        self.occupant = model._occupant(trial, people, noting)
        seat = Seat(trial=trial, live=self.occupant.live)
        self._batches = Batches(run_trials, seat, self.occupant.tallies)

    def _cells(self, conditions: Sequence[Ints]) -> Ints:
        """Number each person's combinations of a condition and the columns that links read."""
        self._condition_of: Any = None
        self._columns: dict[str, Floats2] = {}
        if not (names := self._links.columns):
            return np.concatenate(conditions)
        found = []
        for trials, which in zip(self._people, conditions, strict=True):
            table = np.column_stack(
                [which, *(columns.numbers_in(trials, n, "name") for n in names)]
            )
            table[~trials.made] = table[np.argmax(trials.made)]
            found.append(np.unique(table, axis=0, return_inverse=True))
        most = np.arange(max(len(cells) for cells, _ in found))
        padded = np.array([cells[np.minimum(most, len(cells) - 1)] for cells, _ in found])
        self._condition_of = padded[..., 0].astype(int)
        self._columns = {name: padded[:, None, :, 1 + i] for i, name in enumerate(names)}
        return np.concatenate([cell_of.ravel() for _, cell_of in found])

    def values(self, x: Floats4) -> Floats2:
        """The loop's rows, person by person, from `x[person, batch, condition, parameter]`."""
        if self._columns:
            x = np.take_along_axis(x, self._condition_of[:, None, :, None], axis=2)
        rows = np.empty((*x.shape[:2], 1 + x.shape[2] * len(self.trial.settings)))
        rows[..., 0] = np.arange(len(x))[:, None]
        settings = self._links(x, self._columns, rows[..., 1:].reshape(*x.shape[:3], -1))
        if (self._columns or self.alone) and settings.size:
            self.occupant.check(settings.reshape(-1, settings.shape[-1]))
        return rows.reshape(-1, rows.shape[-1])

    def scores(self, x: Floats3) -> Floats3:
        """ln P `[batch, trial, move]` of one person, for `x[batch, condition, parameter]`."""
        shape = self.history.actions.shape
        if not len(x):
            return np.zeros((0, *shape))
        return self._run(self.values(x[None]), shape[0] * shape[1], len(x)).reshape(-1, *shape)

    def __call__(self, x: Floats4) -> Floats2:
        """Log-likelihoods `[batch, person]` for `x[batch, person, condition, parameter]`."""
        return self._run(self.values(x.swapaxes(0, 1)), 1, len(x)).reshape(-1, len(x)).T

    def _run(self, values: Floats2, width: int, together: int) -> Floats2:
        try:
            if self.alone:
                scores = self._batches.singly(values, width)
            else:
                scores = self._batches(values, width, together)
        except Error as error:
            history = self.history
            person = int(np.searchsorted(history.starts, history.reached, "right")) - 1
            place = self._people[person].place(history.reached - history.starts[person])
            move = f", move {history.reached_move}" * (self.trial.moves > 1)
            raise Error(f"{place}{move}: {error}") from None
        self.occupant.check_run()
        return scores

    @property
    def rows_in_lanes(self) -> int:
        """How many parameter vectors have been scored in lockstep."""
        return self._batches.rows_in_lanes


def _history(people: Sequence[Trials], explains: Sequence[str]) -> History:
    def joined(get: Callable[[Trials], Any], kind: type = np.int64, absent: Any = None) -> Any:
        """End to end. A person who lacks it has `absent[...]` in each trial, unless all do."""
        found = [get(trials) for trials in people]
        if absent is not None:
            found = [
                np.broadcast_to(absent, (len(trials), *np.shape(absent))) if each is None else each
                for trials, each in zip(people, found, strict=True)
            ]
        return np.concatenate(found, dtype=kind, casting="unsafe").copy(order="C")

    (options, *sizes), moves = people[0].sizes, people[0].actions.shape[1]
    history = History(
        starts=np.cumsum([0, *map(len, people)], dtype=np.int64),
        outcomes=joined(lambda trials: trials.outcomes),
        strides=np.cumprod([1, *sizes[:-1]], dtype=np.int64)[: people[0].outcomes.shape[2]],
        actions=joined(lambda trials: trials.actions),
        forced=joined(lambda trials: trials.forced, absent=np.zeros(moves)),
        scored=joined(lambda trials: trials.scored),
        feedback=joined(lambda trials: trials.feedback),
        success=joined(lambda trials: trials.success, float, 0.0),
        amounts=joined(_amounts, float, np.zeros(2)),
        restarts=joined(lambda trials: trials.restarts, absent=0),
    )
    history.columns = np.zeros((len(history.actions), 0))
    if any(trials.available is not None for trials in people):
        history.offers = joined(lambda trials: trials.available, absent=np.ones((moves, options)))
    if all(trials.stimuli is not None for trials in people):
        history.stimuli = joined(lambda trials: trials.stimuli)
    if "response" in explains:
        history.responses = joined(lambda t: columns.numbers_in(t, "response", "column"), float)
    if "rt" in explains:
        history.times = joined(columns.times_of, float)
        history.slowest = joined(_slowest, float)
    return history


def _amounts(trials: Trials) -> Floats2 | None:
    if trials.amounts is not None or trials.success is None:
        return trials.amounts
    return np.column_stack([trials.success, 0 * trials.success])


def _slowest(trials: Trials) -> Floats:
    return np.full(len(trials), columns.times_of(trials)[trials.scored].max(initial=1.0))
