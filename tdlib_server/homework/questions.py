"""A teacher's own questions: how a file declares them, and how it is loaded."""

import runpy
import traceback
from dataclasses import dataclass
from pathlib import Path

import tdlib as td
from tdlib.exercises.checking import (
    ByHandExercise,
    CounterexampleExercise,
    FunctionExercise,
    NumberExercise,
)

Exercise = ByHandExercise | CounterexampleExercise | FunctionExercise | NumberExercise


@dataclass(frozen=True, kw_only=True)
class CodeQuestion:
    """A question that `mark` grades. The variable that holds it gives it its name.

    Attributes
    ----------
    exercise : ByHandExercise, CounterexampleExercise, FunctionExercise or NumberExercise
        It holds the answer, and is never given to students.
    text : str
        The question, in Markdown. A ByHandExercise has its own, so it needs none.
    points : float
    blank : str
        The answer cell as students get it. By default, a function's signature or `NAME = ...`.
    """

    exercise: Exercise
    text: str = ""
    points: float = 1
    blank: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.exercise, Exercise):
            raise TypeError(
                "exercise must be a ByHandExercise, CounterexampleExercise, FunctionExercise or "
                f"NumberExercise, got {type(self.exercise).__name__}"
            )
        if not isinstance(self.exercise, ByHandExercise):
            _require_text(self.text)
        if unknown_names := set(get_allowed_calls(self.exercise)) - set(td.__all__):
            raise ValueError(f"allowed_calls must name functions of tdlib, got {unknown_names}")


@dataclass(frozen=True, kw_only=True)
class WrittenQuestion:
    """A question, such as a proof, whose answer `mark` collects for the teacher.

    Attributes
    ----------
    text : str
        The question, in Markdown.
    points : float
    """

    text: str
    points: float = 1

    def __post_init__(self) -> None:
        _require_text(self.text)


def get_allowed_calls(exercise: Exercise) -> tuple[str, ...]:
    """Return the names of the functions of tdlib that an answer to `exercise` may call."""
    return tuple(exercise.allowed_calls) if isinstance(exercise, FunctionExercise) else ()


def load_custom_questions(path: Path) -> dict[str, CodeQuestion | WrittenQuestion]:
    """Run a teacher's Python file, and return its questions by variable name.

    Raises
    ------
    ValueError
        If the file is missing, raises an error, or declares no question.
    """
    if not path.is_file():
        raise ValueError(f"the file of questions {path} does not exist")
    filename = str(path.resolve())
    try:
        variables = runpy.run_path(filename)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == filename]
        location = f"{path}{lines[-1] if lines else ''}"
        raise ValueError(f"{location}: {type(error).__name__}: {error}") from error
    questions = {
        name: value
        for name, value in variables.items()
        if isinstance(value, CodeQuestion | WrittenQuestion)
    }
    if not questions:
        raise ValueError(f"{path} assigns no CodeQuestion or WrittenQuestion to a variable")
    return questions


def _require_text(text: object) -> None:
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"text must be the question in Markdown, got {text!r}")
