"""Typing the word that a cue stands for: a task with far more policies than can be listed."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Ints2, Part, Struct, part
from windvane._maths import uniform
from windvane._settings import POSITIVE, count, one_of, setting
from windvane.errors import Error, shown
from windvane.model import Counts, Model, Table
from windvane.worlds.base import Interface, Port
from windvane.worlds.schedule import ChangingWorld, Schedule, advance, period_or_never

KEYS = "abcdefghijklmnopqrstuvwxyz"
_MEASURES = {"reward": float, "success": bool}
_REWARD, _SUCCESS = range(2)
_NONE, _RIGHT, _WRONG = range(3)


@dataclass(frozen=True)
class Typing(ChangingWorld):
    """Each trial shows one of several cues, and the agent types the word that it stands for.

    The modalities are the `cue`, and `feedback` on the last letter ("none", "right" or "wrong").
    The `reward` is at most 1, and a trial without an error is a `success`.

    Args:
        letters: In a word, and so moves in a trial. There are keys ^ letters policies.
        keys: The actions "a", "b" and so on.
        cues: How many words there are.
        pays: "letters": each right letter does. "prefix": only those before the first error, after
            which all are called wrong. "word": likewise, but only the whole word pays.
        words: The first words, one per cue. By default they are drawn at random in each episode.
        period, timing, change_at: When all words are drawn anew; see `WindyGrid`. By default never.
    """

    kind = "typing"
    letters: int = setting(6, count(1, 64))
    keys: int = setting(4, count(2, len(KEYS)), kw_only=True)
    cues: int = setting(4, count(1, 64), kw_only=True)
    pays: str = setting("letters", one_of("letters", "prefix", "word"), kw_only=True)
    words: Sequence[str] | None = setting(None, lambda _, words: words, kw_only=True)
    period: int | None = setting(None, period_or_never, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timing == "gradual":
            raise Error("Words cannot change gradually. Make the timing periodic or random.")
        if self.words is not None:
            listed = self.words if isinstance(self.words, list | tuple) else [self.words]
            words, keys = tuple(str(word).strip().lower() for word in listed), KEYS[: self.keys]
            spelt = all(len(word) == self.letters and set(word) <= set(keys) for word in words)
            if len(words) != self.cues or not spelt:
                raise Error(
                    f"Typing needs {self.cues} words of {self.letters} letters from {keys!r}, not "
                    f"{shown(self.words)}. Change the words, or cues, letters and keys."
                )
            object.__setattr__(self, "words", words)

    @property
    def moves(self) -> int:  # type: ignore[override]
        """Moves in a trial."""
        return self.letters

    @functools.cached_property
    def _first_words(self) -> Ints2:
        spelt = [[KEYS.index(letter) for letter in word] for word in self.words or ()]
        return np.array(spelt, np.int64).reshape(-1, self.letters)

    @property
    def _interface(self) -> Interface:
        return Interface((self.keys,), (self.cues, 3), _MEASURES, "reward", has_success=True)

    def model(self, *, prior: float = 0.1, known: bool = False) -> Model:
        """A model whose utility is the reward, and which learns if each key is right at each place.

        `memory.Truth` as the rule for B tells an agent the words.

        Args:
            prior: The counts on a key's being right and wrong, together.
            known: Know the first `words`, and learn nothing.
        """
        letters, keys, cues = self.letters, self.keys, self.cues
        typed = np.concatenate([[0], np.tile(np.arange(1, letters + 1), 2)])
        feedback = np.repeat([_NONE, _RIGHT, _WRONG], [1, letters, letters])
        state, cue, key = np.indices((len(typed), cues, keys))
        place = np.minimum(typed[state], letters - 1)
        wrong = np.where(typed[state] == letters, state, 1 + letters + place)
        stuck = (typed[state] == letters) | ((feedback[state] == _WRONG) & (self.pays != "letters"))
        right = np.where(stuck, wrong, 1 + place)
        if known:
            if self.words is None:
                raise Error("A model can know only words that are given. Give Typing its words.")
            leads = np.where(self._first_words[cue, place] == key, right, wrong)
            progress: Any = np.eye(len(typed))[:, leads]
        else:
            chances = np.tile([[1 / keys], [1 - 1 / keys]], cues * letters * keys)
            tie = (cue * letters + place) * keys + key
            progress = Counts(POSITIVE("prior", prior) * chances, tie=tie, effects=[right, wrong])
        utility = np.zeros((3, letters + 1))
        utility[_RIGHT] = np.arange(letters + 1) == letters if self.pays == "word" else 1 / letters
        names = [f"cue {number}" for number in range(cues)]
        marks = ("none", "right", "wrong")
        places = [f"{n} {marks[mark]}" for n, mark in zip(typed[1:], feedback[1:], strict=True)]
        return Model(
            A=[np.eye(cues), np.eye(3)[:, feedback]],
            B=[np.eye(cues), progress],
            C=[None, utility if self.pays == "word" else utility[:, 0]],
            D=[None, np.eye(len(typed))[0]],
            A_dependencies=[["cue"], ["progress"]],
            B_dependencies=[["cue"], ["progress", "cue"]],
            moves=letters,
            states={"cue": names, "progress": ["start", *places]},
            outcomes={"cue": names, "feedback": marks},
            actions={"progress": list(KEYS[:keys])},
        )

    def _truth_of(self, table: Table) -> Any:
        if table.name != "B.progress":
            raise Error("Typing tells the truth about B.progress only, in its own model.")
        return np.arange(2 * self.cues * self.letters * self.keys)

    def _build(self, port: Port) -> tuple[Part, Part]:
        port.truth = np.zeros(2 * self.cues * self.letters * self.keys)  # [cue, place, key, mark]
        typist = _Typist(
            schedule=self._schedule(),
            first_words=self._first_words,
            words=np.zeros((self.cues, self.letters), np.int64),
            keys=self.keys,
            forgives=self.pays == "letters",
            pays_letters=self.pays != "word",
        )
        return _begin.bind(typist), _move.bind(typist)


class _Typist(Struct):
    schedule: Schedule
    first_words: Ints2  # no rows, unless they are given
    words: Ints2  # [cue, place]
    keys: int
    forgives: bool
    pays_letters: bool
    right: int  # letters in this trial


@part
def _begin(typist: _Typist, port: Port) -> None:
    cues, letters = typist.words.shape
    for cue in range(cues if advance(typist.schedule, port) else 0):
        for place in range(letters):
            letter = int(uniform(port.changes) * typist.keys)
            if port.trial == 0 and len(typist.first_words):
                letter = typist.first_words[cue, place]
            typist.words[cue, place] = letter
            for key in range(typist.keys):
                first = 2 * ((cue * letters + place) * typist.keys + key)
                port.truth[first], port.truth[first + 1] = key == letter, key != letter
    port.outcomes[0], port.outcomes[1], typist.right = int(uniform(port.stream) * cues), _NONE, 0


@part
def _move(typist: _Typist, port: Port) -> None:
    place, letters = port.move - 1, typist.words.shape[1]
    right = port.actions[0] == typist.words[port.outcomes[0], place]
    right = right and (typist.forgives or typist.right == place)
    typist.right += right
    port.outcomes[1] = _RIGHT if right else _WRONG
    port.success = port.measures[_SUCCESS] = typist.right == letters
    port.measures[_REWARD] = typist.right / letters if typist.pays_letters else port.success
