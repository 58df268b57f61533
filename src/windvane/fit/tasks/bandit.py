"""Bandits: any number of options and stimuli, which win and lose or pay amounts."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from windvane.errors import Error
from windvane.fit.data import options
from windvane.fit.data.coding import ANY, FLAGS, WORST_FIRST, Code, Role, Scheme, code_of, listed
from windvane.fit.data.people import Person, Remarks
from windvane.fit.data.table import each_cell
from windvane.fit.data.trials import AMOUNTS, NONE, Trials, with_grades
from windvane.fit.models.agents import choosing_agents
from windvane.fit.models.rivals.fading import FADING, LEARNING, STICKINESS, TRACE, fading
from windvane.fit.models.rivals.kalman import kalman, kalman_probit
from windvane.fit.tasks.base import Models, Task, blanked, completed
from windvane.fit.tasks.behaviour import Behaviour, curve, repeats
from windvane.worlds.base import World
from windvane.worlds.experiments import LOSS

AMOUNT_ROLES = {
    "outcome": Role(
        ("outcome", "reward", "feedback", "points"),
        required="gain",
        sizes=ANY[1:],
        order=WORST_FIRST,
    ),
    "gain": Role(("gain",), required="outcome", sizes=()),
    "loss": Role(("loss",), sizes=()),
}
_ROLES = {
    "choice": Role(
        ("choice", "response", "action"), None, True, ANY[1 : options.MAX_OPTIONS], "label"
    ),
    **AMOUNT_ROLES,
    "stimulus": Role(("stimulus", "cue"), sizes=(), kind="text", several=True),
    "available": Role(("available", "offered"), sizes=(), kind="list", several=True),
    "payoffs": Role((), sizes=(), several=True),  # what each option would pay, or its chance
    **FLAGS,
}


class BanditTask(Task):
    """It also holds what the gambling and go/no-go tasks share with it."""

    roles = _ROLES
    follows_people = takes_range = True

    @property
    def usual_models(self) -> Sequence[str]:
        standard = "kalman" if self.world.graded else "rw-sticky"
        return "active-inference", "no-habits", "recency-only", "fading-trace", standard

    @property
    def plain_options(self) -> dict[str, Any]:
        codes = {"choice": list(range(len(self.world.options)))}
        return {"codes": codes, "outcome_range": [self.world.low, self.world.high]}

    def read(
        self, people: Sequence[Person], scheme: Scheme, remarks: Remarks
    ) -> tuple[Self, list[Trials]]:
        amounts = [gains_and_losses(person) for person in people]
        nets = [gain - loss for gain, loss in amounts]
        declared = scheme.codes.get("choice", ())
        chosen = {code for person in people for code in person.columns["choice"]} - {None}
        cells = [own.columns.get("available", np.full(len(own), "", object)) for own in people]
        offers = options.listed_offers(cells, declared, chosen)
        codes = declared or options.options_of(people, nets, offers)
        choices = [options.positions(person.columns["choice"], codes) for person in people]
        made = [completed(*each) for each in zip(people, choices, nets, strict=True)]
        coded = (0.0, len(scheme.codes["outcome"]) - 1.0) if "outcome" in scheme.codes else None
        low, high = self.range_of(people, "outcome", nets, made, coded)
        found = []
        for at, (person, choice, own) in enumerate(zip(people, choices, made, strict=True)):
            reward, stimuli = (nets[at] - low) / (high - low), stimuli_of(person, own)
            trials = choice_trials(choice, reward, amounts[at], stimuli, own)
            if "available" in person.columns:
                available = options.offered(person, offers[at], codes, choice, own)
                trials = replace(trials, available=available[:, None])
            if "payoffs" in person.columns:
                payoffs = _payoffs(person, codes, low, high)
                trials = replace(trials, extras={**trials.extras, "payoffs": payoffs})
            found.append(trials)
        remarks.add(
            f"Options: {listed(codes)}. Outcomes from {low:g} to {high:g} count as rewards "
            "from 0 to 1."
        )
        return self._suited(found, options=labels_of(codes), low=low, high=high)

    def _suited(self, found: list[Trials], **settings: Any) -> tuple[Self, list[Trials]]:
        """The task with a world that has room for all the trials, and those in its terms."""
        rewards = np.concatenate([np.asarray(trials.success) for trials in found])
        shown_most = max(int(trials.outcomes[:, 0, 0].max(initial=0)) for trials in found)
        world = replace(
            self.world,
            **{"stimuli": shown_most + 1, "graded": bool((rewards % 1).any()), **settings},
        )
        sizes = (len(world.options), *world._interface.outcomes)
        found = [replace(trials, sizes=sizes) for trials in found]
        return replace(self, world=world), [with_grades(t, 1) if world.graded else t for t in found]

    def columns(self, trials: Trials) -> dict[str, Any]:
        missed = trials.actions[:, 0] == NONE
        columns: dict[str, Any] = (
            {"stimulus": trials.outcomes[:, 0, 0]} if self.world.stimuli > 1 else {}
        )
        columns = blanked(columns | {"choice": trials.actions[:, 0]}, missed)
        columns["outcome"] = np.where(missed, np.nan, trials.extras["gain"] - trials.extras["loss"])
        if trials.available is not None:
            columns["available"] = [
                " ".join(map(str, np.flatnonzero(a))) for a in trials.available[:, 0]
            ]
        return columns

    def built_in_models(self) -> Models:
        labels, people = self.world.options, self.people
        sticky = LEARNING | {"stickiness": STICKINESS}
        rivals: Models = {
            "fading-trace": lambda: fading(labels, LEARNING | FADING | TRACE),
            "rw-sticky": lambda: fading(labels, sticky),
            "kalman": lambda: kalman(labels, people or self._examples),
        }
        if len(labels) == 2:
            rivals["kalman-probit"] = lambda: kalman_probit(labels, people or self._examples)
        return choosing_agents(self.world) | rivals

    @functools.cached_property
    def _examples(self) -> list[Trials]:
        """Trials from which a filter can learn what the task is like, where there are no data."""
        learner = fading(self.world.options, LEARNING)
        return [self.play(learner, [0.5, 3.0], 200, 0, episode) for episode in range(10)]

    def behaviour(self, trials: Trials) -> Behaviour:
        """A bandit's signature is how exploring dies down."""
        (now, before), switched = repeats(trials), np.full(len(trials.actions), np.nan)
        switched[now] = trials.actions[now, 0] != trials.actions[before, 0]
        return super().behaviour(trials) | curve(trials, "switch", switched)

    def as_met(self, trials: Trials) -> tuple[World, int | Trials]:
        if (payoffs := trials.extras.get("payoffs")) is None:
            return self.resampled(trials, self.world._interface.graded), trials
        if self.world.graded:  # those may be means, so each trial's luck is added to them all
            own = np.take_along_axis(payoffs, trials.actions.clip(0), axis=1)[:, 0]
            luck = np.where(trials.actions[:, 0] == NONE, 0, trials.success - own)
            payoffs = (payoffs + luck[:, None]).clip(0, 1)
        return replace(self.world, shown=trials.outcomes[:, 0, 0].clip(0), payoffs=payoffs), trials

    def schedule(self, trials: int, seed: int, episode: int) -> tuple[World, int | Trials]:
        if self.people:
            return super().schedule(trials, seed, episode)
        return self.world.drawn(trials, np.random.default_rng([seed, episode])), trials


def labels_of(codes: Sequence[Code]) -> tuple[str, ...]:
    """Codes as labels, which dotted names can hold."""
    return tuple(listed([code]).replace(".", "_") for code in codes)


def gains_and_losses(person: Person) -> tuple[Any, Any]:
    """Both as sizes. A column of losses may have either sign, but only one."""
    columns = person.columns
    if "gain" not in columns or ("loss" not in columns and "outcome" in columns):
        return columns["outcome"].clip(0), (-columns["outcome"]).clip(0)
    gain, loss = columns["gain"], columns.get("loss", np.zeros(len(person)))
    if (loss > 0).any() and (loss < 0).any():
        odd = loss < 0 if (loss > 0).sum() > (loss < 0).sum() else loss > 0
        raise Error(f"{person.cell('loss', odd)}: the other losses have the other sign. Mend it.")
    if (alone := np.isnan(gain) != np.isnan(loss)).any():
        person.remark("A blank gain or loss counts as 0 where the other is given")
        gain, loss = (np.where(alone, np.nan_to_num(own), own) for own in (gain, loss))
    loss = np.abs(loss)
    if (differs := np.abs(columns.get("outcome", np.nan) - (gain - loss)) > 1e-6).any():
        raise Error(
            f"{person.cell('outcome', differs)} is not the gain less the loss. Use those two with "
            "--column outcome= or this one with --column gain="
        )
    return gain.clip(0), loss + (-gain).clip(0)


def stimuli_of(person: Person, made: Any, kinds: Any = None) -> Any:
    """Each trial's stimulus, by number."""
    labels = person.columns.get("stimulus", np.full(len(person), "0", object))
    if (
        blank := made & np.isin(each_cell(labels, code_of), ["", "nan", "na", "n/a", "null"])
    ).any():
        raise Error(f"{person.cell('stimulus', blank)} is blank. Fill it in for every choice.")
    return options.number_stimuli(person, each_cell(labels, code_of), made, kinds)


def choice_trials(
    choice: Any, reward: Any, amounts: Sequence[Any], stimuli: Any, made: Any
) -> Trials:
    """Trials in which a stimulus is seen throughout, and feedback after the choice."""
    reward = np.where(made, reward, 0.0)
    outcomes = np.zeros((len(made), 2, 2), np.int64)
    outcomes[:, :, 0], outcomes[:, 1, 1] = stimuli[:, None], LOSS + (reward > 0.5)
    outcomes[~made] = NONE
    extras: Mapping[str, Any] = {
        n: np.where(made, a, 0.0) for n, a in zip(AMOUNTS, amounts, strict=True)
    }
    return Trials(outcomes, np.where(made, choice, NONE).astype(np.int64)[:, None], reward, extras)


def _payoffs(person: Person, codes: Sequence[Code], low: float, high: float) -> Any:
    """`[trial, option]`, from 0 to 1."""
    payoffs = person.columns["payoffs"]
    if payoffs.shape[1] != len(codes):
        raise Error(f"Name a column of payoffs for each of the options {listed(codes)}, in order.")
    if (blank := np.isnan(payoffs).any(axis=1)).any():
        raise Error(f"{person.cell('payoffs', blank)}: a payoff is blank. Fill it in on every row.")
    are_chances = ((payoffs >= 0) & (payoffs <= 1)).all()
    return payoffs if are_chances else ((payoffs - low) / (high - low)).clip(0, 1)
