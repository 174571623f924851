"""Functions for loops that may be compiled. Each has a separate implementation for Numba."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlib.arrays import Floats

LANE_COUNT = 8
"""The number of configurations that share each vector instruction in SIMD code."""


def as_lanes(array: Floats) -> Any:
    """In SIMD code, view the last axis of `array` as the lanes of one element."""
    return array


def copy_into(destination: NDArray[Any], source: NDArray[Any]) -> None:
    """Copy between contiguous arrays of one shape."""
    destination[...] = source


def get_max_norm(table: Floats) -> float:
    """Return the largest absolute value in `table`. NaN counts as infinity."""
    norm = float(np.abs(table).max())
    return norm if norm == norm else np.inf


@dataclass(frozen=True)
class ArgumentReplacer:
    """Replaces entries of an argument tuple, since compiled code cannot pass `**keywords`."""

    indices: tuple[int | None, ...]
    """The index in the tuple for each new value, or None to ignore that value."""

    def __call__(
        self, arguments: tuple[Any, ...], values: Floats | tuple[Any, ...]
    ) -> tuple[Any, ...]:
        result = list(arguments)
        new_values = values if isinstance(values, tuple) else values.tolist()
        for index, value in zip(self.indices, new_values, strict=True):
            if index is not None:
                result[index] = value
        return tuple(result)


def encode_strings(value: Any) -> Any:
    """Replace each string, also inside tuples, by the integer that compiled code compares."""
    if type(value) is str:
        return _hash_string(value)
    if type(value) is tuple:
        return tuple(map(encode_strings, value))
    if isinstance(value, tuple):
        return type(value)(*map(encode_strings, value))
    return value


@functools.cache
def _hash_string(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:7]) if text else 0
