"""Find, in a function's bytecode, every function and value that its result depends on.

A function can be compiled only if it has no side effect, and reads only numbers, strings, arrays,
NumPy, `math` and other such functions.
"""

import builtins
import contextlib
import copy
import dis
import functools
import hashlib
import inspect
import math
import sys
import weakref
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tdlib._jit import primitives
from tdlib._jit.errors import make_compile_error
from tdlib.declarations import DeclaredRule
from tdlib.episodes import episode_of

DottedName = tuple[str, ...]
"""A global or free variable with the attributes read from it, such as ("np", "zeros")."""

UNVALIDATED: dict[Callable[..., Any], Any] = {}
"""For each of tdlib's validating functions, the plain function that compiled code calls."""
FROZEN: weakref.WeakSet[FunctionType] = weakref.WeakSet()
"""The copies that `freeze_function` made of users' functions."""
PRIMITIVES: set[object] = {
    primitives.as_lanes,
    primitives.copy_into,
    primitives.get_max_norm,
    episode_of,
}
"""Functions that have a separate implementation for Numba, so their bytecode is not read."""

_PURE_BUILTINS = (
    *(abs, all, any, bool, divmod, enumerate, float, int, len, list),
    *(max, min, pow, range, reversed, round, set, sorted, sum, zip),
)
_UNSUPPORTED_OPCODES = {
    "STORE_GLOBAL": "it assigns to a global variable",
    "STORE_ATTR": "it assigns to an attribute",
    "IMPORT_NAME": "it contains an import",
    "PUSH_EXC_INFO": "it uses try or with",
}


def is_constant(value: object) -> bool:
    """Return whether `value` is None, a number, a string, a numeric array or a tuple of these."""
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "fiub"
    return value is None or type(value) in (bool, int, float, str)


def iterate_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code`, and the code of the comprehensions and functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code_objects(constant)


def _find_external_names(code: CodeType) -> dict[DottedName, int]:
    """Return each external name that `code` reads, with the line of its first use."""
    line_number = code.co_firstlineno
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise make_compile_error(code, line_number, "it has a * or ** parameter")
    uses: list[tuple[list[str], int]] = []
    follows_name = False
    for inner_code in iterate_code_objects(code):
        for instruction in dis.get_instructions(inner_code):
            opname = instruction.opname
            line_number = (instruction.positions and instruction.positions.lineno) or line_number
            is_free = opname.endswith("_DEREF") and instruction.argval in code.co_freevars
            if opname in _UNSUPPORTED_OPCODES:
                raise make_compile_error(code, line_number, _UNSUPPORTED_OPCODES[opname])
            if opname == "LOAD_ATTR" and instruction.argval == "flat":
                raise make_compile_error(
                    code, line_number, "Numba does not check the bounds of .flat"
                )
            if is_free and opname != "LOAD_DEREF":
                raise make_compile_error(code, line_number, "it assigns to a nonlocal variable")
            if is_free or opname == "LOAD_GLOBAL":
                uses.append(([instruction.argval], line_number))
                follows_name = True
            elif follows_name and opname in ("LOAD_ATTR", "LOAD_METHOD"):
                uses[-1][0].append(instruction.argval)
            elif opname != "EXTENDED_ARG":
                follows_name = False
    return {tuple(name): line_number for name, line_number in reversed(uses)}


def _is_pure(value: object) -> bool:
    if isinstance(value, ModuleType):
        return False
    name = getattr(value, "__name__", "")
    return (
        any(value is function for function in _PURE_BUILTINS)
        or any(vars(module).get(name) is value for module in (np, np.linalg, math))
        or (isinstance(value, type) and issubclass(value, Exception))
    )


def get_source_function(value: object) -> FunctionType | None:
    """Return the function to compile for a call of `value`, or None if Numba implements it."""
    if isinstance(value, DeclaredRule):
        value = value.function
    if not isinstance(value, FunctionType) or value in PRIMITIVES or _is_pure(value):
        return None
    source: FunctionType = UNVALIDATED.get(value, value)
    return source


def _is_supported(value: Any) -> bool:
    if isinstance(value, FunctionType):
        is_public = vars(sys.modules["tdlib"]).get(value.__name__) is value
        return not is_public or value in UNVALIDATED
    is_callable = isinstance(value, primitives.ArgumentReplacer) or get_source_function(value)
    return bool(is_callable) or is_constant(value) or _is_pure(value)


def read_globals(function: FunctionType) -> dict[DottedName, Any]:
    """Return the external values that `function` reads. Raises `JitError` if unsupported."""
    code = function.__code__
    if not is_constant((function.__defaults__, *(function.__kwdefaults__ or {}).values())):
        reason = "a default value is not a number, a string, an array or a tuple"
        raise make_compile_error(code, code.co_firstlineno, reason)
    scope = vars(builtins) | function.__globals__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        scope.pop(name, None)
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            scope[name] = cell.cell_contents
    values = {}
    for (name, *attributes), line_number in sorted(_find_external_names(code).items()):
        if name not in scope:
            raise make_compile_error(code, line_number, f"{name} is not defined yet")
        path = [name]
        value = scope[name]
        while attributes and attributes[0] in getattr(value, "__dict__", ()):
            path.append(attributes.pop(0))
            value = vars(value)[path[-1]]
        if not _is_supported(value):
            raise make_compile_error(
                code,
                line_number,
                f"it uses {'.'.join([*path, *attributes])}. Compiled code can use numbers, "
                f"strings, tuples, arrays, math, most of NumPy, other such functions, and the "
                f"state and rng of td.declare",
            )
        values[tuple(path)] = value
    return values


def make_scope(values: dict[DottedName, Any]) -> dict[str, Any]:
    """Return globals in which each dotted name has its value."""
    scope: dict[str, Any] = {}
    for (*owners, name), value in values.items():
        namespace = scope
        for owner in owners:
            namespace = vars(namespace.setdefault(owner, ModuleType(owner)))
        namespace[name] = value
    return scope


def _require_no_recursion(function: FunctionType, callers: tuple[FunctionType, ...]) -> None:
    if function in callers:
        code = function.__code__
        raise make_compile_error(code, code.co_firstlineno, "it is recursive")


def freeze_function(function: FunctionType, callers: tuple[FunctionType, ...] = ()) -> FunctionType:
    """Copy `function` with read-only copies of all that it reads, so later edits have no effect."""
    _require_no_recursion(function, callers)
    values = read_globals(function)
    for name, value in values.items():
        source = get_source_function(value)
        if is_constant(value):
            values[name] = _freeze_constant(copy.deepcopy(value))
        elif source and value not in UNVALIDATED:
            values[name] = freeze_function(source, (*callers, function))
    scope = make_scope(values) | {"__name__": function.__module__}
    code = function.__code__
    defaults = _freeze_constant(copy.deepcopy(function.__defaults__))
    cells = tuple(CellType(scope.get(name)) for name in code.co_freevars)
    frozen = FunctionType(code, scope, function.__name__, defaults, cells)
    frozen.__kwdefaults__ = copy.deepcopy(function.__kwdefaults__)
    frozen.__doc__ = function.__doc__
    FROZEN.add(frozen)
    return frozen


def _freeze_constant(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, tuple):
        for entry in value:
            _freeze_constant(entry)
    return value


def _describe(value: object) -> str:
    if isinstance(value, CodeType):
        names = (value.co_varnames, value.co_names, value.co_freevars)
        counts = (value.co_argcount, value.co_kwonlyargcount)
        return f"{value.co_code!r} {counts} {names} {_describe(value.co_consts)}"
    if isinstance(value, tuple):
        return f"{getattr(value, '_fields', '')}({', '.join(map(_describe, value))})"
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, frozenset):
        return repr(sorted(map(repr, value)))
    if callable(value) and not isinstance(value, primitives.ArgumentReplacer):
        return f"{type(value)} {getattr(value, '__name__', '')} {value in UNVALIDATED}"
    return repr(value)


class CallGraph:
    """A function with all that it calls and reads. Graphs with equal digests compile alike."""

    def __init__(self, function: FunctionType, variant: str) -> None:
        self.function = function
        self.globals: dict[FunctionType, dict[DottedName, Any]] = {}
        self._hash = hashlib.sha256(variant.encode())
        self._visit(function, callers=())
        self.digest = self._hash.hexdigest()[:16]

    def _visit(self, function: FunctionType, callers: tuple[FunctionType, ...]) -> None:
        _require_no_recursion(function, callers)
        if function not in self.globals:
            self.globals[function] = read_globals(function)
        keyword_defaults = tuple((function.__kwdefaults__ or {}).items())
        values = tuple(self.globals[function].items())
        parts = (function.__code__, function.__defaults__, keyword_defaults, values)
        self._hash.update(_describe(parts).encode())
        if function in FROZEN:  # An error message cites a user's lines.
            code = function.__code__
            location = (code.co_filename, code.co_name, code.co_firstlineno, code.co_linetable)
            self._hash.update(repr(location).encode())
        for value in self.globals[function].values():
            if source := get_source_function(value):
                self._visit(source, (*callers, function))

    @functools.cached_property
    def has_user_code(self) -> bool:
        return any(function in FROZEN for function in self.globals)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CallGraph) and other.digest == self.digest
