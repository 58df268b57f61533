"""A world that writes a history as it is played, for a loop that would else read it."""

from windvane._jit import call, entry, inline, kernel
from windvane._maths import Stream, copy, fill, reseed
from windvane.core.outcomes import NOT_SEEN, SOFT
from windvane.engine.drivers.episodes import AGENT_STREAM, WORLD_STREAMS
from windvane.engine.loop.state import FORGONE, GAIN, LOSS, NET, History, Play
from windvane.errors import Error

_NO_OFFER = "The world left no action available. Keep at least one."


@entry
def seed_streams(play: Play, stream: Stream, seed: int, episode: int) -> None:
    """Give a chooser and its world the random streams that a simulated episode has."""
    reseed(stream, seed, episode, AGENT_STREAM)
    reseed(play.port.stream, seed, episode, WORLD_STREAMS)
    reseed(play.port.changes, seed, episode, WORLD_STREAMS + 1)


@inline
def _take_down(history: History, trial: int, step: int) -> None:
    port, offered = history.play.port, 0
    copy(history.outcomes[trial, step], port.outcomes)
    chooses = len(port.offer) > 0 and step < history.actions.shape[1] and not port.ended
    for action in range(len(port.offer) if chooses else 0):
        history.offers[trial, step, action] *= port.offer[action] > 0
        offered += history.offers[trial, step, action]
    fill(port.offer, 1)
    if chooses and not offered:
        raise Error(_NO_OFFER)


@kernel
def begin_trial(history: History, trial: int) -> None:
    """Start a trial. The world goes through one that was missed too, but shows nothing."""
    play, port = history.play, history.play.port
    port.trial, port.move, port.success, port.ended = trial, 0, 0.0, False
    fill(port.measures, 0.0)
    call(play.begin, port)
    play.states[trial] = port.states[0] if len(port.states) else 0
    if history.actions[trial, 0] >= 0:
        _take_down(history, trial, 0)
    fill(port.offer, 1)


@kernel
def make_move(history: History, trial: int, move: int, action: int) -> None:
    """Take a joint action."""
    play, port, moves = history.play, history.play.port, history.actions.shape[1]
    history.actions[trial, move] = action
    for factor in range(len(port.actions) - 1, -1, -1):
        port.actions[factor] = action % play.sizes[factor]
        action //= play.sizes[factor]
    port.move += 1
    call(play.move, port)
    for later in range(move + 1, moves if port.ended else 0):
        history.actions[trial, later] = -1
    _take_down(history, trial, move + 1)
    if move + 1 < moves and history.actions[trial, move + 1] >= 0:
        return
    if history.feedback[trial]:
        _pay(history, trial, move)
    else:
        fill(history.outcomes[trial, move + 1], NOT_SEEN)


@inline
def _pay(history: History, trial: int, move: int) -> None:
    play, port = history.play, history.play.port
    gain, loss = port.success, 0.0
    if len(play.paid):
        gain, loss = port.measures[play.paid[0]], port.measures[play.paid[1]]
    history.success[trial] = port.success
    history.amounts[trial, 0], history.amounts[trial, 1] = gain, loss
    if play.graded >= 0 and 0.0 < port.success < 1.0:
        history.outcomes[trial, move + 1, play.graded] = SOFT
    for column in range(len(play.answers)):
        answer = play.answers[column]
        if answer == FORGONE:
            history.columns[trial, column] = play.forgone[trial, history.actions[trial, 0]]
        elif answer == NET:
            history.columns[trial, column] = gain - loss
        elif answer in (GAIN, LOSS):
            history.columns[trial, column] = gain if answer == GAIN else loss
