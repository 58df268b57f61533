"""What rivals share: one loop that scores recorded choices or makes its own in a world."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Ints, Ints2, Part, Struct, call, entry, inline
from windvane._jit.compiler import PartFunction
from windvane._maths import Stream, copy, draw, peak, reseed, softmax
from windvane.engine.drivers.episodes import AGENT_STREAM, WORLD_STREAMS
from windvane.errors import Error
from windvane.fit.data.choices import Choices, Trials
from windvane.fit.models.candidates import Contender, Scorer
from windvane.fit.models.parameters import Link, Parameter
from windvane.worlds.base import Port, World


class Sitting(Struct):
    """One participant's trials, which are read, or written if the rival is playing."""

    outcomes: Ints2  # [trial, step]
    actions: Ints2  # [trial, move]
    cues: Ints  # [trial]: which of several starts was shown
    logits: Floats  # [action]: the rival's to fill before each choice
    scores: Floats2  # [trial, move]
    values: Floats3  # [trial, move, action]; these three are empty unless regressors are wanted
    traces: Floats3
    errors: Floats2  # [trial, move]
    playing: bool
    states: Ints  # [trial]: the world's
    stream: Stream
    port: Port
    begin: Part
    move: Part


@inline
def begin(sitting: Sitting, trial: int) -> bool:
    """Start a trial, and return whether the participant took part in it."""
    if sitting.playing:
        sitting.port.trial, sitting.port.move = trial, 0
        call(sitting.begin, sitting.port)
        sitting.outcomes[trial, 0] = sitting.port.outcomes[0]
        sitting.states[trial] = sitting.port.states[0]
    return sitting.playing or sitting.actions[trial, 0] >= 0


@inline
def choose(sitting: Sitting, trial: int, move: int, values: Floats, traces: Floats) -> int:
    """The choice under softmax(logits), scored or drawn. Its outcome is then in the sitting."""
    logits, port = sitting.logits, sitting.port
    if sitting.playing:
        softmax(logits)
        sitting.actions[trial, move] = port.actions[0] = draw(sitting.stream, logits)
        port.move += 1
        call(sitting.move, port)
        sitting.outcomes[trial, move + 1] = port.outcomes[0]
        return int(port.actions[0])
    action, top, mass = sitting.actions[trial, move], peak(logits), 0.0
    for logit in logits:
        mass += 1.0 if logit == top else math.exp(logit - top)
    sitting.scores[trial, move] = logits[action] - top - math.log(mass)
    if len(sitting.values):
        copy(sitting.values[trial, move], values)
        copy(sitting.traces[trial, move], traces)
    return int(action)


@inline
def note_error(sitting: Sitting, trial: int, move: int, error: float) -> None:
    """Keep a prediction error, if regressors are wanted."""
    if len(sitting.errors):
        sitting.errors[trial, move] = error


@entry
def _run(
    sitting: Sitting, loop: Part, cells: Floats, settings: Floats2, scores: Floats3, seeds: Ints
) -> None:
    if sitting.playing:
        reseed(sitting.stream, seeds[0], seeds[1], AGENT_STREAM)
        reseed(sitting.port.stream, seeds[0], seeds[1], WORLD_STREAMS)
        reseed(sitting.port.changes, seeds[0], seeds[1], WORLD_STREAMS + 1)
    for batch in range(len(settings)):
        for i in range(len(cells)):
            cells[i] = settings[batch, i]
        call(loop, sitting)
        for trial in range(scores.shape[1]):
            copy(scores[batch, trial], sitting.scores[trial])


class Rival(Contender):
    """A model with a loop of its own, `loop(own, sitting)`.

    Args:
        kind: Gives the loop, and a fresh struct for it whose first fields are `settings`.
        settings: The names of those fields, with their values where they are not free.
        actions: Labels.
    """

    def __init__(
        self,
        kind: Callable[[], tuple[PartFunction, Struct]],
        settings: Mapping[str, float],
        actions: tuple[str, ...],
        parameters: Mapping[str, Parameter],
        links: Mapping[str, Link],
    ) -> None:
        super().__init__(parameters, links)
        self._kind, self._actions, self._settings = kind, actions, dict(settings)

    def _indexed(self, choices: Choices | Trials) -> Trials:
        if not isinstance(choices, Trials):
            raise Error("A built-in model needs the data of its task, from windvane.fit.read.")
        return choices

    def _open(self, trials: Trials, **more: Any) -> tuple[Sitting, Callable[..., Floats3]]:
        """A sitting, and the function of `x[batch, parameter]` that runs through it."""
        shape, (loop, own) = trials.actions.shape, self._kind()
        sitting = Sitting(
            outcomes=trials.outcomes[:, :, 0].copy(),
            actions=trials.actions.copy(),
            cues=np.array(trials.extras.get("cue", np.zeros(shape[0])), np.int64),
            logits=np.zeros(len(self._actions)),
            scores=np.zeros(shape),
            **more,
        )
        names = list(own._layout)[: len(self._settings)]
        fixed, bound = [self._settings[name] for name in names], loop.bind(own)
        free = [names.index(name) for name in self._links.names]

        def run(x: Floats2, seed: int = 0, episode: int = 0) -> Floats3:
            settings, scores = (
                np.tile(np.array(fixed, float), (len(x), 1)),
                np.empty((len(x), *shape)),
            )
            settings[:, free] = self._links(x)
            _run(
                sitting,
                bound,
                own._reals[: len(names)],
                settings,
                scores,
                np.array([seed, episode]),
            )
            return scores

        return sitting, run

    def _scorer(self, trials: Trials) -> Scorer:
        return self._open(trials)[1]

    def _regressors(self, trials: Trials, x: Floats) -> tuple[dict[str, Floats2], list[str]]:
        values, traces = np.full((2, *trials.actions.shape, len(self._actions)), np.nan)
        errors = np.full(trials.actions.shape, np.nan)
        self._open(trials, values=values, traces=traces, errors=errors)[1](x[None])
        columns = {"prediction_error": errors}
        for name, kept in ("value", values), ("trace", traces):
            columns |= {f"{name}.{label}": kept[..., i] for i, label in enumerate(self._actions)}
        return columns, []

    def _play(
        self, world: World, x: Floats, trials: int, seed: int, episodes: range
    ) -> list[Trials]:
        port, played = world._interface.open_port(), []
        first, move = world._build(port)
        blank = np.zeros((trials, world.moves + 1, 1), np.int64)
        for episode in episodes:
            sitting, run = self._open(
                Trials(blank, blank[:, 1:, 0]),
                playing=True, states=np.zeros(trials, np.int64), stream=Stream(),
                port=port, begin=first, move=move,
            )  # fmt: skip
            run(x[None], seed, episode)
            extras = {"state": sitting.states}
            played.append(Trials(sitting.outcomes[..., None], sitting.actions, None, extras))
        return played
