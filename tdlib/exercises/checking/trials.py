"""Trying a function on an exercise's inputs, and matching its results to known ones."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tdlib import Episode
from tdlib.arrays import Bools, Floats
from tdlib.exercises.checking.inputs import CASES_PER_SIZE, SIZES, Case
from tdlib.exercises.checking.mistakes import Mistake
from tdlib.exercises.checking.running import Outcome, run
from tdlib.exercises.checking.values import as_numbers
from tdlib.exercises.checking.variants import Function, Mistaken, Versions, mistaken

MUTABLE = (np.ndarray, list, dict)
Parts = list[Floats]
"""A result as one array for each of its parts. Empty if it is nothing of the kind."""


class Problem(NamedTuple):
    case: Case
    readings: list[Parts]  # of `right`, and then of each of `also_right`


class Trial(NamedTuple):
    """One call. `given` holds its arguments as they are afterwards."""

    problem: Problem
    given: Case
    outcome: Outcome
    parts: Parts

    def is_right(self, tolerance: float = 1e-5) -> bool:
        return any(agree(self.parts, reading, tolerance) for reading in self.problem.readings)

    def changed(self) -> Case:
        """The arguments, and the arrays of an episode, that the call modified."""
        before = _get_mutable_values(self.problem.case)
        after = _get_mutable_values(self.given)
        return {name: x for name, x in after.items() if not np.array_equal(x, before[name])}


@dataclass(frozen=True, kw_only=True)
class Specification:
    """`inputs(rng, size)` makes one case; `right` and the mistaken versions take it by keyword.

    docs/exercises.md explains each field.
    """

    right: Function
    inputs: Callable[[np.random.Generator, int], Case]
    mistakes: Mapping[Mistake, Versions] = field(default_factory=dict)
    keywords: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()
    also_right: Sequence[Function] = ()
    on_top: Callable[[Function], Mapping[Mistake, Sequence[Function]]] = lambda model: {}
    long: bool = False
    by_steps: bool = False
    if_unused: Mapping[str, str] = field(default_factory=dict)
    allowed_calls: tuple[str, ...] = ()

    @cached_property
    def problems(self) -> list[Problem]:
        rng = np.random.default_rng(0)
        return [self.pose(self.inputs(rng, size)) for size in SIZES for _ in range(CASES_PER_SIZE)]

    @cached_property
    def versions(self) -> list[Mistaken]:
        """One mistake, or two."""
        versions = list(mistaken(self.right, self.mistakes))
        return versions + [
            ((first, *made), both)
            for made, model in versions
            for first, models in (self.on_top(model) if len(made) == 1 else {}).items()
            for both in models
        ]

    def pose(self, case: Case) -> Problem:
        readings = [self.parts(right(**fresh(case))) for right in (self.right, *self.also_right)]
        if not all(readings):
            raise TypeError("an exercise's own functions must return numbers")
        return Problem(case, readings)

    def parts(self, value: object) -> Parts:
        if not self.returns:
            value = [value]
        elif isinstance(value, np.ndarray) and value.ndim:
            value = list(value)
        if not isinstance(value, tuple | list) or len(value) != max(len(self.returns), 1):
            return []
        parts = [part for part in map(as_numbers, value) if part is not None]
        return parts if len(parts) == len(value) else []

    def attempt(self, function: Function, problem: Problem, most_lines: int = 0) -> Trial:
        given = fresh(problem.case)
        outcome = run(partial(function, **given), most_lines)
        return Trial(problem, given, outcome, [] if outcome.error else self.parts(outcome.value))

    def trials(self, function: Function) -> list[Trial]:
        """One for each input, up to the first that gives no numbers, or far too many."""
        trials = []
        for problem in self.problems:
            trials.append(self.attempt(function, problem))
            if not 0 < sum(part.size + 1 for part in trials[-1].parts) < 10_000:
                break
        return trials

    def diagnose(self, function: Function, trials: list[Trial]) -> tuple[Mistake, ...]:
        """The one mistake, or failing that the one pair, that matches `function` on every input."""
        if isinstance(trials[-1].outcome.error, IndexError):  # A mistaken version may raise it too.
            trials = trials + [self.attempt(function, p) for p in self.problems[len(trials) :]]
        has_wrong_numbers = any(trial.parts and not trial.is_right() for trial in trials)
        if len(trials) < len(self.problems) or not has_wrong_numbers:
            return ()
        for count in (1, 2):
            versions = [(made, model) for made, model in self.versions if len(made) == count]
            if found := {frozenset(made): made for made, f in versions if self._fits(f, trials)}:
                return found.popitem()[1] if len(found) == 1 else ()
        return ()

    def _fits(self, model: Function, trials: Iterable[Trial]) -> bool:
        for trial in trials:
            try:
                parts = self.parts(model(**fresh(trial.problem.case)))
            except Exception as error:  # A mistake can cause an error, such as a division by 0.
                if isinstance(error, IndexError) and isinstance(trial.outcome.error, IndexError):
                    continue
                return False
            if agree(trial.parts, parts):
                continue
            if not trial.parts or not parts:
                return False
            if np.isnan(trial.parts[0]).all() and np.isnan(parts[0]).all():
                continue  # Both divide 0 by 0 here.
            right, *others = trial.problem.readings
            # Where the answer takes another fair reading, so may the mistaken version.
            fair = (
                [np.where(close(a, b), x, b) for x, a, b in zip(parts, right, other, strict=True)]
                for other in others
                if same_shapes(parts, other)
            )
            if not any(agree(trial.parts, reading) for reading in fair):
                return False
        return True


def _get_mutable_values(case: Case) -> Case:
    values = dict(case)
    for name, value in case.items():
        if isinstance(value, Episode):
            values |= {f"{name}.{key}": array for key, array in vars(value).items()}
    return {name: value for name, value in values.items() if isinstance(value, MUTABLE)}


def copy_as_writable(case: Case) -> Case:
    """Copy `case`, and make every array writable, including those of an episode."""
    copied: Case = fresh(case)
    for value in _get_mutable_values(copied).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = True
    return copied


def fresh(value: Any, as_lists: int = 0) -> Any:
    """A copy of a case to hand out, with lists for its arrays down to the depth `as_lists`."""
    if type(value) in (float, int, bool):
        return value
    if isinstance(value, np.ndarray):
        array = value.copy()
        array.flags.writeable = value.flags.writeable
        return array.tolist() if as_lists > 0 else array
    if isinstance(value, dict):
        return {name: fresh(x, as_lists) for name, x in value.items()}
    if isinstance(value, Episode):  # Read-only, but `np.add.at` writes into it all the same.
        ep = object.__new__(Episode)
        vars(ep).update(fresh(vars(value), as_lists - 1))
        return ep
    return deepcopy(value) if isinstance(value, list) else value


def close(got: Floats, right: Floats, slack: float = 1e-5) -> Bools:
    return np.asarray(abs(got - right) <= slack + slack * abs(right))


def same_shapes(got: Parts, right: Parts) -> bool:
    return [part.shape for part in got] == [part.shape for part in right]


def agree(got: Parts, right: Parts, slack: float = 1e-5) -> bool:
    return same_shapes(got, right) and all(
        close(a, b, slack).all() for a, b in zip(got, right, strict=True)
    )
