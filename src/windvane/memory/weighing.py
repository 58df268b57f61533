"""The update of the rules that weigh accounts of how the world changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from windvane._jit import Struct, call, inline, long_part
from windvane._maths import dot, total
from windvane.memory.account import Account, build_account, reweigh, sum_shares
from windvane.memory.base import Hooks
from windvane.memory.regimes import build_regimes
from windvane.memory.rivals import Rivals, blend, build_rivals, learn
from windvane.memory.segments import build_segments
from windvane.mind import BY_TRIAL, Blueprint, Memory, Mind
from windvane.mind.blueprint import afford
from windvane.model import Table

HAZARD_DRIFT = 1e-4  # the chance, per update, that the hazard itself is drawn afresh


@dataclass(frozen=True)
class Theory:
    """The settings of one account.

    Attributes:
        recalls: Whether its rivals are regimes that recur, or else the times of the last change.
        size: How many rivals.
        strength: Without recall, a change restarts the counts at this times the prior.
        weight: In proportion to its prior probability.
    """

    recalls: bool
    size: int
    hazards: Sequence[float]
    strength: float = 1.0
    weight: float = 1.0


def build_weighing(
    blueprint: Blueprint,
    memory: Memory,
    tables: list[Table],
    theories: Sequence[Theory],
    *,
    stretch: int = 1,
    doubt: float = 0.0,
    recency: float = 0.0,
) -> Hooks:
    """A rule's hooks.

    Args:
        stretch: The world may change between trials, and after this many updates within one.
        doubt: The chance that the right account is then drawn afresh too.
        recency: In acting, a rival's weight is divided by (1 + its age) to this power.
    """
    name, size = f"memory.{tables[0].name}", sum(theory.size for theory in theories)
    rows = size + sum(theory.size**2 + theory.size for theory in theories if theory.recalls)
    afford(
        8.0 * rows * len(memory.counts), "This memory's hypotheses", "Tie columns, or keep fewer."
    )
    rivals = blueprint.adopt(f"{name}.rivals", build_rivals(memory, size))
    own = _Weighing(
        mind=blueprint.mind, rivals=rivals, stretch=stretch, doubt=doubt, recency=recency
    )
    memory.moments |= BY_TRIAL * (stretch > 1)
    accounts, first, reported = [], 0, ["change", "age", "mean_hazard"]
    for number, theory in enumerate(theories):
        prior = theory.weight / sum(each.weight for each in theories)
        account = build_account(own.rivals, first, theory.size, theory.hazards, prior)
        accounts.append(blueprint.adopt(f"{name}.account{number}", account))
        first += theory.size
        if theory.recalls:
            blueprint.adopt(f"{name}.regimes{number}", build_regimes(account))
            own.recalling, reported = account, [*reported, "regime"]
        else:
            blueprint.adopt(f"{name}.segments{number}", build_segments(account, theory.strength))
    own.accounts, own.recalls = accounts, "regime" in reported
    return Hooks(
        own,
        _update.bind(own),
        diagnostics={each: own.view(each) for each in reported},
        cells={"hazard": accounts[0].hazards},
    )


class _Weighing(Struct):
    lasting = ("trials", "waited", "change", "age", "mean_hazard", "regime")

    rate: float
    stretch: int
    doubt: float
    recency: float
    mind: Mind
    trials: int  # the agent's, at the last update
    waited: int  # updates since the world could last change
    rivals: Rivals
    accounts: list[Account]
    recalls: bool
    recalling: Account
    change: float
    age: float
    mean_hazard: float
    regime: float


@inline
def _report(own: _Weighing) -> None:
    own.change = own.age = own.mean_hazard = 0.0
    for i in range(len(own.accounts)):
        account = own.accounts[i]
        own.change += account.credence * dot(account.shares, account.fresh)
        own.age += account.credence * (1.0 + dot(account.shares, account.ages))
        for hazard in range(len(account.hazards)):
            weight = account.credence * total(account.weights[hazard])
            own.mean_hazard += weight * account.hazards[hazard]
    if own.recalls:
        shares = own.recalling.shares
        for regime in range(len(shares)):
            own.regime = regime if shares[regime] > shares[int(own.regime)] else own.regime


@inline
def _allow_change(own: _Weighing, memory: Memory) -> None:
    for i in range(len(own.accounts)):
        account = own.accounts[i]
        account.credence += own.doubt * (account.prior - account.credence)
        for rival in range(len(account.ages)):
            account.ages[rival] += 1.0
        call(account.branch, memory)
        sum_shares(account)


@long_part
def _update(own: _Weighing, memory: Memory) -> None:
    rivals, accounts = own.rivals, own.accounts
    if memory.updates == 0:
        for slot in range(len(memory.counts)):
            for rival in range(len(rivals.shares)):
                rivals.counts[slot, rival] = memory.counts[slot]
    learn(rivals, memory, own.rate)
    mass = 0.0
    for i in range(len(accounts)):
        accounts[i].credence *= reweigh(accounts[i], HAZARD_DRIFT)
        mass += accounts[i].credence
    for i in range(len(accounts)):
        accounts[i].credence /= mass
    _report(own)
    own.waited += 1
    if own.waited == own.stretch or own.trials != own.mind.trials:
        own.waited, own.trials = 0, own.mind.trials
        _allow_change(own, memory)
    for i in range(len(accounts)):
        account = accounts[i]
        for rival in range(len(account.shares)):
            weight = account.credence * account.shares[rival]
            if own.recency:
                weight *= (1.0 + account.ages[rival]) ** -own.recency
            rivals.shares[account.first + rival] = weight
    blend(rivals, memory)
