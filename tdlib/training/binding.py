"""Match a rule's parameters with hyperparameters and declared state, once for each call."""

import copy
import functools
import inspect
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdlib import checks
from tdlib._jit.dependencies import is_constant
from tdlib._jit.errors import JitError
from tdlib._jit.primitives import ArgumentReplacer, get_max_norm
from tdlib.arrays import Floats
from tdlib.declarations import Declaration, DeclaredRule, Rule, get_name
from tdlib.hyperparameters import (
    NOTATION_VALIDATORS,
    Hyperparameters,
    PerState,
    PerStateArray,
    Schedule,
    Validator,
    expand_per_state,
)
from tdlib.training.builtin import (
    EPISODE_PARAMETER_COUNT,
    STEP_PARAMETER_COUNT,
    Builtin,
    Variant,
    find_builtin,
)

RUNNING_RULE: ContextVar[str | None] = ContextVar("RUNNING_RULE", default=None)
"""The name of the user's rule that tdlib is calling."""

_LARGE_VALUE = 100.0
"""An OverflowError counts as divergence only once the table holds a value past this."""
_PER_STATE_NAMES = ("lam", "gamma", "interest")
_DECLARATION_EXAMPLES = {
    "counts": 'run_state={"counts": np.zeros_like}',
    "sums": 'run_state={"sums": lambda w: np.zeros((len(w), len(w) + 1))}',
    "critic": 'run_state={"critic": lambda q: np.zeros(len(q))}, policy="softmax"',
    "critic_traces": 'episode_state={"critic_traces": lambda q: np.zeros(len(q))}',
    "memory": 'episode_state={"memory": lambda q: np.zeros(1)}',
    "so_far": 'history="so_far"',
    "last": 'is_last_step="last"',
    "rng": 'rng="rng"',
}
"""For error messages only: the declaration that a parameter of this name usually needs."""


@dataclass(frozen=True, eq=False)
class BoundRule:
    """A rule that is called with its data and then one tuple of all its other arguments."""

    name: str
    function: Any
    declaration: Declaration
    is_one_step: bool
    parameter_names: tuple[str, ...]
    """The parameters after the data, in the order of the tuple."""
    defaults: Hyperparameters
    builtin: Builtin | None = None
    has_per_state: bool = False
    """Whether one of tdlib's functions takes λ and γ as arrays, even where they are numbers."""
    verified_calls: set[Hashable] | None = None
    """For a rule from `td.jit_compile`, the kinds of call in which it matched Python."""
    is_compiled: bool = False

    @property
    def validators(self) -> Mapping[str, Validator]:
        return self.builtin.validators if self.builtin else NOTATION_VALIDATORS

    def takes_array(self, name: str) -> bool:
        """Return whether a number for this hyperparameter is expanded to one for each state."""
        return self.has_per_state and name in _PER_STATE_NAMES

    def complete(self, hyperparameters: Hyperparameters) -> Hyperparameters:
        """Return every hyperparameter's value in the first episode, with the defaults."""
        values = {
            name: float(value.entries[0]) if type(value) is Schedule else value
            for name, value in hyperparameters.items()
        }
        if self.builtin:
            return self.builtin.validate(values)
        if self.is_compiled:
            for name, value in values.items():
                if not (is_constant(value) or isinstance(value, PerState)):
                    raise JitError(
                        f"{self.name} cannot be compiled, because {name}={checks.shown(value)} is "
                        f"not a number, a string, an array or a tuple"
                    )
        return self.defaults | values

    def make_arguments(
        self, values: Hyperparameters, n_states: int, supplied: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        """Return the tuple, from completed hyperparameters and the `supplied` state and rng."""
        arguments = []
        for name in self.parameter_names:
            if name not in values:
                arguments.append(supplied.get(name))
                continue
            value = values[name]
            if type(value) is PerState or self.takes_array(name):
                value = expand_per_state(name, value, n_states)
                if not (self.builtin or self.is_compiled):
                    value = value.view(PerStateArray)
            if isinstance(value, np.ndarray):
                value = value.view()
                value.flags.writeable = False
            arguments.append(value)
        return tuple(arguments)

    def make_replacer(self, names: Iterable[str | None]) -> ArgumentReplacer:
        """Return the function that replaces these arguments. It ignores a name not in the tuple."""
        indices: dict[str | None, int] = {name: i for i, name in enumerate(self.parameter_names)}
        return ArgumentReplacer(tuple(map(indices.get, names)))

    def copy_for_run(self) -> "BoundRule":
        """Return the rule for one run. A callable object is copied, with all its attributes."""
        if inspect.isfunction(self.function):
            return self
        try:
            return replace(self, function=copy.deepcopy(self.function))
        except (TypeError, copy.Error) as error:
            raise TypeError(
                f"each run needs its own copy of {self.name}, and copy.deepcopy failed ({error}). "
                f"Write the rule as a function, with its state in td.declare"
            ) from None

    def make_python_function(self, shape: tuple[int, ...]) -> Rule:
        """Return a function of the data and the unpacked tuple, which validates a user's result."""
        if self.builtin:
            return self.function  # type: ignore[no-any-return]
        function = self.function
        names = self.parameter_names
        data_count = STEP_PARAMETER_COUNT if self.is_one_step else EPISODE_PARAMETER_COUNT

        def call(*arguments: Any) -> Any:
            keywords = dict(zip(names, arguments[data_count:], strict=True))
            token = RUNNING_RULE.set(self.name)
            try:
                result = function(*arguments[:data_count], **keywords)
            except OverflowError as error:
                is_large = get_max_norm(arguments[0 if self.is_one_step else 1]) > _LARGE_VALUE
                if not (is_large or isinstance(error, checks.DivergenceError)):
                    raise
                diverged = np.full(shape, np.inf)
                return (diverged, diverged) if self.is_one_step else diverged
            finally:
                RUNNING_RULE.reset(token)
            if not self.is_one_step:
                return self.validate_table(result, shape)
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(
                    f"{self.name} must return two arrays: q and traces. Keep anything else in "
                    f"the run_state or episode_state of td.declare"
                )
            return self.validate_table(result[0], shape), self.validate_table(result[1], shape)

        return call

    def validate_table(self, result: Any, shape: tuple[int, ...]) -> Floats:
        """Return a copy of a table that the rule returned. It holds NaN if the rule diverged."""
        name = f"what {self.name} returns"
        table = checks.numbers(name, result, len(shape))
        if table.shape != shape:
            raise ValueError(f"{name} must have the shape it was given, {shape}, got {table.shape}")
        return table.copy()


def unwrap_partial(rule: Rule, hyperparameters: Hyperparameters) -> tuple[Rule, Hyperparameters]:
    """Return the rule inside a `functools.partial`, with its keywords as hyperparameters."""
    if not isinstance(rule, functools.partial) or rule.args:
        return rule, hyperparameters
    keywords = {name: value for name, value in rule.keywords.items() if name not in hyperparameters}
    return rule.func, hyperparameters | keywords


def is_one_step(rule: Rule, names: Collection[str]) -> bool:
    """Return whether `rule` takes a step rather than an episode, given hyperparameters `names`."""
    if builtin := find_builtin(rule):
        return builtin.is_one_step
    declared = DeclaredRule.wrap(rule)
    data_parameters = [
        parameter
        for parameter in inspect.signature(declared.function).parameters.values()
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        and parameter.name not in {*names, *declared.declaration.parameter_names}
    ]
    if len(data_parameters) < STEP_PARAMETER_COUNT:
        return False
    # Only the last of a step's parameters, `terminated`, may have a default.
    return all(p.default is p.empty for p in data_parameters[: STEP_PARAMETER_COUNT - 1])


@functools.cache
def bind_builtin(builtin: Builtin, variant: Variant, by_episode: bool = False) -> BoundRule:
    """Bind a plain function of `builtin`. With `by_episode`, prefer its `episode_form`."""
    episode_form = builtin.episode_form if by_episode else None
    declared = DeclaredRule.wrap(episode_form or builtin.variants[variant])
    takes_steps = builtin.is_one_step and not episode_form
    names = tuple(inspect.signature(declared.function).parameters)
    return BoundRule(
        name=builtin.name,
        function=declared.function,
        declaration=declared.declaration,
        is_one_step=takes_steps,
        parameter_names=names[STEP_PARAMETER_COUNT if takes_steps else EPISODE_PARAMETER_COUNT :],
        defaults=builtin.defaults,
        builtin=builtin,
        has_per_state=variant.has_per_state,
    )


def bind_rule(
    rule: Rule, hyperparameters: Hyperparameters, variant: Variant, options: Collection[str]
) -> BoundRule:
    """Bind any rule.

    Parameters
    ----------
    rule : callable
    hyperparameters : dict
        Only its keys are read.
    variant : Variant
        Selects the plain function of one of tdlib's rules.
    options : collection of str
        The caller's own keywords, which a hyperparameter must not have as its name.

    Raises
    ------
    TypeError
        If a name is unknown, missing or one of `options`.
    """
    if builtin := find_builtin(rule):
        builtin.require_names(hyperparameters)
        return bind_builtin(builtin, builtin.select_variant(*variant))
    declared = DeclaredRule.wrap(rule)
    rule_name = get_name(declared.function)
    takes_steps = is_one_step(rule, hyperparameters)
    data_count = STEP_PARAMETER_COUNT if takes_steps else EPISODE_PARAMETER_COUNT
    signature = inspect.signature(declared.function)
    try:
        data_names = signature.bind_partial(*range(data_count)).arguments
    except TypeError:
        raise TypeError(f"{rule_name} must take an episode and a table, got {signature}") from None
    parameters = [p for p in signature.parameters.values() if p.name not in data_names]
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    supplied = declared.declaration.parameter_names
    own = [parameter for parameter in named if parameter.name not in supplied]
    takes_any_keyword = any(p.kind is p.VAR_KEYWORD for p in parameters)
    _require_names(rule_name, own, hyperparameters, options, supplied, takes_any_keyword)
    if overlap := set(supplied) & set(data_names):
        raise TypeError(
            f"{min(overlap)!r} is declared, so it must follow the first {data_count} parameters "
            f"of {rule_name}"
        )
    return BoundRule(
        name=rule_name,
        function=declared.function,
        declaration=declared.declaration,
        is_one_step=takes_steps,
        parameter_names=tuple(dict.fromkeys([*(p.name for p in named), *hyperparameters])),
        defaults={p.name: p.default for p in own if p.default is not p.empty},
        verified_calls=declared.verified_calls if declared.is_jit else None,
    )


def _require_names(
    rule_name: str,
    parameters: list[inspect.Parameter],
    hyperparameters: Hyperparameters,
    options: Collection[str],
    supplied: Collection[str],
    takes_any_keyword: bool,
) -> None:
    names = [parameter.name for parameter in parameters]
    for name in names:
        if name in options:
            remedy = "rename the parameter"
            if name == "epsilon":
                remedy += ', or receive the agent\'s with @td.declare(epsilon="epsilon")'
            raise TypeError(
                f"the parameter {name!r} of {rule_name} clashes with tdlib's own {name}=: {remedy}"
            )
    for name in hyperparameters:
        if name in supplied:
            raise TypeError(f"{name!r} is declared by {rule_name}, so it cannot also be a setting")
        if name not in names and not takes_any_keyword:
            raise TypeError(
                f"{rule_name} has no setting {name!r}; its settings are {', '.join(names)}"
            )
    missing = [p.name for p in parameters if p.default is p.empty and p.name not in hyperparameters]
    if missing:
        examples = [_DECLARATION_EXAMPLES[key] for key in missing if key in _DECLARATION_EXAMPLES]
        raise TypeError(
            f"{rule_name} needs {', '.join(map(repr, missing))}. Pass a setting by name. For a "
            f"value that tdlib must supply, write @td.declare({', '.join(examples) or '...'}) "
            f"above the rule; see help(td.declare)"
        )


def require_prediction_declaration(rule: BoundRule) -> None:
    """Raise `TypeError` if a prediction rule declares something that only an agent can supply."""
    declared = rule.declaration
    if declared != Declaration(declared.run_state, declared.episode_state, declared.rng):
        raise TypeError(
            f"{rule.name} is used for prediction, so td.declare can supply only run_state, "
            f"episode_state and rng"
        )
