"""What every run of a prediction sweep shares: the episodes' source and the true values."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib.arrays import Bools, Floats, Ints
from tdlib.exact import target_moments
from tdlib.hyperparameters import Hyperparameters, PerState, validate_policies
from tdlib.sweeps.experiment import Stream
from tdlib.sweeps.grid import ParameterGrid
from tdlib.training.binding import BoundRule
from tdlib.training.direct_calls import validate_weights
from tdlib.training.state import StateTemplate
from tdlib.worlds.base import World
from tdlib.worlds.markov import MDP, MRP
from tdlib.worlds.sampling import NO_POLICY, Batch, added_up, sample_batches


def sum_squared_errors(
    table: Floats, features: Floats | None, true_values: Floats, is_active: Bools
) -> float:
    """Return the sum over non-terminal states of (estimate - true value)²."""
    estimates = table if features is None else features @ table
    total = 0.0
    for state in range(len(true_values)):
        if is_active[state]:
            error = estimates[state] - true_values[state]
            total += error * error
    return total


@functools.lru_cache(maxsize=16)
def _solve(mrp: MRP, gamma: float | PerState) -> tuple[Floats, float]:
    """Return the true values, and the largest magnitude of a reward or of a typical return."""
    if isinstance(gamma, PerState):
        mrp = mrp.stopping(gamma)
        gamma = 1
    returns = target_moments(mrp, np.zeros(mrp.n_states), gamma=gamma, lam=1)
    typical = abs(returns.mean) + np.sqrt(returns.variance)
    return returns.mean, max(typical.max(), abs(mrp.outcomes.reward).max())


def list_table_names(hyperparameters: Hyperparameters) -> list[str]:
    """Return the keywords that describe the problem with a row for each state."""
    names = ["features", "behaviour", "target"] if "behaviour" in hyperparameters else ["features"]
    return [name for name in names if name in hyperparameters]


def _validate_off_policy(world: World, tables: Hyperparameters) -> dict[str, Floats]:
    if not isinstance(world, MDP) or "target" not in tables:
        raise TypeError(
            "behaviour= selects off-policy prediction, so the world must be a td.MDP, and target "
            "must be given too. If it is a setting of your own rule, rename it"
        )
    target = world.policy_table("target", tables["target"])
    behaviour = world.policy_table("behaviour", tables["behaviour"])
    return validate_policies(target, behaviour, world.n_states)


class PredictionProblem:
    """The validated world, initial table and true values.

    `tables` holds the features and the two policies, where they are given.
    """

    def __init__(
        self,
        rule: BoundRule,
        world: Any,
        grid: ParameterGrid,
        tables: Hyperparameters,
        episode_count: int,
        max_steps: int,
        values: ArrayLike | None,
    ) -> None:
        self.world = world
        self.grid = grid
        self.episode_count = episode_count
        self.max_steps = max_steps
        self.tables = dict(tables)
        self.is_off_policy = "behaviour" in tables
        self.policy = NO_POLICY
        self.mrp: MRP = world
        if self.is_off_policy:
            self.tables |= _validate_off_policy(world, tables)
            self.policy = added_up(self.tables["behaviour"])
            self.mrp = world.under(self.tables["target"])

        self.features: Floats | None = None
        size = self.mrp.n_states
        needs_features = rule.builtin and "features" in rule.parameter_names
        if needs_features or tables.get("features") is not None:
            size = checks.numbers("features", tables["features"], 2).shape[1]
            self.features = self.mrp.table("features", tables["features"], size)
            self.tables["features"] = self.features
        values = 0.0 if values is None else values
        values = values if np.ndim(values) else np.full(size, values)
        if self.features is None:
            self.initial_table = estimates = self.mrp.table("values", values)
        else:
            self.initial_table = validate_weights(self.features, values).copy()
            estimates = self.features @ self.initial_table
        self.state_template = StateTemplate.from_declaration(rule.declaration, self.initial_table)

        gammas = grid.get_values("gamma", rule.defaults.get("gamma"))
        checks.within("gammas x states", len(gammas) * self.mrp.n_states, checks.MAX_ENTRIES)
        true_values, scales = zip(*(_solve(self.mrp, gamma) for gamma in gammas), strict=True)
        self._true_values = true_values
        # Values that have not diverged stay near their initial size, or that of a return.
        self._scales = np.maximum(scales, abs(estimates).max())

    def get_configuration(self, index: int) -> Hyperparameters:
        """Return all that the rule is given by name in one configuration."""
        return self.grid.get_configuration(index) | self.tables

    def get_reference(self, index: int) -> tuple[Floats | None, Floats, Bools]:
        """Return the arguments of `sum_squared_errors` that follow the table."""
        position = int(self.grid.get_positions("gamma", np.array(index)))
        return self.features, self._true_values[position], self.mrp.active

    def get_scales(self, indices: Ints) -> Floats:
        """Return the magnitude against which each configuration's divergence is judged."""
        scales: Floats = self._scales[self.grid.get_positions("gamma", indices)]
        return scales

    def sample_batches(self, rule: BoundRule, streams: list[Stream]) -> Iterator[Batch]:
        """Yield the episodes of these runs. Raises if one is too long for tdlib's rule."""
        rng = np.random.default_rng(0)

        def generate_requests() -> Iterator[tuple[int, np.random.Generator]]:
            for stream in streams:
                stream.seed_world(rng)
                yield stream.run_count * self.episode_count, rng

        work = np.inf if rule.is_compiled else 0.0
        requests = generate_requests()
        for batch in sample_batches(self.world, self.policy, self.max_steps, requests, work):
            if self.count_entries(rule, len(batch.states)) > checks.MAX_WORK:
                entry_count = self.count_entries(rule, int(np.diff(batch.bounds).max()) - 1)
                checks.within("the work for one episode", entry_count, checks.MAX_WORK)
            yield batch

    def count_entries(self, rule: BoundRule, step_count: int) -> int:
        """Return the entries that tdlib's rule updates in an episode, at most. 0 for a user's."""
        if rule.builtin is None:
            return 0
        values = rule.defaults | self.get_configuration(0) | {"n": max(self.grid.get_values("n"))}
        return rule.builtin.count_entries(step_count, len(self.initial_table), values)
