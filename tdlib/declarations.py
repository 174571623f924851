"""`td.declare`: a rule states which of its parameters tdlib must supply."""

import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from types import MethodType
from typing import Any

from numpy.typing import ArrayLike

from tdlib import checks
from tdlib.arrays import Floats

Rule = Callable[..., Any]
Initializer = Callable[[Floats], ArrayLike]

POLICIES = ("epsilon-greedy", "softmax")


@dataclass(frozen=True)
class Declaration:
    """The arguments of `declare`."""

    run_state: Mapping[str, Initializer] = field(default_factory=dict)
    episode_state: Mapping[str, Initializer] = field(default_factory=dict)
    rng: str | None = None
    epsilon: str | None = None
    history: str | None = None
    is_last_step: str | None = None
    policy: str = POLICIES[0]
    tile_coded: bool = False

    @functools.cached_property
    def parameter_names(self) -> list[str]:
        """The parameters that tdlib supplies, which are therefore not hyperparameters."""
        names = [self.rng, self.epsilon, self.history, self.is_last_step]
        return [*self.run_state, *self.episode_state, *filter(None, names)]


NO_DECLARATION = Declaration()


class DeclaredRule:
    """What `td.declare` and `td.jit_compile` return. A direct call runs `function` as Python."""

    def __init__(self, function: Rule, declaration: Declaration, is_jit: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.declaration = declaration
        self.is_jit = is_jit
        self.verified_calls: set[Hashable] = set()

    @classmethod
    def wrap(cls, rule: Rule) -> "DeclaredRule":
        """Return `rule` as an instance of this class, with an empty declaration if it has none."""
        if isinstance(rule, DeclaredRule):
            return rule
        if not callable(rule):
            raise TypeError(
                f"rule must be a function such as td.td_lambda, got {checks.shown(rule)}"
            )
        call = inspect.getattr_static(rule, "__call__")
        if isinstance(call, DeclaredRule):
            return call.__get__(rule)
        inner = inspect.unwrap(rule, stop=lambda function: isinstance(function, DeclaredRule))
        declaration = inner.declaration if isinstance(inner, DeclaredRule) else NO_DECLARATION
        return cls(rule, declaration, is_jit=False)

    def __get__(self, instance: object, owner: type | None = None) -> "DeclaredRule":
        if instance is None:
            return self
        return DeclaredRule(MethodType(self.function, instance), self.declaration, is_jit=False)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = get_name(self.function)
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name  # The decorator has replaced the function in its module.
        return DeclaredRule, (self.function, self.declaration, self.is_jit)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<{'compiled' if self.is_jit else 'declared'} rule {get_name(self.function)}>"


def get_name(function: Rule) -> str:
    """Return the name of a function, or the class name of a callable object."""
    return getattr(function, "__name__", type(function).__name__)


def declare(
    *,
    run_state: Mapping[str, Initializer] | None = None,
    episode_state: Mapping[str, Initializer] | None = None,
    rng: str | None = None,
    epsilon: str | None = None,
    history: str | None = None,
    is_last_step: str | None = None,
    policy: str = "epsilon-greedy",
    tile_coded: bool = False,
) -> Callable[[Rule], DeclaredRule]:
    """Declare the parameters of a rule that `sweep`, `learn` and `record` must supply.

    Parameters
    ----------
    run_state : dict, optional
        Maps a parameter name to an initializer: a function from the initial table to a numeric
        array. Each run starts from a copy of that array, which the rule changes in place.
    episode_state : dict, optional
        The same, but the array is reset at the start of every episode.
    rng : str, optional
        The parameter that receives a `numpy.random.Generator`, seeded from `seed`.
    epsilon : str, optional
        The parameter of a control rule that receives the agent's ε.
    history : str, optional
        The parameter of a one-step rule that receives the `Episode` up to this step.
    is_last_step : str, optional
        The parameter of a one-step rule that is True when the episode terminates or is truncated.
    policy : {"epsilon-greedy", "softmax"}
        How the agent selects actions from the table that a control rule returns.
    tile_coded : bool
        Whether a one-step rule takes each state as the indices of its active features.

    Returns
    -------
    decorator
        It takes the rule and returns it with the declaration.

    Raises
    ------
    TypeError
        If an initializer is not callable, or a name is not a parameter or is declared twice.

    Examples
    --------
    >>> @td.declare(run_state={"visit_counts": np.zeros_like})
    ... def sample_average(ep, values, visit_counts, gamma):
    ...     start = ep.states[0]
    ...     visit_counts[start] += 1
    ...     G = td.monte_carlo_returns(ep, values, gamma=gamma)[0]
    ...     values[start] += (G - values[start]) / visit_counts[start]
    ...     return values
    >>> td.sweep(sample_average, td.random_walk(5), gamma=1, runs=3).curves.shape
    (10,)
    """
    declaration = Declaration(
        run_state=_validate_initializers("run_state", run_state),
        episode_state=_validate_initializers("episode_state", episode_state),
        rng=rng,
        epsilon=epsilon,
        history=history,
        is_last_step=is_last_step,
        policy=POLICIES[checks.choice("policy", policy, POLICIES)],
        tile_coded=checks.flag("tile_coded", tile_coded),
    )

    def decorate(rule: Rule) -> DeclaredRule:
        declared = DeclaredRule.wrap(rule)
        rule_name = get_name(declared.function)
        if declared.declaration is not NO_DECLARATION:
            raise TypeError(f"{rule_name} is already declared: put everything in one td.declare")
        parameters = list(inspect.signature(declared.function).parameters)
        for name in declaration.parameter_names:
            if name not in parameters:
                raise TypeError(
                    f"td.declare takes the names of parameters, and {rule_name} has no parameter "
                    f"{name!r}; its parameters are {', '.join(parameters)}"
                )
            if declaration.parameter_names.count(name) > 1:
                raise TypeError(f"the parameter {name!r} of {rule_name} is declared twice")
        return DeclaredRule(declared.function, declaration, declared.is_jit)

    return decorate


def _validate_initializers(
    name: str, initializers: Mapping[str, Initializer] | None
) -> dict[str, Initializer]:
    if initializers is None:
        return {}
    if not isinstance(initializers, Mapping) or not all(map(callable, initializers.values())):
        raise TypeError(
            f"{name} must map each parameter name to a function of the initial table, such as "
            f'{{"counts": np.zeros_like}}, got {checks.shown(initializers)}'
        )
    return dict(initializers)
