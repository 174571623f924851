"""Select between a function and its compiled form, by a count of steps and never by a clock."""

import functools
import hashlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlib._jit.dependencies import CallGraph
from tdlib._jit.errors import JitError
from tdlib._jit.primitives import encode_strings

if TYPE_CHECKING:
    from tdlib._jit.building import CompiledFunction

COMPILE_THRESHOLD = 1_000_000
"""The steps in Python that justify compiling. Those of the current call count four times."""
LOAD_THRESHOLD = 30_000
"""The same for loading compiled code from the cache directory."""
_ENTRIES_PER_STEP = 100
"""NumPy updates about this many table entries in the time of one step in Python."""

JIT_DISABLED = ContextVar("JIT_DISABLED", default=False)
"""While this is True, every function runs as Python."""


def estimate_work(step_count: float, entry_count: float = 0) -> float:
    """Convert steps, and the table entries that they update, to the unit of the thresholds."""
    return step_count + entry_count / _ENTRIES_PER_STEP


class Dispatcher:
    """A function with its compiled form, for one set of argument types.

    Parameters
    ----------
    function : function
    variant : str
        Distinguishes the argument types. Numba's cache can confuse two sets under one name.
    simd : bool
        Whether `as_lanes` gives vectors, so that several configurations run at once.
    """

    def __init__(self, function: Any, variant: str = "", simd: bool = False) -> None:
        self.function = function
        self.variant = f"{variant} {simd=}"
        self.simd = simd
        self.interpreted_work = 0.0

    def should_compile(self, work: float) -> bool:
        """Return whether one of tdlib's own functions should run compiled, for `work` steps."""
        if JIT_DISABLED.get():
            return False
        if "compiled" in vars(self):
            return True
        total_work = self.interpreted_work + 4 * work
        if total_work >= COMPILE_THRESHOLD or (total_work >= LOAD_THRESHOLD and self._is_cached):
            building = _import_building()
            return isinstance(building, ModuleType) and building.IS_ENABLED
        return False

    def run(self, work: float, *arguments: Any) -> Any:
        """Call the form that `should_compile` selects. Strings must be in a final tuple."""
        if not self.should_compile(work):
            self.interpreted_work += work
            with np.errstate(all="ignore"):
                return self.function(*arguments)
        if type(arguments[-1]) is tuple:
            return self.compiled(*arguments[:-1], encode_strings(arguments[-1]))
        return self.compiled(*arguments)

    @functools.cached_property
    def compiled(self) -> "CompiledFunction":
        """The compiled form, whose strings must be encoded. Its first call compiles it."""
        return _get_compiled_function(self._call_graph, self.simd, self._cache_directory)

    @functools.cached_property
    def _call_graph(self) -> CallGraph:
        return CallGraph(self.function, self.variant)

    @functools.cached_property
    def _cache_directory(self) -> Path | None:
        """Users' code changes often, so only tdlib's own is cached on disk."""
        root = _get_cache_root()
        if root is None or self._call_graph.has_user_code:
            return None
        return root / self._call_graph.digest

    @functools.cached_property
    def _is_cached(self) -> bool:
        return self._cache_directory is not None and (self._cache_directory / "stored").exists()


@functools.lru_cache(maxsize=256)
def get_dispatcher(
    make_function: Callable[..., Any], *arguments: Any, variant: str = "", simd: bool = False
) -> Dispatcher:
    """Return the one `Dispatcher` of the closure `make_function(*arguments)`."""
    return Dispatcher(make_function(*arguments), variant, simd)


def describe_types(values: tuple[Any, ...]) -> str:
    """Return a `variant` that distinguishes the types of `values`."""
    return ",".join(map(_describe_type, values))


def _describe_type(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype.char}{value.ndim}"
    return f"({describe_types(value)})" if isinstance(value, tuple) else type(value).__name__


def is_jit_enabled() -> bool:
    """Return whether a user's request to compile applies. Raises `JitError` without Numba."""
    if JIT_DISABLED.get():
        return False
    building = _import_building()
    if isinstance(building, ImportError):
        raise JitError(
            f"td.jit_compile needs Numba, which cannot be imported ({building}). "
            f"Pass the function without td.jit_compile to run it as Python."
        )
    return bool(building.IS_ENABLED)


@functools.cache
def _import_building() -> ModuleType | ImportError:
    if not find_spec("numba"):  # This is so in the web edition, which has no threads either.
        return ImportError("it is not installed")
    # In the main thread, KeyboardInterrupt could leave Numba partly imported.
    with ThreadPoolExecutor(1) as executor:
        try:
            return executor.submit(import_module, "tdlib._jit.building").result()
        except ImportError as error:
            return error


@functools.lru_cache(maxsize=128)
def _get_compiled_function(
    call_graph: CallGraph, simd: bool, cache_directory: Path | None
) -> "CompiledFunction":
    from tdlib._jit.building import CompiledFunction

    return CompiledFunction(call_graph, simd, cache_directory)


@functools.cache
def _get_cache_root() -> Path | None:
    """Return a directory for this version of the package `_jit`, or None without platformdirs."""
    try:
        from platformdirs import user_cache_dir
    except ImportError:
        return None
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    base = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("tdlib", appauthor=False)
    return Path(base, hashlib.sha256(sources).hexdigest()[:16])
