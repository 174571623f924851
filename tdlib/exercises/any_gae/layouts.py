"""Calling a GAE function on a rollout, with arrays of each common shape and type."""

import inspect
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tdlib.exercises.any_gae.conventions import BUFFER_ROLES
from tdlib.exercises.any_gae.readings import (
    DONES_EXCLUDE_LIMITS,
    INVERTED_MASKS,
    Alignment,
    Reading,
)

Rollout = dict[str, Any]
"""The arguments of `td.gae`, and `before`: whether the step before the rollout terminated."""

_SHAPES: dict[str, Callable[[Any], Any]] = {
    "(time, environment)": lambda array: array,
    "(time,)": lambda array: array[..., 0],
    "(environment, time)": lambda array: array.T,
    "(time, environment, 1)": lambda array: array[..., None],
    "(environment, time, 1)": lambda array: array.T[..., None],
}


class Layout(NamedTuple):
    """A reading, with the shapes and types of its arrays."""

    reading: Reading
    container: str
    shape: str
    flag_type: type
    last_is_row: bool

    @property
    def time_axis(self) -> int:
        return 1 if self.shape.startswith("(environment") else 0

    @property
    def environment_count(self) -> int:
        return 1 if self.shape == "(time,)" else 3

    def is_tensor(self, role: str) -> bool:
        """Whether the parameter with `role` is given a PyTorch tensor."""
        return self.container in ("PyTorch", f"NumPy, and PyTorch for {role}")

    def get_arguments(self, rollout: Rollout) -> dict[str, Any]:
        """What each parameter holds, with environments along the last axis."""
        reading = self.reading
        before = rollout["before"]
        terminated = self._align_rows(rollout["terminated"], before)
        truncated = self._align_rows(rollout["truncated"], np.zeros_like(before))
        ended = (
            terminated if DONES_EXCLUDE_LIMITS in reading.assumptions else terminated | truncated
        )
        table: dict[str, Any] = rollout | {
            "terminated": terminated,
            "truncated": truncated,
            "dones": ended,
            "episode_starts": ended,
            "masks": ended if INVERTED_MASKS in reading.assumptions else ~ended,
            "discounts": rollout["gamma"] * ~terminated,
            "next_done": rollout["terminated"][-1],
            "last_value": rollout["next_values"][-1],
            "num_envs": self.environment_count,
            "axis": self.time_axis,
            "device": "cpu",
        }
        if reading.has_extra_reward:
            table["rewards"] = self._align_rows(rollout["rewards"], np.full(before.shape, 7.0))
        if reading.has_extra_value:
            table["values"] = np.concatenate([rollout["values"], rollout["next_values"][-1:]])
        table["num_steps"] = len(table["rewards"])
        table |= dict.fromkeys(BUFFER_ROLES, np.zeros(table["rewards"].shape))
        return {name: table[role] for name, role in reading.roles.items()}

    def _align_rows(self, array: Any, extra_row: Any) -> Any:
        match self.reading.alignment:
            case Alignment.STEP:
                return array
            case Alignment.FINAL:
                return array[-1]
            case Alignment.LATER:
                return np.concatenate([extra_row, array[:-1]])
            case Alignment.PADDED:
                return np.concatenate([array, extra_row])
            case _:
                return np.concatenate([extra_row, array])

    def _convert_argument(self, role: str, array: Any) -> Any:
        if not isinstance(array, np.ndarray):
            return array
        array = array.astype(self.flag_type if array.dtype == bool else np.float32)
        if role == "last_value" and self.last_is_row:
            array = array[None]
        has_time_axis = array.ndim == 2
        array = _SHAPES[self.shape](array).copy()
        if self.is_tensor(role):
            return sys.modules["torch"].from_numpy(array)
        return list(array) if self.container == "lists" and has_time_axis else array[()]

    def call_function(self, function: Any, rollout: Rollout) -> tuple[Any, ...]:
        """Call `function` on copies of the arguments, and return its results."""
        roles = self.reading.roles
        arguments: dict[str, Any] = {}
        for name, array in self.get_arguments(rollout).items():
            holder, _, attribute = name.rpartition(".")
            target = vars(arguments.setdefault(holder, SimpleNamespace())) if holder else arguments
            target[attribute] = self._convert_argument(roles[name], array)
        keywords = arguments.copy()
        positional = [
            keywords.pop(parameter.name, parameter.default)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind is parameter.POSITIONAL_ONLY
        ]
        result = function(*positional, **keywords)
        if result is None:
            buffers = [name for name, role in roles.items() if role in BUFFER_ROLES]
            return tuple(attrgetter(name)(SimpleNamespace(**arguments)) for name in buffers)
        if isinstance(result, Mapping):
            return tuple(result.values())
        return result if isinstance(result, tuple) else (result,)


def list_layouts(reading: Reading) -> Iterator[Layout]:
    """The likeliest first. Tensors are tried only if the user's code has imported PyTorch."""
    containers = ["NumPy", "lists"]
    if "torch" in sys.modules:
        containers[1:1] = ["PyTorch", "NumPy, and PyTorch for last_value"]
    row_options = (False, True) if reading.has_role("last_value") else (False,)
    for options in itertools.product(containers, _SHAPES, (bool, np.float32), row_options):
        yield Layout(reading, *options)
