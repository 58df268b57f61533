"""ORL's group model for nutpie, with windvane's priors and a gradient that is written out.

People lie along the fast axis, so that every loop is vectorised. It needs `pip install nutpie`.
"""

import time

import numba
import numpy as np

SIZE = 5
PAIRS = SIZE * (SIZE - 1) // 2
_compiled = numba.njit(fastmath=True, error_model="numpy")


@_compiled
def _learn(x, chosen, net, made, logits, slopes):
    """Fill `logits[trial, deck, person]`, and `slopes[trial, deck, parameter, person]` by x."""
    keep = 3.0 ** -x[2]
    for deck in range(4):
        v, v_win, v_loss, f, f_win, f_loss, s, s_keep = np.zeros((8, x.shape[1]))
        for t in range(len(net)):
            out, by, picked, amount = logits[t, deck], slopes[t, deck], chosen[t, deck], net[t]
            for i in range(len(v)):
                out[i] = v[i] + x[3, i] * f[i] + x[4, i] * s[i]
            for i in range(len(v)):
                by[0, i], by[1, i] = v_win[i] + x[3, i] * f_win[i], v_loss[i] + x[3, i] * f_loss[i]
            for i in range(len(v)):
                by[2, i], by[3, i], by[4, i] = s_keep[i], f[i], s[i]
            for i in range(len(v)):
                win, loss = picked[i] * (amount[i] >= 0), picked[i] * (amount[i] < 0)
                rate, error = win * x[0, i] + loss * x[1, i], amount[i] - v[i]
                v_win[i] += win * error - rate * v_win[i]
                v_loss[i] += loss * error - rate * v_loss[i]
                v[i] += rate * error
            for i in range(len(v)):
                win = made[t, i] * ((amount[i] >= 0) == (picked[i] > 0))
                loss, sign = made[t, i] - win, 1.0 * (amount[i] > 0) - 1.0 * (amount[i] < 0)
                rate = win * x[0, i] + loss * x[1, i]
                error = sign * (picked[i] - (1 - picked[i]) / 3) - f[i]
                f_win[i] += win * error - rate * f_win[i]
                f_loss[i] += loss * error - rate * f_loss[i]
                f[i] += rate * error
            for i in range(len(v)):
                trace, kept = s[i] + picked[i] * (1 - s[i]), 1 + made[t, i] * (keep[i] - 1)
                s_keep[i] = kept * (1 - picked[i]) * s_keep[i] + made[t, i] * trace
                s[i] = kept * trace


@_compiled
def _by_x(x, chosen, made, weights, totals, slopes):
    found, errors = np.zeros(x.shape), np.zeros(x.shape[1])
    for t in range(len(made)):
        for deck in range(4):
            for i in range(len(errors)):
                errors[i] = chosen[t, deck, i] - made[t, i] * weights[t, deck, i] / totals[t, i]
            for k in range(SIZE):
                for i in range(len(errors)):
                    found[k, i] += errors[i] * slopes[t, deck, k, i]
    found[2] *= -np.log(3.0) * x[4] * 3.0 ** -x[2]
    return found


@_compiled
def _people(q, low, high):
    """From the means, log spreads, partial correlations and non-centred people, to x."""
    factor, pair = np.eye(SIZE), 2 * SIZE
    for a in range(SIZE):
        for b in range(a):
            factor[a, b] = factor[a, a] * np.tanh(q[pair])
            factor[a, a] /= np.cosh(q[pair])
            pair += 1
    raw, spreads = q[pair:].copy().reshape(SIZE, -1), np.exp(q[SIZE : 2 * SIZE]).reshape(-1, 1)
    deviations = spreads * (factor @ raw)
    share = 1 / (1 + np.exp(-q[:SIZE].copy().reshape(-1, 1) - deviations))
    return low + (high - low) * share, (high - low) * share * (1 - share), deviations, factor, raw


@_compiled
def _group(q, by_z, deviations, factor, raw, mean, scale):
    """The log prior, and the whole gradient. LKJ(2) is a beta for each partial correlation."""
    spreads, scores = np.exp(q[SIZE : 2 * SIZE]), (q[:SIZE] - mean) / scale
    gradient, scaled = np.zeros(len(q)), spreads.reshape(-1, 1) * by_z
    density = (q[SIZE : 2 * SIZE] - (scores**2 + (spreads / scale) ** 2) / 2).sum()
    gradient[:SIZE] = by_z.sum(axis=1) - scores / scale
    gradient[SIZE : 2 * SIZE] = (by_z * deviations).sum(axis=1) + 1 - (spreads / scale) ** 2
    gradient[2 * SIZE + PAIRS :] = (factor.T @ scaled - raw).ravel()
    by_factor, pair = scaled @ raw.T, 2 * SIZE
    for a in range(SIZE):
        left = 1.0
        for b in range(a):
            power, cosh, tanh = 4 + SIZE - 2 - b, np.cosh(q[pair]), np.tanh(q[pair])
            later = (by_factor[a, b + 1 :] * factor[a, b + 1 :]).sum()
            gradient[pair] = by_factor[a, b] * left / cosh**2 - tanh * (later + power)
            density, left, pair = density - power * np.log(cosh), left / cosh, pair + 1
    return density - (raw**2).sum() / 2, gradient


def log_density(choices: np.ndarray, amounts: np.ndarray, space):
    """A function from the position to its log density and gradient. A missed choice is -1."""
    chosen = 1.0 * (choices.T[:, None] == np.arange(4)[:, None]).copy()
    net, made, prior = amounts.T.copy() / 100, chosen.sum(axis=1), space.prior
    logits, slopes = np.zeros(chosen.shape), np.zeros((len(net), 4, SIZE, len(choices)))
    bounds, scale = (space.low[:, None].copy(), space.high[:, None].copy()), prior.spread.copy()

    def density(q: np.ndarray) -> tuple[float, np.ndarray]:
        x, stretch, *parts = _people(q, *bounds)
        _learn(x, chosen, net, made, logits, slopes)
        totals = (weights := np.exp(logits)).sum(axis=1)
        by_z = stretch * _by_x(x, chosen, made, weights, totals, slopes)
        rest, gradient = _group(q, by_z, *parts, prior.mean, scale)
        return rest + np.vdot(chosen, logits) - np.vdot(made, np.log(totals)), gradient

    return density


def sample(density, people: int, space, draws: int) -> tuple[np.ndarray, float]:
    """The means and spreads `[chain, draw, 10]` of four chains, and the processor seconds."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    start = np.r_[space.prior.mean, np.log(space.prior.spread / 2), np.zeros(PAIRS + SIZE * people)]
    model = from_pyfunc(
        len(start),
        lambda: density,
        lambda *_: lambda q: {"group": np.r_[q[:SIZE], np.exp(q[SIZE : 2 * SIZE])]},
        [np.dtype(float)],
        [(2 * SIZE,)],
        ["group"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).normal(start, 0.2),
    )
    density(start)
    began = time.process_time()
    trace = nutpie.sample(model, draws=draws, chains=4, cores=1, seed=0, progress_bar=False)
    return trace.posterior["group"].to_numpy(), time.process_time() - began
