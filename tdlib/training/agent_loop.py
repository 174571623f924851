"""The agent-environment loop, written once for Python and for Numba."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlib._jit.primitives import ArgumentReplacer, copy_into, get_max_norm
from tdlib.arrays import Floats, Ints
from tdlib.declarations import Rule
from tdlib.training.state import StateBuffers
from tdlib.training.updates import UpdateForm, make_update, select_argument_getter
from tdlib.worlds.policies import epsilon_greedy, softmax_choice

STEPS, RETURN, TRUNCATED, ABSOLUTE_RETURN, MAX_NORM = range(5)
"""The columns of `scores`. ABSOLUTE_RETURN sums |R|, and MAX_NORM is that of the final table."""
_MAX_ENTRIES_PER_CALL = 50_000_000
"""The loop returns after about this much work, so that KeyboardInterrupt can be delivered."""


class EpisodeBuffer(NamedTuple):
    """The latest episode. The length of `rewards` is the step limit."""

    states: Any
    actions: Ints
    rewards: Floats


class LoopForm(NamedTuple):
    """All that selects the loop's code, other than the rule's function."""

    dynamics_type: Any
    update: UpdateForm
    insert_rates: ArgumentReplacer
    """Puts an episode's α and ε among the arguments."""
    is_softmax: bool


def make_rule_loop(function: Rule, form: LoopForm) -> Rule:
    """Return `make_loop` for a rule's function."""
    return make_loop(make_update(function, form.update), form)


# fmt: off
def make_loop(update: Rule, form: LoopForm) -> Rule:
    """Return the function that runs a range of episodes, and calls `update` after every step."""
    reset = form.dynamics_type.reset
    step = form.dynamics_type.step
    observe = form.dynamics_type.seen
    get_action_values = form.dynamics_type.estimates
    get_step_arguments = select_argument_getter(form.update)
    insert_rates = form.insert_rates
    is_softmax = form.is_softmax
    select_action = softmax_choice if is_softmax else epsilon_greedy

    def run_episode(
        dynamics: Any, initial_q: Floats, epsilon: float, rng: Any, buffer: EpisodeBuffer,
        scores: Floats, arguments: Any,
    ) -> Floats:
        states, actions, rewards = buffer
        max_steps = len(rewards)
        shape = initial_q.shape
        q = initial_q.copy()
        traces = np.zeros(shape)
        total_reward = 0.0
        absolute_reward = 0.0
        state = states[0] = reset(dynamics, rng)
        action = actions[0] = select_action(get_action_values(dynamics, q, state), epsilon, rng)
        observation = observe(dynamics, state)
        for t in range(max_steps):
            next_state, reward, terminated, truncated = step(dynamics, state, action, rng)
            next_observation = observe(dynamics, next_state)
            next_values = get_action_values(dynamics, q, next_state)
            next_action = select_action(next_values, epsilon, rng)
            rewards[t] = reward
            states[t + 1] = next_state
            actions[t + 1] = next_action
            total_reward += reward
            absolute_reward += abs(reward)
            has_overflowed = not math.isfinite(next_values[next_action])
            is_last_step = terminated or truncated or has_overflowed or t + 1 == max_steps
            step_arguments = get_step_arguments(
                states, actions, rewards, t + 1, terminated, is_last_step, initial_q, arguments
            )
            q, traces = update(
                q, traces, observation, action, reward, next_observation, next_action, terminated,
                *step_arguments,
            )
            assert q.shape == traces.shape == shape
            if is_last_step:
                break
            if is_softmax:  # The policy gradient needs an action from the updated policy.
                next_values = get_action_values(dynamics, q, next_state)
                next_action = actions[t + 1] = select_action(next_values, epsilon, rng)
            state = next_state
            observation = next_observation
            action = next_action
        scores[STEPS] = t + 1
        scores[RETURN] = total_reward
        scores[TRUNCATED] = not terminated
        scores[ABSOLUTE_RETURN] = absolute_reward
        scores[MAX_NORM] = get_max_norm(q)
        return q

    def run_episodes(
        dynamics: Any, initial_q: Floats, q: Floats, state: StateBuffers, rates: Floats, rng: Any,
        buffer: EpisodeBuffer, scores: Floats, first: int, stop: int, arguments: Any,
    ) -> int:
        """Fill `scores`, of shape (runs, episodes, 5), from the flat index `first` towards `stop`.

        Returns the index of the next episode. A run that overflows is skipped to its end.
        """
        episode_count = scores.shape[1]
        index = first
        entry_count = 0.0
        while index < stop and entry_count < _MAX_ENTRIES_PER_CALL:
            run, episode = divmod(index, episode_count)
            if episode == 0:
                copy_into(q, initial_q)
                copy_into(state.run, state.initial_run)
            copy_into(state.episode, state.initial_episode)
            episode_rates = rates[episode % len(rates)]
            episode_scores = scores[run, episode]
            new_q = run_episode(
                dynamics, q, float(episode_rates[1]), rng, buffer, episode_scores,
                insert_rates(arguments, episode_rates),
            )
            copy_into(q, new_q)
            entry_count += episode_scores[STEPS] * (q.size + 100)
            index = (run + 1) * episode_count if episode_scores[MAX_NORM] == np.inf else index + 1
        return index

    return run_episodes
# fmt: on
