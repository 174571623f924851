"""`td.jit_compile`, and the comparison with Python that a compiled rule must pass."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dependencies import freeze_function
from tdlib._jit.errors import JitError
from tdlib._jit.tracing import locate_difference
from tdlib.arrays import Floats
from tdlib.declarations import DeclaredRule, Rule
from tdlib.hyperparameters import Hyperparameters, PerState, Schedule
from tdlib.training.binding import BoundRule
from tdlib.training.builtin import find_builtin
from tdlib.worlds.base import World

Result = TypeVar("Result")


def jit_compile(rule: Rule) -> Rule:
    """Mark a rule of your own to be compiled, with Numba, by `sweep` and `learn`.

    The globals and helper functions that `rule` reads are copied now, so call `jit_compile` again
    after changing one. Compiling takes a few seconds, on the first use. In each new kind of call,
    one whole run is repeated in Python, and the two must agree.

    Parameters
    ----------
    rule : function
        It may use numbers, arrays, loops, `math`, most of NumPy, tdlib's returns, its tabular
        prediction rules without state, other such functions, and what it declares with `declare`.

    Returns
    -------
    callable
        Pass it in place of `rule`. A direct call runs it as Python.

    Raises
    ------
    JitError
        Here or on the first use, with the line, if `rule` cannot be compiled or if its compiled
        form does not give Python's result.

    Examples
    --------
    >>> def td_zero(ep, values, alpha, gamma):
    ...     for state, reward, next_state, terminal in ep.steps():
    ...         next_value = 0.0 if terminal else values[next_state]
    ...         values[state] += alpha * (reward + gamma * next_value - values[state])
    ...     return values
    >>> td.sweep(td.jit_compile(td_zero), td.random_walk(5), alpha=[0.1, 0.9], gamma=1).best()
    {'alpha': 0.1}
    """
    if find_builtin(rule):
        return rule
    if isinstance(rule, functools.partial) and not rule.args:
        return functools.partial(jit_compile(rule.func), **rule.keywords)
    declared = DeclaredRule.wrap(rule)
    if not inspect.isfunction(declared.function):
        raise JitError(
            f"td.jit_compile needs a function, got {checks.shown(declared.function)}. "
            f"A function can keep its state with td.declare"
        )
    return DeclaredRule(freeze_function(declared.function), declared.declaration, is_jit=True)


def categorize(value: object) -> Hashable:
    """Return the category of a hyperparameter value. A comparison holds for its whole category."""
    if isinstance(value, bool | str | PerState):
        return value
    if isinstance(value, int | float):
        return type(value).__name__, value if value in (
            0,
            1,
        ) else None  # 0 and 1 can hide a difference.
    if isinstance(value, np.ndarray):
        return value.shape, hash(value.tobytes())
    return Schedule if isinstance(value, Schedule) else repr(value)


def describe_call(
    world: World, table: Floats, episode_count: int, max_steps: int, values: Hyperparameters
) -> Hashable:
    """Return the key that calls share if they differ only in their seed or in numeric values."""
    model = world.dynamics if isinstance(world.dynamics, tuple) else [getattr(world, "env", None)]
    categories = frozenset((name, categorize(value)) for name, value in values.items())
    return tuple(map(categorize, model)), categorize(table), episode_count, max_steps, categories


def run_verified(
    rule: BoundRule,
    call_key: Hashable,
    run: Callable[[BoundRule], Result],
    list_arrays: Callable[[Result], Sequence[ArrayLike]],
) -> Result:
    """Return `run(rule)` for a user's compiled rule. A new `call_key` is verified first."""
    assert rule.verified_calls is not None
    is_new = call_key not in rule.verified_calls
    expected = list_arrays(run(replace(rule, is_compiled=False))) if is_new else None
    with explain_compiled_errors(rule, run):
        result = run(rule)
    if expected is not None and not all(map(_are_close, list_arrays(result), expected)):
        if not all(map(_are_close, list_arrays(run(replace(rule, is_compiled=False))), expected)):
            raise JitError(
                f"{rule.name} cannot be compared with Python, because two runs from one seed "
                f"differ. The environment must draw from its own np_random, and keep nothing "
                f"between episodes. Or pass the function without td.jit_compile."
            )
        raise _make_error(rule, run, "gives other numbers than Python")
    rule.verified_calls.add(call_key)
    return result


@contextmanager
def explain_compiled_errors(rule: BoundRule, run: Callable[[BoundRule], object]) -> Iterator[None]:
    """Replace an error from a user's compiled rule with Python's own, or with a `JitError`."""
    try:
        yield
    except JitError:
        raise
    except Exception as error:
        if rule.builtin or not rule.is_compiled:
            raise
        try:
            run(replace(rule, is_compiled=False))
        except Exception as python_error:
            raise python_error from None
        raise _make_error(rule, run, f"raises {error!r}, which Python does not") from None


def _make_error(rule: BoundRule, run: Callable[[BoundRule], object], problem: str) -> JitError:
    def run_function(function: FunctionType, is_compiled: bool) -> object:
        return run(replace(rule, function=function, is_compiled=is_compiled))

    location = locate_difference(rule.function, run_function)
    return location.format_error(f"Compiled, {rule.name} {problem}.")


def _are_close(actual: ArrayLike, expected: ArrayLike) -> bool:
    """Return whether two arrays differ only by rounding. NaN and infinities all mean overflow."""
    actual = np.where(np.isfinite(actual), actual, np.inf)
    expected = np.where(np.isfinite(expected), expected, np.inf)
    magnitudes = abs(expected[np.isfinite(expected) & (expected != 0)])
    tolerance = 1e-12 * np.median(magnitudes) if len(magnitudes) else 0.0
    return actual.shape == expected.shape and np.allclose(actual, expected, 1e-9, tolerance)
