"""The process that grades notebooks for a Grader, one at a time.

The checker redirects the standard streams and sets a trace function, so threads cannot share it.
"""

import json
import os
import queue
import shutil
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import psutil

from tdlib.exercises.checking.finding import find
from tdlib_server.homework.assignment import (
    CUSTOM_QUESTIONS_PATH,
    AnswerGrade,
    Assignment,
    Question,
    QuestionType,
    load_assignment,
)
from tdlib_server.homework.cells import SubmittedCell
from tdlib_server.homework.evaluation import NotebookEvaluation
from tdlib_server.homework.execution import NotebookExecution
from tdlib_server.homework.questions import CodeQuestion, Exercise, load_custom_questions
from tdlib_server.homework.sandbox.process import Message


def load_exercises(assignment: Assignment) -> dict[Question, Exercise]:
    """Return the exercise of each question that is not a written one."""
    path = assignment.directory / CUSTOM_QUESTIONS_PATH
    has_custom = any(question.type is QuestionType.CUSTOM for question in assignment.questions)
    custom_questions = load_custom_questions(path) if has_custom else {}
    exercises: dict[Question, Exercise] = {}
    for question in assignment.questions:
        if question.type is QuestionType.COURSE:
            exercises[question] = find(question.name)
        elif question.type is QuestionType.CUSTOM:
            declaration = custom_questions.get(question.name)
            if not isinstance(declaration, CodeQuestion):
                raise ValueError(f"{path} no longer declares the CodeQuestion {question.name}")
            exercises[question] = declaration.exercise
    return exercises


def serve_requests(
    homework_directory: Path,
    runtime_directory: Path,
    temporary_directory: Path,
    timeout_seconds: float,
) -> None:
    """Read requests from standard input, and write a reply to each, until the input ends."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A teacher's file may print.
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, temporary_directory)).start()
    exercises: dict[Question, Exercise] = {}

    def grade_cells(cells: list[SubmittedCell], student_key: str) -> list[AnswerGrade]:
        sources = [cell.source if cell.is_code else "" for cell in cells]
        with NotebookExecution(
            sources, runtime_directory, temporary_directory, timeout_seconds
        ) as execution:
            evaluation = NotebookEvaluation(execution, cells, exercises, student_key)
            return list(evaluation.grade_answers().values())

    while True:
        request = json.loads(requests.get())
        reply: Message = {}
        try:
            if request["method"] == "load_exercises":
                exercises = load_exercises(load_assignment(homework_directory))
            else:
                cells = [SubmittedCell(**fields) for fields in request["cells"]]
                reply["grades"] = list(map(asdict, grade_cells(cells, request["student_key"])))
        except Exception as error:
            reply = {"error": str(error), "is_os_error": isinstance(error, OSError)}
        print(json.dumps(reply), file=replies, flush=True)


def _read_requests(requests: "queue.SimpleQueue[str]", temporary_directory: Path) -> None:
    """The input ends even if the Grader's process is killed, and then nothing may outlive it."""
    for line in sys.stdin:
        requests.put(line)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    shutil.rmtree(temporary_directory, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    serve_requests(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), float(sys.argv[4]))
