"""Finite Markov reward and decision processes, with their exact values."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib.arrays import Bools, Floats, Ints
from tdlib.hyperparameters import PerState, expand_per_state
from tdlib.worlds.base import STEP_LIMIT, FiniteWorld
from tdlib.worlds.outcomes import Outcomes, dynamics_of
from tdlib.worlds.visits import ROUNDING, Visits, distances, require_accuracy

MAX_STATES = 20_000


def _read_only(array: Floats) -> Floats:
    array.flags.writeable = False  # An edit could not reach the process, so it must not pass.
    return array


class Process(FiniteWorld):
    """What an MRP and an MDP share. It stores only the outcomes that can happen."""

    active: Bools
    """True for each state that is not terminal."""
    start: Floats
    """The probability of starting in each state."""
    outcomes: Outcomes

    @classmethod
    def from_outcomes(
        cls,
        outcomes: Outcomes,
        shape: tuple[int, int],
        start: ArrayLike,
        terminal: Iterable[int] = (),
        noise: float = 0.0,
        max_steps: int = STEP_LIMIT,
    ) -> Self:
        """A process of `shape` (states, actions), without building the full arrays P and R."""
        process = cls.__new__(cls)
        process._set_up(outcomes, shape, start, terminal, noise, max_steps)
        return process

    def _from_arrays(
        self, P: ArrayLike, R: ArrayLike, layout: str, start: ArrayLike, *rest: Any
    ) -> None:
        dimensions = layout.count(",") + 1
        P, R = checks.numbers("P", P, dimensions), checks.numbers("R", R, dimensions)
        n_states = len(P)
        if P.shape[-1] != n_states or P.size == 0:
            raise ValueError(f"P must have shape ({layout}), got {P.shape}")
        if R.shape != P.shape:
            raise ValueError(f"R must have the shape of P, {P.shape}, got {R.shape}")
        P, R = P.reshape(-1, n_states), R.reshape(-1, n_states)
        row, to = np.nonzero(P)
        outcomes = Outcomes(row, P[row, to], to, R[row, to], np.zeros(len(row), bool))
        self._set_up(outcomes, (n_states, len(P) // n_states), start, *rest)

    def _set_up(
        self,
        outcomes: Outcomes,
        shape: tuple[int, int],
        start: ArrayLike,
        terminal: Iterable[int],
        noise: float,
        max_steps: int,
    ) -> None:
        self.n_states, self.n_actions = shape
        checks.within("the number of states", self.n_states, MAX_STATES)
        listed = list(terminal) if isinstance(terminal, Iterable) else [terminal]
        self.terminal = np.unique(checks.indices("terminal", listed, self.n_states))
        self.active = ~np.isin(np.arange(self.n_states), self.terminal)
        self.start = self._start_distribution(start)
        self.max_steps = max_steps

        kept = outcomes.select(np.argsort(outcomes.row, kind="stable"))
        kept = kept.select(self.active[kept.row // self.n_actions] & (kept.probability != 0))
        self._check(kept)
        self.outcomes = kept._replace(
            probability=kept.probability / self.row_sums(kept.probability, kept.row)[kept.row],
            ends=kept.ends | ~self.active[kept.next_state],
        )
        self.dynamics = dynamics_of(self.outcomes, self.start, self.n_actions, noise)
        self.__setstate__(vars(self))

    def _check(self, outcomes: Outcomes) -> None:
        def describe(row: int) -> str:
            state, action = divmod(row, self.n_actions)
            return f"P[{state}, {action}]" if isinstance(self, MDP) else f"P[{state}]"

        for wrong, column, fault in (
            (~(outcomes.probability > 0), outcomes.probability, "must hold probabilities"),
            (~np.isfinite(outcomes.reward), outcomes.reward, "must lead to finite rewards in R"),
        ):
            if wrong.any():
                raise ValueError(
                    f"{describe(outcomes.row[wrong][0])} {fault}, got {column[wrong][0]}"
                )
        totals = self.row_sums(outcomes.probability, outcomes.row)
        checks.sums_to_one(describe, np.where(self.active.repeat(self.n_actions), totals, 1.0))

    def _start_distribution(self, start: Any) -> Floats:
        """A start state, or the probability of each, as probabilities."""
        if np.ndim(start) == 0:
            chances = np.zeros(self.n_states)
            chances[checks.whole("start", start, least=0, most=self.n_states - 1)] = 1
        else:
            chances = checks.distributions("start", start, (self.n_states,)).copy()
        if chances[self.terminal].any():
            state = self.terminal[chances[self.terminal] > 0][0]
            raise ValueError(f"start must not be a terminal state, got state {state}")
        return chances

    def starting_from(self, start: ArrayLike) -> Self:
        """The same process with another start."""
        shape = (self.n_states, self.n_actions)
        return self.from_outcomes(
            self.outcomes, shape, start, self.terminal, self.noise, self.max_steps
        )

    def row_sums(self, amounts: Floats, row: Ints) -> Floats:
        return np.bincount(row, amounts, self.n_states * self.n_actions).astype(np.float64)

    def expected(self, amounts: Floats) -> Floats:
        """The mean of one amount per outcome, for each row."""
        return self.row_sums(self.outcomes.probability * amounts, self.outcomes.row)

    def ahead(self, values: Floats) -> Floats:
        """For each outcome, the value of its next state: 0 where it ends the episode."""
        return np.where(self.outcomes.ends, 0.0, values[self.outcomes.next_state])

    def visits(self, decay: float, taken: Floats | None = None, cut: Floats | float = 0) -> Visits:
        """The discounted visits, if each row is `taken` with this chance, and none with `cut`."""
        row, chance, to, _, ends = self.outcomes
        state, chance = row // self.n_actions, chance if taken is None else chance * taken[row]
        ending = np.bincount(state, chance * ends, self.n_states) + cut
        stop = np.where(self.active, (1 - decay) + decay * ending, 1.0)
        on = ~ends & (decay * chance > 0)
        return Visits(state[on], to[on], decay * chance[on], stop)

    def moves(self) -> tuple[Ints, Ints]:
        """The state that each outcome leaves and reaches. State n_states stands for an ending."""
        row, _, to, _, ends = self.outcomes
        return row // self.n_actions, np.where(ends, self.n_states, to)

    def steps_to_end(self) -> Floats:
        """The fewest steps from each state to an ending, or infinity."""
        left, reached = self.moves()
        return distances(reached, left, [self.n_states], self.n_states + 1)[:-1]

    def require_ending(self) -> None:
        trapped = np.flatnonzero(np.isinf(self.steps_to_end()) & self.active)
        if len(trapped):
            raise ValueError(
                f"the episode never ends from state {trapped[0]}, so its value is not defined at "
                f"gamma=1: give it a way to a terminal state, or use gamma below 1"
            )

    def _dense(self, amounts: Floats) -> Floats:
        shape = (self.n_states * self.n_actions, self.n_states)
        checks.within("the size of the full array", shape[0] * shape[1], checks.MAX_ENTRIES)
        array = np.zeros(shape)
        np.add.at(array, (self.outcomes.row, self.outcomes.next_state), amounts)
        return array.reshape(self.n_states, -1, self.n_states) if isinstance(self, MDP) else array

    @property
    def noise(self) -> float:
        return float(self.dynamics.noise)

    @property
    def P(self) -> Floats:
        """The transition probabilities as a full array. Rows of terminal states are 0."""
        return _read_only(self._dense(self.outcomes.probability))

    @property
    def R(self) -> Floats:
        """The mean reward of each transition as a full array."""
        P, weighted = self.P, self._dense(self.outcomes.probability * self.outcomes.reward)
        return _read_only(weighted / np.where(P > 0, P, 1.0))

    def __repr__(self) -> str:
        actions = f", {self.n_actions} actions" if isinstance(self, MDP) else ""
        return f"<{type(self).__name__} of {self.n_states} states{actions}>"


class MRP(Process):
    """A Markov reward process: from s, go to s' with probability P[s, s'] and earn R[s, s'].

    `start` is a state or a probability for each. Rows of `terminal` states are ignored. `noise`
    is the standard deviation of Gaussian noise on every reward.
    """

    def __init__(
        self,
        P: ArrayLike,
        R: ArrayLike,
        start: ArrayLike = 0,
        terminal: Iterable[int] = (),
        noise: float = 0.0,
        max_steps: int = STEP_LIMIT,
    ) -> None:
        self._from_arrays(P, R, "states, states", start, terminal, noise, max_steps)

    def accumulate(self, per_step: Floats, decay: float) -> Floats:
        """Solve x = per_step + decay P x: the expected discounted total of a per-state amount."""
        return self.visits(decay).total(per_step, abs(per_step))

    def stopping(self, gamma: PerState) -> "MRP":
        """The process that goes on from each state reached only with chance gamma.

        Its undiscounted values are this one's discounted values.
        """
        goes_on = expand_per_state("gamma", gamma, self.n_states)[self.outcomes.next_state]
        twice = self.outcomes.select(np.tile(np.arange(len(goes_on)), 2))
        outcomes = twice._replace(
            probability=twice.probability * np.r_[goes_on, 1 - goes_on],
            ends=np.r_[self.outcomes.ends, np.ones(len(goes_on), bool)],
        )
        return MRP.from_outcomes(
            outcomes, (self.n_states, 1), self.start, self.terminal, self.noise
        )

    def values(self, gamma: float | PerState) -> Floats:
        """The true value of each state, from the Bellman equation. Terminal states have 0."""
        if isinstance(gamma, PerState):
            return self.stopping(gamma).values(1)
        gamma, reward = checks.fraction("gamma", gamma), self.outcomes.reward
        if gamma == 1:
            self.require_ending()
        return self.visits(gamma).total(self.expected(reward), self.expected(abs(reward)))


class MDP(Process):
    """A Markov decision process: as an MRP, with P[s, a, s'] and R[s, a, s'].

    A policy is an action for each state, or a (states, actions) array of probabilities.
    """

    def __init__(
        self,
        P: ArrayLike,
        R: ArrayLike,
        start: ArrayLike = 0,
        terminal: Iterable[int] = (),
        noise: float = 0.0,
        max_steps: int = STEP_LIMIT,
    ) -> None:
        self._from_arrays(P, R, "states, actions, states", start, terminal, noise, max_steps)

    def under(self, policy: ArrayLike) -> MRP:
        """The reward process of an agent that follows this policy."""
        row, probability = self.outcomes.row, self.outcomes.probability
        chosen = self.policy_table("policy", policy).ravel()[row]
        outcomes = self.outcomes._replace(
            row=row // self.n_actions, probability=probability * chosen
        )
        return MRP.from_outcomes(
            outcomes, (self.n_states, 1), self.start, self.terminal, self.noise, self.max_steps
        )

    def values(self, policy: ArrayLike, gamma: float | PerState) -> Floats:
        """The policy's true value of each state."""
        return self.under(policy).values(gamma)

    def action_values(self, policy: ArrayLike, gamma: float) -> Floats:
        """The policy's true value of each state and action."""
        gamma = checks.fraction("gamma", gamma)
        targets = self.outcomes.reward + gamma * self.ahead(self.values(policy, gamma))
        return self.expected(targets).reshape(self.n_states, self.n_actions)

    def optimal_action_values(self, gamma: float) -> Floats:
        """q*, by policy iteration. At gamma=1, the best among policies whose episodes end."""
        gamma = checks.fraction("gamma", gamma)
        if gamma == 1:
            self.require_ending()
        # Start by heading for the nearest ending: far-off gains spread only one state a round.
        steps = np.minimum(self.ahead(self.steps_to_end()), self.n_states)
        nearest = np.full(self.n_states * self.n_actions, np.inf)
        np.minimum.at(nearest, self.outcomes.row, steps)
        nearest += self.expected(steps) / (self.n_states + 1)
        policy, tried = nearest.reshape(self.q_shape).argmin(axis=1), set()
        while (key := hash(policy.tobytes())) not in tried:
            tried.add(key)
            if gamma == 1 and np.isinf(self.under(policy).steps_to_end()[self.active]).any():
                raise ValueError(
                    "a loop earns reward for ever, so the best values are infinite at gamma=1: "
                    "use gamma below 1"
                )
            gains = self._clear_gains(np.eye(self.n_actions)[policy].ravel(), gamma)
            last, policy = policy, np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), policy)
        return self.action_values(last, gamma)

    def _clear_gains(self, taken: Floats, gamma: float) -> Floats:
        """q - v of a policy, less what rounding could explain.

        A gain too small to show in v still adds up over a long episode. So v is found in two
        parts, the second from the TD errors that the first leaves.
        """
        visits, state = self.visits(gamma, taken), self.moves()[0]
        errors, sizes, scale = self.outcomes.reward, abs(self.outcomes.reward), 0.0
        for _ in range(2):
            v = visits.times((taken * self.expected(errors)).reshape(self.q_shape).sum(axis=1))
            change, fading = gamma * (self.ahead(v) - v[state]), (1 - gamma) * v[state]
            errors = errors + change - fading
            sizes = sizes + abs(change) + abs(fading) + 100 * ROUNDING * abs(v[state])
            scale = scale or abs(v).max() + abs(self.outcomes.reward).max()
        require_accuracy(abs(v), scale, "some policies take too long to end; use a smaller gamma")
        return self.expected(errors - 1e-12 * sizes).reshape(self.q_shape)


def require_mrp(mrp: MRP) -> None:
    checks.instance("mrp", mrp, MRP, "a td.MRP (for an MDP, use mdp.under(policy))")
