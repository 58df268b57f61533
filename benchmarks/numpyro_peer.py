"""Group models in NumPyro, with windvane's priors: vectorised over people, and non-centred."""

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.infer import MCMC, NUTS, init_to_median


def orl(choices: Any, amounts: Any) -> Callable[[Any], Any]:
    """ORL's log-likelihood of `[person, trial]` choices, -1 where missed, for `x[person, 5]`."""
    chosen = jax.nn.one_hot(choices.T, 4).swapaxes(1, 2)  # [trial, deck, person]
    trials = chosen, jnp.array(amounts.T / 100), jnp.array(choices.T >= 0)

    def log_likelihood(x: Any) -> Any:
        win, loss, decay, frequency_weight, perseverance_weight = x.T
        keep = 3.0**-decay

        def step(carried: Any, trial: Any) -> Any:
            (values, frequencies, trace), (chosen, net, made) = carried, trial
            rate, other = (
                made * jnp.where(net >= 0, win, loss),
                made * jnp.where(net >= 0, loss, win),
            )
            sign = jnp.sign(net)
            frequencies += chosen * rate * (sign - frequencies) + (1 - chosen) * other * (
                -sign / 3 - frequencies
            )
            values += chosen * rate * (net - values)
            trace = (trace + chosen * (1 - trace)) * jnp.where(made, keep, 1)
            return (values, frequencies, trace), carried

        start = (jnp.zeros(chosen.shape[1:]),) * 3
        values, frequencies, trace = jax.lax.scan(step, start, trials)[1]
        logits = values + frequency_weight * frequencies + perseverance_weight * trace
        return (chosen * jax.nn.log_softmax(logits, axis=1)).sum()

    return log_likelihood


def sample(
    log_likelihood: Callable[[Any], Any],
    space: Any,
    covariates: Any,
    draws: int,
    warm_up: int = 500,
    seed: int = 0,
) -> tuple[dict[str, Any], float, float]:
    """Four chains of NUTS: the draws, and processor seconds with and without compiling.

    `covariates` is `[person, term]`.
    """
    (people, terms), prior = covariates.shape, space.prior
    means = np.pad(prior.mean[None], ((0, terms - 1), (0, 0)))

    def model() -> None:
        effects = numpyro.sample("effects", distributions.Normal(means, prior.spread))
        spreads = numpyro.sample("spreads", distributions.HalfNormal(prior.spread))
        factor = numpyro.sample("factor", distributions.LKJCholesky(len(space), 2.0))
        raw = numpyro.sample("people", distributions.Normal().expand((people, len(space))))
        z = covariates @ effects + spreads * (raw @ factor.T)
        x = space.low + (space.high - space.low) * jax.nn.sigmoid(z)
        numpyro.factor("choices", log_likelihood(x))

    @jax.jit
    def chain(key: Any) -> Any:
        kernel = NUTS(model, init_strategy=init_to_median)
        run = MCMC(kernel, num_warmup=warm_up, num_samples=draws, progress_bar=False)
        run.run(key)
        return run.get_samples()

    keys, began = jax.random.split(jax.random.PRNGKey(seed), 4), time.process_time()
    compiled = chain.lower(keys[0]).compile()
    ready = time.process_time()
    chains = [jax.block_until_ready(compiled(key)) for key in keys]
    ended = time.process_time()
    found = {name: np.array([each[name] for each in chains]) for name in chains[0]}
    return found, ended - began, ended - ready
