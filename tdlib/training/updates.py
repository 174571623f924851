"""Adapt a control rule of either form to one `update` a step, and replay an episode through it."""

from typing import Any, NamedTuple

import numpy as np

from tdlib._jit.primitives import ArgumentReplacer
from tdlib.arrays import Floats, Ints
from tdlib.declarations import Rule
from tdlib.episodes import Episode, action_table, episode_of
from tdlib.training.binding import BoundRule


class UpdateForm(NamedTuple):
    """What the adapter needs to know about a rule."""

    is_one_step: bool
    insert_history: ArgumentReplacer | None
    """Puts the episode so far, and whether this is its last step, among the arguments."""

    @classmethod
    def from_rule(cls, rule: BoundRule) -> "UpdateForm":
        names = (rule.declaration.history, rule.declaration.is_last_step)
        if any(names) and not rule.is_one_step:
            raise TypeError(f"{rule.name} takes an episode, so it cannot declare a step's history")
        if (rule.declaration.run_state or rule.declaration.episode_state) and not rule.is_one_step:
            raise TypeError(
                f"{rule.name} takes an episode, which is replayed after every step, so its state "
                f"would be updated again each time. Write it in the one-step form; td.declare's "
                f"history and is_last_step give that form the whole episode"
            )
        return cls(rule.is_one_step, rule.make_replacer(names) if any(names) else None)


# fmt: off
def make_update(function: Rule, form: UpdateForm) -> Rule:
    """Return the function of a step and its further arguments, which returns `q` and `traces`."""
    insert_history: Any = form.insert_history

    def update_with_history(
        q: Floats, traces: Floats, state: Any, action: int, reward: float, next_state: Any,
        next_action: int, terminated: bool, history: Any, arguments: Any,
    ) -> Any:
        states, actions, rewards, is_last_step, _ = history
        ep = episode_of(states, rewards, terminated, actions)
        return function(
            q, traces, state, action, reward, next_state, next_action, terminated,
            *insert_history(arguments, (ep, is_last_step)),
        )

    def update_by_replay(
        q: Floats, traces: Floats, state: Any, action: int, reward: float, next_state: Any,
        next_action: int, terminated: bool, history: Any, arguments: Any,
    ) -> Any:
        states, actions, rewards, _, initial_q = history
        ep = episode_of(states, rewards, terminated, actions)
        return function(ep, initial_q.copy(), *arguments), traces

    if not form.is_one_step:
        return update_by_replay
    return update_with_history if insert_history else function


def _add_history(
    states: Any, actions: Ints, rewards: Floats, step_count: int, terminated: bool,
    is_last_step: bool, initial_q: Floats, arguments: Any,
) -> Any:
    actions = actions[: step_count if terminated else step_count + 1]
    history = (states[: step_count + 1], actions, rewards[:step_count], is_last_step, initial_q)
    return history, arguments


def _omit_history(
    states: Any, actions: Ints, rewards: Floats, step_count: int, terminated: bool,
    is_last_step: bool, initial_q: Floats, arguments: Any,
) -> Any:
    return arguments


def select_argument_getter(form: UpdateForm) -> Rule:
    """Return the function that gives the arguments of `update` after the step's own."""
    return _add_history if form.insert_history or not form.is_one_step else _omit_history


def make_replay_loop(function: Rule, form: UpdateForm) -> Rule:
    """Return the function that applies a rule to every step of a recorded episode."""
    update = make_update(function, form)
    get_step_arguments = select_argument_getter(form)

    def replay_episode(
        states: Ints, rewards: Floats, terminated: bool, actions: Ints, initial_q: Floats,
        arguments: Any,
    ) -> Floats:
        q = initial_q.copy()
        traces = np.zeros(q.shape)
        for t in range(len(rewards)):
            is_last_step = t == len(rewards) - 1
            is_terminal = terminated and is_last_step
            step_arguments = get_step_arguments(
                states, actions, rewards, t + 1, is_terminal, is_last_step, initial_q, arguments
            )
            q, traces = update(
                q, traces, states[t], actions[t], rewards[t], states[t + 1], actions[t + 1],
                is_terminal, *step_arguments,
            )
        return q

    return replay_episode
# fmt: on


def prepare_replay(ep: Episode, q: Any, needs_last_action: bool) -> tuple[Floats, Ints]:
    """Return a validated copy of `q`, and an action for every state of the episode."""
    table, actions = action_table(ep, "q", q)
    if needs_last_action and not ep.terminated and len(actions) == len(ep):
        raise ValueError(
            f"ep was cut short, so SARSA bootstraps from the action chosen in its last state: "
            f"give {len(ep) + 1} actions, one for each state"
        )
    return table.copy(), np.append(actions, 0)[: len(ep) + 1]
