"""The prediction experiment: score a rule by its RMS error after each episode."""

import functools
import math
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tdlib._jit.dispatcher import estimate_work
from tdlib._jit.primitives import LANE_COUNT
from tdlib.arrays import Floats, Ints
from tdlib.declarations import Rule, get_name
from tdlib.hyperparameters import NOTATION_VALIDATORS, Hyperparameters, PerState, Schedule
from tdlib.sweeps.experiment import DIVERGENCE_FACTOR, OPTIONS, Measure, Scores, Task
from tdlib.sweeps.grid import ParameterGrid
from tdlib.sweeps.learners import CompiledLearner, Learner, PythonLearner
from tdlib.sweeps.prediction_problem import PredictionProblem, list_table_names
from tdlib.sweeps.progress import Progress
from tdlib.training.binding import (
    BoundRule,
    bind_rule,
    is_one_step,
    require_prediction_declaration,
)
from tdlib.training.builtin import Variant, find_builtin
from tdlib.training.compiling import describe_call
from tdlib.worlds.base import World
from tdlib.worlds.sampling import Batch, estimate_episode_length

_MAX_CONFIGURATIONS_PER_TASK = 512
_CACHED_ENTRY_COUNT = 160_000
"""The tables of one task hold about this many entries, to fit a core's cache."""


class PredictionExperiment:
    measure_names: tuple[str, ...] = ("RMS error",)
    is_compilable = True

    def __init__(
        self,
        rule: Rule,
        world: World,
        hyperparameters: Hyperparameters,
        episode_count: int,
        max_steps: int,
        values: ArrayLike | None,
    ) -> None:
        if is_one_step(rule, hyperparameters):
            raise TypeError(
                f"{get_name(rule)} is a control rule, so it needs a world with actions (an MRP "
                f"has none), and cannot take behaviour="
            )
        builtin = find_builtin(rule)
        validators = builtin.validators if builtin else NOTATION_VALIDATORS
        tables = {name: hyperparameters[name] for name in list_table_names(hyperparameters)}
        self.grid = ParameterGrid(hyperparameters, validators, episode_count, tables)
        has_per_state = PerState in map(type, self.grid.list_all_values())
        variant = Variant(tables.get("features") is not None, has_per_state)
        self.rule = bind_rule(rule, hyperparameters, variant, OPTIONS)
        require_prediction_declaration(self.rule)
        if "gamma" not in self.rule.defaults | hyperparameters or (builtin and not builtin.is_rule):
            raise TypeError("the rule must learn, and take gamma, which also sets the true values")
        if "features" not in tables and self.rule.defaults.get("features") is not None:
            raise TypeError(
                f"the parameter 'features' of {self.rule.name} clashes with tdlib's own features=: "
                f"pass the array to td.sweep if the table holds weights, or rename the parameter"
            )
        self.problem = PredictionProblem(
            self.rule, world, self.grid, tables, episode_count, max_steps, values
        )

    @functools.cached_property
    def _float_names(self) -> list[str]:
        """The hyperparameters that may differ within a `CompiledLearner`."""
        names = []
        for name in self.rule.parameter_names:
            types = set(map(type, self.grid.get_values(name, self.rule.defaults.get(name))))
            is_array = self.rule.takes_array(name) or name in self.rule.declaration.parameter_names
            are_floats = types <= {float, int, Schedule} and types != {int}
            if are_floats and name != "gamma" and not is_array:
                names.append(name)
        return names

    @functools.cached_property
    def _group_keys(self) -> Ints:
        """For each configuration, a key that is equal for those that can share a learner."""
        indices = np.arange(self.grid.size)
        if self.rule.declaration.parameter_names:
            return indices
        keys = np.zeros_like(indices)
        for name, values in self.grid.axes.items():
            if name not in self._float_names:
                keys = keys * len(values) + self.grid.get_positions(name, indices)
        return keys

    def estimate_episode_work(self) -> float:
        problem = self.problem
        step_count = estimate_episode_length(problem.world, problem.policy, problem.max_steps)
        entry_count = problem.count_entries(self.rule, step_count)
        size = len(problem.initial_table)
        return estimate_work(2 * step_count + size / 2, entry_count or step_count * size)

    def should_compile(self, work: float) -> bool:
        learner = CompiledLearner(self.rule, self.problem, np.array([0]), self._float_names)
        dispatcher = learner.get_dispatcher(simd=not self.rule.declaration.parameter_names)
        if dispatcher.should_compile(work):
            return True
        dispatcher.interpreted_work += work
        return False

    def describe_call(self, index: int) -> Hashable:
        problem = self.problem
        values = problem.get_configuration(index)
        key = describe_call(
            problem.world, problem.initial_table, problem.episode_count, problem.max_steps, values
        )
        return key, tuple(self._float_names)

    def partition_grid(self, minimum_count: int) -> list[Ints]:
        entry_count = len(self.problem.initial_table) + self.problem.state_template.size
        part_size = min(
            _MAX_CONFIGURATIONS_PER_TASK,
            math.ceil(_CACHED_ENTRY_COUNT / entry_count),
            math.ceil(self.grid.size / minimum_count),
        )
        if not self.rule.declaration.parameter_names:
            part_size = LANE_COUNT * math.ceil(part_size / LANE_COUNT)
        order = np.argsort(self._group_keys, kind="stable")
        return [order[first : first + part_size] for first in range(0, len(order), part_size)]

    def run_task(
        self, rule: BoundRule, task: Task, measure: Measure | None, progress: Progress
    ) -> Scores:
        episode_count = self.problem.episode_count
        shape = (2 if measure else 1, task.run_count * episode_count, len(task.configurations))
        scores: Floats = np.empty(shape)
        run = self._run_compiled if rule.is_compiled else self._run_in_python
        run(rule, task, measure, progress, scores)
        scores = scores.reshape(len(scores), task.run_count, episode_count, -1)
        errors = scores[0]
        errors /= np.count_nonzero(self.problem.mrp.active)
        np.sqrt(errors, out=errors)
        limits = DIVERGENCE_FACTOR * self.problem.get_scales(task.configurations)
        diverged = ~(errors.max(axis=1) <= limits)
        if diverged.any():  # A run that overflows is over.
            scores[:, np.logical_or.accumulate(~np.isfinite(errors), axis=1)] = np.inf
        return Scores(task.configurations, scores.swapaxes(0, 1), diverged)

    def _sample_batches(
        self, rule: BoundRule, task: Task, learners: Sequence[Learner]
    ) -> Iterator[tuple[int, Batch]]:
        """Yield each batch, with the number of the task's episodes that precede it."""
        # A rule's own generator is seeded with each stream, so a batch must not span two.
        groups = [[stream] for stream in task.streams] if rule.declaration.rng else [task.streams]
        offset = 0
        for streams in groups:
            for learner in learners:
                if learner.rng:
                    streams[0].seed_rule(learner.rng)
            for batch in self.problem.sample_batches(rule, streams):
                yield offset, batch
                offset += len(batch.terminated)

    def _run_in_python(
        self,
        rule: BoundRule,
        task: Task,
        measure: Measure | None,
        progress: Progress,
        scores: Floats,
    ) -> None:
        problem = self.problem
        learners = [PythonLearner(rule, problem, index) for index in task.configurations[:, None]]
        for offset, batch in self._sample_batches(rule, task, learners):
            for row, ep in enumerate(batch.episodes(problem.is_off_policy), offset):
                for column, learner in enumerate(learners):
                    error = learner.learn_episode(ep, row % problem.episode_count)
                    scores[0, row, column] = error
                    if measure and math.isfinite(error):
                        scores[1, row, column] = measure(learner.table.copy())
                    progress.advance(1)

    def _run_compiled(
        self,
        rule: BoundRule,
        task: Task,
        measure: Measure | None,
        progress: Progress,
        scores: Floats,
    ) -> None:
        keys = self._group_keys[task.configurations]
        bounds = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
        groups = list(map(slice, bounds, bounds[1:]))
        learners = [
            CompiledLearner(rule, self.problem, task.configurations[group], self._float_names)
            for group in groups
        ]
        for learner in learners:
            learner.prepare(scores.shape[1])
        for offset, batch in self._sample_batches(rule, task, learners):
            rows = slice(offset, offset + len(batch.terminated))
            for group, learner in zip(groups, learners, strict=True):
                if measure:
                    scores[1, rows, group] = learner.learn_and_measure(batch, offset, measure)
                else:
                    learner.learn_batch(batch, offset)
                progress.advance(len(batch.terminated) * len(learner.indices))
        for group, learner in zip(groups, learners, strict=True):
            scores[0, :, group] = learner.squared_errors
