"""Batched rollouts from Gymnasium, in the form that `td.gae` takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdlib import checks
from tdlib.worlds.gym import diagnose_failure

Batch = dict[str, NDArray[Any]]
"""The five arrays that `td.gae` takes, by name."""


class Rollout(NamedTuple):
    """Arrays whose first two axes are (time, environment). Each entry describes one step."""

    left: NDArray[Any]
    reached: NDArray[Any]
    rewards: NDArray[Any]
    terminated: NDArray[Any]
    truncated: NDArray[Any]

    def judged_by(self, critic: Callable[[Any], Any]) -> Batch:
        """The arrays for `td.gae`, where `critic` turns an array of states into estimates."""
        return {
            "rewards": self.rewards,
            "values": critic(self.left),
            "next_values": critic(self.reached),
            "terminated": self.terminated,
            "truncated": self.truncated,
        }


def play(envs: Any, policy: Callable[[Any], ArrayLike], steps: int, seed: int) -> Rollout:
    """Step a vector environment that is in same-step autoreset mode."""
    if not hasattr(envs, "num_envs"):
        raise TypeError(f"envs must be a vector environment, from gymnasium.make_vec, got {envs}")
    try:
        return _step_vector_environment(envs, policy, steps, seed)
    except Exception as error:
        copies = getattr(getattr(envs, "unwrapped", envs), "envs", None)
        if copies:  # Only a SyncVectorEnv exposes them.
            diagnose_failure(copies[0], error)
        raise


def _step_vector_environment(
    envs: Any, policy: Callable[[Any], ArrayLike], steps: int, seed: int
) -> Rollout:
    rows = []
    states, _ = envs.reset(seed=seed)
    for _ in range(steps):
        following, rewards, terminated, truncated, info = envs.step(policy(states))
        reached = following.copy()
        for e in np.flatnonzero(terminated | truncated):
            if "final_obs" not in info:
                raise ValueError(
                    'an episode ended with no info["final_obs"]: make envs with '
                    'vector_kwargs={"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}'
                )
            reached[e] = info["final_obs"][e]  # following[e] is already the next episode's start
        rows.append((states, reached, rewards, terminated, truncated))
        states = following
    return Rollout(*map(np.array, zip(*rows, strict=True)))


def collect(
    name: str,
    policy: Callable[[Any], ArrayLike] | None = None,
    *,
    copies: int,
    steps: int,
    time_limit: int,
    seed: int,
) -> Rollout:
    """A rollout of the Gymnasium environment called `name`, whose observations must be arrays.

    `policy` turns the copies' states into their actions. By default the actions are random.
    """
    import gymnasium as gym  # The exercises use this module where there is only NumPy.

    checks.instance("name", name, str, 'the name of an environment, such as "CartPole-v1"')
    copies, steps = checks.whole("copies", copies, most=1_000), checks.whole("steps", steps)
    checks.within("copies x steps", copies * steps, 1_000_000)
    seed = checks.whole("seed", seed, least=0)
    envs = gym.make_vec(
        name,
        copies,
        vectorization_mode="sync",
        vector_kwargs={"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP},
        max_episode_steps=checks.whole("time_limit", time_limit),
    )

    def act(states: Any) -> Any:
        if policy is None:
            return envs.action_space.sample()
        actions, kind = policy(states), envs.action_space.dtype
        if kind is not None and kind.kind != "f" and np.any(np.mod(actions, 1)):
            raise ValueError(f"policy must give whole numbers, got {checks.shown(actions)}")
        return actions if kind is None else np.asarray(actions, kind)

    try:
        space = envs.single_observation_space
        if space.shape is None:
            raise TypeError(f"{name} must give a number or an array as its state, got {space}")
        # Copy e is seeded with seed + e, and the actions must not share that stream.
        envs.action_space.seed(int(checks.generator(seed).integers(2**32, 2**63)))
        return play(envs, act, steps, seed % (2**32 - copies))  # np.random.seed takes no more.
    finally:
        envs.close()
