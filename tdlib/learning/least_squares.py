"""LSTD(λ): solve for the weights at which TD(λ)'s updates on all the data add up to 0."""

from typing import TYPE_CHECKING

import numpy as np

from tdlib.declarations import declare

if TYPE_CHECKING:
    from tdlib.arrays import Floats
    from tdlib.episodes import Episode


def episode_sums(ep: "Episode", features: "Floats", lam: float, gamma: float) -> "Floats":
    """A = Σ E (x - γ x')ᵀ, with b = Σ E R as one more column. The updates add up to b - A w."""
    d = features.shape[1]
    sums, E = np.zeros((d, d + 1)), np.zeros(d)
    for state, reward, next_state, terminal in ep.steps():
        E *= gamma * lam
        E += features[state]
        for j in range(d):
            ahead = 0.0 if terminal else features[next_state, j]
            drop = features[state, j] - gamma * ahead
            for i in range(d if drop != 0 else 0):
                sums[i, j] += E[i] * drop
        for i in range(d):
            sums[i, d] += E[i] * reward
    return sums


@declare(run_state={"sums": lambda w: np.zeros((len(w), len(w) + 1))})
def lstd_lambda(
    ep: "Episode",
    values: "Floats",
    sums: "Floats",
    features: "Floats",
    lam: float,
    gamma: float,
    ridge: float = 0.001,
) -> "Floats":
    """The weights that solve (A + ridge I) w = b for all episodes of the run so far."""
    sums += episode_sums(ep, features, lam, gamma)
    A, b = sums[:, :-1], sums[:, -1]
    return np.asarray(np.linalg.solve(A + ridge * np.eye(len(values)), b))
