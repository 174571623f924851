"""Actor-critic with traces: a softmax policy that learns from its critic's TD errors."""

from typing import TYPE_CHECKING

import numpy as np

from tdlib.declarations import declare
from tdlib.worlds.policies import softmax

if TYPE_CHECKING:
    from tdlib.arrays import Floats


# fmt: off
@declare(
    policy="softmax",
    run_state={"critic": lambda h: np.zeros(len(h))},
    episode_state={"critic_traces": lambda h: np.zeros(len(h)), "t": lambda h: np.zeros(1)},
)
def actor_critic(
    h: "Floats", traces: "Floats", state: int, action: int, reward: float, next_state: int,
    next_action: int, terminated: bool, critic: "Floats", critic_traces: "Floats", t: "Floats",
    alpha: float, lam: float, critic_alpha: float, critic_lam: float, gamma: float,
) -> "tuple[Floats, Floats]":
    """`h` holds the preferences, and `critic` the value of each state. Each has its own α and λ."""
    next_value = 0.0 if terminated else critic[next_state]
    delta = reward + gamma * next_value - critic[state]
    critic_traces *= gamma * critic_lam
    critic_traces[state] += 1
    critic += critic_alpha * delta * critic_traces
    gradient = -softmax(h[state])  # of log π(action | state)
    gradient[action] += 1
    traces *= gamma * lam
    for a in range(len(gradient)):
        traces[state, a] += gamma ** t[0] * gradient[a]
    h += alpha * delta * traces
    t += 1
    return h, traces
# fmt: on
