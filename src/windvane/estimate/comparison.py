"""Which model is the most common in a population: random-effects model selection."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammainc, gammaincinv, gammaln, logsumexp, softmax, xlogy

from windvane._jit import Floats, Floats2


@dataclass(frozen=True)
class Selection:
    """For each model: its expected frequency, and the chance that it is the most frequent."""

    frequency: Floats
    exceedance: Floats
    protected: Floats  # allowing that all may be equally frequent
    omnibus_risk: float  # the chance that they are


def select(log_evidence: Floats2) -> Selection:
    """Variational Bayes on `[participant, model]`, with a flat Dirichlet prior on the frequencies.

        g_nk ~ exp(L_nk + psi(alpha_k)),   alpha_k = 1 + sum_n g_nk        (Stephan et al. 2009)
        protected = (1 - risk) exceedance + risk / K,   risk = 1 / (1 + exp(F_1 - F_0))

    F_1 is this model's free energy, and F_0 the log evidence for equal frequencies (Rigoux et al.
    2014).
    """
    evidence = log_evidence - log_evidence.max(axis=1, keepdims=True)
    models = evidence.shape[1]
    alpha = np.ones(models)
    for _ in range(100_000):
        shares = softmax(evidence + digamma(alpha), axis=1)
        before, alpha = alpha, 1 + shares.sum(axis=0)
        if np.abs(alpha - before).max() < 1e-10:
            break
    # With alpha = 1 + sum g, the terms in E[ln frequency] cancel.
    free_energy = (shares * evidence - xlogy(shares, shares)).sum()
    free_energy += gammaln(models) + gammaln(alpha).sum() - gammaln(alpha.sum())
    equal = (logsumexp(evidence, axis=1) - np.log(models)).sum()
    risk = float(softmax([equal, free_energy])[0])
    exceedance = np.array([_exceedance(alpha, k) for k in range(models)])
    exceedance /= exceedance.sum()
    return Selection(alpha / alpha.sum(), exceedance, (1 - risk) * exceedance + risk / models, risk)


def _exceedance(alpha: Floats, k: int) -> float:
    """A Dirichlet is normalised gamma variates: integrate over the log of the k-th."""
    low, high = np.log(gammaincinv(alpha[k], [1e-14, 1 - 1e-14]))
    logs = np.linspace(low, high, 4001)
    density = softmax(alpha[k] * logs - np.exp(logs))
    return float(density @ gammainc(np.delete(alpha, k), np.exp(logs)[:, None]).prod(axis=1))
