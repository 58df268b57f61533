"""Learning a model, states and all, from sequences."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from windvane._settings import SEED, count, flag
from windvane.model import Counts, Model
from windvane.structure.blanks import MAX_STATES, interface_of, sizes_of
from windvane.structure.fits import posterior
from windvane.structure.search import PATIENCE, Search
from windvane.structure.sequences import read_sequences

if TYPE_CHECKING:
    import pandas as pd


class LearnedModel(Model):
    """A `Model` that also says how sure `learn` was of its number of states."""

    _evidence: Mapping[int, float]

    @property
    def sizes(self) -> "pd.DataFrame":
        """By number of `states`, the best `log_evidence` that was met, and its `probability`.

        The probabilities are over the models that the search met, so they know nothing of a better
        one that it missed. The search ends by trying one state more and one fewer.
        """
        import pandas as pd

        evidence = pd.Series(self._evidence).sort_index().rename_axis("states")
        odds = np.exp(evidence - evidence.max())
        return pd.DataFrame({"log_evidence": evidence, "probability": odds / odds.sum()})

    def __repr__(self) -> str:
        states = len(self.factors[0])
        return (
            f"{super().__repr__()[:-1]}; P({states} states): {self.sizes.probability[states]:.2f})"
        )


def learn(
    outcomes: ArrayLike,
    actions: ArrayLike | None = None,
    *,
    like: Model | None = None,
    many: bool | None = None,
    noisy: bool | None = None,
    max_states: int = 512,
    patience: int = PATIENCE,
    seed: int = 0,
) -> LearnedModel:
    """Find the hidden states behind some outcomes, with counts for A, B and D.

    It starts with one state for each outcome. Each round splits every state, fits by EM, and merges
    states again while the evidence rises. The priors on the counts are learned too.

    Args:
        outcomes: Whole numbers from 0, as `[step]` or `[step, modality]`, with None or NaN where
            nothing was seen. Or a list of such sequences, of any lengths.
        actions: `actions[t]` leads from `outcomes[t]` to `outcomes[t + 1]`, so there is one fewer.
            Or a list of such sequences. None if there were no actions.
        like: A model whose outcomes, joint actions, labels and preferences the result is to have.
            Its states and other tables are not read.
        many: Whether there are several sequences. It is needed only for a table of outcomes
            without actions, which could be `[step, modality]` or `[sequence, step]`.
        noisy: Whether a state may show more than one outcome. By default the evidence decides.
        max_states: Outcomes that call for more states are refused. At most 2,048.
        patience: The search ends after this many rounds in a row that gain under one nat.
        seed: For the shakes that let copies of a state part.
    """
    noisy = None if noisy is None else flag("noisy", noisy)
    many = None if many is None else flag("many", many)
    max_states = count(1, MAX_STATES)("max_states", max_states)
    patience, rng = count()("patience", patience), np.random.default_rng(SEED("seed", seed))
    sequences = read_sequences(outcomes, actions, many, None if like is None else sizes_of(like))
    search = Search(sequences, noisy, max_states, rng)
    A, B, D = posterior(search.weigh_neighbours(search.grow(search.start(), patience)))
    interface = {} if like is None else interface_of(like, len(D))
    model = LearnedModel([Counts(each) for each in A], [Counts(B)], D=[Counts(D)], **interface)
    model._evidence = search.evidence
    return model
