"""Discrete Gymnasium environments as worlds: stepped for real, or read as an exact MDP."""

import inspect
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib.worlds.base import STEP_LIMIT, FiniteWorld, World
from tdlib.worlds.markov import MDP
from tdlib.worlds.outcomes import Outcomes
from tdlib.worlds.visits import distances

_HARMLESS_WRAPPERS = {
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
}
_REQUIRED_ATTRIBUTES = ("observation_space", "action_space", "reset", "step")
_BOOLEAN_TYPES = (bool, np.bool_)
_RESULT_TYPES = (tuple, list)
_INFO_TYPES = (dict, type(None), Mapping)
_RESET_SIGNATURE = "def reset(self, *, seed=None, options=None)"
_STEP_RESULT = "(observation, reward, terminated, truncated, info)"
_TRANSITION = "(probability, next_state, reward, terminated)"


class EnvironmentApiError(TypeError):
    """An environment's `reset` or `step` does not follow Gymnasium's API."""


def _validate_reset_signature(env: Any, *keywords: str) -> None:
    try:
        inspect.signature(env.reset).bind(**dict.fromkeys(keywords))
    except TypeError as error:
        raise EnvironmentApiError(
            f"{type(env).__name__}.reset must accept {' and '.join(keywords)}, which old Gym's did "
            f"not: write `{_RESET_SIGNATURE}`, and call `super().reset(seed=seed)` in it"
        ) from error


def _validate_reset_result(result: Any) -> None:
    # An observation of a Tuple space can be a pair too, but its second part is no dict.
    is_pair = isinstance(result, _RESULT_TYPES) and len(result) == 2
    if not (is_pair and isinstance(result[1], _INFO_TYPES)):
        raise EnvironmentApiError(
            f"the environment's reset must return (observation, info), got {checks.shown(result)}. "
            f"Old Gym's returned the observation alone: write `return observation, {{}}`"
        )


def _parse_step_result(result: Any) -> tuple[Any, float, bool, bool]:
    """Return the observation, reward and flags, or raise an error that names the faulty one."""
    length = len(result) if isinstance(result, _RESULT_TYPES) else None
    if length == 4:
        raise EnvironmentApiError(
            f"the environment's step must return {_STEP_RESULT}, got 4 values, as in old Gym. "
            f"Replace `done` by `terminated, truncated`, where truncated marks a time limit"
        )
    if length != 5:
        raise EnvironmentApiError(
            f"the environment's step must return {_STEP_RESULT}, got {checks.shown(result)}"
        )
    observation, reward, terminated, truncated, _ = result
    return (
        observation,
        _parse_number("the environment's reward", reward),
        _parse_flag("the environment's terminated", terminated),
        _parse_flag("the environment's truncated", truncated),
    )


def _parse_number(name: str, value: Any) -> float:
    try:
        number = float(value.item() if isinstance(value, np.ndarray) else value)
    except (TypeError, ValueError):
        raise EnvironmentApiError(f"{name} must be a number, got {checks.shown(value)}") from None
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"{name} must be a finite number, got {number}")
    return number


def _parse_flag(name: str, value: Any) -> bool:
    if isinstance(value, _BOOLEAN_TYPES):
        return bool(value)
    with suppress(TypeError, ValueError):
        scalar = np.asarray(value).item()
        if scalar in (0, 1, None):
            return bool(scalar)
    raise EnvironmentApiError(f"{name} must be True or False, got {checks.shown(value)}")


def diagnose_failure(env: Any, error: Exception) -> None:
    """Raise if an exception from `env` is due to its innermost environment's API.

    A wrapper fails on a malformed result before its caller can see that result, so the innermost
    environment is reset and stepped once more. Any other exception is left to the caller.

    Parameters
    ----------
    env : gymnasium.Env
        An environment whose `reset` or `step` has raised.
    error : Exception
        What it raised.

    Raises
    ------
    EnvironmentApiError
    """
    inner_env = getattr(env, "unwrapped", env)
    try:
        if inner_env is env:
            _validate_reset_signature(env, "seed")
        else:
            _validate_reset_signature(inner_env, "seed", "options")
            _validate_reset_result(inner_env.reset(seed=0))
            _parse_step_result(inner_env.step(inner_env.action_space.sample()))
    except EnvironmentApiError as api_error:
        raise api_error from error
    except Exception:  # The environment's own code fails, which `error` already reports.
        return


class _Numbering:
    """Numbers the points of a discrete space from 0."""

    def __init__(self, name: str, space: Any) -> None:
        from gymnasium import spaces  # Only those who bring an environment wait for this import.

        self.name, self.space = name, space
        if not isinstance(space, spaces.Space):
            raise TypeError(
                f"the environment's {name}_space must be one of gymnasium.spaces, such as "
                f"Discrete(4); got {checks.shown(space)} of type "
                f"{type(space).__module__}.{type(space).__name__}"
            )
        parts: list[Any] = list(space) if isinstance(space, spaces.Tuple) else [space]
        if isinstance(space, spaces.MultiDiscrete):
            self.sizes, self.start = tuple(space.nvec.ravel().tolist()), space.start.ravel()
        elif all(isinstance(part, spaces.Discrete) for part in parts):
            self.sizes = tuple(int(part.n) for part in parts)
            self.start = np.array([part.start for part in parts])
        else:
            raise TypeError(
                f"the environment's {name} space must be Discrete, MultiDiscrete or a Tuple of "
                f"Discrete, since a table needs one entry for each {name}; got {space}"
            )
        self.count = math.prod(self.sizes)
        self._parts = parts if isinstance(space, spaces.Tuple) else None
        # Python looks a point up far faster than NumPy can work it out.
        self._numbers: dict[Any, int] = {}
        self._points: dict[int, Any] = {}

    def number(self, point: Any) -> int:
        try:
            key = tuple(np.ravel(point).tolist()) if type(point) in (np.ndarray, list) else point
            if key not in self._numbers:
                self._numbers[key] = self._compute_number(point)
            return self._numbers[key]
        except (ValueError, TypeError):
            raise ValueError(
                f"the {self.name} {checks.shown(point)} is outside its space {self.space}"
            ) from None

    def _compute_number(self, point: Any) -> int:
        digits = np.reshape(point, len(self.sizes)) - self.start
        if not all(float(digit).is_integer() for digit in digits):
            raise ValueError("point must consist of integers")
        return int(np.ravel_multi_index(tuple(map(int, digits)), self.sizes))

    def point(self, number: int) -> Any:
        """The point with this number, of the same type as the space's own samples."""
        if number not in self._points:
            digits = np.unravel_index(number, self.sizes) + self.start
            self._points[number] = (
                tuple(part.dtype.type(d) for part, d in zip(self._parts, digits, strict=True))
                if self._parts
                else digits.astype(self.space.dtype).reshape(self.space.shape)[()]
            )
        point = self._points[number]
        return point.copy() if type(point) is np.ndarray else point


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers, from the outside in."""
    while env is not getattr(env, "unwrapped", env) and hasattr(env, "env"):
        yield env
        env = env.env


def _reset(env: Any, seed: int | None) -> Any:
    """Reset an environment, and return its observation."""
    try:
        result = env.reset(seed=seed)
    except Exception as error:
        diagnose_failure(env, error)
        raise
    _validate_reset_result(result)
    return result[0]


class GymWorld(FiniteWorld):
    """A Gymnasium environment with states and actions numbered from 0."""

    def __init__(self, env: Any) -> None:
        missing = [name for name in _REQUIRED_ATTRIBUTES if getattr(env, name, None) is None]
        if missing:
            raise TypeError(f"the environment {type(env).__name__} has no {' or '.join(missing)}")
        self.env = env
        self.observations = _Numbering("observation", env.observation_space)
        self.actions = _Numbering("action", env.action_space)
        self.n_states, self.n_actions = self.observations.count, self.actions.count
        checks.within("states x actions", self.n_states * self.n_actions, checks.MAX_ENTRIES)
        self.terminal = np.zeros(0, np.int64)
        # A TimeLimit has no public attribute, and the spec shows at most the outermost one.
        limits = [getattr(layer, "_max_episode_steps", None) for layer in _layers(env)]
        limits.append(getattr(getattr(env, "spec", None), "max_episode_steps", None))
        self.max_steps = min(min(filter(None, limits), default=STEP_LIMIT), checks.MAX_STEPS)
        self.dynamics = self

    def reset(self, rng: np.random.Generator) -> int:
        seed = int(rng.integers(2**63)) % 2**32  # np.random.seed takes no more.
        return self.observations.number(_reset(self.env, seed))

    def step(
        self, state: int, action: int, rng: np.random.Generator
    ) -> tuple[int, float, bool, bool]:
        try:
            result = self.env.step(self.actions.point(action))
        except Exception as error:
            diagnose_failure(self.env, error)
            raise
        try:  # A step within an episode is converted inline, for speed.
            observation, reward, terminated, truncated, _ = result
            reward = float(reward)
            if not (terminated or truncated) and math.isfinite(reward):
                return self.observations.number(observation), reward, False, False
        except (OverflowError, TypeError, ValueError):
            pass  # The lines below name the cause.
        observation, reward, terminated, truncated = _parse_step_result(result)
        return self.observations.number(observation), reward, terminated, truncated

    def seen(self, state: int) -> int:
        return state

    def estimates(self, q: Any, state: int) -> Any:
        return q[state].tolist()  # Python compares its own floats sooner than NumPy's.


def as_world(world: Any) -> World:
    if isinstance(world, World):
        return world
    if isinstance(world, type) and hasattr(world, "step"):
        raise TypeError(f"world must be an instance, got the class: write {world.__name__}()")
    if not any(hasattr(world, name) for name in _REQUIRED_ATTRIBUTES):
        raise TypeError(
            f"world must be an MRP, an MDP, mountain car or a Gymnasium environment, "
            f"got {checks.shown(world)}"
        )
    if hasattr(world, "num_envs"):
        raise TypeError(
            f"world must be one environment, from gymnasium.make, got the vector {world}"
        )
    return GymWorld(world)


def state_number(env: Any, observation: Any) -> int:
    """The row of `q` that belongs to an observation, such as Blackjack's (20, 10, 0)."""
    if not isinstance(world := as_world(env), GymWorld):
        raise TypeError(f"env must be a Gymnasium environment, got {env}")
    return world.observations.number(observation)


def from_gymnasium(env: Any, *, start: ArrayLike | None = None) -> MDP:
    """The exact MDP of an environment that publishes its transition table as `env.unwrapped.P`.

    `P[state][action]` lists (probability, next_state, reward, terminated), in dicts or lists.
    `start`, a state or a probability for each, is needed if the start is random and unpublished.
    """
    world = as_world(env)
    inner_env = getattr(env, "unwrapped", env)
    if not isinstance(world, GymWorld) or getattr(inner_env, "P", None) is None:
        raise TypeError(
            f"env must be a Gymnasium environment that publishes its transition table as "
            f"env.unwrapped.P, got {env}"
        )
    _refuse_changing_wrappers(env)
    outcomes = _read_transition_table(inner_env.P, world)
    start = _start(inner_env, world.observations) if start is None else start
    # Gymnasium marks transitions, not states: a terminal state is met only as an ending.
    shape = (world.n_states, world.n_actions)
    whole = MDP.from_outcomes(outcomes, shape, start)
    in_play = np.isfinite(distances(*whole.moves(), np.flatnonzero(whole.start), shape[0] + 1))
    terminal = np.setdiff1d(outcomes.next_state[outcomes.ends], np.flatnonzero(in_play))
    return MDP.from_outcomes(outcomes, shape, start, terminal, max_steps=world.max_steps)


def _read_transition_table(table: Any, world: GymWorld) -> Outcomes:
    rows = []
    for state, state_name, choices in _list_entries(table, "P", world.observations):
        for action, name, transitions in _list_entries(choices, state_name, world.actions):
            if not _is_sequence(transitions) or not all(
                _is_sequence(transition) and len(transition) == 4 for transition in transitions
            ):
                raise TypeError(
                    f"{name} must be a list of {_TRANSITION}, got {checks.shown(transitions)}. "
                    f"For an array of probabilities, use td.MDP(P, R)"
                )
            for transition in transitions:
                probability = _parse_number(f"a probability in {name}", transition[0])
                if probability < 0:
                    raise ValueError(f"a probability in {name} is negative: {probability}")
                if probability > 0:
                    outcome = _parse_outcome(transition, name, world.observations)
                    rows.append((state * world.n_actions + action, probability, *outcome))
    if not rows:
        raise ValueError("P holds no transition with a positive probability")
    dtypes = (np.int64, np.float64, np.int64, np.float64, np.bool_)
    return Outcomes(*map(np.array, zip(*rows, strict=True), dtypes))


def _parse_outcome(transition: Any, name: str, states: _Numbering) -> tuple[int, float, bool]:
    _, next_state, reward, terminated = transition
    return (
        _get_entry_number(next_state, name, states),
        _parse_number(f"a reward in {name}", reward),
        _parse_flag(f"terminated in {name}", terminated),
    )


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _get_entry_number(point: Any, name: str, numbering: _Numbering) -> int:
    try:
        return numbering.number(point)
    except ValueError as error:
        raise ValueError(f"in {name}, {error}") from None


def _list_entries(table: Any, name: str, numbering: _Numbering) -> list[tuple[int, str, Any]]:
    """List the number, display name and value of each entry of one level of `P`."""
    if isinstance(table, Mapping):
        return [
            (_get_entry_number(key, name, numbering), f"{name}[{key}]", value)
            for key, value in table.items()
        ]
    if not _is_sequence(table):
        raise TypeError(
            f"{name} must be a dict or a list with an entry for each {numbering.name}, "
            f"got {checks.shown(table)}"
        )
    if len(table) != numbering.count:
        raise ValueError(
            f"{name} has {len(table)} entries, expected {numbering.count}: "
            f"one for each {numbering.name} of {numbering.space}"
        )
    return [(index, f"{name}[{index}]", value) for index, value in enumerate(table)]


def _start(env: Any, observations: _Numbering) -> Any:
    """The published start distribution, or the one start of a reset that draws no random number."""
    if getattr(env, "initial_state_distrib", None) is not None:
        return env.initial_state_distrib
    starts = {observations.number(_reset(env, seed=0))}
    generator_state = _get_generator_state(env)
    starts |= {observations.number(_reset(env, seed=None)) for _ in range(1_000)}
    if len(starts) > 1 or _get_generator_state(env) != generator_state:
        raise ValueError(
            "the environment's start is random, and it has no initial_state_distrib: "
            "give start=, a probability for each state"
        )
    return starts.pop()


def _get_generator_state(env: Any) -> str:
    generator = getattr(env, "np_random", None)
    return repr(generator.bit_generator.state) if isinstance(generator, np.random.Generator) else ""


def _refuse_changing_wrappers(env: Any) -> None:
    if getattr(getattr(env, "unwrapped", env), "fickle_passenger", False):
        raise ValueError("Taxi's transition table leaves out fickle_passenger, so it is not exact")
    for layer in _layers(env):
        if type(layer).__name__ not in _HARMLESS_WRAPPERS:
            raise ValueError(
                f"{type(layer).__name__} may change the environment, so its transition table "
                f"cannot be trusted; pass env.unwrapped for the values without the wrapper"
            )
