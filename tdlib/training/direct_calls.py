"""Make the public form of a plain function: it validates its input, and changes no argument."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tdlib import checks
from tdlib._jit.dependencies import UNVALIDATED
from tdlib._jit.dispatcher import Dispatcher, estimate_work
from tdlib.arrays import Floats, Ints
from tdlib.declarations import Rule
from tdlib.episodes import Episode, action_table, episode_of, state_table
from tdlib.hyperparameters import Hyperparameters, PerState, validate_policies
from tdlib.training.binding import RUNNING_RULE, BoundRule, bind_builtin
from tdlib.training.builtin import BUILTINS, TABULAR, Builtin
from tdlib.training.state import NamedArrays, StateTemplate
from tdlib.training.updates import UpdateForm, make_replay_loop, prepare_replay


def _make_episode_call(function: Rule) -> Rule:
    def call_on_episode(
        states: Ints, rewards: Floats, terminated: bool, actions: Any, table: Floats, arguments: Any
    ) -> Any:
        return function(episode_of(states, rewards, terminated, actions), table, *arguments)

    return call_on_episode


@functools.cache
def _bind(
    builtin: Builtin, has_features: bool, has_per_state: bool
) -> tuple[BoundRule, Dispatcher]:
    variant = builtin.select_variant(has_features, has_per_state)
    rule = bind_builtin(builtin, variant, by_episode=True)
    if rule.is_one_step:
        return rule, Dispatcher(make_replay_loop(rule.function, UpdateForm.from_rule(rule)))
    return rule, Dispatcher(_make_episode_call(rule.function))


def validate_weights(features: Floats, values: Any) -> Floats:
    """Validate `values` as one weight for each column of `features`."""
    weights = checks.finite("values", values, 1)
    if features.shape[1] != len(weights):
        raise ValueError(
            f"values must hold one weight for each of the {features.shape[1]} features, "
            f"got {len(weights)}"
        )
    return weights


def _validate_behaviour_actions(ep: Episode, behaviour: Floats) -> Ints:
    behaviour, actions = action_table(ep, "behaviour", behaviour)
    impossible_steps = np.flatnonzero(behaviour[ep.states[:-1], actions[: len(ep)]] == 0)
    if len(impossible_steps):
        t = impossible_steps[0]
        raise ValueError(f"behaviour never takes action {actions[t]} in state {ep.states[t]}")
    return actions


def _apply_to_episode(
    builtin: Builtin, ep: Episode, table: Any, hyperparameters: Hyperparameters, state: NamedArrays
) -> Floats:
    values = builtin.validate(hyperparameters)
    has_features = values.get("features") is not None
    rule, dispatcher = _bind(builtin, has_features, PerState in map(type, values.values()))
    actions = None
    if builtin.is_one_step:
        table, actions = prepare_replay(ep, table, builtin.needs_last_action)
        n_states = len(table)
    elif "features" in rule.parameter_names:
        values["features"] = state_table(ep, "features", values["features"], 2)
        table = validate_weights(values["features"], table)
        n_states = len(values["features"])
    else:
        table = state_table(ep, "values", table)
        n_states = len(table)
    if "behaviour" in values:
        values |= validate_policies(values["target"], values["behaviour"], n_states)
        actions = _validate_behaviour_actions(ep, values["behaviour"])
    if not table.flags.writeable:
        table = table.copy()  # A read-only array is another type, and would be compiled again.
    step_count = len(ep.rewards)
    entry_count = builtin.count_entries(step_count, table.size, values)
    checks.within("the work for this episode and table", entry_count, checks.MAX_WORK)
    work = estimate_work(4 * step_count if builtin.is_one_step else step_count, entry_count)
    arguments = rule.make_arguments(values, n_states, state)
    result: Floats = dispatcher.run(
        work, ep.states, ep.rewards, ep.terminated, actions, table, arguments
    )
    return checks.learned(result, table) if builtin.is_rule else result


def _apply_with_state(
    builtin: Builtin, episodes: Any, table: Any, hyperparameters: Hyperparameters
) -> Floats:
    """Apply a rule that declares state to one run: an episode, or a list of episodes."""
    run_state = builtin.primary.declaration.run_state
    if run_state and isinstance(episodes, Episode) and (caller := RUNNING_RULE.get()):
        raise TypeError(
            f"{caller} calls {builtin.name} on one episode, so {', '.join(run_state)} would start "
            f"from 0 in each. Pass td.{builtin.name} itself, or edit a copy of its source from "
            f"tdlib.explorers.show_source"
        )
    name = "q" if builtin.is_one_step else "values"
    result = checks.numbers(name, table, 2 if builtin.is_one_step else 1)
    buffers, arrays = StateTemplate.from_declaration(builtin.primary.declaration, result).allocate()
    for ep in episodes if isinstance(episodes, list | tuple) and episodes else [episodes]:
        buffers.episode[:] = buffers.initial_episode
        result = _apply_to_episode(builtin, ep, result, hyperparameters, arrays)
    return result


def publish(builtin: Builtin) -> Callable[..., Floats]:
    """Return the public function `f(ep, table, **hyperparameters)`, and register it."""
    declaration = builtin.primary.declaration
    has_state = bool(declaration.run_state or declaration.episode_state)

    def apply(ep: Episode, values: Any, *extra: Any, **hyperparameters: Any) -> Floats:
        if extra:
            description = builtin.describe_call()
            raise TypeError(f"{builtin.name} takes an episode and a table; {description}")
        if has_state:
            return _apply_with_state(builtin, ep, values, hyperparameters)
        return _apply_to_episode(builtin, ep, values, hyperparameters, {})

    def replay(ep: Episode, q: Any, *extra: Any, **hyperparameters: Any) -> Floats:
        return apply(ep, q, *extra, **hyperparameters)

    function: Any = replay if builtin.is_one_step else apply
    data_parameters = list(inspect.signature(function).parameters.values())[:2]
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in data_parameters]
    function.__signature__ = inspect.Signature(parameters + builtin.parameters)
    function.__wrapped__ = builtin.primary.function
    function.__doc__ = (builtin.episode_form or builtin.primary).__doc__
    function.__name__ = function.__qualname__ = builtin.name
    function.__module__ = "tdlib"
    BUILTINS[function] = builtin
    if TABULAR in builtin.variants and not (has_state or builtin.is_one_step):
        UNVALIDATED[function] = function.__wrapped__
    return function  # type: ignore[no-any-return]
