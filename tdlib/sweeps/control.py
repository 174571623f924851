"""The control experiment: score an agent by the steps and the return of each episode."""

import math
from collections.abc import Hashable

import numpy as np
from numpy.typing import ArrayLike

from tdlib.arrays import Floats, Ints
from tdlib.declarations import Rule
from tdlib.hyperparameters import Hyperparameters
from tdlib.sweeps.experiment import DIVERGENCE_FACTOR, OPTIONS, Measure, Scores, Task
from tdlib.sweeps.grid import ParameterGrid
from tdlib.sweeps.progress import Progress
from tdlib.training.agent import (
    Agent,
    ControlProblem,
    bind_control_rule,
    get_control_validators,
    refuse_per_state,
    split_epsilon,
    validate_initial_q,
)
from tdlib.training.agent_loop import ABSOLUTE_RETURN, MAX_NORM, RETURN, STEPS, TRUNCATED
from tdlib.training.binding import BoundRule
from tdlib.training.compiling import describe_call
from tdlib.training.state import StateTemplate
from tdlib.worlds.base import World

_MAX_CONFIGURATIONS_PER_TASK = 16


class ControlExperiment:
    measure_names: tuple[str, ...] = (
        "steps per episode",
        "return per episode",
        "share of episodes cut short",
    )

    def __init__(
        self,
        rule: Rule,
        world: World,
        hyperparameters: Hyperparameters,
        episode_count: int,
        max_steps: int,
        q: ArrayLike | None,
    ) -> None:
        self.rule = bind_control_rule(rule, world, hyperparameters, OPTIONS)
        self.grid = ParameterGrid(hyperparameters, get_control_validators(self.rule), episode_count)
        refuse_per_state(self.grid.list_all_values())
        initial_q = validate_initial_q(world, q)
        template = StateTemplate.from_declaration(self.rule.declaration, initial_q)
        self.problem = ControlProblem(world, initial_q, template, episode_count, max_steps)
        self.is_compilable = self.problem.is_compilable
        values = self.rule.complete(split_epsilon(self.grid.get_configuration(0))[1])
        self.problem.require_bounded_work(self.rule, values | {"n": max(self.grid.get_values("n"))})

    def estimate_episode_work(self) -> float:
        """Assume a step for each table entry. An `Agent` compiles later if that is too few."""
        return self.problem.estimate_work(min(self.problem.max_steps, self.problem.initial_q.size))

    def should_compile(self, work: float) -> bool:
        configuration = self.grid.get_configuration(0)
        agent = Agent(self.rule, self.problem, configuration, np.random.default_rng(0), run_count=0)
        return agent.dispatcher is not None and agent.dispatcher.should_compile(work)

    def describe_call(self, index: int) -> Hashable:
        problem = self.problem
        values = self.grid.get_configuration(index)
        return describe_call(
            problem.world, problem.initial_q, problem.episode_count, problem.max_steps, values
        )

    def partition_grid(self, minimum_count: int) -> list[Ints]:
        size = self.grid.size
        part_count = max(minimum_count, math.ceil(size / _MAX_CONFIGURATIONS_PER_TASK))
        return np.array_split(np.arange(size), min(size, part_count))

    def run_task(
        self, rule: BoundRule, task: Task, measure: Measure | None, progress: Progress
    ) -> Scores:
        rng = np.random.default_rng(0)
        results = [
            self._run_configuration(rule, index, task, rng, measure, progress)
            for index in task.configurations.tolist()
        ]
        scores = np.stack([result[0] for result in results], axis=1)
        measured = np.stack([result[1] for result in results], axis=1)
        # Values that have not diverged cannot far exceed their initial size plus all reward seen.
        scale = abs(self.problem.initial_q).max() + scores[..., ABSOLUTE_RETURN].cumsum(axis=-1)
        has_overflowed = scores[..., MAX_NORM] == np.inf
        diverged = has_overflowed | (scores[..., MAX_NORM] > DIVERGENCE_FACTOR * scale)
        scores[has_overflowed] = np.inf
        scores[has_overflowed, RETURN] = -np.inf
        curves = [scores[..., column] for column in (STEPS, RETURN, TRUNCATED)]
        if measure:
            curves.append(measured)
        return Scores(
            task.configurations,
            np.stack(curves, axis=1).transpose(0, 1, 3, 2),
            diverged.any(axis=-1),
        )

    def _run_configuration(
        self,
        rule: BoundRule,
        configuration_index: int,
        task: Task,
        rng: np.random.Generator,
        measure: Measure | None,
        progress: Progress,
    ) -> tuple[Floats, Floats]:
        """Return the agent's scores, and the user's measure after each episode."""
        configuration = self.grid.get_configuration(configuration_index)
        agent = Agent(rule, self.problem, configuration, rng, task.run_count)
        measured = np.full(agent.scores.shape[:2], np.inf)
        max_norms = agent.scores[..., MAX_NORM]
        index = 0
        for stream in task.streams:
            stream.seed_world(rng)
            stop = index + stream.run_count * self.problem.episode_count
            while index < stop:
                next_index = agent.advance(index, index + 1 if measure else stop)
                if measure and max_norms.flat[index] < np.inf:
                    measured.flat[index] = measure(agent.q.copy())
                progress.advance(next_index - index)
                index = next_index
        return agent.scores, measured
