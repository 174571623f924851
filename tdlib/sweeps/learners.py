"""Learn from batches of episodes: one configuration in Python, or a group of them compiled."""

import math
from typing import Any

import numpy as np

from tdlib._jit.dispatcher import Dispatcher, describe_types, get_dispatcher
from tdlib._jit.errors import JitError
from tdlib._jit.primitives import LANE_COUNT, ArgumentReplacer, as_lanes, copy_into, encode_strings
from tdlib.arrays import Floats, Ints
from tdlib.declarations import Rule
from tdlib.episodes import Episode, episode_of
from tdlib.hyperparameters import Schedule, tabulate_by_episode
from tdlib.sweeps.experiment import Measure
from tdlib.sweeps.prediction_problem import PredictionProblem, sum_squared_errors
from tdlib.training.binding import BoundRule
from tdlib.training.state import StateBuffers
from tdlib.worlds.sampling import Batch

_MAX_HISTORY_SIZE = 500_000
"""The number of table entries that one compiled call saves for a user's measure."""
_NO_INTS = np.zeros(0, np.int64)
_EMPTY_BATCH = Batch(_NO_INTS, _NO_INTS, np.zeros(0), _NO_INTS, np.zeros(0, np.bool_))


class Learner:
    """The arguments and state of the configurations `indices`, which share all but some floats."""

    def __init__(self, rule: BoundRule, problem: PredictionProblem, indices: Ints) -> None:
        self.rule = rule
        self.problem = problem
        self.indices = indices
        self.configuration = problem.get_configuration(int(indices[0]))
        self.reference = problem.get_reference(int(indices[0]))
        self.state = problem.state_template.allocate()
        self.rng = np.random.default_rng(0) if rule.declaration.rng else None
        supplied = {**self.state.arrays, rule.declaration.rng or "": self.rng}
        values = rule.complete(self.configuration)
        self.arguments = rule.make_arguments(values, problem.mrp.n_states, supplied)


class PythonLearner(Learner):
    """One configuration, which learns one episode at a time."""

    def __init__(self, rule: BoundRule, problem: PredictionProblem, indices: Ints) -> None:
        super().__init__(rule, problem, indices)
        schedules = {k: v for k, v in self.configuration.items() if isinstance(v, Schedule)}
        self._insert_rates = rule.make_replacer(schedules) if schedules else None
        self._rates = tabulate_by_episode(list(schedules.values()))

    def learn_episode(self, ep: Episode, episode: int) -> float:
        """Learn from episode number `episode` of a run, and return the sum of squared errors."""
        buffers = self.state.buffers
        if episode == 0:
            self.table = self.problem.initial_table.copy()
            self._function = self.rule.copy_for_run().make_python_function(self.table.shape)
            self._squared_error = 0.0
            buffers.run[:] = buffers.initial_run
        if math.isfinite(self._squared_error):  # A run that overflows is over.
            buffers.episode[:] = buffers.initial_episode
            arguments = self.arguments
            if self._insert_rates:
                arguments = self._insert_rates(arguments, self._rates[episode])
            self.table = self._function(ep, self.table, *arguments)
            self._squared_error = sum_squared_errors(self.table, *self.reference)
        return self._squared_error


def _slice_actions(batch: Batch, index: int) -> Any:
    return batch.actions[batch.bounds[index] : batch.bounds[index + 1] - batch.terminated[index]]


def _omit_actions(batch: Batch, index: int) -> None:
    return None


def _copy_table(table: Floats) -> Floats:
    return table.copy()


def _share_table(table: Floats) -> Floats:
    return table


# fmt: off
def _make_batch_loop(
    function: Rule, insert_floats: ArgumentReplacer, has_actions: bool, is_builtin: bool
) -> Rule:
    get_actions = _slice_actions if has_actions else _omit_actions
    prepare_table = _share_table if is_builtin else _copy_table

    def learn_batch(
        batch: Batch, first: int, stop: int, offset: int, episode_count: int,
        initial_table: Floats, reference: Any, state: StateBuffers, floats: Floats, tables: Floats,
        squared_errors: Floats, history: Floats, arguments: Any,
    ) -> None:
        """Apply episodes `first` to `stop` of the batch, which has `offset` episodes before it."""
        states, _, rewards, bounds, terminated = batch
        features, true_values, is_active = reference
        run_state, initial_run_state, episode_state, initial_episode_state = state
        block_floats = as_lanes(floats)
        block_tables = as_lanes(tables)
        block_errors = as_lanes(squared_errors)
        block_history = as_lanes(history)
        for index in range(first, stop):
            start = bounds[index]
            end = bounds[index + 1]
            actions = get_actions(batch, index)
            ep = episode_of(states[start:end], rewards[start : end - 1], terminated[index], actions)
            episode = (offset + index) % episode_count
            episode_floats = block_floats[episode % len(floats)]
            if episode == 0:
                copy_into(run_state, initial_run_state)
            copy_into(episode_state, initial_episode_state)
            for block in range(len(tables)):
                table = block_tables[block]
                if episode == 0:
                    copy_into(table, initial_table)
                block_arguments = insert_floats(arguments, episode_floats[block])
                new_table = function(ep, prepare_table(table), *block_arguments)
                assert new_table.shape == table.shape
                copy_into(table, new_table)
                error = sum_squared_errors(table, features, true_values, is_active)
                block_errors[offset + index, block] = error
                if len(history):
                    copy_into(block_history[index - first, block], table)

    return learn_batch
# fmt: on


class CompiledLearner(Learner):
    """Configurations in blocks, which are vectors of `LANE_COUNT` where the rule allows it.

    A rule that declares state or an rng has one configuration for each learner.
    """

    def __init__(
        self, rule: BoundRule, problem: PredictionProblem, indices: Ints, float_names: list[str]
    ) -> None:
        super().__init__(rule, problem, indices)
        self._float_names = float_names
        self._encoded_arguments = encode_strings(self.arguments)

    def get_dispatcher(self, simd: bool) -> Dispatcher:
        return get_dispatcher(
            _make_batch_loop,
            self.rule.function,
            self.rule.make_replacer(self._float_names),
            self.problem.is_off_policy,
            self.rule.builtin is not None,
            variant=describe_types((*self.arguments, self.problem.features)),
            simd=simd,
        )

    def prepare(self, episode_count: int) -> None:
        """Compile the rule if necessary, and allocate the scores of `episode_count` episodes."""
        if not self.rule.declaration.parameter_names:
            try:
                return self._prepare(episode_count, simd=True)
            except JitError:
                pass  # The rule does more with its values than arithmetic.
        return self._prepare(episode_count, simd=False)

    def _prepare(self, episode_count: int, simd: bool) -> None:
        grid = self.problem.grid
        lanes = (LANE_COUNT,) if simd else ()
        block_count = math.ceil(len(self.indices) / math.prod(lanes))
        # The last block is padded with repeats of a configuration, whose scores are discarded.
        slots = np.arange(block_count * math.prod(lanes)).reshape(block_count, *lanes)
        padded = self.indices.take(slots, mode="clip")
        columns = [
            tabulate_by_episode(grid.get_values(name, self.rule.defaults.get(name)))
            for name in self._float_names
        ]
        row_count = max(map(len, columns), default=1)
        self._floats = np.empty((row_count, block_count, len(columns), *lanes))
        for column, name in enumerate(self._float_names):
            self._floats[:, :, column] = columns[column][:, grid.get_positions(name, padded)]
        self._tables = np.empty((block_count, len(self.problem.initial_table), *lanes))
        self._errors = np.empty((episode_count, block_count, *lanes))
        self._no_history = np.empty((0, *self._tables.shape))
        self._loop = self.get_dispatcher(simd).compiled
        self.squared_errors = self._errors.reshape(episode_count, -1)[:, : len(self.indices)]
        if self._loop.entry_point is None:
            self._call_loop(_EMPTY_BATCH, 0, 0, 0, self._no_history)

    def learn_batch(self, batch: Batch, offset: int) -> None:
        """Fill the rows of `squared_errors` from `offset` on."""
        self._call_loop(batch, 0, len(batch.terminated), offset, self._no_history)

    def learn_and_measure(self, batch: Batch, offset: int, measure: Measure) -> Floats:
        """Do the same, and return `measure` of each table: shape (episodes, configurations)."""
        episode_count = len(batch.terminated)
        measured = np.full((episode_count, len(self.indices)), np.inf)
        chunk_size = max(1, _MAX_HISTORY_SIZE // self._tables.size)
        for first in range(0, episode_count, chunk_size):
            stop = min(first + chunk_size, episode_count)
            history = np.empty((stop - first, *self._tables.shape))
            self._call_loop(batch, first, stop, offset, history)
            history = history.reshape(*history.shape[:3], -1)
            is_finite = np.isfinite(self.squared_errors[offset + first : offset + stop])
            episodes, slots = np.nonzero(is_finite)
            blocks, lanes = np.divmod(slots, history.shape[-1])
            tables = history[episodes, blocks, :, lanes]
            measured[first:stop][is_finite] = np.fromiter(map(measure, tables), float, len(tables))
        return measured

    def _call_loop(self, batch: Batch, first: int, stop: int, offset: int, history: Floats) -> None:
        problem = self.problem
        self._loop(
            batch, first, stop, offset, problem.episode_count, problem.initial_table,
            self.reference, self.state.buffers, self._floats, self._tables, self._errors, history,
            self._encoded_arguments,
        )  # fmt: skip
