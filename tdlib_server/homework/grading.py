"""Grade submitted notebooks. Their code runs only in a sandbox, a new one for each."""

import math
import os
import sys
import threading
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from nbformat import NotebookNode

from tdlib_server.homework.assignment import AnswerGrade, Assignment, QuestionType
from tdlib_server.homework.cells import SubmittedCell, find_answer_index, read_cells
from tdlib_server.homework.evaluation import grade_written_answer, make_grade, request_review
from tdlib_server.homework.execution import WALL_TIME_FACTOR
from tdlib_server.homework.sandbox.process import MonitoredProcess, ProcessError
from tdlib_server.homework.sandbox.runtime import prepare_runtime
from tdlib_server.lessons import PACKAGE

MAXIMUM_CODE_LENGTH = 500_000
MAXIMUM_CELL_COUNT = 2000
_NOTEBOOK_TIME_FACTOR = 4
_STARTUP_SECONDS = 120


class Grader:
    """A context manager that grades notebooks, and on exit kills every process that it started.

    Parameters
    ----------
    assignment : Assignment
    timeout_seconds : float
        The CPU time that one cell, or the check of one answer, may take.
    """

    def __init__(self, assignment: Assignment, timeout_seconds: float) -> None:
        if not 0 < timeout_seconds < math.inf:
            raise ValueError(f"timeout_seconds must be above 0, got {timeout_seconds}")
        self._assignment = assignment
        self._timeout_seconds = timeout_seconds
        self._code_questions = [
            question for question in assignment.questions if question.type != QuestionType.WRITTEN
        ]
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._idle_workers: list[MonitoredProcess] = []
        self._worker_command: list[str] = []
        self._is_open = False

    def __enter__(self) -> "Grader":
        self._is_open = True
        if not self._code_questions:
            return self
        try:
            runtime_directory = prepare_runtime()
            temporary_directory = TemporaryDirectory(ignore_cleanup_errors=True)
            self._worker_command = [
                *(sys.executable, "-P", "-m", f"{__package__}.grading_worker"),
                str(self._assignment.directory),
                str(runtime_directory),
                self._resources.enter_context(temporary_directory),
                str(self._timeout_seconds),
            ]
            self._idle_workers.append(self._acquire_worker())  # It reports a faulty question now.
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._is_open = False
            self._idle_workers.clear()
            self._resources.close()

    def grade_notebook(self, notebook: NotebookNode, student_key: str) -> list[AnswerGrade]:
        """Grade one submission. Any number of threads may call this at once.

        Parameters
        ----------
        notebook : NotebookNode
        student_key : str
            The key of the notebook's owner, which seeds the by-hand questions.

        Returns
        -------
        list of AnswerGrade
            One for each question, in the assignment's order.

        Raises
        ------
        OSError
            If the sandbox cannot start. No content of a notebook causes an error.
        RuntimeError
            If the grader is closed, or is closed during the call.
        """
        self._require_open()
        cells = read_cells(notebook)
        grades = self._grade_code(cells, student_key) if self._code_questions else []
        grades_by_name = {grade.question: grade for grade in grades}
        return [
            grades_by_name.get(question.name) or grade_written_answer(question, cells)
            for question in self._assignment.questions
        ]

    def _grade_code(self, cells: list[SubmittedCell], student_key: str) -> list[AnswerGrade]:
        code_length = sum(len(cell.source) for cell in cells if cell.is_code)
        if code_length > MAXIMUM_CODE_LENGTH or len(cells) > MAXIMUM_CELL_COUNT:
            explanation = (
                f"It has {len(cells):,} cells and {code_length:,} characters of code; "
                f"the limits are {MAXIMUM_CELL_COUNT:,} and {MAXIMUM_CODE_LENGTH:,}."
            )
            return self._flag_code_answers(cells, "notebook too large", explanation)
        worker = self._acquire_worker()
        step_seconds = WALL_TIME_FACTOR * self._timeout_seconds
        notebook_seconds = _STARTUP_SECONDS + _NOTEBOOK_TIME_FACTOR * step_seconds
        worker.set_timeout(notebook_seconds, notebook_seconds)
        request = {
            "method": "grade_cells",
            "cells": [asdict(cell) | ({} if cell.is_code else {"source": ""}) for cell in cells],
            "student_key": student_key,
        }
        try:
            reply = worker.exchange_message(request)
        except ProcessError as error:
            worker.close()
            self._require_open()
            return self._flag_code_answers(cells, str(error), f"Grading was stopped: {error}.")
        self._require_open()  # Closing kills a sandbox, which its worker may take for a crash.
        worker.set_timeout(math.inf, math.inf)
        with self._lock:
            self._idle_workers.append(worker)
        if reply.get("is_os_error"):
            raise OSError(reply["error"])
        if "error" in reply:
            return self._flag_code_answers(cells, "the check raised an error", reply["error"])
        return [AnswerGrade(**fields) for fields in reply["grades"]]

    def _flag_code_answers(
        self, cells: list[SubmittedCell], reason: str, explanation: str
    ) -> list[AnswerGrade]:
        grades = []
        for question in self._code_questions:
            index = find_answer_index(cells, question.name)
            answer = "" if index is None else cells[index].source
            grades.append(make_grade(question, request_review(reason, explanation), answer))
        return grades

    def _require_open(self) -> None:
        if not self._is_open:
            raise RuntimeError("the Grader is closed; use it inside a `with` statement")

    def _acquire_worker(self) -> MonitoredProcess:
        with self._lock:
            self._require_open()
            if self._idle_workers:
                return self._idle_workers.pop()
            search_path = [str(PACKAGE.parent), *filter(None, [os.getenv("PYTHONPATH")])]
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(search_path)}
            worker = MonitoredProcess(
                self._worker_command, Path.cwd(), environment, is_detached=True
            )
            self._resources.callback(worker.close)
        try:
            reply = worker.exchange_message({"method": "load_exercises"})
        except ProcessError as error:
            self._require_open()
            raise OSError(f"the grading process did not start: {error}") from error
        if "error" in reply:
            raise ValueError(reply["error"])
        return worker
