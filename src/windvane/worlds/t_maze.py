"""The T-maze of Friston and colleagues: a reward in one arm, and a cue that says which."""

from collections.abc import Mapping
from dataclasses import dataclass

from windvane._settings import FINITE, FRACTION, count, setting
from windvane.model import Model
from windvane.model.model import MAX_MOVES
from windvane.worlds.arrays import TabularWorld
from windvane.worlds.schedule import period_or_never

_PLACES = ("centre", "left", "right", "cue")
_SIDES = ("left", "right")


@dataclass(frozen=True)
class TMaze(TabularWorld):
    """From the centre the agent can go to either arm, where it then stays, or to the cue.

    The factors are `place` and `context` (the better arm), and the modalities `place`, `feedback`
    and `cue`. An action names the place to go to. A trial succeeds if it ends on a reward.

    Args:
        reward_reliability: P(reward) in the better arm, and P(loss) in the other.
        cue_reliability: P(the cue names the better arm).
        left: P(the left arm is the better one), drawn for each trial. A change makes it 1 - left.
        moves: Moves in a trial.
        period, timing, change_at: When the world changes; see `WindyGrid`. By default never.
    """

    kind = "t-maze"
    reward_reliability: float = setting(0.98, FRACTION)
    cue_reliability: float = setting(1.0, FRACTION)
    left: float = setting(0.5, FRACTION)
    moves: int = setting(2, count(1, MAX_MOVES))
    period: int | None = setting(None, period_or_never, kw_only=True)

    def model(self, reward: float = 3.0, loss: float = -3.0) -> Model:
        """The true tables, an even belief about the context, and these log-preferences."""
        return self._tables(0.5, FINITE("reward", reward), FINITE("loss", loss))

    def _goal(self) -> Mapping[str, str]:
        return {"feedback": "reward"}

    def _list_regimes(self) -> list[Model]:
        return [self._tables(left, 3.0, -3.0) for left in (self.left, 1 - self.left)]

    def _tables(self, left: float, reward: float, loss: float) -> Model:
        def feedback(place: str, context: str) -> str | dict[str, float]:
            chance = self.reward_reliability if place == context else 1 - self.reward_reliability
            return {"reward": chance, "loss": 1 - chance} if place in _SIDES else "none"

        def cue(place: str, context: str) -> str | dict[str, float]:
            chance = self.cue_reliability if context == "left" else 1 - self.cue_reliability
            return {"left": chance, "right": 1 - chance} if place == "cue" else "none"

        return Model.from_labels(
            states={"place": _PLACES, "context": _SIDES},
            outcomes={
                "place": _PLACES,
                "feedback": ("none", "reward", "loss"),
                "cue": ("none", *_SIDES),
            },
            actions={"place": _PLACES},
            A={"place": "place", "feedback": feedback, "cue": cue},
            B={"place": lambda place, action: place if place in _SIDES else action},
            C={"feedback": {"reward": reward, "loss": loss}},
            D={"place": "centre", "context": {"left": left, "right": 1 - left}},
            moves=self.moves,
        )
