"""The stored description of a homework, and the grade of one answer."""

import ast
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from tdlib_server import lessons

FORMAT_VERSION = 2
MANIFEST_PATH = Path("homework.json")
CUSTOM_QUESTIONS_PATH = Path("questions.py")
MAXIMUM_POINTS = 1000
_FORMAT_1_NOTEBOOK_PATH = Path("source", "homework", "homework.ipynb")


class QuestionType(StrEnum):
    """Where a question is declared, which determines how it is graded."""

    COURSE = "course"  # an exercise of tdlib.exercises
    CUSTOM = "custom"  # an exercise in the teacher's file
    WRITTEN = "written"  # text that the teacher marks


class Outcome(StrEnum):
    """The result of grading one answer."""

    PASSED = "passed"
    FAILED = "failed"
    NOT_STARTED = "not started"
    NEEDS_REVIEW = "needs review"


@dataclass(frozen=True)
class Question:
    """One question of a homework.

    Attributes
    ----------
    name : str
        The exercise's name, which is also the variable that holds the answer.
    points : float
        The points for an answer that passes.
    type : QuestionType
    allowed_calls : tuple of str
        The functions of `tdlib` that the answer may call.
    """

    name: str
    points: float
    type: QuestionType = QuestionType.COURSE
    allowed_calls: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        is_number = type(self.points) in (int, float) and math.isfinite(self.points)
        if not is_number or not 0 < self.points <= MAXIMUM_POINTS:
            raise ValueError(
                f"the points of {self.name} must be a number above 0 and at most "
                f"{MAXIMUM_POINTS}, got {self.points!r}"
            )


@dataclass(frozen=True)
class Assignment:
    """A directory that the command `homework` wrote, and its questions in order."""

    directory: Path
    questions: tuple[Question, ...]
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class AnswerGrade:
    """The grade of one answer. `dataclasses.asdict` gives a form that JSON can store.

    Attributes
    ----------
    question : str
        The question's name.
    outcome : Outcome
    points : float or None
        None if the teacher must mark the answer.
    mistakes : tuple of str
        Short names for what went wrong, or for why the answer needs review. Empty for a pass.
    feedback : str
        The full verdict, as plain text.
    answer : str
        The student's source code or written text.
    """

    question: str
    outcome: Outcome
    points: float | None
    mistakes: tuple[str, ...]
    feedback: str
    answer: str

    def __post_init__(self) -> None:
        # Normalize the types, so that AnswerGrade(**json.loads(...)) equals the original.
        object.__setattr__(self, "outcome", Outcome(self.outcome))
        object.__setattr__(self, "mistakes", tuple(self.mistakes))


def serialize_manifest(questions: Sequence[Question]) -> bytes:
    """Return the content of a homework's `homework.json`."""
    manifest = {"format": FORMAT_VERSION, "questions": [asdict(item) for item in questions]}
    return f"{json.dumps(manifest, indent=1)}\n".encode()


def load_assignment(directory: Path) -> Assignment:
    """Read a homework directory of format 1 or 2.

    Parameters
    ----------
    directory : Path
        The output directory of the command `homework`.

    Raises
    ------
    ValueError
        If `directory` holds no homework, or one that is damaged or of an unknown format.
    """
    if (directory / MANIFEST_PATH).is_file():
        path = directory / MANIFEST_PATH
        read_questions = _read_manifest
        format_version = FORMAT_VERSION
    elif (directory / _FORMAT_1_NOTEBOOK_PATH).is_file():
        path = directory / _FORMAT_1_NOTEBOOK_PATH
        read_questions = _migrate_format_1
        format_version = 1
    else:
        raise ValueError(f"{directory} is not a directory that the command `homework` wrote")
    try:
        questions = read_questions(path)
    except (KeyError, TypeError, SyntaxError, json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    if not questions:
        raise ValueError(f"{path} holds no question")
    return Assignment(directory.resolve(), tuple(questions), format_version)


def _read_manifest(path: Path) -> list[Question]:
    manifest = json.loads(path.read_bytes())
    if manifest["format"] != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {manifest['format']!r}, expected {FORMAT_VERSION}; "
            "update the course to mark it"
        )
    return [
        Question(
            item["name"], item["points"], QuestionType(item["type"]), tuple(item["allowed_calls"])
        )
        for item in manifest["questions"]
    ]


def _migrate_format_1(path: Path) -> list[Question]:
    """Format 1 is an nbgrader notebook whose test cells call `judge(..., allowed=[...])`."""
    questions = []
    for cell in lessons.read_notebook(path).cells:
        metadata = cell.metadata.get("nbgrader", {})
        if not metadata.get("grade"):
            continue
        name = metadata["grade_id"]
        if f'judge("{name}"' not in cell.source:  # A teacher added it through nbgrader.
            questions.append(Question(name, metadata["points"], QuestionType.WRITTEN))
            continue
        allowed_calls = tuple(
            function_name
            for node in ast.walk(ast.parse(cell.source))
            if isinstance(node, ast.keyword) and node.arg == "allowed"
            for function_name in ast.literal_eval(node.value)
        )
        questions.append(Question(name, metadata["points"], allowed_calls=allowed_calls))
    return questions
