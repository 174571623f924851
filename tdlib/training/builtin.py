"""The description of one of tdlib's own rules or returns."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tdlib import checks
from tdlib.declarations import DeclaredRule, Rule
from tdlib.hyperparameters import (
    NOTATION_VALIDATORS,
    Hyperparameters,
    Validator,
    validate_per_state,
)

EPISODE_PARAMETER_COUNT = 2
"""`rule(ep, values, ...)`"""
STEP_PARAMETER_COUNT = 8
"""`rule(q, traces, state, action, reward, next_state, next_action, terminated, ...)`"""

EntryCounter = Callable[[int, int, Hyperparameters], int]
"""From an episode's length, the table's size and the hyperparameters: the entries updated."""

_VALIDATORS: dict[str, Validator] = NOTATION_VALIDATORS | {
    "critic_alpha": checks.non_negative,
    "critic_lam": checks.fraction,
    "interest": validate_per_state,
    "power": checks.non_negative,
    "ridge": checks.non_negative,
}
_OPTIONS_AFTER_DEFAULT = {"trace": checks.TRACES[1:], "visits": ("first",), "updates": ("summed",)}


class Variant(NamedTuple):
    """Which of a rule's plain functions applies."""

    has_features: bool
    has_per_state: bool


TABULAR = Variant(has_features=False, has_per_state=False)
LINEAR = Variant(has_features=True, has_per_state=False)
TABULAR_PER_STATE = Variant(has_features=False, has_per_state=True)
LINEAR_PER_STATE = Variant(has_features=True, has_per_state=True)


@dataclass(frozen=True, eq=False)
class Builtin:
    """One public function, and the plain functions that implement it."""

    name: str
    variants: dict[Variant, Rule]
    """The first gives the hyperparameters, their defaults and the documentation."""
    count_entries: EntryCounter
    is_rule: bool = True
    """Whether it returns a new table, rather than a target for each step."""
    is_one_step: bool = False
    episode_form: Rule | None = None
    """For a one-step rule, a function that processes a whole recorded episode in less time."""
    needs_last_action: bool = True
    """Whether a one-step rule bootstraps from the action selected in a truncated state."""

    @functools.cached_property
    def primary(self) -> DeclaredRule:
        return DeclaredRule.wrap(next(iter(self.variants.values())))

    @functools.cached_property
    def parameters(self) -> list[inspect.Parameter]:
        """The hyperparameters, which are keyword-only."""
        skipped = STEP_PARAMETER_COUNT if self.is_one_step else EPISODE_PARAMETER_COUNT
        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=parameter.empty)
            for parameter in list(inspect.signature(self.primary).parameters.values())[skipped:]
            if parameter.name not in self.primary.declaration.parameter_names
        ]
        if not self.is_one_step and {TABULAR, LINEAR} <= self.variants.keys():
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter("features", kind, default=None))
        return parameters

    @functools.cached_property
    def defaults(self) -> Hyperparameters:
        return {p.name: p.default for p in self.parameters if p.default is not p.empty}

    @functools.cached_property
    def validators(self) -> dict[str, Validator]:
        return {parameter.name: _get_validator(parameter) for parameter in self.parameters}

    def validate(self, hyperparameters: Hyperparameters) -> Hyperparameters:
        """Return every hyperparameter, with the defaults filled in and the values validated."""
        values = self.defaults | hyperparameters
        if values.keys() != self.validators.keys():
            self.require_names(hyperparameters)
        return {name: validate(name, values[name]) for name, validate in self.validators.items()}

    def require_names(self, hyperparameters: Hyperparameters) -> None:
        """Raise `TypeError` if a hyperparameter is unknown or missing."""
        unknown = [name for name in hyperparameters if name not in self.validators]
        missing = [name for name in self.validators if name not in self.defaults | hyperparameters]
        if unknown or missing:
            problem = f"has no setting {unknown[0]!r}" if unknown else f"needs {missing[0]!r}"
            raise TypeError(f"{self.name} {problem}; {self.describe_call()}")

    def describe_call(self) -> str:
        """Return how to call the public function, for an error message."""
        description = f"its settings are {', '.join(self.validators)}, each given by name"
        if run_state := self.primary.declaration.run_state:
            description += (
                f". It keeps its own {', '.join(run_state)}: to carry that from one episode to "
                f"the next, pass a list of episodes and the table"
            )
        return description

    def select_variant(self, has_features: bool, has_per_state: bool) -> Variant:
        """Return the variant for this call. A function for `per_state` also takes one number."""
        variant = Variant(has_features or TABULAR not in self.variants, has_per_state)
        for candidate in (variant, variant._replace(has_per_state=True)):
            if candidate in self.variants:
                return candidate
        if has_per_state:
            condition = " with features" if has_features else ""
            raise TypeError(
                f"{self.name} needs one number for lam and gamma{condition}, "
                f"and cannot take td.per_state"
            )
        raise TypeError(f"{self.name} needs a table, and cannot use features")


def _get_validator(parameter: inspect.Parameter) -> Validator:
    if parameter.name not in _OPTIONS_AFTER_DEFAULT:
        return _VALIDATORS.get(parameter.name, lambda name, value: value)
    options = (parameter.default, *_OPTIONS_AFTER_DEFAULT[parameter.name])
    return lambda name, value: options[checks.choice(name, value, options)]


BUILTINS: dict[Rule, Builtin] = {}
"""The description of each public function."""


def find_builtin(rule: object) -> Builtin | None:
    """Return the description of `rule` if it is one of tdlib's public functions."""
    return BUILTINS.get(rule) if inspect.isfunction(rule) else None
