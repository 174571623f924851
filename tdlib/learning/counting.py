"""Rules whose step size is α / N^power, where N counts the visits to a state in the whole run."""

from typing import TYPE_CHECKING

import numpy as np

from tdlib.declarations import declare
from tdlib.targets.returns import lambda_returns

if TYPE_CHECKING:
    from tdlib.arrays import Floats
    from tdlib.episodes import Episode


@declare(run_state={"counts": np.zeros_like})
def counting_monte_carlo(
    ep: "Episode",
    values: "Floats",
    counts: "Floats",
    gamma: float,
    alpha: float = 1.0,
    power: float = 1.0,
) -> "Floats":
    """With α = 1 and power 1, each estimate is the mean of all that state's returns so far."""
    V = np.array(values, dtype=float)
    G = lambda_returns(ep, V, 1.0, gamma)
    for t in range(len(ep)):
        state = ep.states[t]
        counts[state] += 1
        error = G[t] - V[state]
        V[state] += alpha / counts[state] ** power * error
    return V


@declare(run_state={"counts": np.zeros_like})
def counting_td_lambda(
    ep: "Episode",
    values: "Floats",
    counts: "Floats",
    lam: float,
    gamma: float,
    alpha: float = 1.0,
    power: float = 1.0,
) -> "Floats":
    """TD(λ) in which each state has its own step size."""
    V, E, step = np.array(values, dtype=float), np.zeros(len(values)), np.zeros(len(values))
    for state, reward, next_state, terminal in ep.steps():
        counts[state] += 1
        step[state] = alpha / counts[state] ** power
        ahead = 0.0 if terminal else V[next_state]
        delta = reward + gamma * ahead - V[state]
        E *= gamma * lam
        E[state] += 1
        V += delta * step * E
    return V


# fmt: off
@declare(run_state={"counts": np.zeros_like})
def counting_sarsa_lambda(
    q: "Floats", traces: "Floats", state: int, action: int, reward: float, next_state: int,
    next_action: int, terminated: bool, counts: "Floats", lam: float, gamma: float,
    alpha: float = 1.0, power: float = 1.0,
) -> "tuple[Floats, Floats]":
    """SARSA(λ) in which each pair has its own step size, which its trace carries."""
    ahead = 0.0 if terminated else q[next_state, next_action]
    delta = reward + gamma * ahead - q[state, action]
    before, counts[state, action] = max(counts[state, action], 1.0), counts[state, action] + 1
    traces *= gamma * lam
    traces[state, action] *= before**power
    traces[state, action] = (traces[state, action] + 1) / counts[state, action] ** power
    q += alpha * delta * traces
    return q, traces
# fmt: on
