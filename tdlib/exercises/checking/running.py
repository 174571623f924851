"""Running a learner's code so that no fault in it escapes, hangs the kernel or floods the page."""

import dis
import functools
import io
import os
import site
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from itertools import islice
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from tdlib._jit.dispatcher import JIT_DISABLED
from tdlib.exercises.checking.values import LONGEST_TEXT, clipped
from tdlib.exercises.checking.verdict import Rows

# Every limit is a count and none is a time, so the load on the machine changes no verdict.
MOST_LINES = 300_000
MOST_BYTES = 20_000_000
MAX_RESULT_ITEMS = 100_000
MAX_RESULT_DEPTH = 4
# A slow line counts as several: one that resizes a large variable, or takes many library steps.
# A library step is a call of a library's Python function, or a line of tdlib.
LIBRARY_STEPS_PER_CHARGE = 50
LINES_PER_CHARGE = 20
MAX_CHARGE_PER_LINE = 20_000
BYTES_PER_LINE = 2_000
PRINTED_LINES_SHOWN = 8

_INSTALLED = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
_TDLIB = f"{Path(__file__).parents[2]}{os.sep}"
_EXERCISES = f"{Path(__file__).parents[1]}{os.sep}"
# In a browser, the user has no folder of packages: it is None.
LIBRARIES = ("<frozen", *_INSTALLED, str(site.getusersitepackages()), _TDLIB)


class StillRunning(BaseException):
    """Raising from a trace function ends the tracing, so catching this must start it again."""

    message = "Your function seemed never to finish, so it was stopped."

    def __del__(self) -> None:
        for watchdog in self.args:
            if watchdog.on_duty and sys.gettrace() is None:
                sys.settrace(watchdog)
                watchdog.stopped_in.f_trace = watchdog.stop


class MemoryLimitError(StillRunning):
    """A variable or the result of the function has passed a size limit."""

    message = "Your function was stopped because a variable or its result became too large."


class SelfReferenceError(StillRunning):
    """A list or dictionary of the function contains itself."""

    message = "Your function was stopped because one of its lists or dictionaries contains itself."


class Outcome(NamedTuple):
    """`lines` counts the lines that ran, with the extra charge for slow ones."""

    value: object
    error: BaseException | None
    lines: int

    def _get_own_frames(self) -> list[traceback.FrameSummary]:
        frames = traceback.extract_tb(self.error.__traceback__ if self.error else None)
        return [frame for frame in frames if not frame.filename.startswith(LIBRARIES)]

    def get_line(self) -> int | None:
        """The number of the innermost of the learner's own lines that the error passed through."""
        frames = self._get_own_frames()
        return frames[-1].lineno if frames else None

    def error_rows(self) -> Rows:
        """The innermost of the learner's own lines that the error passed through, and the error."""
        own = self._get_own_frames()
        rows = [(f"line {frame.lineno}", frame.line or f"in {frame.name}") for frame in own[-1:]]
        if self.error and not isinstance(self.error, StillRunning):
            text = "".join(traceback.format_exception_only(self.error))
            # NumPy's advice to use `any` or `all` would mix up the entries.
            rows.append(("error", clipped(text.split("Use a.any()")[0].strip())))
        return tuple(rows)


@functools.lru_cache(maxsize=64)
def _jumps_to_itself(code: CodeType) -> bool:
    """As `while True: pass` does on one line, where Python 3.11 reports no line."""
    return (dis.opmap["JUMP_BACKWARD"], 1) in zip(
        code.co_code[::2], code.co_code[1::2], strict=True
    )


def _holds_itself(x: Any, around: tuple[int, ...]) -> bool:
    """NumPy would fill all memory, in one call, unfolding such a list."""
    if id(x) in around or len(around) == 3:
        return id(x) in around
    items = islice(x.values(), 16) if isinstance(x, dict) else x[:16] + x[-1:]
    return any(_holds_itself(y, (*around, id(x))) for y in items if isinstance(y, list | dict))


def _estimate_bytes(value: object) -> int:
    """Estimate the size of `value`. Unlike `sys.getsizeof`, this is equal on every platform."""
    if isinstance(value, np.ndarray):
        return 8 * value.size
    if isinstance(value, str):
        return len(value)
    if isinstance(value, list | tuple) and value:
        last = value[-1]
        if isinstance(last, np.ndarray):
            return 8 * len(value) * (1 + last.size)
        return 8 * len(value) * (1 + len(last) if isinstance(last, list) else 1)
    return 0


class _Watchdog:
    """A trace function that limits lines and memory. Unlike a signal, it works anywhere."""

    def __init__(self, most_lines: int) -> None:
        self.most_lines = most_lines or MOST_LINES
        self.most_bits = 16 if most_lines else 10**5
        self.lines = 0
        self.library_steps = 0
        self.is_importing = False
        self.on_duty = True
        self.stopped_in: FrameType | None = None
        self.error_type: type[StillRunning] | None = None

    def __call__(self, frame: FrameType, event: str, arg: object) -> Any:
        filename = frame.f_code.co_filename
        if filename.startswith(LIBRARIES):
            self.library_steps += 1
            if filename == "<frozen importlib._bootstrap>":
                self.is_importing = True
            is_tdlib = filename.startswith(_TDLIB) and not filename.startswith(_EXERCISES)
            return self.count_library_line if is_tdlib and not self.is_importing else None
        frame.f_trace_opcodes = _jumps_to_itself(frame.f_code)
        return self.stop if self.stopped_in else self.create_line_tracer(frame)

    def count_library_line(self, frame: FrameType, event: str, arg: object) -> Any:
        self.library_steps += 1
        return self.count_library_line

    def create_line_tracer(self, frame: FrameType) -> Any:
        previous_line = 0
        sizes: dict[str, int] = {}
        if frame.f_back and frame.f_back.f_code is frame.f_code:
            previous_line = sys.maxsize  # A recursive call counts as a turn of a loop.

        def on_line(frame: FrameType, event: str, arg: object) -> Any:
            nonlocal previous_line
            if event in ("line", "opcode"):
                self.lines += 1
                if self.library_steps:
                    self.charge_library_steps()
                # Stop at the top of a loop if there is one: that is the line worth showing.
                if frame.f_lineno <= previous_line:
                    self.error_type = self.error_type or self.check_limits(frame, sizes)
                previous_line = frame.f_lineno
                if self.error_type or self.lines > 2 * self.most_lines:
                    self.stop(frame, event, arg)
            return on_line

        return on_line

    def charge_library_steps(self) -> None:
        """Charge for the previous line. An import is free, because only the first one does work."""
        if not self.is_importing:
            charge = self.library_steps // LIBRARY_STEPS_PER_CHARGE * LINES_PER_CHARGE
            self.lines += min(charge, MAX_CHARGE_PER_LINE)
        self.library_steps = 0
        self.is_importing = False

    def check_limits(self, frame: FrameType, sizes: dict[str, int]) -> type[StillRunning] | None:
        """Return the error for a limit that is exceeded, and charge for each resized variable.

        `sizes` holds the size in bytes of each local variable at the previous call, and is updated.
        """
        for name, value in frame.f_locals.items():
            if isinstance(value, float):
                continue
            if isinstance(value, int):
                if value.bit_length() > self.most_bits:
                    return MemoryLimitError
                continue
            if isinstance(value, list | dict) and _holds_itself(value, ()):
                return SelfReferenceError
            size = _estimate_bytes(value)
            if size != sizes.get(name):
                self.lines += size // BYTES_PER_LINE
                sizes[name] = size
        if sum(sizes.values()) > MOST_BYTES:
            return MemoryLimitError
        return StillRunning if self.lines > self.most_lines else None

    def stop(self, frame: FrameType, event: str, arg: object) -> Any:
        if event in ("line", "opcode"):
            self.stopped_in = frame
            self.error_type = self.error_type or StillRunning
            raise self.error_type(self)


class Printed(io.StringIO):
    """The start of what was printed."""

    def write(self, text: str) -> int:
        return super().write(text[:LONGEST_TEXT]) if self.tell() < LONGEST_TEXT else len(text)

    def rows(self) -> Rows:
        lines = self.getvalue().strip("\n").split("\n", PRINTED_LINES_SHOWN)
        if len(lines) > PRINTED_LINES_SHOWN:
            lines[-1] = "(and more)"
        return (("you printed", clipped("\n".join(lines))),) if any(lines) else ()


@contextmanager
def quietly() -> Iterator[Printed]:
    # The stack must close first: `capture_output` puts back the streams that it found.
    with redirect_stdout(Printed()) as printed, redirect_stderr(printed), ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.callback(JIT_DISABLED.reset, JIT_DISABLED.set(True))  # The calls are all small.
        if capture := sys.modules.get("IPython.utils.capture"):  # for `display`, in a notebook
            stack.enter_context(capture.capture_output(stdout=False, stderr=False))
        yield printed


def expand_iterables(value: object) -> object:
    """Replace each ordered iterable in `value` with a list. Tuples and arrays keep their types.

    Parameters
    ----------
    value : object
        A result. Text, sets and mappings are not sequences of numbers, and are left unchanged.

    Raises
    ------
    MemoryLimitError
        If `value` has more than `MAX_RESULT_ITEMS` items in total.
    """
    remaining_count = MAX_RESULT_ITEMS

    def expand(item: object, depth: int) -> object:
        nonlocal remaining_count
        if isinstance(item, float | int | str | bytes | set | frozenset) or not depth:
            return item
        if hasattr(item, "__array__") or isinstance(item, Mapping):
            return item
        if not isinstance(item, Iterable):
            return item
        children = []
        # Depth first, because an iterator may reuse its items' state, as `groupby` does.
        for child in item:
            remaining_count -= 1
            if remaining_count < 0:
                raise MemoryLimitError
            children.append(expand(child, depth - 1))
        return tuple(children) if isinstance(item, tuple) else children

    return expand(value, MAX_RESULT_DEPTH)


def run(call: Callable[[], object], most_lines: int = 0) -> Outcome:
    """Make the call, keeping what it returns or raises. Interrupt still works.

    `most_lines` is for edited code, which may not hold whole numbers large enough to hang a power.
    """
    tracer, watchdog = sys.gettrace(), _Watchdog(most_lines)
    sys.settrace(watchdog)
    try:
        value = call()
        watchdog.charge_library_steps()
        value = expand_iterables(value)
        error_type = watchdog.error_type
        return Outcome(value, error_type() if error_type else None, watchdog.lines)
    except (Exception, SystemExit, StillRunning) as error:
        return Outcome(None, error, watchdog.lines)
    finally:
        watchdog.on_duty = False
        sys.settrace(tracer)
