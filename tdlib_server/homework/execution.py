"""Run a notebook's statements in a sandbox, which is restarted without any that kills it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from IPython.core.inputtransformer2 import TransformerManager

import tdlib as td
from tdlib_server.homework.sandbox.process import (
    Message,
    MonitoredProcess,
    ProcessError,
    ProcessTimeoutError,
)
from tdlib_server.homework.sandbox.runtime import start_sandbox

MAXIMUM_RESTARTS = 4
WALL_TIME_FACTOR = 5
"""The limit is on CPU time, so a busy machine costs no marks. Sleep is limited by this multiple."""
# These magics run their code in the notebook's namespace, so only the magic is dropped.
_TRANSPARENT_MAGICS = re.compile(
    r"\A\s*%%(?:time|capture|prun)\b.*|^(?P<prefix>[ \t]*(?:\w+ *= *)?)%time +", re.MULTILINE
)


class RestartLimitError(Exception):
    """The notebook killed its sandbox more than MAXIMUM_RESTARTS times."""


@dataclass(frozen=True)
class Statement:
    """A top-level statement. `checked_name` is the question's name if it is a check, or else ""."""

    cell_index: int
    line_number: int
    checked_name: str
    changed_names: list[str]


@dataclass(frozen=True)
class CellFailure:
    """Why a cell did not run to its end. `limit` names the limit that it passed, or is ""."""

    text: str
    limit: str = ""


class NotebookExecution:
    """A context manager that runs the cells in order, up to any statement.

    Parameters
    ----------
    sources : sequence of str
        Each cell's code, which may use IPython's syntax.
    runtime_directory, temporary_directory : Path
        The result of `prepare_runtime`, and where to create Deno's own directories.
    timeout_seconds : float
        The CPU time that one cell, or one check, may take.

    Attributes
    ----------
    statements : list of Statement
    failures : dict of CellFailure, by cell index
    """

    def __init__(
        self,
        sources: Sequence[str],
        runtime_directory: Path,
        temporary_directory: Path,
        timeout_seconds: float,
    ) -> None:
        self._sources = [convert_to_python(source) for source in sources]
        self._runtime_directory = runtime_directory
        self._temporary_directory = temporary_directory
        self._timeout_seconds = timeout_seconds
        self._resources = ExitStack()
        self._process: MonitoredProcess | None = None
        self._start_count = 0
        self._next_index = 0
        self._skipped: dict[int, str] = {}  # what each needed, by statement index
        self.statements: list[Statement] = []
        self.failures: dict[int, CellFailure] = {}

    def __enter__(self) -> "NotebookExecution":
        try:
            self._start_process()
        except BaseException:
            self.stop_process()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop_process()

    def stop_process(self) -> None:
        """Kill the sandbox. The next `run_until` starts another, and repeats the statements."""
        self._resources.close()
        self._process = None

    def run_until(self, end_index: int) -> MonitoredProcess:
        """Run the statements before `end_index`, and return the sandbox with a new time limit."""
        while True:
            process = self._process or self._start_process()
            try:
                for cell_statements in self._group_pending_statements(end_index):
                    self._run_cell(process, cell_statements)
            except ProcessError as error:
                self._record_fatal_statement(error)
                self.stop_process()
            else:
                self._reset_timeout(process)
                return process

    def _start_process(self) -> MonitoredProcess:
        if self._start_count > MAXIMUM_RESTARTS:
            raise RestartLimitError
        self._start_count += 1
        directory = TemporaryDirectory(dir=self._temporary_directory, ignore_cleanup_errors=True)
        process = start_sandbox(
            self._runtime_directory, Path(self._resources.enter_context(directory))
        )
        self._resources.callback(process.close)
        request = {
            "method": "load_cells",
            "sources": self._sources,
            "library_names": list(td.__all__),
            "host_names": {"numpy": dir(np), "tdlib": dir(td)},
        }
        reply = process.exchange_message(request)  # No code of the student's has run yet.
        self.statements = [Statement(**fields) for fields in reply["statements"]]
        for cell_index, error in reply["syntax_errors"]:
            self.failures[cell_index] = CellFailure(_format_error(error))
        self._process = process
        self._next_index = 0
        return process

    def _reset_timeout(self, process: MonitoredProcess) -> None:
        process.set_timeout(self._timeout_seconds, WALL_TIME_FACTOR * self._timeout_seconds)

    def _group_pending_statements(self, end_index: int) -> Iterator[list[int]]:
        indices_by_cell: dict[int, list[int]] = {}
        for index in range(self._next_index, end_index):
            indices_by_cell.setdefault(self.statements[index].cell_index, []).append(index)
        return iter(indices_by_cell.values())

    def _run_cell(self, process: MonitoredProcess, indices: list[int]) -> None:
        """As in Jupyter, an error ends the cell. A statement that the sandbox skips does not."""
        self._reset_timeout(process)
        for index in indices:
            self._next_index = index
            request: Message = {"method": "run_statement", "index": index}
            if index in self._skipped:
                request |= {"method": "skip_statement", "missing_feature": self._skipped[index]}
            if error := process.exchange_message(request).get("error"):
                self.failures[self.statements[index].cell_index] = CellFailure(_format_error(error))
                break
        self._next_index = indices[-1] + 1

    def _record_fatal_statement(self, error: ProcessError) -> None:
        statement = self.statements[self._next_index]
        text = f"Line {statement.line_number} was stopped: {error}."
        if isinstance(error, ProcessTimeoutError):
            text = f"Line {statement.line_number} was stopped after {self._timeout_seconds:g} s."
        self.failures[statement.cell_index] = CellFailure(text, str(error))
        self._skipped[self._next_index] = f"a statement that was stopped ({error})"


def convert_to_python(source: str) -> str:
    """Translate IPython's syntax, without running anything."""
    source = _TRANSPARENT_MAGICS.sub(lambda match: match["prefix"] or "", source)
    try:
        return str(TransformerManager().transform_cell(source))
    except (SyntaxError, RuntimeError):  # The sandbox reports the syntax error.
        return source


def _format_error(error: Any) -> str:
    match error:
        case {"types": [name, *_], "message": message, "line_number": number, "line": line}:
            return f"Line {number}, `{line}`, raised {name}: {message}"
    raise ProcessError("Python sent a malformed result")
