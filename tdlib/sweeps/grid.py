"""The grid of hyperparameter configurations that a sweep covers."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np

from tdlib import checks
from tdlib.arrays import Ints
from tdlib.hyperparameters import Hyperparameters, Validator, validate_hyperparameter
from tdlib.training.compiling import categorize

MAX_CONFIGURATIONS = 100_000
MAX_CURVE_POINTS = 2_000_000
"""The limit on configurations x episodes, which sets a sweep's memory."""


class ParameterGrid:
    """Each list among the hyperparameters is an axis. Configurations are indexed in C order.

    Parameters
    ----------
    hyperparameters : dict
    validators : dict
    episode_count : int
        The length of each schedule.
    table_names : collection of str
        The hyperparameters that are arrays with a row for each state, and so are not axes.
    """

    def __init__(
        self,
        hyperparameters: Hyperparameters,
        validators: Mapping[str, Validator],
        episode_count: int,
        table_names: Collection[str] = (),
    ) -> None:
        def validate(name: str, value: Any) -> Any:
            value = value.item() if isinstance(value, np.generic) else value
            result = validate_hyperparameter(name, value, validators, range(1, episode_count + 1))
            return value if isinstance(value, str) else result  # A label keeps the user's spelling.

        lists = {
            name: value
            for name, value in hyperparameters.items()
            if name not in table_names and _is_list(value)
        }
        self.shape = tuple(map(len, lists.values()))
        self.size = math.prod(self.shape)
        checks.within("the number of settings", self.size, MAX_CONFIGURATIONS)
        checks.within("settings x episodes", self.size * episode_count, MAX_CURVE_POINTS)
        for name, values in lists.items():
            if len(values) == 0:
                raise ValueError(f"{name} must hold at least one value, got an empty list")
        self.axes = {name: [validate(name, value) for value in lists[name]] for name in lists}
        self.fixed = {
            name: validate(name, value)
            for name, value in hyperparameters.items()
            if name not in lists and name not in table_names
        }
        self._strides = {name: math.prod(self.shape[axis + 1 :]) for axis, name in enumerate(lists)}

    def get_configuration(self, index: int) -> Hyperparameters:
        """Return the hyperparameters of one configuration."""
        return self.fixed | {
            name: values[index // self._strides[name] % len(values)]
            for name, values in self.axes.items()
        }

    def get_values(self, name: str, default: Any = None) -> list[Any]:
        """Return the values that one hyperparameter takes."""
        return self.axes.get(name) or [self.fixed.get(name, default)]

    def get_positions(self, name: str, indices: Ints) -> Ints:
        """Return, for each configuration in `indices`, its position in `get_values(name)`."""
        if name not in self.axes:
            return np.zeros_like(indices)
        return indices // self._strides[name] % len(self.axes[name])

    def list_all_values(self) -> list[Any]:
        """Return every value of every hyperparameter."""
        return [*self.fixed.values(), *itertools.chain.from_iterable(self.axes.values())]

    def select_representatives(self) -> list[int]:
        """Return one configuration for each combination of the categories of `categorize`."""
        offsets_by_axis = []
        for name, values in self.axes.items():
            positions = defaultdict[Hashable, list[int]](list)
            for position, value in enumerate(values):
                positions[categorize(value)].append(position)
            medians = [members[len(members) // 2] for members in positions.values()]
            offsets_by_axis.append([position * self._strides[name] for position in medians])
        return list(map(sum, itertools.product(*offsets_by_axis)))


def _is_list(value: object) -> bool:
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    return is_array or isinstance(value, list | tuple | range)
