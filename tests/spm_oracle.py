"""SPM's solvers as plain equations, and random models for them.

A model is a dictionary of SPM's fields with every axis kept, indices from 0, and `link` as
`{(lower factor, modality): matrix}`. What happened is taken from a solved trial.
"""

import functools
import itertools

import numpy as np
from scipy.special import digamma

USUAL = {"alpha": 512, "beta": 1, "eta": 1, "zeta": 3, "tau": 4, "erp": 4, "chi": 1 / 64}


def log(x):
    return np.log(x + 1e-16)


def norm(x):
    x = x + (x.sum(0) == 0)
    return x / x.sum(0)


def softmax(x):
    return norm(np.exp(x - x.max(0)))


def outer(vectors):
    return functools.reduce(np.multiply.outer, vectors)


def novelty(c):
    return (1 / (c + 1e-16) - 1 / (c + 1e-16).sum(0)) / 2


def predict(A, states):
    return np.tensordot(A, outer(states), len(states))


def information(A, states):
    gain, mixed, joint = 0, 0, outer(states)
    for s in np.argwhere(joint > np.exp(-16)):
        p = outer([a[:, *s] for a in A])
        gain, mixed = gain + joint[*s] * np.sum(p * np.log(p + np.exp(-16))), mixed + joint[*s] * p
    return gain - np.sum(mixed * np.log(mixed + np.exp(-16)))


def sweep(q, L, D, M, moves, last, backward_until, tau):
    """One policy's beliefs `q[factor][:, time]`, in place. Returns the score."""
    score, n = 0, len(q)
    for j, f in itertools.product(range(last + 1), range(n)):
        log_q, seen = log(q[f][:, j]), 0
        if j < len(L):
            others = [q[k][:, j] if k != f else np.ones(len(q[f])) for k in range(n)]
            seen = log(np.moveaxis(L[j] * outer(others), f, 0).reshape(len(log_q), -1).sum(1))
        error = log(norm(M[f][..., moves[j - 1][f]]) @ q[f][:, j - 1] if j else D[f]) + seen - log_q
        if j < backward_until:
            error += log(norm(M[f][..., moves[j][f]].T) @ q[f][:, j + 1]) + seen - log_q
        score += q[f][:, j] @ (error / 2 - (0 < j < last) * (n - 1) / n * seen)
        q[f][:, j] = softmax(log_q + error / tau)
    return score


def value(m, q, A, C, policy, times, solver):
    G = sum(novelty(d) @ marginal[:, 0] for d, marginal in zip(m.get("d", []), q, strict=False))
    for j in times:
        states = [marginal[:, j] for marginal in q]
        G += information(A, states)
        for g, seen in enumerate(predict(a, states) for a in A):
            G += seen @ C[g][:, j]
            G += seen @ predict(novelty(m["a"][g]) * (m["a"][g] > 0), states) if "a" in m else 0
        for b, marginal in zip(m.get("b", []), q, strict=False):
            if solver != "spm12" and j < times[-1] and policy < b.shape[2]:
                G += marginal[:, j] @ (novelty(b) * (b > 0))[..., policy] @ marginal[:, j + 1]
    return G


def learn(m, z, moves, solver):
    new = {name: [x.copy() for x in m[name]] for name in "abcde" if name in m}

    def add(name, i, amount, at=...):
        x, omega = new[name][i][at], m.get("omega", 1)
        faded = x if solver == "spm12" else omega * x
        if solver == "tutorial-2024":
            faded = m[f"{name}_0"][i][at] + (1 - omega) * (x - m[f"{name}_0"][i][at])
        eta = 1 if (name, solver) == ("d", "spm12") else m["eta"]
        after = faded + eta * amount * ((x > 0) | (name == "e"))
        new[name][i][at] = np.where(x > 0, after, 0) if name == "d" else after

    for t in range(z["T"]):
        for g, seen in enumerate(z["O"]):
            if "a" in m:
                add("a", g, outer([seen[:, t], *(X[:, t] for X in z["X"])]))
            if "c" in m:
                add("c", g, seen[:, t], (..., t))
        for (f, Q), p in itertools.product(enumerate(z["Q"]), range(len(moves))):
            if t and "b" in m:
                step = z["r"][p, t] * np.outer(Q[:, t, p], Q[:, t - 1, p])
                add("b", f, step, (..., moves[p][t - 1][f]))
    for f in range(len(m.get("d", []))):
        add("d", f, z["X"][f][:, 0])
    if "e" in m:
        add("e", 0, z["r"][:, z["T"] - 1])
    return new


def solve(m, happened, solver, before=None, deeper=True):
    """One trial, continued from the one `before`."""
    m = USUAL | m | {name: before[name] for name in "abcde" if before and name in m}
    deep, T = "V" in m, m["T"]
    count = m["V"].shape[1] if deep else len(m["U"])
    A, D = ([norm(x) for x in m.get(kind.lower(), m[kind])] for kind in "AD")
    M, E = m.get("b", [norm(B) for B in m["B"]]), norm(m.get("e", m["E"])[0])
    C = [log(softmax(c)) for c in ([digamma(c + 1 / 32) for c in m["c"]] if "c" in m else m["C"])]
    q = [np.full((len(d), T, count), 1 / len(d)) for d in D]
    for marginal, d in zip(q, D, strict=True):
        marginal[:, 0] = d[:, None]
    F, G, R = np.zeros((3, count, T))
    live, rate, L, seen, w, lower, X = np.arange(count), m["beta"], [], [], [], [], None
    for t in range(T):
        seen.append([np.eye(len(a))[o] for a, o in zip(A, happened["outcomes"][:, t], strict=True)])
        if "link" in m:
            expected = [predict(a, [x[:, t] for x in X] if t else D) for a in A]
            sent = m["MDP"] | {"D": list(m["MDP"]["D"]), "factor": {f for f, _ in m["link"]}}
            for (f, g), K in m["link"].items():
                sent["D"][f] = K @ expected[g]
            earlier = lower[-1] if t else before and deeper and before["lower"][-1]
            lower.append(solve(sent, happened["lower"][t], solver, earlier, t > 0))
            for (f, g), K in m["link"].items():
                seen[t][g] = K.T @ lower[-1]["X"][f][:, 0]
        L.append(np.prod([np.tensordot(o, a, 1) for o, a in zip(seen[t], A, strict=True)], axis=0))
        if t and deep:
            live = live[R[live, t - 1] > R[live, t - 1].max() * np.exp(-m["zeta"])]
        q, last = (
            [softmax(log(marginal) / m["erp"]) for marginal in q],
            T - 1 if deep else min(t + 1, T - 1),
        )
        taken = list(happened["actions"].T[:t])
        moves = m["V"].transpose(1, 0, 2) if deep else [[*taken, u] for u in m["U"]]
        for p in live:
            under_policy, scores = [each[..., p] for each in q], []
            for i in range(16):
                if i not in (2, 3) or scores[-1] - scores[-2] > np.exp(-8):
                    scores.append(
                        sweep(under_policy, L, D, M, moves[p], last, last if deep else t, m["tau"])
                    )
            F[p, t] = scores[-1]
            G[p, t] = (
                value(m, under_policy, A, C, p, range(t, last + 1), solver) if count > 1 else 0
            )
        for _ in range(16):
            prior = log(E[live]) + G[live, t] / rate
            R[live, t] = softmax(prior + F[live, t])
            rate = (rate + m["beta"] - deep * (R[live, t] - softmax(prior)) @ G[live, t]) / 2
        w.append(1 / rate)
        X = [marginal[:, : last + 1] @ R[:, t] for marginal in q]
        entropy = -sum(X[f][:, 0] @ log(X[f][:, 0]) for f in m.get("factor", ()))
        if t == T - 1 or ("factor" in m and entropy < m["chi"]):
            break
        q = q if deep else [np.full_like(marginal, 1 / len(marginal)) for marginal in q]
    seen = [np.transpose(each) for each in zip(*seen, strict=True)]
    z = {"T": t + 1, "F": F[:, : t + 1], "G": G[:, : t + 1], "X": X, "Q": q, "O": seen, "C": C}
    z |= learn(m, z | {"r": R}, moves, solver) | ({"lower": lower} if lower else {})
    return z | ({"w": w, "R": R[:, : t + deep]} if count > 1 else {})


def random_model(rng, solver, levels=1):
    """Axes of length 1, zeros, and every kind of count and policy turn up often."""

    def table(*shape):
        full = rng.random(shape).round(2) + 0.05
        return full * ((rng.random(shape) < rng.choice([0.5, 1])) | (full == full.max(0)))

    states, outcomes = (rng.integers(1, 4, rng.integers(1, 4)) for _ in range(2))
    actions, T, count = rng.integers(1, 4, len(states)), rng.integers(1, 5), rng.integers(1, 5)
    if T > 1 and rng.random() < 0.5:
        m = {"T": T, "V": rng.integers(actions, size=(T - 1, count, len(states)))}
    else:
        m = {"T": T, "U": rng.integers(actions, size=(count, len(states)))}
    shapes = {
        "a": [(n, *states) for n in outcomes],
        "b": [(n, n, u) for n, u in zip(states, actions, strict=True)],
        "c": [(n, T) for n in outcomes],
        "d": [(n,) for n in states],
        "e": [(count,)],
    }
    for name, each in shapes.items():
        m[name.upper()] = [table(*shape) for shape in each]
        if rng.random() < 0.4 and (name, solver) != ("c", "spm12"):
            m[name] = [3 * table(*shape) + 0.2 * (name == "d") for shape in each]
            m |= {f"{name}_0": [table(*s) for s in each]} if solver == "tutorial-2024" else {}
    ranges = {"beta": (1, 3), "eta": (0.2, 2), "zeta": (1, 5), "tau": (3, 6), "erp": (1, 5)}
    ranges |= {"alpha": (1, 8), "chi": (0, 0.6)} | ({} if solver == "spm12" else {"omega": (0, 1)})
    m |= {name: rng.uniform(*limits) for name, limits in ranges.items() if rng.random() < 0.7}
    if levels > 1:
        m["MDP"] = random_model(rng, solver, levels - 1)
        below = [len(B) for B in m["MDP"]["B"]]
        pairs = sorted({(rng.integers(len(below)), rng.integers(len(outcomes))) for _ in range(2)})
        m["link"] = {
            (f, g): np.eye(below[f])[:, rng.integers(below[f], size=outcomes[g])] for f, g in pairs
        }
    return m
