"""A function in the sandbox, as a callable that the checker can try like any other."""

import linecache
import sys
from collections.abc import Sequence
from inspect import Parameter, Signature
from types import FunctionType
from typing import Any

import numpy as np

import tdlib as td
from tdlib.exercises.checking.running import MOST_LINES, StillRunning
from tdlib_server.homework.sandbox.guest.codec import decode_value, encode_value
from tdlib_server.homework.sandbox.process import Message, MonitoredProcess, ProcessError

_FILENAME = "<submission>"
_MAXIMUM_LINE_NUMBER = 1_000_000
# The types for which the checker has specific feedback.
_ERROR_TYPES = {
    error_type.__name__: error_type
    for error_type in (
        *(AttributeError, IndexError, NameError, NotImplementedError, TypeError, ValueError),
        *(FloatingPointError, OverflowError, ZeroDivisionError, MemoryError, RecursionError),
    )
}


class MissingFeatureError(Exception):
    """The answer needs something that the sandbox lacks. It holds the name of that."""


class ForbiddenCallError(Exception):
    """The answer calls a function of tdlib that the question does not allow. It holds the name."""


class RemoteFunction:
    """Forward each call to the sandbox, and reproduce its result, error, output and mutations.

    It has no source code, so the checker's search for a repair never runs a student's code here.

    Parameters
    ----------
    process : MonitoredProcess
    description : dict
        The reply to `describe_answer`.
    allowed_calls : sequence of str
        The functions of tdlib that the host evaluates for the answer.

    Attributes
    ----------
    interruption : Exception or None
        What made the checker's verdict void. The checker would catch it, so it is stored.
    last_error : BaseException or None
        What the latest call raised.
    """

    def __init__(
        self, process: MonitoredProcess, description: Message, allowed_calls: Sequence[str]
    ) -> None:
        self._process = process
        self._allowed_calls = list(allowed_calls)
        self._has_placeholder = bool(description["has_placeholder"])
        self.__signature__ = Signature(
            [
                Parameter(name, kind, default=None if has_default else Parameter.empty)
                for name, kind, has_default in description["parameters"]
            ]
        )
        self.interruption: Exception | None = None
        self.last_error: BaseException | None = None

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        # The sandbox limits the call. The checker's tracer, which it restores, is not needed.
        sys.settrace(None)
        if self.interruption:
            raise RuntimeError("an earlier call was interrupted")
        try:
            reply = self._request_call(positional, keywords)
            arguments = (*positional, *keywords.values())
            for argument, data in zip(arguments, reply["arguments"], strict=True):
                _copy_mutation(argument, decode_value(data))
            print(reply["output"], end="")
            value = decode_value(reply.get("value"))
            self.last_error = _rebuild_error(reply["error"]) if "error" in reply else None
        except (MissingFeatureError, ForbiddenCallError, ProcessError) as error:
            self.interruption = error
            raise
        except Exception as error:
            self.interruption = ProcessError("Python sent a malformed result")
            raise self.interruption from error
        if value is None and self._has_placeholder:
            return ...
        if self.last_error:
            _raise_from_line(self.last_error, reply["error"])
        return value

    def _request_call(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Message:
        request = {
            "method": "call_answer",
            "arguments": encode_value((positional, keywords)),
            "allowed_calls": self._allowed_calls,
            "numpy_errors": np.geterr(),
            "maximum_lines": MOST_LINES,
        }
        reply = self._process.exchange_message(request)
        while "library_call" in reply:
            reply = self._process.exchange_message(self._call_library(reply))
        if "forbidden_call" in reply:
            raise ForbiddenCallError(reply["forbidden_call"])
        if reply.get("missing_feature"):
            raise MissingFeatureError(reply["missing_feature"])
        return reply

    def _call_library(self, request: Message) -> Message:
        name = request["library_call"]
        if name not in self._allowed_calls:
            raise ForbiddenCallError(name)
        try:
            positional, keywords = decode_value(request["arguments"])
            return {"value": encode_value(getattr(td, name)(*positional, **keywords))}
        except Exception as error:
            return {"is_type_error": isinstance(error, TypeError), "message": str(error)}


def _copy_mutation(argument: Any, final_value: Any) -> None:
    if isinstance(argument, np.ndarray) and argument.flags.writeable:
        argument[...] = np.reshape(final_value, argument.shape)
    elif isinstance(argument, list):
        argument[:] = final_value
    elif isinstance(argument, dict):
        argument.clear()
        argument.update(final_value)


def _rebuild_error(description: Message) -> BaseException:
    names = description["types"]
    message = str(description["message"])
    if "CallLimitError" in names:
        return StillRunning()
    base = next((_ERROR_TYPES[name] for name in names if name in _ERROR_TYPES), Exception)
    if base.__name__ == names[0]:
        return base(message)
    error: Exception = type(names[0], (base,), {"__module__": "builtins"})(message)
    return error


def _raise_error(error: BaseException) -> None:
    raise error


def _raise_from_line(error: BaseException, description: Message) -> None:
    """Raise `error` from a frame that a traceback shows as the student's line, as Jinja does."""
    line_number = min(max(int(description["line_number"]), 1), _MAXIMUM_LINE_NUMBER)
    lines = ["\n"] * line_number
    lines[-1] = f"{description['line']}\n"
    linecache.cache[_FILENAME] = 0, None, lines, _FILENAME
    code = _raise_error.__code__.replace(
        co_filename=_FILENAME, co_name="your function", co_firstlineno=line_number - 1
    )
    FunctionType(code, {})(error)
