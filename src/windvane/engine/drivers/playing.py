"""A world that writes a record of trials as they are played, for a loop that would else read it."""

from windvane._jit import (
    Floats,
    Floats2,
    Ints,
    Ints2,
    Ints3,
    Part,
    Struct,
    call,
    entry,
    inline,
    kernel,
)
from windvane._maths import Stream, copy, fill, reseed
from windvane.core.outcomes import SOFT
from windvane.engine.drivers.episodes import AGENT_STREAM, WORLD_STREAMS
from windvane.errors import Error
from windvane.worlds.base import Port

_NO_OFFER = "The world left no action available. Keep at least one."


class Play(Struct):
    """A world, and the arrays that it shares with a loop."""

    port: Port
    begin: Part
    move: Part
    sizes: Ints  # [controlled factor]
    graded: int  # the modality that is soft where a success is partial, or -1
    outcomes: Ints3  # [trial, step, modality]
    actions: Ints2  # [trial, move]: only its sign and any forced ones count until it is played
    offers: Ints3  # [trial, move, action]: optional, unless the world holds actions back
    success: Floats  # [trial]
    measures: Floats2  # [trial, measure]
    states: Ints  # [trial]: the world's first, as it starts


@entry
def seed_streams(play: Play, stream: Stream, seed: int, episode: int) -> None:
    """Give a chooser and its world the random streams that a simulated episode has."""
    reseed(stream, seed, episode, AGENT_STREAM)
    reseed(play.port.stream, seed, episode, WORLD_STREAMS)
    reseed(play.port.changes, seed, episode, WORLD_STREAMS + 1)


@inline
def _take_down(play: Play, trial: int, step: int) -> None:
    port, offered = play.port, 0
    copy(play.outcomes[trial, step], port.outcomes)
    chooses = len(port.offer) > 0 and step < play.actions.shape[1] and not port.ended
    for action in range(len(port.offer) if chooses else 0):
        play.offers[trial, step, action] *= port.offer[action] > 0
        offered += play.offers[trial, step, action]
    fill(port.offer, 1)
    if chooses and not offered:
        raise Error(_NO_OFFER)


@kernel
def begin_trial(play: Play, trial: int) -> None:
    """Start a trial. The world goes through one that was missed too, but shows nothing."""
    port = play.port
    port.trial, port.move, port.success, port.ended = trial, 0, 0.0, False
    fill(port.measures, 0.0)
    call(play.begin, port)
    play.states[trial] = port.states[0] if len(port.states) else 0
    if play.actions[trial, 0] >= 0:
        _take_down(play, trial, 0)
    fill(port.offer, 1)


@kernel
def make_move(play: Play, trial: int, move: int, action: int) -> None:
    """Take a joint action."""
    port = play.port
    play.actions[trial, move] = action
    for factor in range(len(port.actions) - 1, -1, -1):
        port.actions[factor] = action % play.sizes[factor]
        action //= play.sizes[factor]
    port.move += 1
    call(play.move, port)
    for later in range(move + 1, play.actions.shape[1] if port.ended else 0):
        play.actions[trial, later] = -1
    _take_down(play, trial, move + 1)
    play.success[trial] = port.success
    copy(play.measures[trial], port.measures)
    if play.graded >= 0 and 0.0 < port.success < 1.0 and move + 1 == play.actions.shape[1]:
        play.outcomes[trial, move + 1, play.graded] = SOFT
