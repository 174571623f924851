"""Seeded rollouts, and the comparison of a function's results with GAE."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tdlib.arrays import Bools, Floats
from tdlib.exercises.any_gae import bugs
from tdlib.exercises.any_gae.layouts import Layout, Rollout
from tdlib.exercises.any_gae.readings import MASKED, WHOLE_EPISODES, Alignment
from tdlib.exercises.checking.running import Outcome, StillRunning, expand_iterables, run
from tdlib.exercises.checking.values import as_numbers


class Configuration(NamedTuple):
    steps: int
    gamma: float
    lam: float
    seed: int = 0


_SIZES = [(4, 0.9, 0.5)] * 12 + [(16, 0.6, 0.8), (16, 0.99, 0.95)] * 3
USUAL = [Configuration(*size, seed) for seed, size in enumerate(_SIZES)]
LONG = Configuration(2048, 0.9, 0.5)
EXTREME = [Configuration(16, 0.9, 0.0), Configuration(16, 1.0, 1.0), LONG]


class Trial(NamedTuple):
    """One call. `results` have shape (time, environment); there are none if it gave no such thing.

    `is_dummy` marks the rows that lead from one episode to the next, whose results do not count.
    """

    rollout: Rollout
    outcome: Outcome
    results: list[Floats]
    is_dummy: Bools

    def compare_result(self, result: Floats, expected: Floats) -> Bools:
        """Whether each entry of `result` is within tolerance of `expected`."""
        return np.asarray(self.is_dummy | (abs(result - expected) <= 1e-3 + 1e-4 * abs(expected)))

    def classify_results(self, *edits: bugs.Edit) -> list[str]:
        """What each result is, for GAE with these bugs. Empty for one that is nothing known."""
        forms = bugs.compute_results(self.rollout, *edits)
        if any(abs(result.mean()) < 1e-4 for result in self.results):
            A = forms[0][1]
            forms += [("normalised advantages", (A - A.mean()) / A.std(ddof=d)) for d in (0, 1)]
        return [
            next((label for label, x in forms if self.compare_result(result, x).all()), "")
            for result in self.results
        ]


class Experiment:
    """The trials of one function in one layout. Each is run when it is first needed."""

    def __init__(self, function: Any, layout: Layout) -> None:
        self.function = function
        self.layout = layout
        self.trials: dict[Configuration, Trial] = {}

    def get_trial(self, configuration: Configuration) -> Trial:
        """Call the function on the rollout of `configuration`."""
        if configuration not in self.trials:
            rollout = _create_rollout(self.layout, configuration)
            self.trials[configuration] = self._run_trial(rollout)
        return self.trials[configuration]

    def matches_model(self, *edits: bugs.Edit) -> bool:
        """Whether every usual trial gives the results of GAE with these bugs."""
        labels = self.get_labels(*edits)
        if not labels or not all(labels):
            return False
        return all(self.get_trial(c).classify_results(*edits) == labels for c in USUAL)

    def get_labels(self, *edits: bugs.Edit) -> list[str]:
        """Classify the results of a trial that is long enough to tell the known forms apart."""
        trial = self.get_trial(USUAL[-1])
        return trial.classify_results(*edits) if trial.results else []

    def was_stopped(self) -> bool:
        """Whether a call so far has passed a limit on lines or memory."""
        return any(isinstance(trial.outcome.error, StillRunning) for trial in self.trials.values())

    def ignores_time_limits(self) -> bool:
        """Whether the results are the same with and without the time limits of each rollout."""
        if not self.layout.reading.has_time_limit_flag:
            return False
        reading = replace(self.layout.reading, forces_time_limits=True)
        for configuration in USUAL:
            rollout = _create_rollout(self.layout._replace(reading=reading), configuration)
            cleared = rollout | {"truncated": np.zeros_like(rollout["truncated"])}
            results = self._run_trial(rollout).results
            if not results or not np.array_equal(results, self._run_trial(cleared).results):
                return False
        return True

    def _run_trial(self, rollout: Rollout) -> Trial:
        def call() -> list[Floats | None]:
            return [_as_array(x) for x in self.layout.call_function(self.function, rollout)]

        outcome = run(call)
        steps = len(rollout["rewards"])
        values = outcome.value if isinstance(outcome.value, list) else []
        arrays = [_to_time_major(value, self.layout, steps) for value in values]
        results = [array for array in arrays if array is not None]
        is_dummy = np.zeros(rollout["rewards"].shape, bool)
        if self.layout.reading.alignment is Alignment.ARRIVAL:
            ended = rollout["terminated"] | rollout["truncated"]
            is_dummy = np.concatenate([rollout["before"], ended[:-1]])
        return Trial(rollout, outcome, results if len(results) == len(arrays) else [], is_dummy)


def _create_rollout(layout: Layout, configuration: Configuration) -> Rollout:
    reading = layout.reading
    rng = np.random.default_rng(configuration.seed)
    shape = configuration.steps, layout.environment_count
    rewards, values, next_values = rng.integers(-18, 19, (3, *shape)) / 2
    probability = 0.3 if configuration.steps < 100 else 0.0005
    terminated, truncated = rng.random((2, *shape)) < probability
    if not reading.has_inner_endings:
        terminated[:-1] = False
    if WHOLE_EPISODES in reading.assumptions:
        terminated[-1] = True
    elif not reading.has_last_flag:
        terminated[-1] = False
    if not reading.has_time_limits:
        truncated[:] = False
    if reading.has_exclusive_flags:
        truncated &= ~terminated
    # The state that ends an episode has no row in `values`. Only `next_values` can give its value.
    is_reset = (terminated | truncated)[:-1] & reading.has_time_limits
    is_reset &= reading.has_role("next_values")
    next_values[:-1] = np.where(is_reset, next_values[:-1], values[1:])
    if MASKED in reading.assumptions:
        first_row = 0 if reading.has_role("next_values") else -1
        next_values[first_row:] *= ~terminated[first_row:]
    return {
        "rewards": rewards,
        "values": values,
        "next_values": next_values,
        "terminated": terminated,
        "truncated": truncated,
        "gamma": configuration.gamma,
        "lam": configuration.lam,
        "before": rng.random((1, shape[1])) < 0.5,
    }


def _as_array(result: Any) -> Floats | None:
    if isinstance(result, np.ndarray):
        return as_numbers(result)
    return as_numbers(result.tolist() if hasattr(result, "tolist") else expand_iterables(result))


def _to_time_major(result: Floats | None, layout: Layout, steps: int) -> Floats | None:
    """Reshape `result` to (time, environment), without any row for the state after the rollout."""
    count = layout.environment_count
    for row_count in (steps, steps + 1):
        shape = (count, row_count) if layout.time_axis else (row_count, count)
        if result is not None and result.squeeze().shape in (shape, (count * row_count,)):
            return np.moveaxis(result.reshape(shape), layout.time_axis, 0)[:steps]
    return None
