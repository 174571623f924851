"""`td.record`: a rule's variables after every step, read from outside as a debugger reads them."""

import dis
import functools
import itertools
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dispatcher import JIT_DISABLED
from tdlib.arrays import Floats
from tdlib.declarations import DeclaredRule, Rule, get_name
from tdlib.episodes import Episode, require_episode
from tdlib.hyperparameters import Hyperparameters, validate_hyperparameter
from tdlib.training.agent import refuse_per_state, split_epsilon
from tdlib.training.binding import bind_rule, is_one_step, unwrap_partial
from tdlib.training.builtin import TABULAR, find_builtin
from tdlib.training.state import StateTemplate
from tdlib.training.updates import UpdateForm, make_replay_loop, prepare_replay

_TRACE_NAMES = ("E", "e", "z", "trace", "traces", "eligibility")
_ERROR_NAMES = ("delta", "δ", "td_error", "error")
_OPTIONS = ("trace_variable", "error_variable")


@dataclass(frozen=True, eq=False)
class Record:
    """The result of `record`.

    Attributes
    ----------
    values : (steps + 1, ...) float array
        `values[t]` is the table before the update for step t, and `values[-1]` is the result.
    traces : (steps, ...) float array
        The traces after step t. They are 0 for a rule without traces.
    errors : (steps,) float array
        The TD error of step t, or a forward rule's target minus its estimate. NaN if unknown.
    """

    values: Floats
    traces: Floats
    errors: Floats


class _Snapshot(NamedTuple):
    """The variables at the end of one iteration."""

    tables: dict[str, Floats]
    errors: dict[str, Any]
    integers: dict[str, int]
    names: list[str]


class _Loop(NamedTuple):
    snapshots: list[_Snapshot]
    returned_names: list[str]
    """The variables that refer to the object which the loop's function returned."""
    parameter_names: tuple[str, ...]


@functools.lru_cache(maxsize=512)
def _find_outer_loops(code: CodeType) -> set[int]:
    """Return the offset that each outermost `for` jumps back to at the end of an iteration."""
    offsets = set()
    loop_end = 0
    previous_opname = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "FOR_ITER" and instruction.offset >= loop_end:
            offsets.add(instruction.offset - (2 if previous_opname == "EXTENDED_ARG" else 0))
            loop_end = instruction.argval
        previous_opname = instruction.opname
    return offsets


class _Tracer:
    """A trace function that collects the loops with one iteration for each step."""

    def __init__(
        self, step_count: int, shape: tuple[int, ...], error_names: tuple[str, ...]
    ) -> None:
        self.step_count = step_count
        self.shape = shape
        self.error_names = error_names
        self.loops: list[_Loop] = []
        self.callee_errors: dict[str, Any] = {}

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        offsets = _find_outer_loops(frame.f_code)
        parameter_names = frame.f_code.co_varnames[: frame.f_code.co_argcount]
        snapshots = defaultdict[int, list[_Snapshot]](list)

        def trace_frame(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "line" and frame.f_lasti in offsets:
                if len(snapshots[frame.f_lasti]) <= self.step_count:
                    snapshots[frame.f_lasti].append(self._take_snapshot(frame.f_locals))
            elif event == "return":
                variables = frame.f_locals
                self.callee_errors = self._read_errors(variables)
                returned_names = [name for name in variables if variables[name] is argument]
                for loop in snapshots.values():
                    if len(loop) == self.step_count:
                        self.loops.append(_Loop(loop, returned_names, parameter_names))
            return trace_frame

        frame.f_trace_lines = bool(offsets)
        return trace_frame

    def _take_snapshot(self, variables: Any) -> _Snapshot:
        tables = {
            name: np.array(value, dtype=float)
            for name, value in variables.items()
            if self._is_table(value)
        }
        integers = {k: int(value) for k, value in variables.items() if isinstance(value, Integral)}
        return _Snapshot(tables, self._read_errors(variables), integers, list(variables))

    def _is_table(self, value: object) -> bool:
        if type(value) is list:
            return (len(value),) == self.shape and all(isinstance(x, Real) for x in value)
        return type(value) is np.ndarray and value.shape == self.shape and value.dtype.kind == "f"

    def _read_errors(self, variables: Any) -> dict[str, Any]:
        """Return a frame's own error variables, or else the latest of a function that it called."""
        names = [name for name in self.error_names if isinstance(variables.get(name), Real)]
        return {name: variables[name] for name in names} or self.callee_errors


def record(
    rule: Rule,
    ep: Episode,
    values: ArrayLike,
    *,
    trace_variable: str | bool = True,
    error_variable: str | None = None,
    **settings: Any,
) -> Record:
    """Run a rule on one episode, and keep the values, traces and error of every step.

    Parameters
    ----------
    rule : callable
        Your own needs the one-step form, or a `for` loop with one iteration for each step.
    ep : Episode
    values : (states,) or (states, actions) array
    trace_variable : str or bool, default True
        The name of the variable that holds the traces, or False if there are none. By default it
        is `E`, `e`, `z`, `trace`, `traces` or `eligibility`. A one-step rule returns its traces.
    error_variable : str, optional
        The same for the error. By default it is `delta`, `δ`, `td_error` or `error`.
    **settings
        The rule's hyperparameters.

    Returns
    -------
    Record

    Raises
    ------
    ValueError
        If there is no such loop, or if it is not clear which variable to record.
    """
    require_episode(ep)
    rule, hyperparameters = unwrap_partial(rule, settings)
    initial_values = checks.numbers("values", values, 1, 2)
    checks.within("steps x table size", 2 * len(ep) * initial_values.size, checks.MAX_ENTRIES)
    builtin = find_builtin(rule)
    if builtin and not builtin.is_rule:
        raise TypeError(f"rule must be a learning rule such as td.td_lambda, got {builtin.name}")
    if builtin:
        run: Callable[[], Floats] = functools.partial(rule, ep, initial_values, **hyperparameters)
    else:
        run = _prepare_run(rule, ep, initial_values, hyperparameters)
    if not builtin and is_one_step(rule, hyperparameters):
        trace_variable = "traces"  # The variable of `replay_episode`.

    error_names = (error_variable,) if error_variable else _ERROR_NAMES
    tracer = _Tracer(len(ep), initial_values.shape, error_names)
    debugger = sys.gettrace()
    token = JIT_DISABLED.set(True)
    sys.settrace(tracer)
    try:
        result = run()
    finally:
        sys.settrace(debugger)
        JIT_DISABLED.reset(token)

    rule_name = get_name(rule)
    for loop in reversed(tracer.loops):
        histories = _stack_tables(loop.snapshots)
        if name := _find_table(histories, loop.returned_names, initial_values, result):
            history = histories.pop(name)
            if not builtin:
                _require_forward_loop(rule_name, loop.snapshots, ep)
            if builtin and trace_variable is True:
                trace_variable = next(filter(histories.__contains__, _TRACE_NAMES), False)
            return Record(
                values=np.concatenate([initial_values[None], history]),
                traces=_select_traces(rule_name, loop, histories, trace_variable, history),
                errors=_select_errors(rule_name, loop.snapshots, error_variable),
            )
    raise ValueError(
        f"{rule_name} cannot be recorded: it needs a `for` loop that takes one turn for each "
        f"step of the episode, with no `break`, and that updates the table which it returns"
    )


def _prepare_run(
    rule: Rule, ep: Episode, table: Floats, hyperparameters: Hyperparameters
) -> Callable[[], Floats]:
    """Return the call of a user's rule, with new state and a generator of seed 0."""
    epsilon, own = split_epsilon(hyperparameters)
    if DeclaredRule.wrap(rule).declaration.epsilon:
        hyperparameters = own
    bound = bind_rule(rule, hyperparameters, TABULAR, _OPTIONS).copy_for_run()
    values = bound.complete(
        {
            name: validate_hyperparameter(name, value, bound.validators, range(1, 2))
            for name, value in hyperparameters.items()
        }
    )
    declaration = bound.declaration
    supplied: dict[Any, Any] = StateTemplate.from_declaration(declaration, table).allocate().arrays
    supplied |= {declaration.rng: np.random.default_rng(0), declaration.epsilon: epsilon}
    n_states = len(values["features"] if np.ndim(values.get("features", 0)) == 2 else table)
    arguments = bound.make_arguments(values, n_states, supplied)
    function = bound.make_python_function(table.shape)
    if not bound.is_one_step:
        return functools.partial(function, ep, table.copy(), *arguments)
    refuse_per_state(values.values())
    table, actions = prepare_replay(ep, table, needs_last_action=True)
    replay = make_replay_loop(function, UpdateForm.from_rule(bound))
    return functools.partial(
        replay, ep.states, ep.rewards, ep.terminated, actions, table, arguments
    )


def _require_forward_loop(rule_name: str, snapshots: list[_Snapshot], ep: Episode) -> None:
    """Raise if a variable runs through the times or the states backwards, and none forwards."""
    sequences = [[s.integers.get(name) for s in snapshots] for name in snapshots[0].integers]
    forward = [list(range(len(ep))), ep.states[:-1].tolist()]
    is_forward = any(sequence in forward for sequence in sequences)
    if not is_forward and any(sequence[::-1] in forward for sequence in sequences):
        raise ValueError(f"{rule_name} cannot be recorded: its loop takes the steps backwards")


def _list_errors(snapshots: list[_Snapshot], name: str) -> list[float]:
    """Return an error variable's values, with NaN where an iteration did not assign it."""
    values: list[Any] = [snapshot.errors.get(name, np.nan) for snapshot in snapshots]
    return [
        np.nan if value is previous and value != 0 else float(value)
        for previous, value in itertools.pairwise([np.nan, *values])
    ]


def _stack_tables(snapshots: list[_Snapshot]) -> dict[str, Floats]:
    """Return the history of each variable that holds a table in every snapshot."""
    return {
        name: np.array([snapshot.tables[name] for snapshot in snapshots], dtype=float)
        for name in snapshots[0].tables
        if all(name in snapshot.tables for snapshot in snapshots)
    }


def _are_equal(left: ArrayLike, right: ArrayLike) -> bool:
    return np.array_equal(left, right, equal_nan=True)


def _find_table(
    histories: dict[str, Floats], returned_names: list[str], initial_values: Floats, result: Floats
) -> str | None:
    """Return the variable that ends as `result`: the returned one, or else the most updated."""
    names = [name for name, history in histories.items() if _are_equal(history[-1], result)]

    def rank(name: str) -> tuple[bool, int]:
        return name in returned_names, int(np.count_nonzero(histories[name] != initial_values))

    return max(names, key=rank, default=None)


def _select_traces(
    rule_name: str,
    loop: _Loop,
    histories: dict[str, Floats],
    variable: str | bool,
    table_history: Floats,
) -> Floats:
    if variable is False:
        return np.zeros_like(table_history)
    if variable in histories:
        return histories[variable]
    names = [name for name in _TRACE_NAMES if name in histories]
    for name in (variable,) if isinstance(variable, str) else () if names else _TRACE_NAMES:
        if name in loop.snapshots[-1].names and name not in loop.parameter_names:
            raise ValueError(
                f"the variable {name} of {rule_name} must be a float array of shape "
                f"{table_history.shape[1:]} to be recorded. Or pass trace_variable=False"
            )
    candidates = [
        name
        for name, history in histories.items()
        if not _are_equal(history, table_history)
        and (not _are_equal(history[1:], history[:-1]) or (len(history) == 1 and history.any()))
    ]
    if variable is True and not names and not candidates:
        return np.zeros_like(table_history)
    if variable is True and len(names) == 1:
        traces = histories[names[0]]
        others = (histories[name] for name in candidates if not _are_equal(histories[name], traces))
        if len(traces) == 1 or not any(_are_equal(other[:-1], traces[1:]) for other in others):
            return traces  # It is not a copy that lags one step behind another variable.
    raise ValueError(
        f"td.record cannot tell which variable holds the traces of {rule_name}. Its loop has the "
        f"arrays {', '.join(dict.fromkeys([*names, *candidates] or histories))}: pass one as "
        f'trace_variable="NAME", or pass trace_variable=False if there are no traces'
    )


def _select_errors(rule_name: str, snapshots: list[_Snapshot], variable: str | None) -> Floats:
    names = sorted({name for snapshot in snapshots for name in snapshot.errors})
    errors = [_list_errors(snapshots, name) for name in names]
    if variable and not names:
        raise ValueError(f"error_variable={variable!r} is not a number in the loop of {rule_name}")
    if not all(_are_equal(errors[0], other) for other in errors):
        raise ValueError(
            f"td.record cannot tell which of {', '.join(names)} is the error of {rule_name}: "
            f'pass one as error_variable="NAME"'
        )
    return np.array(errors[0] if errors else [np.nan] * len(snapshots))
