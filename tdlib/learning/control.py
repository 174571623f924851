"""The control rules for a table of action values, one step at a time.

Each changes `q` and `traces` in place, and returns them.
"""

from typing import TYPE_CHECKING

import numpy as np

from tdlib.declarations import declare

if TYPE_CHECKING:
    from tdlib.arrays import Floats
    from tdlib.episodes import Episode


# fmt: off
def sarsa_lambda_update(
    q: "Floats", traces: "Floats", state: int, action: int, reward: float, next_state: int,
    next_action: int, terminated: bool, alpha: float, lam: float, gamma: float,
    trace: str = "accumulating",
) -> "tuple[Floats, Floats]":
    """TD(λ) on state-action pairs, with δ = R + γ Q(S', A') - Q(S, A)."""
    ahead = 0.0 if terminated else q[next_state, next_action]
    delta = reward + gamma * ahead - q[state, action]
    traces *= gamma * lam
    if trace == "accumulating":
        traces[state, action] += 1
    elif trace == "replacing":
        traces[state, action] = 1
    elif trace == "dutch":
        traces[state, action] += 1 - alpha * traces[state, action]
    q += alpha * delta * traces
    return q, traces


def watkins_update(
    q: "Floats", traces: "Floats", state: int, action: int, reward: float, next_state: int,
    next_action: int, terminated: bool, alpha: float, lam: float, gamma: float,
    trace: str = "accumulating",
) -> "tuple[Floats, Floats]":
    """δ = R + γ max Q(S', ·) - Q(S, A), and the traces are cut before a non-greedy action."""
    best = 0.0 if terminated else q[next_state].max()
    explores_next = not terminated and q[next_state, next_action] < best
    delta = reward + gamma * best - q[state, action]
    traces *= gamma * lam
    if trace == "accumulating":
        traces[state, action] += 1
    elif trace == "replacing":
        traces[state, action] = 1
    elif trace == "dutch":
        traces[state, action] += 1 - alpha * traces[state, action]
    q += alpha * delta * traces
    if explores_next:  # Update first, then cut.
        traces.fill(0)
    return q, traces


@declare(episode_state={"last_change": lambda q: np.zeros(1)})
def true_online_sarsa_update(
    q: "Floats", traces: "Floats", state: int, action: int, reward: float, next_state: int,
    next_action: int, terminated: bool, last_change: "Floats", alpha: float, lam: float,
    gamma: float,
) -> "tuple[Floats, Floats]":
    """True online TD(λ) on state-action pairs."""
    ahead = 0.0 if terminated else q[next_state, next_action]
    delta = reward + gamma * ahead - q[state, action]
    moved = last_change[0]  # how far the last update moved this pair
    traces *= gamma * lam
    traces[state, action] += 1 - alpha * traces[state, action]
    q += alpha * (delta + moved) * traces
    q[state, action] -= alpha * moved
    last_change[0] = q[next_state, next_action] - ahead
    return q, traces


@declare(history="ep", is_last_step="is_last_step")
def n_step_sarsa_update(
    q: "Floats", traces: "Floats", state: int, action: int, reward: float, next_state: int,
    next_action: int, terminated: bool, ep: "Episode", is_last_step: bool, alpha: float, n: int,
    gamma: float,
) -> "tuple[Floats, Floats]":
    """The pair from n steps ago is due. At the episode's end, so are all that came after it."""
    oldest = len(ep) - n
    for t in range(max(oldest, 0), len(ep) if is_last_step else oldest + 1):
        update_pair(ep, q, t, alpha, n, gamma)
    return q, traces
# fmt: on


def n_step_sarsa(ep: "Episode", q: "Floats", alpha: float, n: int, gamma: float) -> "Floats":
    """n-step TD on state-action pairs."""
    Q = np.array(q, dtype=float)
    for t in range(len(ep)):
        update_pair(ep, Q, t, alpha, n, gamma)
    return Q


def update_pair(ep: "Episode", q: "Floats", t: int, alpha: float, n: int, gamma: float) -> None:
    """Q(S_t, A_t) += α (G_{t:t+n} - Q(S_t, A_t))."""
    assert ep.actions is not None
    end = min(t + n, len(ep))
    G = 0.0 if ep.terminated and end == len(ep) else q[ep.states[end], ep.actions[end]]
    for k in reversed(range(t, end)):
        G = ep.rewards[k] + gamma * G
    error = G - q[ep.states[t], ep.actions[t]]
    q[ep.states[t], ep.actions[t]] += alpha * error
