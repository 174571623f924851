"""`td.learn`: one run of a control rule, with every episode kept."""

import copy
import functools
import inspect
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dispatcher import is_jit_enabled
from tdlib.arrays import Floats, Ints, Seed
from tdlib.declarations import DeclaredRule, Rule
from tdlib.episodes import Episode, episode_of
from tdlib.hyperparameters import Hyperparameters, validate_hyperparameter
from tdlib.training.agent import (
    Agent,
    ControlProblem,
    bind_control_rule,
    get_control_validators,
    refuse_per_state,
    split_epsilon,
    validate_initial_q,
)
from tdlib.training.agent_loop import MAX_NORM, STEPS, TRUNCATED
from tdlib.training.binding import BoundRule, unwrap_partial
from tdlib.training.compiling import describe_call, run_verified
from tdlib.training.state import NamedArrays, StateTemplate
from tdlib.worlds.base import World
from tdlib.worlds.gym import as_world
from tdlib.worlds.sampling import MAX_EPISODES, step_limit

_OPTIONS = ("episodes", "seed", "q", "max_steps", "resume")


class Trajectory(NamedTuple):
    """An episode in a world whose states are coordinates: `states` has a row for each time."""

    states: Floats
    actions: Ints
    rewards: Floats
    terminated: bool


@dataclass(frozen=True, eq=False)
class Learning:
    """The result of `learn`. Pass it as `resume=` to continue the run.

    Attributes
    ----------
    q : float array
        The final action values, or an actor's preferences.
    steps, returns : (episodes,) array
        The length and the undiscounted return of each episode of this call.
    episodes : list
        Each is an `Episode`, or a `Trajectory` where states are coordinates.
    run_state : dict
        The final value of each array that the rule declares in `run_state`.
    rule : callable or None
        For a callable object, the copy that learned. Pass it as the rule to resume.
    """

    q: Floats
    steps: Ints
    returns: Floats
    episodes: list[Any] = field(repr=False)
    run_state: NamedArrays = field(repr=False)
    rule: Rule | None = field(repr=False)
    _episode_state: NamedArrays = field(repr=False)
    _rng: np.random.Generator = field(repr=False)
    _episode_count: int = field(repr=False)

    @property
    def critic(self) -> Floats | None:
        """The state values of `td.actor_critic`."""
        return self.run_state.get("critic")


def learn(
    rule: Rule,
    world: World,
    *,
    episodes: int,
    seed: Seed | None = None,
    q: ArrayLike | None = None,
    max_steps: int | None = None,
    resume: Learning | None = None,
    **settings: Any,
) -> Learning:
    """Run a control rule live, in an MDP, mountain car or a discrete Gymnasium environment.

    Parameters
    ----------
    rule : callable
        One of tdlib's control rules, or your own, which runs as Python unless it comes from
        `jit_compile`.
    world : MDP, MountainCar or gymnasium.Env
    episodes : int
    seed : int or numpy.random.Generator
        Required, unless `resume` is given.
    q : float or array, default 0
        The initial table.
    max_steps : int, optional
        The length at which an episode is truncated. By default, the world's own.
    resume : Learning, optional
        An earlier result to continue: its table, the rule's state, the random stream and the
        episode number. Then 20 episodes and 20 more equal 40. Give neither `seed` nor `q`.
    **settings
        The rule's hyperparameters, and the agent's `epsilon` (0.1 by default). `alpha` and
        `epsilon` may be functions of the episode number, which starts at 1.

    Returns
    -------
    Learning

    Raises
    ------
    OverflowError
        If the values diverge until they overflow.
    """
    world = as_world(world)
    episode_count = checks.whole("episodes", episodes, most=MAX_EPISODES)
    rule, hyperparameters = unwrap_partial(rule, settings)
    bound = bind_control_rule(rule, world, hyperparameters, _OPTIONS)
    if resume is None:
        _refuse_partial_resume(bound, seed, q)
        rng = checks.generator(seed)  # type: ignore[arg-type]
    else:
        _require_resumable(rule, bound, resume, seed, q)
        rng = copy.deepcopy(resume._rng)
        q = resume.q
    earlier_count = resume._episode_count if resume else 0
    episode_numbers = range(earlier_count + 1, earlier_count + episode_count + 1)
    validators = get_control_validators(bound)
    hyperparameters = {
        name: validate_hyperparameter(name, value, validators, episode_numbers)
        for name, value in hyperparameters.items()
    }
    refuse_per_state(hyperparameters.values())
    initial_q = validate_initial_q(world, q)
    if resume:
        template = StateTemplate(resume.run_state, resume._episode_state)
    else:
        template = StateTemplate.from_declaration(bound.declaration, initial_q)
    max_steps = step_limit(world, max_steps)
    problem = ControlProblem(world, initial_q, template, episode_count, max_steps)
    problem.require_bounded_work(bound, bound.complete(split_epsilon(hyperparameters)[1]))

    run = functools.partial(_run, problem, hyperparameters, rng, earlier_count)
    if bound.verified_calls is not None and is_jit_enabled():
        key = "learn", describe_call(world, initial_q, episode_count, max_steps, hyperparameters)
        result = run_verified(replace(bound, is_compiled=True), key, run, _list_arrays)
    else:
        result = run(bound)
    rng.bit_generator.state = result._rng.bit_generator.state
    return result


def _refuse_partial_resume(rule: BoundRule, seed: object, q: ArrayLike | None) -> None:
    """A table and a Generator continue a run, but they do not carry the rule's state."""
    is_continued = isinstance(seed, np.random.Generator) and q is not None and np.ndim(q) > 0
    if is_continued and (rule.declaration.run_state or not inspect.isfunction(rule.function)):
        raise TypeError(
            f"{rule.name} keeps state between episodes, which q and a Generator do not carry. "
            f"To continue a run, pass resume=earlier_result. To start a new one, pass an integer "
            f"seed"
        )


def _require_resumable(
    rule: Rule, bound: BoundRule, resume: Learning, seed: object, q: object
) -> None:
    checks.instance("resume", resume, Learning, "a result of td.learn")
    if seed is not None or q is not None:
        raise TypeError("resume carries the table and the random stream, so omit q and seed")
    if resume.rule is not None and rule is not resume.rule:
        raise TypeError("the earlier run's state is in earlier_result.rule: pass that as the rule")
    declared_names = (bound.declaration.run_state.keys(), bound.declaration.episode_state.keys())
    if declared_names != (resume.run_state.keys(), resume._episode_state.keys()):
        raise TypeError(
            f"resume does not hold the state that {bound.name} declares. To start from its table "
            f"alone, pass q=earlier_result.q and a seed"
        )


def _list_arrays(result: Learning) -> list[ArrayLike]:
    return [result.q, result.steps, result.returns, *result.run_state.values()]


def _run(
    problem: ControlProblem,
    hyperparameters: Hyperparameters,
    initial_rng: np.random.Generator,
    earlier_count: int,
    rule: BoundRule,
) -> Learning:
    rng = copy.deepcopy(initial_rng)
    agent = Agent(rule, problem, hyperparameters, rng, run_count=1)
    episodes: list[Episode | Trajectory] = []
    total_steps = 0
    for index in range(problem.episode_count):
        with np.errstate(all="ignore"):
            agent.advance(index, index + 1)
        scores = agent.scores[0, index].tolist()
        if scores[MAX_NORM] == np.inf:
            checks.learned(agent.q, problem.initial_q)
        step_count = int(scores[STEPS])
        total_steps += step_count
        checks.within("the number of steps kept", total_steps, checks.MAX_ENTRIES)
        episodes.append(_copy_episode(agent, step_count, terminated=not scores[TRUNCATED]))
    return Learning(
        q=agent.q,
        steps=np.array([len(ep.rewards) for ep in episodes]),
        returns=np.array([ep.rewards.sum() for ep in episodes]),
        episodes=episodes,
        run_state={name: agent.state.arrays[name] for name in rule.declaration.run_state},
        rule=_get_callable_object(agent.run_rule),
        _episode_state=problem.state_template.episode_arrays,
        _rng=rng,
        _episode_count=earlier_count + problem.episode_count,
    )


def _get_callable_object(rule: BoundRule) -> Rule | None:
    """Return a callable object in a form that `learn` accepts again, and None for a function."""
    function = rule.function
    if inspect.isfunction(function):
        return None
    if inspect.ismethod(function) and function.__name__ == "__call__":
        return function.__self__  # type: ignore[return-value]
    if DeclaredRule.wrap(function).declaration is rule.declaration:
        return function  # type: ignore[no-any-return]
    return DeclaredRule(function, rule.declaration, is_jit=False)


def _copy_episode(agent: Agent, step_count: int, terminated: bool) -> Episode | Trajectory:
    states = agent.buffer.states[: step_count + 1]
    actions = agent.buffer.actions[: step_count if terminated else step_count + 1]
    rewards = agent.buffer.rewards[:step_count]
    if agent.problem.world.state_shape:
        return Trajectory(states.copy(), actions[:step_count].copy(), rewards.copy(), terminated)
    return episode_of(states, rewards, terminated, actions)
