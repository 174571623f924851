"""Find the first line at which a compiled function and its Python form give different values."""

import ast
import itertools
import math
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdlib._jit.dependencies import FROZEN, PRIMITIVES, make_scope, read_globals
from tdlib._jit.errors import JitError, SourceLocation
from tdlib._jit.syntax import GENERATED_TREES, compile_tree, parse_function

_MAX_LOG_LENGTH = 300_000


class _LogEntry(NamedTuple):
    location_index: int
    checksum: float


_LOG: ContextVar[list[_LogEntry]] = ContextVar("_LOG")


def compute_checksum(array: ArrayLike) -> float:
    """Return a sum of non-negative terms that depends on each entry's value, sign and index."""
    entries = np.ravel(array).astype(float)
    weights = 1 + np.arange(entries.size) / (entries.size + 1)
    return float((abs(entries) + entries / 3) @ weights)


def log_value(location_index: int, value: Any) -> Any:
    """Append a number or an array to the current log, and return it."""
    log = _LOG.get()
    if len(log) == _MAX_LOG_LENGTH:
        raise BufferError("the log is full")
    if isinstance(value, int | float | np.generic | np.ndarray):
        log.append(_LogEntry(location_index, compute_checksum(value)))
    return value


PRIMITIVES.add(log_value)


class _Instrumenter(ast.NodeTransformer):
    """Wraps each value that a statement assigns, tests or returns in a call of `log_value`."""

    def __init__(self, code: CodeType, locations: list[SourceLocation]) -> None:
        self.code = code
        self.locations = locations

    def _wrap(self, value: ast.expr) -> ast.expr:
        if isinstance(value, ast.Tuple):
            value.elts = list(map(self._wrap, value.elts))
            return value
        self.locations.append(SourceLocation(self.code, value.lineno))
        index = ast.Constant(len(self.locations) - 1)
        call = ast.Call(ast.Name("_log_value", ast.Load()), [index, value], [])
        return ast.copy_location(call, value)

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        match node:
            case ast.Assign(value=ast.Constant() | ast.List()):
                pass  # Numba infers an empty list's type from its later use.
            case ast.AugAssign(target=ast.Name(name)):
                result = ast.copy_location(ast.Name(name, ast.Load()), node)
                return [node, ast.copy_location(ast.Expr(self._wrap(result)), node)]
            case ast.Assign() | ast.AugAssign() | ast.Return() if node.value:
                node.value = self._wrap(node.value)
            case ast.If() | ast.While():
                node.test = self._wrap(node.test)
        return node


def _instrument(function: FunctionType, locations: list[SourceLocation]) -> FunctionType:
    tree = parse_function(function)
    if tree is None:
        return function
    values = read_globals(function)
    for name, value in values.items():
        if isinstance(value, FunctionType) and value in FROZEN:
            values[name] = _instrument(value, locations)
    _Instrumenter(function.__code__, locations).visit(tree)
    code = compile_tree(tree, function.__code__.co_filename)
    scope = make_scope(values) | {"_log_value": log_value}
    instrumented = FunctionType(code, scope, function.__name__, function.__defaults__)
    instrumented.__kwdefaults__ = function.__kwdefaults__
    GENERATED_TREES[instrumented] = tree
    FROZEN.add(instrumented)
    return instrumented


def locate_difference(
    function: FunctionType, run: Callable[[FunctionType, bool], object]
) -> SourceLocation:
    """Return the first line whose value differs when compiled, or else the function's first line.

    Parameters
    ----------
    function : function
        A frozen function.
    run : callable
        `run(function, is_compiled)` repeats the work that differed, with that function.
    """
    locations: list[SourceLocation] = []
    instrumented = _instrument(function, locations)
    first_line = SourceLocation(function.__code__, function.__code__.co_firstlineno)
    python_log: list[_LogEntry] = []
    compiled_log: list[_LogEntry] = []
    for log, is_compiled in ((python_log, False), (compiled_log, True)):
        token = _LOG.set(log)
        try:
            run(instrumented, is_compiled)
        except JitError:
            return first_line
        except Exception:
            pass  # A log that ends early shows where the error was.
        finally:
            _LOG.reset(token)
    for expected, actual in itertools.zip_longest(python_log, compiled_log):
        if expected and not (actual and _are_equal(expected, actual)):
            return locations[expected.location_index]
    return first_line


def _are_equal(expected: _LogEntry, actual: _LogEntry) -> bool:
    are_finite = math.isfinite(expected.checksum) or math.isfinite(actual.checksum)
    are_close = math.isclose(expected.checksum, actual.checksum, rel_tol=1e-9, abs_tol=1e-13)
    return expected.location_index == actual.location_index and (are_close or not are_finite)
