"""The agent `full`, for each built-in task. docs/people.md has its equations."""

import inspect
from collections.abc import Callable, Mapping

import numpy as np

from windvane.agent import Agent
from windvane.estimate.parameters import Parameter
from windvane.habits import Gate, Practice, Repetition, Staying, Succession
from windvane.habits.traces import Habit
from windvane.memory import Decay, Recency, Reference
from windvane.memory.base import Rule
from windvane.model import Counts, Model
from windvane.models.agents import PRESSING_LINKS
from windvane.models.bandit_candidate import BanditCandidate
from windvane.models.candidates import Candidate
from windvane.models.full_parameters import (
    PARAMETERS,
    PRACTICE_TIMESCALE,
    PRACTISED,
    STAYING_KEEP,
    settled,
)
from windvane.models.links import Link
from windvane.planning import Backward
from windvane.worlds import reversal, two_step
from windvane.worlds.experiments import Bandit, Gambling, GoNoGo

Links = dict[str, Link]

_CHOOSING: Links = {
    "precision": lambda precision, practice: precision / PRACTISED**practice,
    "novelty": lambda information, precision: information / precision,
    "practice.exponent": "practice",
    "lapse": "lapse",
    "memory.A.keep": lambda forgetting: 1 - forgetting,
    "memory.A.overwrite": "overwrite",
}
_FAST: Links = {
    "habits.fast.weight": "habit",
    "habits.fast.keep": lambda habit_forgetting: 1 - habit_forgetting,
}
_SLOW: Links = {
    "habits.slow.weight": "slow_habit",
    "habits.slow.keep": lambda slow_forgetting: 1 - slow_forgetting,
    "habits.staying.weight": "staying",
}
_SEQUENCE: Links = {
    "habits.sequence.weight": "sequence",
    "habits.sequence.keep": lambda sequence_forgetting: 1 - sequence_forgetting,
}
_HABITS: dict[str, Callable[..., Habit]] = {
    "fast": Repetition,
    "slow": Repetition,
    "sequence": Succession,
    "staying": Staying,
}
_LASTING = ("habits.sequence", "habits.staying", "reference")  # over a restart


def _optimism(modality: str) -> Links:
    return {
        f"A.{modality}.win": lambda optimism: 2 * optimism,
        f"A.{modality}.loss": lambda optimism: 2 - 2 * optimism,
    }


def _reference(modality: str) -> Links:
    return {
        f"reference.{modality}.slope": "reference_slope",
        f"reference.{modality}.start": "reference_start",
        f"reference.{modality}.rate": "reference_rate",
        "carry.reference": "reference_carry",
    }


def _agent(
    model: Model, links: Links, per: list[str] | None, rules: Mapping[str, list[Rule]]
) -> Agent:
    """One that has just the parts which the links set."""
    named = [name for name in _HABITS if f"habits.{name}.weight" in links]
    judged = [m.name for m in model.modalities if f"reference.{m.name}.rate" in links]
    parts = [*(f"habits.{name}" for name in named), *["reference"] * len(judged)]
    return Agent(
        model if "E" in rules else model.replace(E=None, E_dependencies=None),
        Backward(model.moves or 1),
        {"A": [Recency(overwrite=0)], **rules},
        action_precision=1,
        information_gain=0,
        habits={name: _HABITS[name](keep=STAYING_KEEP, per=per) for name in named},
        reference={name: Reference({"loss": 0, "win": 1}) for name in judged},
        practice=Practice(timescale=PRACTICE_TIMESCALE),
        carry={part: 1 for part in parts if part in _LASTING},
    )


def _parameters(links: Links) -> dict[str, Parameter]:
    used = {link for link in links.values() if isinstance(link, str)}
    used |= {n for f in links.values() if callable(f) for n in inspect.signature(f).parameters}
    return {name: each for name, each in PARAMETERS.items() if name in used}


def bandit(world: Bandit) -> Candidate:
    """For bandits, the gambling task and go/no-go."""
    links = _CHOOSING | _optimism("feedback") | _reference("feedback") | _FAST | _SLOW
    links |= _SEQUENCE if len(world.options) > 2 else {}
    links |= PRESSING_LINKS if isinstance(world, GoNoGo) else {}
    agent = _agent(world.model(), links, ["stimulus"], {})
    amounts = isinstance(world, Gambling)
    return settled(BanditCandidate(agent, _parameters(links), links, saturating=amounts), world)


def reversing(world: reversal.Reversal) -> Candidate:
    """For reversal learning, in which it is a bandit unless there are hints."""
    links = _CHOOSING | _FAST | _SLOW
    if world.hints:  # the counts are of what a trial holds in store, so all are overwritten alike
        del links["memory.A.overwrite"]
        links |= _SEQUENCE | {f"C.feedback.hint{i}": "hint_value" for i in range(2)}
    else:
        links |= _optimism("feedback") | _reference("feedback")
    agent = _agent(_reversal_model(world), links, None, {})
    return settled(Candidate(agent, _parameters(links), links), world)


def _reversal_model(world: reversal.Reversal) -> Model:
    """The world's model that counts, with its counts moved from B to A."""
    counting = world.model()
    (actions,), (size,) = world._interface.actions, world._interface.outcomes
    if world.hints:
        counts = counting._arguments["B"][0]
        effects = np.insert(counts.effects[:, reversal.START], 0, reversal.START, axis=1)
        chose = np.arange(1 + actions) > 0  # the start has counts apart, which predict nothing
        feedback = Counts(np.tile(counts.array, 2), effects=effects, tie=1 * chose)
    else:
        prior = np.array([[1.0, 0, 0], [0, 1, 1], [0, 1, 1]])
        feedback = Counts(prior, support=(prior > 0) & (np.arange(size) > 0))
    chosen, options = np.eye(1 + actions), reversal.OPTIONS[:actions]
    return Model(
        A=[feedback],
        B=[np.repeat(chosen[:, None, 1:], 1 + actions, axis=1)],
        C=counting._arguments["C"],
        D=[chosen[0]],
        moves=1,
        states={"chosen": ("none", *options)},
        outcomes={"feedback": reversal.FEEDBACK[:size]},
        actions={"chosen": options},
    )


def two_steps(world: two_step.TwoStep) -> Candidate:
    """For the two-step task. The fast habit is E, in which an unpaid action counts for less."""
    links = {name: link for name, link in _CHOOSING.items() if name != "precision"} | {
        "precision.0": _CHOOSING["precision"],
        "precision.1": lambda precision_2, practice: precision_2 / PRACTISED**practice,
        "habit_weight.0": "habit",
        "habit_weight.1": "habit_2",
        "memory.E.gate.leak": "unpaid",
        "memory.E.keep": _FAST["habits.fast.keep"],
    }
    links |= _optimism("place") | _reference("place") | _SLOW
    agent = _agent(_two_step_model(world), links, ["place"], {"E": [Gate(), Decay()]})
    return settled(Candidate(agent, _parameters(links), links), world)


def _two_step_model(world: two_step.TwoStep) -> Model:
    """A trial ends in the state of the second option taken, whose wins and losses A counts."""
    first, places = two_step.LOSS, two_step.PLACES  # the first state that ends a trial
    ends = [f"{z}-{option}" for z in places[two_step.LEFT : first] for option in two_step.OPTIONS]
    states = np.eye(first + len(ends))
    moves = np.repeat(states[:, :, None], 2, axis=2)
    moves[:, two_step.START] = 0
    moves[two_step.LEFT : first, two_step.START] = np.where(
        np.eye(2), world.common, 1 - world.common
    )
    moves[:, two_step.LEFT : first] = states[:, first:].reshape(-1, 2, 2)
    paying, choosing = np.zeros((len(places), len(states)), bool), np.zeros((2, len(states)), bool)
    paying[first:, first:] = choosing[:, :first] = True
    return Model(
        A=[Counts(np.maximum(np.eye(*paying.shape), paying), support=paying)],
        B=[moves],
        C=[np.eye(len(places))[two_step.WIN]],
        D=[states[two_step.START]],
        E=Counts(np.ones(choosing.shape), support=choosing),
        moves=2,
        states={"place": (*places[:first], *ends)},
        outcomes={"place": places},
        actions={"place": two_step.OPTIONS},
    )
