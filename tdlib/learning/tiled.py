"""The control rules with tile coding, one step at a time.

A state is seen as `active`, the numbers of the features that are on. `w` and `traces` have a row
for each action and a column for each feature.
"""

from typing import TYPE_CHECKING

import numpy as np

from tdlib.declarations import declare
from tdlib.worlds.car import estimate

if TYPE_CHECKING:
    from tdlib.arrays import Floats, Ints


def mark(traces: "Floats", active: "Ints", action: int, alpha: float, trace: str) -> None:
    """Raise the trace of each feature that is on."""
    gain = 1 - alpha * estimate(traces, active, action) if trace == "dutch" else 1.0
    for i in active:
        traces[action, i] = 1.0 if trace == "replacing" else traces[action, i] + gain


# fmt: off
@declare(tile_coded=True)
def tiled_sarsa_lambda_update(
    w: "Floats", traces: "Floats", active: "Ints", action: int, reward: float, next_active: "Ints",
    next_action: int, terminated: bool, alpha: float, lam: float, gamma: float,
    trace: str = "accumulating",
) -> "tuple[Floats, Floats]":
    """SARSA(λ), with one trace for each weight."""
    ahead = 0.0 if terminated else estimate(w, next_active, next_action)
    delta = reward + gamma * ahead - estimate(w, active, action)
    traces *= gamma * lam
    mark(traces, active, action, alpha, trace)
    w += alpha * delta * traces
    return w, traces


@declare(tile_coded=True)
def tiled_watkins_update(
    w: "Floats", traces: "Floats", active: "Ints", action: int, reward: float, next_active: "Ints",
    next_action: int, terminated: bool, alpha: float, lam: float, gamma: float,
    trace: str = "accumulating",
) -> "tuple[Floats, Floats]":
    """Watkins's Q(λ), with one trace for each weight."""
    ahead = [0.0 if terminated else estimate(w, next_active, a) for a in range(len(w))]
    delta = reward + gamma * max(ahead) - estimate(w, active, action)
    traces *= gamma * lam
    mark(traces, active, action, alpha, trace)
    w += alpha * delta * traces
    if ahead[next_action] < max(ahead):
        traces.fill(0)
    return w, traces


@declare(tile_coded=True, episode_state={"last_change": lambda w: np.zeros(1)})
def tiled_true_online_sarsa_update(
    w: "Floats", traces: "Floats", active: "Ints", action: int, reward: float, next_active: "Ints",
    next_action: int, terminated: bool, last_change: "Floats", alpha: float, lam: float,
    gamma: float,
) -> "tuple[Floats, Floats]":
    """True online SARSA(λ), with one dutch trace for each weight."""
    ahead = 0.0 if terminated else estimate(w, next_active, next_action)
    delta = reward + gamma * ahead - estimate(w, active, action)
    moved = last_change[0]  # how far the last update moved this estimate
    traces *= gamma * lam
    mark(traces, active, action, alpha, "dutch")
    w += alpha * (delta + moved) * traces
    for i in active:
        w[action, i] -= alpha * moved
    last_change[0] = estimate(w, next_active, next_action) - ahead
    return w, traces
# fmt: on
