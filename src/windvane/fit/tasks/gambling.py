"""The Iowa Gambling Task: its files, its models and its decks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from windvane.errors import Error
from windvane.fit.data.coding import FLAGS, Code, Layout, Role, Scheme, in_order, listed, quoted
from windvane.fit.data.options import first_with, positions
from windvane.fit.data.people import Person, Remarks
from windvane.fit.data.trials import AMOUNTS, NONE, Trials
from windvane.fit.models.agents import choosing_agents
from windvane.fit.models.rivals.fading import FADING, LEARNING, TRACE, fading
from windvane.fit.models.rivals.gambling import rivals
from windvane.fit.tasks.bandit import AMOUNT_ROLES, BanditTask, choice_trials, gains_and_losses
from windvane.fit.tasks.base import Models, blanked, completed
from windvane.fit.tasks.behaviour import Behaviour, curve, mean_where, staying
from windvane.worlds.base import World

_ROLES = {
    "choice": Role(("choice", "deck", "response"), required=True, sizes=(4,), kind="label"),
    **AMOUNT_ROLES,
    "outcome": replace(AMOUNT_ROLES["outcome"], names=("outcome", "net"), sizes=()),
    "gain": replace(AMOUNT_ROLES["gain"], names=("gain", "win", "reward")),
    **FLAGS,
}
_FROM_ONE = (1.0, 2.0, 3.0, 4.0)
_USUAL_CODES: list[Sequence[Code]] = [(0.0, 1.0, 2.0, 3.0), _FROM_ONE, tuple("abcd")]


class GamblingTask(BanditTask):
    """The decks are A to D, of which the last two gain in the long run."""

    roles, takes_range = _ROLES, False
    layouts = (Layout("hBayesDM", (("subjID", "choice", "gain", "loss"),)),)
    usual_models = ("active-inference", "no-habits", "fading-trace", "orl", "vse", "pvl-delta")

    @property
    def plain_options(self) -> dict[str, Any]:
        return {"codes": {"choice": [0, 1, 2, 3]}}

    def read(
        self, people: Sequence[Person], scheme: Scheme, remarks: Remarks
    ) -> tuple[Self, list[Trials]]:
        codes, found = scheme.codes.get("choice") or _decks(people), []
        for person in people:
            if len(person) and not {"loss", "outcome"} & person.columns.keys():
                net = "If its gains are net amounts, name those: --column outcome=NAME."
                raise Error(f"{person.tables[0].no_column('loss')} {net}")
            choice, (gain, loss) = (
                positions(person.columns["choice"], codes),
                gains_and_losses(person),
            )
            made, stimuli = completed(person, choice, gain, loss), np.zeros(len(person), np.int64)
            found.append(choice_trials(choice, 1.0 * (gain >= loss), (gain, loss), stimuli, made))
        remarks.add(f"Decks A to D: {listed(codes)}. A card wins if its gain is at least its loss.")
        longest = [max((_cards(own, deck) for own in found), key=len) for deck in range(4)]
        usual = self.world.drawn(max(map(len, longest)), np.random.default_rng(0)).payoffs
        decks = [
            np.resize(own, (len(usual), 2)) if len(own) else usual[:, d]
            for d, own in enumerate(longest)
        ]
        return self._suited(found, payoffs=np.stack(decks, axis=1))

    def columns(self, trials: Trials) -> dict[str, Any]:
        missed = trials.actions[:, 0] == NONE
        amounts = {name: np.where(missed, np.nan, trials.extras[name]) for name in AMOUNTS}
        return blanked({"choice": trials.actions[:, 0]}, missed) | amounts

    def built_in_models(self) -> Models:
        decks = self.world.options
        strongest = {"fading-trace": lambda: fading(decks, LEARNING | FADING | TRACE)}
        return {**choosing_agents(self.world), **strongest, **rivals(decks)}

    def behaviour(self, trials: Trials) -> Behaviour:
        """Turning to the good decks, and the liking for those that seldom cost."""
        deck, scored = trials.actions[:, 0], trials.scored[:, 0]
        shares = {("deck", name): mean_where(deck == d, scored) for d, name in enumerate("ABCD")}
        return curve(trials, "good decks", 1.0 * (deck >= 2)) | staying(trials) | shares

    def as_met(self, trials: Trials) -> tuple[World, int | Trials]:
        """Each deck has the cards that the person drew, and then those that others did."""
        cards = np.resize(self.world.payoffs, (len(trials.actions), 4, 2))
        for deck in range(4):
            own = _cards(trials, deck)
            cards[: len(own), deck] = own
        return replace(self.world, payoffs=cards), trials


def _cards(trials: Trials, deck: int) -> Any:
    return np.column_stack([trials.extras[name] for name in AMOUNTS])[trials.actions[:, 0] == deck]


def _decks(people: Sequence[Person]) -> Sequence[Code]:
    held = in_order({code for person in people for code in person.columns["choice"]} - {None})
    fitting = [codes for codes in _USUAL_CODES if set(held) <= set(codes)]
    if len(fitting) == 1 or (fitting and all(p.tables[0].layout.name for p in people if len(p))):
        return fitting[0] if len(fitting) == 1 else _FROM_ONE
    nearest = max(_USUAL_CODES[::-1], key=lambda codes: len(set(held) & set(codes)))
    odd = [code for code in held if code not in nearest]
    start = (
        f"{first_with(people, 'choice', (odd or held)[0])}: the choices are {listed(held[:20])}."
    )
    if len(held) > 4:
        raise Error(
            f"{start} If one marks a missed trial, say so, as with --missing {quoted(odd[:1])}. "
            "For more than four options, use --task bandit."
        )
    raise Error(
        f"{start} Declare the codes of the decks A to D, in order: --codes "
        f"choice={quoted(held if len(held) == 4 else nearest)}"
    )
