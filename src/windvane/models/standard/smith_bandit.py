"""The active inference bandit of Smith and colleagues (2020), as an agent.

Each option has counts of wins and of losses, which start at `prior_count`. A win adds `win_rate` to
its count, and a loss `loss_rate`. With p an option's share of wins,

    P = softmax(precision (preference p + novelty))

Novelty is the exact expected gain of information about the counts, which the paper approximates by
1 / (2 total). The precision is constant here, whereas the paper's solver also updates it.
"""

import windvane as wv
from windvane.models import Candidate, Parameter


def by_outcome(counts, experience, success, win_rate=0.5, loss_rate=0.5):
    counts += (win_rate if success else loss_rate) * experience


def model(world):
    beliefs = world.model().replace(E=None, E_dependencies=None)
    agent = wv.Agent(
        beliefs, wv.planning.Backward(1), {"A": wv.memory.Custom(by_outcome)},
        action_precision=1, information_gain=0, novelty=1,
    )  # fmt: skip
    parameters = {
        "precision": Parameter(0.01, 64, 4, 1),
        "preference": Parameter(0, 64, 4, 1),
        "win_rate": Parameter(0, 1),
        "loss_rate": Parameter(0, 1),
        "prior_count": Parameter(0.001, 16, 0.25, 1),
    }
    links = {
        "C.feedback.win": "preference",
        "A.feedback.scale": "prior_count",
        "memory.A.win_rate": "win_rate",
        "memory.A.loss_rate": "loss_rate",
    }
    return Candidate(agent, parameters, links)
