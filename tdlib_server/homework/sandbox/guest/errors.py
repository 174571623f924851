"""Describe an exception, and tell whether the sandbox caused it."""

import traceback
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

CELL_FILENAME_PREFIX = "<cell "
ANY_NAME = "*"
_MAXIMUM_MESSAGE_LENGTH = 1000


class ForbiddenCallError(Exception):
    """A call to a function of tdlib that the question does not allow. It holds the name."""


def describe_error(error: BaseException) -> dict[str, Any]:
    """Return the error's types, its message, and the innermost line of a cell that it passed."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(CELL_FILENAME_PREFIX)
    ]
    line_number = 0
    line = ""
    if frames:
        line_number = frames[-1].lineno or 0
        line = frames[-1].line or ""
    elif isinstance(error, SyntaxError):
        line_number = error.lineno or 0
        line = (error.text or "").strip()
    return {
        "types": [error_type.__name__ for error_type in type(error).__mro__],
        "message": str(error)[:_MAXIMUM_MESSAGE_LENGTH],
        "line_number": line_number,
        "line": line[:_MAXIMUM_MESSAGE_LENGTH],
    }


def find_missing_feature(
    error: BaseException, lost_names: Mapping[str, str], host_names: Mapping[str, Collection[str]]
) -> str:
    """Name what the sandbox lacks, if that caused `error`. Otherwise return "".

    Parameters
    ----------
    error : BaseException
    lost_names : mapping
        For each variable that a skipped statement would have set, what that statement needed.
    host_names : mapping
        For some modules, the attributes that they have outside the sandbox.
    """
    match error:
        case ForbiddenCallError():
            return f"td.{error}"
        case ImportError():
            return error.name or "a package"
        case NameError(name=str(name)):
            return lost_names.get(name) or lost_names.get(ANY_NAME, "")
        case AttributeError(name=str(name), obj=ModuleType(__name__=module_name)):
            return f"{module_name}.{name}" if name in host_names.get(module_name, ()) else ""
        case OSError() | EOFError():
            return "files, input, processes or the network"
    frames = traceback.extract_tb(error.__traceback__)
    return "threads" if frames and frames[-1].filename == "threading.py" else ""
