"""Grade many notebooks in parallel, and store each result as soon as it is finished."""

import json
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Protocol

from nbformat import NotebookNode
from tqdm import tqdm

from tdlib_server import lessons
from tdlib_server.homework.assignment import (
    CUSTOM_QUESTIONS_PATH,
    AnswerGrade,
    Assignment,
)
from tdlib_server.homework.output import compute_digest
from tdlib_server.homework.roster import normalize_key

_STUDENT_ASSIGNMENT = re.compile(r"""^student *= *(?:identify\()?["']([^"'\n]{0,300})["']""", re.M)


class NotebookGrader(Protocol):
    """What a batch needs from `grading.Grader`."""

    def grade_notebook(self, notebook: NotebookNode, student_key: str) -> list[AnswerGrade]:
        """Grade each question in order, with the numbers of `student_key`. It is thread-safe."""


GraderFactory = Callable[[Assignment, int], AbstractContextManager[NotebookGrader]]


class Task(NamedTuple):
    """A stored notebook, and the student whose numbers it is graded with."""

    digest: str
    student_key: str


@dataclass(frozen=True)
class NotebookResult:
    """The result of one `Task`.

    Attributes
    ----------
    grades : tuple of AnswerGrade
        Empty if there is a `problem`.
    problem : str
        Why the file could not be graded.
    typed_key : str
        The key that is typed in the notebook, or "".
    """

    grades: tuple[AnswerGrade, ...] = ()
    problem: str = ""
    typed_key: str = ""


@dataclass(frozen=True)
class Batch:
    """How notebooks are graded, where they are stored, and where their results are cached."""

    assignment: Assignment
    make_grader: GraderFactory
    timeout_seconds: int
    job_count: int
    store_directory: Path
    cache_directory: Path

    def run(self, tasks: Iterable[Task]) -> dict[Task, NotebookResult]:
        """Return the result of each task. A result from an earlier run is reused."""
        fingerprint = self._compute_fingerprint()
        paths = {task: self._get_cache_path(task, fingerprint) for task in tasks}
        results = {task: result for task, path in paths.items() if (result := _load_result(path))}
        pending_tasks = [task for task in paths if task not in results]
        if not pending_tasks:
            return results
        # The grader exits before the pool does, which stops the notebooks that are running.
        with (
            ThreadPoolExecutor(self.job_count) as pool,
            self.make_grader(self.assignment, self.timeout_seconds) as grader,
            tqdm(desc="Marking", total=len(paths), initial=len(results), disable=None) as progress,
        ):
            try:
                futures = {pool.submit(self._grade, grader, task): task for task in pending_tasks}
                # Only this thread stores results, so a notebook that Ctrl+C stopped is not stored.
                for future in as_completed(futures):
                    task = futures[future]
                    results[task] = future.result()
                    _save_result(paths[task], results[task])
                    progress.update()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        return results

    def _compute_fingerprint(self) -> str:
        """Digest all that a result depends on, besides its task."""
        custom_path = self.assignment.directory / CUSTOM_QUESTIONS_PATH
        custom_source = custom_path.read_bytes() if custom_path.is_file() else b""
        inputs = (self.assignment.questions, custom_source, self.timeout_seconds)
        return compute_digest(ascii((version("td-lambda-course"), inputs)).encode())

    def _get_cache_path(self, task: Task, fingerprint: str) -> Path:
        digest = compute_digest(ascii((fingerprint, *task)).encode())
        return self.cache_directory / f"{digest}.json"

    def _grade(self, grader: NotebookGrader, task: Task) -> NotebookResult:
        try:
            notebook = lessons.read_notebook(self.store_directory / task.digest)
        except ValueError:
            return NotebookResult(problem="not a notebook")
        grades = tuple(grader.grade_notebook(notebook, task.student_key))
        return NotebookResult(grades, typed_key=_find_typed_key(notebook))


def _find_typed_key(notebook: NotebookNode) -> str:
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    assignments = _STUDENT_ASSIGNMENT.findall(code)
    return normalize_key(assignments[-1]) if assignments else ""


def _save_result(path: Path, result: NotebookResult) -> None:
    path.unlink(missing_ok=True)
    lessons.write_file(path, json.dumps(asdict(result)).encode())


def _load_result(path: Path) -> NotebookResult | None:
    """Return None if the result is missing or damaged, so that the notebook is graded again."""
    try:
        record = json.loads(path.read_bytes())
        return NotebookResult(
            tuple(AnswerGrade(**grade) for grade in record["grades"]),
            record["problem"],
            record["typed_key"],
        )
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
