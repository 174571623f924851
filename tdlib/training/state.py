"""The arrays that a rule declares, packed so that one copy resets all of them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdlib import checks
from tdlib.arrays import Floats, Ints
from tdlib.declarations import Declaration, Initializer

MAX_STATE_SIZE = 10_000_000
"""The maximum number of entries in a rule's `run_state`, and in its `episode_state`."""

NamedArrays = dict[str, NDArray[Any]]


class StateBuffers(NamedTuple):
    """The memory behind a rule's arrays, and its contents at the start of a run or an episode."""

    run: Ints
    initial_run: Ints
    episode: Ints
    initial_episode: Ints


class RuleState(NamedTuple):
    buffers: StateBuffers
    arrays: NamedArrays
    """Views of the buffers, by parameter name."""


class StateTemplate:
    """The values of a rule's declared arrays at the start of a run, and of an episode."""

    def __init__(self, run_arrays: NamedArrays, episode_arrays: NamedArrays) -> None:
        self._run_arrays = run_arrays
        self.episode_arrays = episode_arrays
        self._initial_run = _pack(self._run_arrays)
        self._initial_episode = _pack(self.episode_arrays)
        self.size = len(self._initial_run) + len(self._initial_episode)

    @classmethod
    def from_declaration(cls, declaration: Declaration, table: Floats) -> "StateTemplate":
        """Call each initializer on the initial table."""
        run_arrays = _initialize(declaration.run_state, table)
        return cls(run_arrays, _initialize(declaration.episode_state, table))

    def allocate(self) -> RuleState:
        """Return new arrays that hold the initial values."""
        run = self._initial_run.copy()
        episode = self._initial_episode.copy()
        return RuleState(
            StateBuffers(run, self._initial_run, episode, self._initial_episode),
            _make_views(run, self._run_arrays) | _make_views(episode, self.episode_arrays),
        )


def _initialize(initializers: Mapping[str, Initializer], table: Floats) -> NamedArrays:
    arrays = {}
    for name, initializer in initializers.items():
        try:
            value = initializer(table.copy())
        except TypeError as error:
            raise TypeError(
                f"the initializer of {name} must take the initial table, as np.zeros_like and "
                f"lambda table: np.zeros(1) do; it raised {error!r}"
            ) from error
        array = np.asarray(value)
        if array.dtype.kind not in "fiub" or array.ndim == 0:
            raise TypeError(
                f"the initializer of {name} must return an array of numbers, which the rule can "
                f"change in place, such as np.zeros(1) for one number; got {checks.shown(value)}"
            )
        arrays[name] = array
    return arrays


def _pack(arrays: NamedArrays) -> Ints:
    size = sum(array.size for array in arrays.values())
    checks.within(f"the size of {', '.join(arrays)}", size, MAX_STATE_SIZE)
    buffer = np.zeros(size, np.int64)
    for name, view in _make_views(buffer, arrays).items():
        view[...] = arrays[name]
    return buffer


def _make_views(buffer: Ints, arrays: NamedArrays) -> NamedArrays:
    """Give each entry 8 bytes of `buffer`, which is enough for any dtype and keeps it aligned."""
    views = {}
    offset = 0
    for name, array in arrays.items():
        views[name] = np.ndarray(array.shape, array.dtype, buffer[offset : offset + array.size])
        offset += array.size
    return views
