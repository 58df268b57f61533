"""Brute-force answers for small models, sharing no code with the engine."""

import itertools
import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import digamma, gammaln

import windvane as wv


def reference(name):
    return json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())


def pymdp_case(name):
    """The inputs and the outputs of a reference case, as arrays."""

    def plain(value):
        if isinstance(value, list):
            return [plain(item) for item in value]
        return np.array(value["data"]) if isinstance(value, dict) else value

    case = reference(name)
    return ({k: plain(v) for k, v in case[side].items()} for side in ("inputs", "outputs"))


def softmax(x):
    x = np.exp(np.asarray(x, float) - np.max(x))
    return x / x.sum()


def dirichlet_divergence(after, before):
    log_norm = gammaln(after.sum()) - gammaln(after).sum()
    log_norm -= gammaln(before.sum()) - gammaln(before).sum()
    return log_norm + (after - before) @ (digamma(after) - digamma(after.sum()))


def column_novelty(counts):
    counts = counts[counts > 0]
    draws = np.eye(len(counts))
    return sum(
        chance * dirichlet_divergence(counts + draw, counts)
        for chance, draw in zip(counts / counts.sum(), draws, strict=True)
    )


@dataclass
class Small:
    """A random model whose A and B are counts, with the joint model written out in full."""

    a: list
    b: list
    C: list
    d: list
    A_dependencies: list
    B_dependencies: list

    @classmethod
    def random(cls, seed, moves=None, sparse=True):
        rng = np.random.default_rng(seed)
        sizes = rng.integers(2, 4, rng.integers(1, 4))
        factors = range(len(sizes))
        controls = [int(rng.integers(2, 4)), *rng.integers(1, 3, len(sizes) - 1)]

        def counts(rows, parents, *rest):
            array = rng.gamma(1.0, 2.0, (rows, *sizes[parents], *rest)) + 0.01
            dropped = (rng.random(array.shape) < 0.3 * sparse) & (array < array.max(axis=0))
            return np.where(dropped, 0.0, array)

        def some_factors():
            return rng.permutation(len(sizes))[: rng.integers(1, len(sizes) + 1)].tolist()

        A_dependencies = [some_factors() for _ in range(rng.integers(1, 3))]
        B_dependencies = [some_factors() if rng.random() < 0.5 else [f] for f in factors]
        a = [counts(rng.integers(2, 4), parents) for parents in A_dependencies]
        b = [counts(sizes[f], B_dependencies[f], controls[f]) for f in factors]
        C = [rng.normal(0, 2, (len(x), moves + 1) if moves else len(x)) for x in a]
        return cls(a, b, C, [counts(n, []) for n in sizes], A_dependencies, B_dependencies)

    def model(self, **options):
        return wv.Model(
            A=[wv.Counts(x) for x in self.a],
            B=[wv.Counts(x) for x in self.b],
            C=self.C,
            D=[wv.Counts(x) for x in self.d],
            A_dependencies=self.A_dependencies,
            B_dependencies=self.B_dependencies,
            **options,
        )

    def __post_init__(self):
        self.states = list(itertools.product(*(range(len(x)) for x in self.b)))
        self.outcomes = list(itertools.product(*(range(len(x)) for x in self.a)))
        self.actions = list(itertools.product(*(range(x.shape[-1]) for x in self.b)))
        self.first = np.array([self._chance(self.d, s) for s in self.states])
        self.emit = np.array(
            [[self._chance(self.a_columns(s), o) for s in self.states] for o in self.outcomes]
        )
        self.move = np.array([
            [[self._chance(self.b_columns(s, u), n) for s in self.states] for n in self.states]
            for u in self.actions
        ])  # fmt: skip
        self.a_novelty = np.array(
            [sum(map(column_novelty, self.a_columns(s))) for s in self.states]
        )
        self.b_novelty = np.array([
            [sum(map(column_novelty, self.b_columns(s, u))) for s in self.states]
            for u in self.actions
        ])  # fmt: skip

    @staticmethod
    def _chance(columns, rows):
        return math.prod(c[i] / c.sum() for c, i in zip(columns, rows, strict=True))

    def a_columns(self, state, arrays=None):
        pairs = zip(arrays or self.a, self.A_dependencies, strict=True)
        return [x[:, *(state[f] for f in parents)] for x, parents in pairs]

    def b_columns(self, state, action, arrays=None):
        triples = zip(arrays or self.b, self.B_dependencies, action, strict=True)
        return [x[:, *(state[f] for f in parents), u] for x, parents, u in triples]

    def sample(self, moves, seed):
        """Joint outcomes and joint actions, by index, of a trial that can happen."""
        rng = np.random.default_rng(seed)
        actions = rng.integers(len(self.actions), size=moves).tolist()
        states = [rng.choice(len(self.states), p=self.first)]
        for action in actions:
            states.append(rng.choice(len(self.states), p=self.move[action, :, states[-1]]))
        return [rng.choice(len(self.outcomes), p=self.emit[:, s]) for s in states], actions

    def paths(self, outcomes, actions):
        """The posterior over whole paths of joint states, one axis per step."""
        weight = self.first * self.emit[outcomes[0]]
        for action, outcome in zip(actions, outcomes[1:], strict=True):
            weight = weight[..., None] * self.move[action].T * self.emit[outcome]
        return weight / weight.sum()

    def belief(self, outcomes, actions):
        return self.paths(outcomes, actions).reshape(-1, len(self.states)).sum(axis=0)

    def marginals(self, belief):
        joint = belief.reshape([len(x) for x in self.b])
        return [np.moveaxis(joint, f, 0).reshape(len(x), -1).sum(1) for f, x in enumerate(self.b)]

    def terms(self, belief, action, time):
        """Utility, information gain, novelty and ambiguity of a move whose outcome is at `time`."""
        after = self.move[action] @ belief
        joint = self.emit * after
        chances = joint.sum(axis=1)
        liking = [
            sum(c[i, time] if c.ndim == 2 else c[i] for c, i in zip(self.C, outcome, strict=True))
            for outcome in self.outcomes
        ]
        possible = joint > 0
        gain = joint[possible] @ np.log(joint[possible] / np.outer(chances, after)[possible])
        novelty = self.a_novelty @ after + self.b_novelty[action] @ belief
        ambiguity = -joint[possible] @ np.log(self.emit[possible])
        return np.array([chances @ liking, gain, novelty, ambiguity])

    def policy_terms(self, belief, policy, time):
        total = np.zeros(4)
        for ahead, action in enumerate(policy, 1):
            total += self.terms(belief, action, time + ahead)
            belief = self.move[action] @ belief
        return total

    def live(self, agent, outcomes, actions):
        """Take an agent through a trial so far."""
        agent.observe(self.outcomes[outcomes[0]])
        for action, outcome in zip(actions, outcomes[1:], strict=True):
            agent.act(self.actions[action])
            agent.observe(self.outcomes[outcome])
        return agent
