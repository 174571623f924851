"""The error that compilation raises, and the source line that it cites."""

import linecache
from types import CodeType
from typing import NamedTuple


class JitError(ValueError):
    """A function cannot be compiled, or its compiled form does not give Python's result."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of tdlib's frames, since the message has the user's line."""
        return [f"JitError: {self}"]


class SourceLocation(NamedTuple):
    code: CodeType
    line_number: int

    def format_error(self, summary: str) -> JitError:
        """Return an error that states `summary`, quotes this line and names both remedies."""
        line = linecache.getline(self.code.co_filename, self.line_number).strip()
        return JitError(
            f"{summary}\n"
            f"  line {self.line_number}, in {self.code.co_name}: {line or '(no source)'}\n"
            f"Change that line, or pass the function without td.jit_compile to run it as Python."
        )


def make_compile_error(code: CodeType, line_number: int, reason: str) -> JitError:
    """Return the error for a line of `code` that cannot be compiled."""
    summary = f"{code.co_name} cannot be compiled, because {reason}."
    return SourceLocation(code, line_number).format_error(summary)
