"""The mark of a table that is learned."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from windvane._settings import NON_NEGATIVE, Settings, flag, setting
from windvane.model.forms import Array


@dataclass(frozen=True, eq=False)
class Counts(Settings):
    """Dirichlet counts in place of a table's probabilities: the agent learns this table.

    A column becomes probabilities by its mean, theta_i = (a_i + floor) / sum_j (a_j + floor).

    Args:
        array: The prior counts, shaped like the table, dense or sparse. For habits over policies
            a single number serves for every policy.
        support: Booleans shaped like the table, marking the entries that can be learned, or True
            for all. By default the non-zero entries. Other entries keep their prior counts.
        floor: Added over the support when probabilities are formed.
        expected_log: Use theta proportional to exp(psi(a)) in place of the mean.
        tie: Whole numbers, one per column (the table's shape without its first axis). Columns
            with the same number share their counts.
        effects: For A and B, lets tied columns share counts that mean different entries in each.
            `effects[k, column...]` is the entry that effect k leads to in that column, and
            `array` is then `[effect, group]`, with `tie` giving each column's group:
            P(i | column) = sum_k theta(k | group) [effects[k, column] = i].
    """

    array: Array
    _: KW_ONLY
    support: Array | None = None
    floor: float = setting(0.0, NON_NEGATIVE, kw_only=True)
    expected_log: bool = setting(False, flag, kw_only=True)
    tie: ArrayLike | None = None
    effects: ArrayLike | None = None
