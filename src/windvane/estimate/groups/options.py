"""What a user may choose about a group model, besides its formulas."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from windvane._jit import Floats
from windvane._settings import Range, flag
from windvane.errors import Error, match, shown
from windvane.experiment.arithmetic import Arithmetic

_BY_PARAMETER = ("effect", "spread")  # priors whose usual width is the parameter's
_USUAL_PRIORS = {"ratio": 0.5, "correlation": 2.0}
USUAL_ROPE = 0.1
_FLAGS = {"priors": "prior", "tests": "test", "quantities": "quantity"}


@dataclass(frozen=True)
class GroupOptions:
    """The options of `estimate` by these names, which documents them."""

    shared: Sequence[str] = ()
    heavy_tails: bool = False
    mixture: bool = False
    priors: Mapping[str, float] = field(default_factory=dict)
    tests: Sequence[str] = ()
    quantities: Mapping[str, str] = field(default_factory=dict)
    rope: float = USUAL_ROPE

    @property
    def chosen(self) -> dict[str, object]:
        """Those that are not as usual, by their flags' names."""
        usual = GroupOptions()
        return {
            _FLAGS.get(f.name, f.name.replace("_", "-")): value
            for f in fields(self)
            if (value := getattr(self, f.name)) not in (getattr(usual, f.name), [])
        }

    def checked(self, parameters: Collection[str]) -> Self:
        """With names spelt as the models have them."""
        for name, example in ("priors", '{"effect": 0.5}'), ("quantities", '{"gain": "a * b"}'):
            if not isinstance(given := getattr(self, name), Mapping):
                raise Error(f"{name} must be something like {example}, not {shown(given)}.")
        if taken := self.quantities.keys() & set(parameters):
            raise Error(f"{min(taken)} is a parameter already. Give the quantity another name.")
        priors = {}
        for key, value in self.priors.items():
            name, _, kind = str(key).rpartition(".")
            kind = match("prior", kind, _BY_PARAMETER if name else [*_BY_PARAMETER, *_USUAL_PRIORS])
            key = f"{match('parameter', name, parameters)}.{kind}" if name else kind
            priors[key] = Range(1 if kind == "correlation" else 0.01, 100)(
                f"The prior {key}", value
            )
        tests = []
        for test in _several("tests", self.tests):
            name, _, term = (part.strip() for part in test.rpartition("~"))
            name = name and match("parameter to test:", name, [*parameters, *self.quantities])
            tests.append(f"{name} ~ {term}".lstrip(" ~"))
        return replace(
            self,
            shared=[match("parameter", n, parameters) for n in _several("shared", self.shared)],
            heavy_tails=flag("heavy_tails", self.heavy_tails),
            mixture=flag("mixture", self.mixture),
            priors=priors,
            tests=tests,
            rope=Range(0, 10, above=True)("rope", self.rope),
        )

    def prior(self, kind: str) -> float:
        """The width for the log "ratio" of spreads, or LKJ's shape for the "correlation"."""
        return self.priors.get(kind, _USUAL_PRIORS[kind])

    def widths(self, kind: str, names: Sequence[str], usual: Floats) -> Floats:
        """Of each parameter's prior on an "effect" or a "spread"."""
        pairs = zip(names, usual, strict=True)
        return np.array(
            [self.priors.get(f"{n}.{kind}", self.priors.get(kind, s)) for n, s in pairs]
        )

    def derived(self, parameters: Collection[str]) -> dict[str, Arithmetic]:
        """The quantities that a model with these parameters has."""
        parsed = {name: Arithmetic(text) for name, text in self.quantities.items()}
        return {n: each for n, each in parsed.items() if set() < each.names <= set(parameters)}

    def is_tested(self, parameter: str, term: str) -> bool:
        """Whether an effect was named in advance. If none was, all are."""
        return not self.tests or any(names_effect(test, parameter, term) for test in self.tests)


def names_effect(test: str, parameter: str, term: str) -> bool:
    """A test such as "rate ~ group" may leave out the parameter, and a category's level."""
    name, _, wanted = test.rpartition(" ~ ")
    spellings = term, re.sub(r"\[.*?\](?=:|$)", "", term)
    parts = [set(each.casefold().split(":")) for each in spellings]
    return name in ("", parameter) and set(wanted.casefold().split(":")) in parts


def _several(name: str, given: object) -> Sequence[str]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise Error(f"{name} must be a text or a list of them, not {shown(given)}.")
    return texts
