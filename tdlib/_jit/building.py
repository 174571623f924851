"""Compile private copies of a function and of all that it calls. The originals are unchanged."""

import dis
import functools
import inspect
import itertools
import os
import re
import shutil
import sys
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from types import CellType, CodeType, FunctionType
from typing import Any, get_args

import numba
from numba.extending import register_jitable

from tdlib import episodes
from tdlib._jit import episode_type, overloads, tracing
from tdlib._jit.dependencies import (
    FROZEN,
    UNVALIDATED,
    CallGraph,
    get_source_function,
    is_constant,
    make_scope,
)
from tdlib._jit.errors import JitError, SourceLocation
from tdlib._jit.primitives import ArgumentReplacer, encode_strings
from tdlib._jit.rewriting import rewrite_function

IS_ENABLED = not numba.config.DISABLE_JIT

_LOCK = threading.Lock()
_USER_FILENAME = "<user function {}>"
_USER_LOCATION = re.compile(r'<user function (\d+)>(?:", line | \()(\d+)')
"""Numba reports the innermost location of an error only in its message."""


@overloads.define_overload
def _log_value(location: Any, value: Any) -> Any:
    def log_value(location: Any, value: Any) -> Any:
        with numba.objmode():
            tracing.log_value(location, value)
        return value

    is_numeric = isinstance(value, numba.types.Number | numba.types.Boolean | numba.types.Array)
    return log_value if is_numeric else (lambda location, value: value)


_OTHER_OVERLOADS = {episodes.episode_of: episode_type.episode_of, tracing.log_value: _log_value}


class CompiledFunction:
    """Called like the function. The first call compiles it, or loads it from `cache_directory`."""

    def __init__(self, call_graph: CallGraph, simd: bool, cache_directory: Path | None) -> None:
        self.call_graph = call_graph
        self.simd = simd
        self.cache_directory = cache_directory
        self.entry_point: Callable[..., Any] | None = None
        self._error_message = ""
        self._overloads = overloads.SIMD_OVERLOADS if simd else overloads.SCALAR_OVERLOADS
        self._copies: dict[tuple[FunctionType, bool], FunctionType] = {}
        self._user_code: list[CodeType] = []

    def __call__(self, *arguments: Any) -> Any:
        try:
            return (self.entry_point or self.compile(*arguments))(*arguments)
        except SystemError:
            _reraise_interrupt()
            raise

    def compile(self, *arguments: Any) -> Callable[..., Any]:
        """Compile for the types of `arguments`, once. Raises `JitError` if Numba cannot."""
        with _LOCK:
            if self._error_message:
                raise JitError(self._error_message)
            if self.entry_point is None:
                try:
                    with warnings.catch_warnings(action="ignore"):
                        self.entry_point = self._compile_entry_point(arguments)
                except JitError:
                    raise
                except Exception as error:
                    _reraise_interrupt()
                    self._error_message = str(self._explain_error(error))
                    cause = None if self.call_graph.has_user_code else error
                    raise JitError(self._error_message) from cause
            return self.entry_point

    def _explain_error(self, error: Exception) -> JitError:
        if not self._user_code:
            return JitError(
                f"Numba {numba.__version__} cannot compile tdlib's code. Install the version in "
                f"constraints.txt, or set NUMBA_DISABLE_JIT=1 to run everything as Python."
            )
        name = self._user_code[-1].co_name
        if match := _USER_LOCATION.search(str(error)):
            location = SourceLocation(self._user_code[int(match[1])], int(match[2]))
            reason = "Numba does not support this line, or would give it another meaning"
        else:
            location = SourceLocation(self._user_code[-1], self._user_code[-1].co_firstlineno)
            reason = (
                "Numba cannot infer its types, or its result is not like the table it was given"
            )
        return location.format_error(f"{name} cannot be compiled, because {reason}.")

    def _compile_entry_point(self, arguments: tuple[Any, ...]) -> Any:
        signature = tuple(map(numba.typeof, arguments))
        has_guards = self.call_graph.function in FROZEN
        function = self._copy_function(self.call_graph.function, False, caller_has_guards=False)
        njit = functools.partial(numba.njit, function, nogil=True, boundscheck=has_guards)
        if self.cache_directory:
            for _ in range(2):  # A damaged entry is deleted, and the second attempt rewrites it.
                try:
                    return _compile_with_cache(njit, function, signature, self.cache_directory)
                except numba.NumbaError:
                    raise
                except Exception:
                    _reraise_interrupt()
        entry_point = njit()
        entry_point.compile(signature)
        return entry_point

    def _copy_function(
        self, function: FunctionType, validates_ranges: bool, caller_has_guards: bool
    ) -> FunctionType:
        has_guards = caller_has_guards or function in FROZEN
        owns_tables = has_guards and not caller_has_guards
        code, scope = rewrite_function(function, validates_ranges, has_guards, owns_tables)
        values = self.call_graph.globals[function]
        scope |= make_scope({name: self._translate(values[name], has_guards) for name in values})
        filename = code.co_filename
        if function in FROZEN:
            filename = _USER_FILENAME.format(len(self._user_code))
            self._user_code.append(function.__code__)
        # Numba does not support keyword-only parameters.
        parameter_count = code.co_argcount + code.co_kwonlyargcount
        code = _encode_constants(code, filename)
        code = code.replace(co_argcount=parameter_count, co_kwonlyargcount=0)
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
        optional = itertools.dropwhile(lambda p: p.default is p.empty, parameters)
        defaults = encode_strings(tuple(parameter.default for parameter in optional))
        cells = tuple(CellType(scope[name]) for name in code.co_freevars)
        copy = FunctionType(code, scope | {"__name__": __name__}, None, defaults, cells)
        # Numba identifies a function by its name, also when it loads one from its cache.
        name = code.co_name.strip("<>")
        copy.__qualname__ = f"{name}_{self.call_graph.digest}_{len(self._copies)}"
        return copy

    def _translate(self, value: Any, caller_has_guards: bool) -> Any:
        """Return what compiled code uses in place of the global `value`."""
        if is_constant(value):
            return encode_strings(value)
        if isinstance(value, ArgumentReplacer):
            return overloads.make_replacer(value)
        source = get_source_function(value)
        if source is None:
            return self._overloads.get(value, _OTHER_OVERLOADS.get(value, value))
        has_guards = caller_has_guards or source in FROZEN
        if (value, has_guards) not in self._copies:
            options = {"forceinline": True, "boundscheck": has_guards}
            if _allocates_nothing(source):
                options |= overloads.NO_REFERENCE_COUNTING
            copy = self._copy_function(source, value in UNVALIDATED, caller_has_guards)
            self._copies[value, has_guards] = register_jitable(**options)(copy)
        return self._copies[value, has_guards]


def _compile_with_cache(
    njit: Callable[..., Any], function: FunctionType, signature: tuple[Any, ...], directory: Path
) -> Any:
    # Numba keeps its cache beside a function's file, so the copy gets a file of its own.
    path = directory / "entry.py"
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.utime(path, (0, 0))  # Numba compares this time, and copying a file often rounds it.
    function.__code__ = function.__code__.replace(co_filename=str(path), co_firstlineno=1)
    entry_point = njit(cache=True)
    try:
        entry_point.compile(signature)
    except Exception:
        shutil.rmtree(entry_point.stats.cache_path, ignore_errors=True)
        raise
    (directory / "stored").touch()
    return entry_point


def _reraise_interrupt() -> None:
    """Raise the KeyboardInterrupt that Numba wrapped in the current exception, if there is one."""
    error = sys.exception()
    while error is not None:
        if isinstance(error, KeyboardInterrupt):
            raise error from None
        error = error.__cause__


def _allocates_nothing(function: FunctionType) -> bool:
    """Return whether it is a function of `tdlib.worlds` whose annotation promises only scalars."""
    result_type = function.__annotations__.get("return")
    returns_scalars = set(get_args(result_type) or [result_type]) <= {int, float, bool}
    return returns_scalars and str(function.__module__).startswith("tdlib.worlds.")


def _encode_constants(code: CodeType, filename: str) -> CodeType:
    constants = [
        _encode_constants(constant, filename) if isinstance(constant, CodeType) else constant
        for constant in code.co_consts
    ]
    for instruction, following in itertools.pairwise(dis.get_instructions(code)):
        if instruction.opname == "LOAD_CONST" and following.opname != "CALL_KW":
            index = instruction.arg or 0
            constants[index] = encode_strings(constants[index])
    return code.replace(co_consts=tuple(constants), co_filename=filename)
