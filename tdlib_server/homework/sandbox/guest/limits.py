"""Bound the work and the output of one call."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from .errors import CELL_FILENAME_PREFIX

_MAXIMUM_OUTPUT_LENGTH = 2000


class CallLimitError(BaseException):
    """A call ran too many lines."""


class TruncatedOutput(io.StringIO):
    """A stream that retains only the start of what is written."""

    def write(self, text: str) -> int:
        super().write(text[: _MAXIMUM_OUTPUT_LENGTH - self.tell()])
        return len(text)


@contextmanager
def limit_execution(maximum_lines: int) -> Iterator[None]:
    """Raise CallLimitError at every line of a cell past a limit, so `except:` cannot loop on."""
    monitoring: Any = vars(sys)["monitoring"]  # Pyodide's Python has it; Python 3.11 does not.
    tool_id = monitoring.DEBUGGER_ID
    line_count = 0

    def count_line(code: CodeType, line_number: int = 0) -> object:
        nonlocal line_count
        if not code.co_filename.startswith(CELL_FILENAME_PREFIX):
            return monitoring.DISABLE
        line_count += 1
        if line_count > maximum_lines:
            raise CallLimitError
        return None

    def count_jump(code: CodeType, source_offset: int, target_offset: int) -> object:
        """A loop within one line has no line events."""
        line_numbers = {
            line_number
            for start, end, line_number in code.co_lines()
            if start <= source_offset < end or start <= target_offset < end
        }
        is_one_line_loop = target_offset <= source_offset and len(line_numbers) == 1
        return count_line(code) if is_one_line_loop else monitoring.DISABLE

    if monitoring.get_tool(tool_id) is None:
        monitoring.use_tool_id(tool_id, "homework")
        # Enabling events instruments all code again, so they stay enabled between calls.
        monitoring.set_events(tool_id, monitoring.events.LINE | monitoring.events.JUMP)
    monitoring.register_callback(tool_id, monitoring.events.LINE, count_line)
    monitoring.register_callback(tool_id, monitoring.events.JUMP, count_jump)
    try:
        yield
    finally:
        monitoring.register_callback(tool_id, monitoring.events.LINE, None)
        monitoring.register_callback(tool_id, monitoring.events.JUMP, None)
