"""Draw episodes from a world under a fixed policy."""

import functools
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dispatcher import get_dispatcher
from tdlib.arrays import Bools, Floats, Ints, Seed
from tdlib.episodes import Episode, episode_of
from tdlib.worlds.base import FiniteWorld, World
from tdlib.worlds.gym import as_world
from tdlib.worlds.markov import MRP
from tdlib.worlds.outcomes import Dynamics, draw

MAX_EPISODES = 1_000_000
NO_POLICY = np.zeros((0, 0))
_BATCH_STEPS = 30_000
"""No further episode joins a batch that has this many steps."""
_PILOT_STEPS = 2_000


class Batch(NamedTuple):
    """Episodes end to end. The states of the kth are at bounds[k]:bounds[k + 1]."""

    states: Ints
    actions: Ints
    rewards: Floats
    bounds: Ints
    terminated: Bools

    def truncate(self, episode_count: int) -> "Batch":
        """Return views of the first `episode_count` episodes."""
        stop = self.bounds[episode_count]
        steps = (self.states[:stop], self.actions[:stop], self.rewards[:stop])
        return Batch(*steps, self.bounds[: episode_count + 1], self.terminated[:episode_count])

    def episodes(self, with_actions: bool) -> Iterator[Episode]:
        """One that was cut short includes the action chosen at its end."""
        for (first, stop), ends in zip(
            pairwise(self.bounds), self.terminated.tolist(), strict=True
        ):
            actions = self.actions[first : stop - ends] if with_actions else None
            yield episode_of(self.states[first:stop], self.rewards[first : stop - 1], ends, actions)


def step_limit(world: World, max_steps: int | None) -> int:
    if max_steps is None:
        return world.max_steps
    return checks.whole("max_steps", max_steps, most=checks.MAX_STEPS)


def added_up(policy: Floats) -> Floats:
    """A policy in the form that `sample_batches` draws from."""
    return np.cumsum(np.r_[0.0, policy.ravel()])[None]


def _make_sampling_loop(dynamics_type: Any) -> Callable[..., int]:
    reset = dynamics_type.reset
    step = dynamics_type.step

    def sample(
        dynamics: Any, policy: Floats, max_steps: int, rng: Any, batch: Batch, first: int, stop: int
    ) -> int:
        """Write episodes `first` to `stop` into `batch` until it is full; return the next index."""
        states, actions, rewards, bounds, terminations = batch
        index = first
        t = bounds[first]
        while index < stop and t < _BATCH_STEPS:
            state = reset(dynamics, rng)
            terminated = truncated = False
            for step_count in range(max_steps + 1):
                action = 0
                if len(policy) and not terminated:
                    row = state * dynamics.n_actions
                    action = draw(policy, row, row + dynamics.n_actions, rng) - row
                states[t] = state
                actions[t] = action
                t += 1
                if terminated or truncated or step_count == max_steps:
                    break
                state, rewards[t - 1], terminated, truncated = step(dynamics, state, action, rng)
            terminations[index] = terminated
            index += 1
            bounds[index] = t
        return index

    return sample


def sample_batches(
    world: World,
    policy: Floats,
    max_steps: int,
    requests: Iterable[tuple[int, np.random.Generator]],
    work: float = 0.0,
) -> Iterator[Batch]:
    """Yield episodes in batches. Each batch is overwritten by the next.

    Parameters
    ----------
    world : World
    policy : array
        From `added_up`, or `NO_POLICY` for an MRP.
    max_steps : int
    requests : iterable of (int, Generator)
        Each is a number of episodes, and the generator to draw them with.
    work : float
        The number of steps known to be coming, which may justify compiling.
    """
    dynamics_type: Any = type(world.dynamics)
    dispatcher = get_dispatcher(_make_sampling_loop, dynamics_type)
    capacity = _BATCH_STEPS + max_steps + 1
    buffer = Batch(
        states=np.empty(capacity, np.int64),
        actions=np.empty(capacity, np.int64),
        rewards=np.empty(capacity),
        bounds=np.empty(_BATCH_STEPS, np.int64),
        terminated=np.empty(_BATCH_STEPS, np.bool_),
    )
    buffer.bounds[0] = 0
    size = 0
    for count, rng in requests:
        while count:
            is_compiled = dynamics_type is Dynamics and dispatcher.should_compile(work)
            sample = dispatcher.compiled if is_compiled else dispatcher.function
            new_size = sample(world.dynamics, policy, max_steps, rng, buffer, size, size + count)
            dispatcher.interpreted_work += int(buffer.bounds[new_size] - buffer.bounds[size])
            count -= new_size - size
            size = new_size
            if buffer.bounds[size] >= _BATCH_STEPS:
                yield buffer.truncate(size)
                work = max(work, count * _BATCH_STEPS / size)
                size = 0
    if size:
        yield buffer.truncate(size)


def estimate_episode_length(world: World, policy: Floats, max_steps: int) -> int:
    """Return the mean length of a few episodes, or `max_steps` if none of them ends soon."""
    return _estimate_episode_length(world, policy.tobytes(), max_steps)


@functools.lru_cache(maxsize=16)
def _estimate_episode_length(world: World, policy: bytes, max_steps: int) -> int:
    table = np.frombuffer(policy).reshape(1, -1).copy() if policy else NO_POLICY
    requests = [(3, np.random.default_rng(0))]
    batch = next(sample_batches(world, table, min(max_steps, _PILOT_STEPS), requests))
    return len(batch.states) // 3 if batch.terminated.any() else max_steps


def sample_episodes(
    world: World,
    count: int,
    *,
    seed: Seed,
    policy: ArrayLike | None = None,
    max_steps: int | None = None,
) -> list[Episode]:
    """Episodes from an MRP, an MDP or a discrete Gymnasium environment.

    `policy` is by default uniformly random. An episode that reaches `max_steps` (by default the
    world's own limit) is cut short.
    """
    count, world = checks.whole("count", count, most=MAX_EPISODES), as_world(world)
    if not isinstance(world, FiniteWorld):
        raise TypeError(f"world must have numbered states to give episodes, got {world!r}")
    rng, limit, cumulative = checks.generator(seed), step_limit(world, max_steps), NO_POLICY
    if not isinstance(world, MRP):
        uniform = np.full(world.q_shape, 1 / world.n_actions)
        chances = world.policy_table("policy", uniform if policy is None else policy)
        cumulative = added_up(chances)
    elif policy is not None:
        raise ValueError("policy is for worlds with actions, and an MRP has none")
    episodes: list[Episode] = []
    steps = 0
    for batch in sample_batches(world, cumulative, limit, [(count, rng)]):
        steps += len(batch.states) - len(batch.terminated)
        checks.within("the number of steps kept", steps, checks.MAX_ENTRIES)
        episodes += batch.episodes(with_actions=len(cumulative) > 0)
    return episodes


def sample_episode(
    world: World, *, seed: Seed, policy: ArrayLike | None = None, max_steps: int | None = None
) -> Episode:
    """The first of `sample_episodes`."""
    return sample_episodes(world, 1, seed=seed, policy=policy, max_steps=max_steps)[0]
