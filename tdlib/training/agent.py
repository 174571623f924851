"""A control rule in a world: validate the pair, and run it as Python or compiled."""

import copy
import inspect
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dispatcher import describe_types, estimate_work, get_dispatcher
from tdlib._jit.primitives import encode_strings
from tdlib.arrays import Floats
from tdlib.declarations import Rule
from tdlib.hyperparameters import (
    Hyperparameters,
    PerState,
    Schedule,
    Validator,
    tabulate_by_episode,
)
from tdlib.training.agent_loop import STEPS, EpisodeBuffer, LoopForm, make_loop, make_rule_loop
from tdlib.training.binding import BoundRule, bind_rule
from tdlib.training.builtin import Variant, find_builtin
from tdlib.training.state import StateTemplate
from tdlib.training.updates import UpdateForm, make_update
from tdlib.worlds.base import World
from tdlib.worlds.markov import MRP

DEFAULT_EPSILON = 0.1


def split_epsilon(hyperparameters: Hyperparameters) -> tuple[Any, Hyperparameters]:
    """Return the agent's ε, and the hyperparameters that belong to the rule."""
    own = dict(hyperparameters)
    return own.pop("epsilon", DEFAULT_EPSILON), own


def bind_control_rule(
    rule: Rule, world: World, hyperparameters: Hyperparameters, options: Collection[str]
) -> BoundRule:
    """Bind a rule as `bind_rule` does, and raise `TypeError` if it cannot act in `world`."""
    if isinstance(world, MRP):
        raise TypeError("a control rule needs a world with actions, and an MRP has none")
    builtin = find_builtin(rule)
    if builtin and not builtin.is_one_step:
        raise TypeError(
            f"{builtin.name} is not a control rule: use one such as td.sarsa_lambda, "
            f"or fix a policy with mdp.under(policy)"
        )
    has_features = bool(world.state_shape)
    variant = Variant(has_features, has_per_state=False)
    bound = bind_rule(rule, split_epsilon(hyperparameters)[1], variant, [*options, "epsilon"])
    declaration = bound.declaration
    if declaration.policy == "softmax" and ("epsilon" in hyperparameters or declaration.epsilon):
        raise TypeError(f"{bound.name} draws its actions from a softmax, and has no epsilon")
    if declaration.tile_coded and not has_features:
        raise TypeError(f"{bound.name} is declared tile_coded, and this world has numbered states")
    takes_features = declaration.tile_coded and bound.is_one_step
    if has_features and (not takes_features or declaration.history or declaration.is_last_step):
        raise TypeError(
            f"{bound.name} needs a table, and {world!r} has features. Write "
            f"@td.declare(tile_coded=True) above a one-step rule that takes a state as the indices "
            f"of its active features, and that declares no history"
        )
    return bound


def get_control_validators(rule: BoundRule) -> dict[str, Validator]:
    """Return the validators of the rule's hyperparameters and of the agent's ε."""
    return {**rule.validators, "epsilon": checks.fraction}


def refuse_per_state(values: Iterable[object]) -> None:
    """Raise `TypeError` if a control rule is given `td.per_state`."""
    if PerState in map(type, values):
        raise TypeError("a control rule needs one number for lam and gamma, not td.per_state")


def validate_initial_q(world: World, q: ArrayLike | None) -> Floats:
    """Return a new table from `q`, which is a table, one number, or None for 0."""
    array = checks.finite("q", 0.0 if q is None else q, 0, len(world.q_shape))
    if array.shape not in ((), world.q_shape):
        raise ValueError(f"q must be one number or have shape {world.q_shape}, got {array.shape}")
    return np.full(world.q_shape, array)


@dataclass(frozen=True, eq=False)
class ControlProblem:
    """What every run of every configuration shares."""

    world: World
    initial_q: Floats
    state_template: StateTemplate
    episode_count: int
    max_steps: int

    @property
    def is_compilable(self) -> bool:
        """Whether the world's own steps can be compiled. A Gymnasium environment's cannot."""
        return isinstance(self.world.dynamics, tuple)

    def require_bounded_work(self, rule: BoundRule, values: Hyperparameters) -> None:
        if rule.builtin:
            entry_count = rule.builtin.count_entries(self.max_steps, self.initial_q.size, values)
            checks.within("max_steps x the work of one step", entry_count, checks.MAX_WORK)

    def estimate_work(self, step_count: float) -> float:
        return estimate_work(3 * step_count, step_count * self.initial_q.size)


class _ReplayedObject:
    """Replays an episode with a new copy of a callable object, so no step counts twice."""

    def __init__(self, initial: Rule) -> None:
        self.initial = self.latest = initial

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self.latest = copy.deepcopy(self.initial)
        return self.latest(*arguments, **keywords)


class Agent:
    """One configuration of a rule, with the buffers for `run_count` consecutive runs."""

    def __init__(
        self,
        rule: BoundRule,
        problem: ControlProblem,
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        run_count: int,
    ) -> None:
        self.rule = rule
        self.run_rule = rule
        self.problem = problem
        self.q = problem.initial_q.copy()
        self.state = problem.state_template.allocate()
        self.scores = np.full((run_count, problem.episode_count, 5), np.inf)
        state_shape = problem.world.state_shape
        self.buffer = EpisodeBuffer(
            np.empty((problem.max_steps + 1, *state_shape), float if state_shape else np.int64),
            np.empty(problem.max_steps + 1, np.int64),
            np.empty(problem.max_steps),
        )
        epsilon, own = split_epsilon(hyperparameters)
        values = rule.complete(own)
        alpha: Any = own.get("alpha", values.get("alpha"))
        has_rate = isinstance(alpha, float | Schedule)
        rates = tabulate_by_episode([alpha if has_rate else 0.0, epsilon])
        self._data = (
            *(problem.world.dynamics, problem.initial_q, self.q, self.state.buffers),
            *(rates, rng, self.buffer, self.scores),
        )
        supplied = {**self.state.arrays, rule.declaration.rng or "": rng}
        self._arguments = rule.make_arguments(values, len(self.q), supplied)
        self._encoded_arguments = encode_strings(self._arguments)
        self._form = form = LoopForm(
            dynamics_type=type(problem.world.dynamics),
            update=UpdateForm.from_rule(rule),
            insert_rates=rule.make_replacer(
                ["alpha" if has_rate else None, rule.declaration.epsilon]
            ),
            is_softmax=rule.declaration.policy == "softmax",
        )
        self.dispatcher = None
        if rule.builtin or rule.is_compiled:
            variant = f"{describe_types(self._arguments)} {form.insert_rates}"
            if problem.is_compilable:
                key: tuple[Any, ...] = (make_rule_loop, rule.function, form)
            else:
                key = (make_update, rule.function, form.update)
            self.dispatcher = get_dispatcher(*key, variant=variant)

    def advance(self, first: int, stop: int) -> int:
        """Run at least one episode from the flat index `first`, and return the next index."""
        dispatcher = self.dispatcher
        if not (dispatcher and (self.rule.is_compiled or dispatcher.should_compile(0))):
            return self._advance_in_python(first)
        loop: Rule = dispatcher.compiled
        if not self.problem.is_compilable:
            loop = make_loop(dispatcher.compiled.entry_point or loop, self._form)
            stop = first + 1
        next_index: int = loop(*self._data, first, stop, self._encoded_arguments)
        return next_index

    def _advance_in_python(self, index: int) -> int:
        run, episode = divmod(index, self.problem.episode_count)
        if episode == 0:
            self.run_rule = self.rule.copy_for_run()
        rule = self.run_rule
        if not (rule.is_one_step or inspect.isfunction(rule.function)):
            rule = replace(rule, function=_ReplayedObject(rule.function))
        loop = make_rule_loop(rule.make_python_function(self.q.shape), self._form)
        next_index: int = loop(*self._data, index, index + 1, self._arguments)
        if isinstance(rule.function, _ReplayedObject):
            self.run_rule = replace(rule, function=rule.function.latest)
        if self.dispatcher:
            step_count = self.scores[run, episode, STEPS]
            self.dispatcher.interpreted_work += self.problem.estimate_work(step_count)
        return next_index
