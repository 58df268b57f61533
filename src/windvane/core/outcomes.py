"""What an outcome says about the states, and what it teaches. An index is the one-hot case."""

from windvane._jit import Read, in_lockstep, inline, kernel, part
from windvane._maths import TINY, total
from windvane.core.state import Evidence, Learning
from windvane.core.tables import C, Tables, entries_of, first_entry, likelihood

# In place of an index. With weights w, the likelihoods are
NOT_SEEN = -1  # 1
SOFT = -2  # sum_o w[o] A[o, s]
SOFT_LOG = -3  # prod_o A[o, s] ^ w[o]
LIKELIHOOD = -4  # as SOFT, but w is evidence about the outcome, which is inferred before it teaches


@kernel
def _soft_likelihood(
    tables: Tables, evidence: Evidence, row: int, modality: int, column: int, least: float
) -> float:
    weights, first = evidence.weights[row], tables.outcome_start[modality]
    in_logs = evidence.outcomes[row, modality] == SOFT_LOG
    result = 1.0 if in_logs else 0.0
    for outcome in range(tables.outcome_start[modality + 1] - first):
        if weights[first + outcome] > 0.0:
            weight, chance = weights[first + outcome], likelihood(tables, column, outcome)
            result = result * max(chance, least) ** weight if in_logs else result + weight * chance
    return result


@inline
def outcome_likelihood(
    tables: Tables, evidence: Evidence, modality: int, column: int, least: float
) -> float:
    """P(the present outcome | a column of A). Under `SOFT_LOG` no entry counts below `least`."""
    outcome = evidence.outcomes[evidence.row, modality]
    if outcome >= 0 and tables.full[modality]:
        return float(tables.value[tables.start[column] + outcome])
    if outcome >= 0:
        return likelihood(tables, column, outcome)
    if outcome == NOT_SEEN:
        return 1.0
    return _soft_likelihood(tables, evidence, evidence.row, modality, column, least)


@inline
def credit_row(learning: Learning, column: int, row: int, amount: float) -> None:
    """Add experience of one row. Effects that all explain it share it by their probabilities."""
    entries = entries_of(learning.tables, column, row)
    if entries.stop == entries.start + 1:
        learning.experience[learning.tables.slot[entries.start]] += amount
    else:
        _share_out(learning, entries.start, entries.stop, amount)


@kernel
def _share_out(learning: Learning, first: int, end: int, amount: float) -> None:
    tables = learning.tables
    mass = total(tables.value[first:end])
    for entry in range(first, end):
        share = tables.value[entry] / mass if mass > 0.0 else 1.0 / (end - first)
        learning.experience[tables.slot[entry]] += amount * share


@inline
def credit_outcome(learning: Learning, row: int, modality: int, column: int, amount: float) -> None:
    """a[:, column] += amount w, for the outcome that was seen at a row of the history."""
    outcome = learning.evidence.outcomes[row, modality]
    if outcome >= 0 and learning.tables.full[modality]:
        learning.experience[learning.tables.slot[learning.tables.start[column] + outcome]] += amount
    elif outcome >= 0:
        credit_row(learning, column, outcome, amount)
    else:
        _credit_soft_outcome(learning, row, modality, column, amount)


@kernel
def _credit_soft_outcome(
    learning: Learning, row: int, modality: int, column: int, amount: float
) -> None:
    tables, evidence = learning.tables, learning.evidence
    first, inferred = tables.outcome_start[modality], evidence.outcomes[row, modality] == LIKELIHOOD
    if inferred:
        amount /= max(_soft_likelihood(tables, evidence, row, modality, column, 0.0), TINY)
    for outcome in range(tables.outcome_start[modality + 1] - first):
        weight = amount * evidence.weights[row, first + outcome]
        if weight > 0.0:
            weight *= likelihood(tables, column, outcome) if inferred else 1.0
            credit_row(learning, column, outcome, weight)


@inline
def teaches(learning: Learning, row: int, modality: int) -> bool:
    """Whether a modality's A learns at this moment, and something was seen in it."""
    seen = learning.evidence.outcomes[row, modality] != NOT_SEEN
    return bool(seen and learning.learns[modality] == learning.moment)


@in_lockstep
@part
def credit_preferences(tables: Read[Tables], learning: Learning) -> None:
    """c += w, for the outcomes just seen in the modalities whose preferences are learned."""
    evidence, experience = learning.evidence, learning.experience
    for modality in range(len(evidence.shown)):
        if not learning.learns[tables.first[C] + modality]:
            continue
        outcome, weights = evidence.outcomes[evidence.row, modality], evidence.weights[evidence.row]
        entry = first_entry(tables, tables.first[C] + modality, evidence.step)
        first = tables.outcome_start[modality]
        if outcome >= 0:
            experience[tables.slot[entry + outcome]] += 1.0
        elif outcome < NOT_SEEN:
            for each in range(tables.outcome_start[modality + 1] - first):
                experience[tables.slot[entry + each]] += weights[first + each]
