"""Hyperparameters: their valid ranges, and those that vary by state or by episode."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib.arrays import Floats
from tdlib.declarations import get_name

Hyperparameters = dict[str, Any]
Validator = Callable[[str, Any], Any]
"""Takes a hyperparameter's name and value. Returns the normalized value, or raises."""


@dataclass(frozen=True, repr=False)
class PerState:
    entries: tuple[float, ...]

    def __repr__(self) -> str:
        return f"per_state({checks.shown(list(self.entries))})"


def per_state(entries: ArrayLike) -> PerState:
    """Make a λ or γ for each state, to pass as `lam=` or `gamma=`.

    Parameters
    ----------
    entries : (states,) array of numbers from 0 to 1
        Each entry is read at the state reached (Sutton & Barto, section 12.8).

    Returns
    -------
    PerState
    """
    values = checks.finite("per_state", entries, 1).tolist()
    return PerState(tuple(checks.fraction("each entry of per_state", value) for value in values))


def expand_per_state(name: str, value: float | PerState, n_states: int) -> Floats:
    """Return a number or a `PerState` as an array of length `n_states`."""
    if not isinstance(value, PerState):
        return np.full(n_states, checks.fraction(name, value))
    if len(value.entries) != n_states:
        raise ValueError(
            f"{name} must have an entry for each of the {n_states} states, got {len(value.entries)}"
        )
    return np.array(value.entries)


class PerStateArray(np.ndarray[Any, Any]):
    """A `PerState` as a user's rule receives it. The rule may pass it on to tdlib's functions."""


def validate_per_state(name: str, value: Any) -> float | PerState:
    """Accept a number from 0 to 1, or a `PerState`."""
    if type(value) is PerStateArray:
        return per_state(value)
    return value if type(value) is PerState else checks.fraction(name, value)


NOTATION_VALIDATORS: dict[str, Validator] = {
    "alpha": checks.non_negative,
    "lam": validate_per_state,
    "gamma": validate_per_state,
    "n": checks.whole,
}
"""The book's notation, which has the same valid range in every rule."""

_SCHEDULE_VALIDATORS: dict[str, Validator] = {
    "alpha": checks.non_negative,
    "epsilon": checks.fraction,
}


@dataclass(frozen=True, repr=False)
class Schedule:
    """A function of the episode number, with its validated value for each episode."""

    function: Callable[[int], float]
    entries: Floats = field(compare=False)

    def __repr__(self) -> str:
        return get_name(self.function)


def validate_hyperparameter(
    name: str, value: Any, validators: Mapping[str, Validator], episode_numbers: range
) -> Any:
    """Validate `value`. A function given as alpha or epsilon becomes a `Schedule`."""
    if name in _SCHEDULE_VALIDATORS and callable(value):
        validate = _SCHEDULE_VALIDATORS[name]
        entries = [validate(f"{name}({number})", value(number)) for number in episode_numbers]
        return Schedule(value, np.array(entries))
    return validators[name](name, value) if name in validators else value


def tabulate_by_episode(values: list[float | Schedule]) -> Floats:
    """Return an array of shape (episodes, len(values)), with one row if none is a `Schedule`."""
    lengths = [len(value.entries) for value in values if isinstance(value, Schedule)]
    table = np.empty((max(lengths, default=1), len(values)))
    for index, value in enumerate(values):
        table[:, index] = value.entries if isinstance(value, Schedule) else value
    return table


def validate_policies(target: ArrayLike, behaviour: ArrayLike, n_states: int) -> dict[str, Floats]:
    """Validate two policies, of which `behaviour` must take every action that `target` takes."""
    shape = (n_states, checks.numbers("behaviour", behaviour, 2).shape[1])
    target = checks.policy("target", target, shape)
    behaviour = checks.policy("behaviour", behaviour, shape)
    uncovered_pairs = np.argwhere((target > 0) & (behaviour == 0))
    if len(uncovered_pairs):
        state, action = uncovered_pairs[0]
        raise ValueError(f"target takes action {action} in state {state}, and behaviour never does")
    return {"target": target, "behaviour": behaviour}
