"""What a sweep needs from an experiment, and the tasks that it divides one into."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

import numpy as np

from tdlib.arrays import Bools, Floats, Ints
from tdlib.sweeps.grid import ParameterGrid
from tdlib.sweeps.progress import Progress
from tdlib.training.binding import BoundRule

Measure = Callable[[Floats], float]

OPTIONS = (
    *("runs", "episodes", "seed", "values", "q", "max_steps"),
    *("threads", "progress", "measure", "keep_runs"),
)
"""The keywords of `td.sweep`."""
DIVERGENCE_FACTOR = 100.0
"""A run has diverged once its values exceed the problem's scale by this factor."""


class Stream(NamedTuple):
    """Consecutive runs that draw from one random stream."""

    number: int
    seed: int
    run_count: int

    def seed_world(self, rng: np.random.Generator) -> None:
        """Set `rng` to the start of the stream."""
        rng.bit_generator.state = _get_initial_state(self.number, self.seed, ())

    def seed_rule(self, rng: np.random.Generator) -> None:
        """Set `rng` to the start of an independent stream, for a prediction rule's own use."""
        rng.bit_generator.state = _get_initial_state(self.number, self.seed, (0,))


@functools.lru_cache(maxsize=1024)
def _get_initial_state(number: int, seed: int, spawn_key: tuple[int, ...]) -> Any:
    return np.random.PCG64(np.random.SeedSequence([number, seed], spawn_key=spawn_key)).state


class Task(NamedTuple):
    """Some runs of some configurations."""

    configurations: Ints
    streams: list[Stream]

    @property
    def run_count(self) -> int:
        return sum(stream.run_count for stream in self.streams)


class Scores(NamedTuple):
    """The outcome of a task."""

    configurations: Ints
    curves: Floats
    """Shape (runs, measures, episodes, configurations). The user's measure, if any, is last."""
    diverged: Bools
    """Shape (runs, configurations)."""


class Experiment(Protocol):
    rule: BoundRule
    grid: ParameterGrid
    measure_names: tuple[str, ...]
    is_compilable: bool
    """Whether the world's steps can be compiled too, so that threads run in parallel."""

    def estimate_episode_work(self) -> float:
        """Return the work of one episode of one configuration, as `estimate_work` counts it."""

    def should_compile(self, work: float) -> bool:
        """Return whether tdlib's own rule should be compiled for this much work."""

    def describe_call(self, index: int) -> Hashable:
        """Return the key under which a configuration is compared with Python."""

    def partition_grid(self, minimum_count: int) -> list[Ints]:
        """Divide the configurations into parts that fit a core's cache."""

    def run_task(
        self, rule: BoundRule, task: Task, measure: Measure | None, progress: Progress
    ) -> Scores:
        """Run the task with `rule`, which may be compiled."""
