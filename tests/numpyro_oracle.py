"""A group model in NumPyro, with windvane's priors."""

import jax
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.infer import MCMC, NUTS, init_to_median


def sample(log_likelihood, space, covariates, draws, warm_up):
    """Four chains of NUTS. `covariates` is `[person, term]`."""
    (people, terms), prior = covariates.shape, space.prior
    means = np.pad(prior.mean[None], ((0, terms - 1), (0, 0)))

    def model():
        effects = numpyro.sample("effects", distributions.Normal(means, prior.spread))
        spreads = numpyro.sample("spreads", distributions.HalfNormal(prior.spread))
        factor = numpyro.sample("factor", distributions.LKJCholesky(len(space), 2.0))
        raw = numpyro.sample("people", distributions.Normal().expand((people, len(space))))
        z = covariates @ effects + spreads * (raw @ factor.T)
        x = space.low + (space.high - space.low) * jax.nn.sigmoid(z)
        numpyro.factor("choices", log_likelihood(x))

    @jax.jit
    def chain(key):
        kernel = NUTS(model, init_strategy=init_to_median)
        run = MCMC(kernel, num_warmup=warm_up, num_samples=draws, progress_bar=False)
        run.run(key)
        return run.get_samples()

    chains = [chain(key) for key in jax.random.split(jax.random.PRNGKey(0), 4)]
    return {name: np.array([each[name] for each in chains]) for name in chains[0]}
