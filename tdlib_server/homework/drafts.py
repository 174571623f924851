"""Resolve the names on the command line to questions, and to what students are shown of them."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tdlib.exercises.checking import ByHandExercise, CounterexampleExercise, FunctionExercise
from tdlib.exercises.checking.finding import find
from tdlib_server.homework.assignment import Question, QuestionType
from tdlib_server.homework.judging import VARIANT_COUNT
from tdlib_server.homework.lesson_exercises import LessonExercise, read_lesson_exercises
from tdlib_server.homework.questions import (
    CodeQuestion,
    Exercise,
    WrittenQuestion,
    get_allowed_calls,
    load_custom_questions,
)

# The notebook's own variables, and the other columns of marks.csv.
_RESERVED_NAMES = frozenset(
    {"np", "td", "student", "CHECKSUMS", "identify", "ask", "ask_variant", "judge", "acknowledge"}
    | {"file", "total", "notes"}
)


@dataclass(frozen=True)
class QuestionDraft:
    """A question, and the content of its cells. It holds nothing of the answer.

    Attributes
    ----------
    question : Question
    text : str
        In Markdown.
    blank : str
        The unanswered code.
    is_by_hand : bool
        Whether each student gets their own numbers.
    variants : tuple of str
        For a teacher's own by-hand question, its text with each set of numbers.
    """

    question: Question
    text: str
    blank: str = ""
    is_by_hand: bool = False
    variants: tuple[str, ...] = ()


def draft_questions(
    selections: Sequence[str], lessons_directory: Path, questions_path: Path | None = None
) -> list[QuestionDraft]:
    """Return a draft for each selection, in order.

    Parameters
    ----------
    selections : sequence of str
        Each is `NAME` or `NAME=POINTS`.
    lessons_directory : Path
    questions_path : Path, optional
        A teacher's file. Its names take precedence over the course's.
    """
    points_by_name = _parse_selections(selections)
    custom_questions = load_custom_questions(questions_path) if questions_path else {}
    if custom_questions and not custom_questions.keys() & points_by_name.keys():
        raise ValueError(
            f"no question of {questions_path} is selected; it has {', '.join(custom_questions)}"
        )
    lesson_exercises = read_lesson_exercises(lessons_directory)
    drafts = []
    for name, points in points_by_name.items():
        if name in custom_questions:
            drafts.append(_draft_custom_question(name, points, custom_questions[name]))
            continue
        exercise = find(name)
        if name not in lesson_exercises:
            raise ValueError(f"no lesson in {lessons_directory} has the exercise {name}")
        drafts.append(_draft_course_question(lesson_exercises[name], points, exercise))
    return drafts


def _parse_selections(selections: Sequence[str]) -> dict[str, float | None]:
    points_by_name: dict[str, float | None] = {}
    for selection in selections:
        name, separator, text = selection.partition("=")
        try:
            points = float(text) if separator else None
        except ValueError:
            raise ValueError(f"expected NAME or NAME=POINTS, got {selection!r}") from None
        if name in points_by_name and points_by_name[name] != points:
            raise ValueError(f"{name} is selected twice, with different points")
        points_by_name[name] = points
    return points_by_name


def _draft_course_question(
    source: LessonExercise, points: float | None, exercise: Exercise
) -> QuestionDraft:
    question = Question(
        source.name, 1 if points is None else points, allowed_calls=get_allowed_calls(exercise)
    )
    text = f"*From {source.lesson_name}.*"
    is_by_hand = isinstance(exercise, ByHandExercise)
    if not is_by_hand:  # The lesson's text has the lesson's numbers.
        include_algorithm = isinstance(exercise, FunctionExercise)
        text += f"\n\n{source.extract_text(include_algorithm=include_algorithm)}"
    return QuestionDraft(question, text, source.extract_blank(), is_by_hand)


def _draft_custom_question(
    name: str, points: float | None, declaration: CodeQuestion | WrittenQuestion
) -> QuestionDraft:
    if name in _RESERVED_NAMES:
        raise ValueError(f"a question cannot be named {name!r}, since the homework uses that name")
    points = declaration.points if points is None else points
    if isinstance(declaration, WrittenQuestion):
        return QuestionDraft(Question(name, points, QuestionType.WRITTEN), declaration.text)
    exercise = declaration.exercise
    question = Question(name, points, QuestionType.CUSTOM, get_allowed_calls(exercise))
    variants: tuple[str, ...] = ()
    try:
        blank = declaration.blank or _make_blank(name, exercise)
        if isinstance(exercise, ByHandExercise):
            variants = tuple(exercise.ask(seed).sections[0].text for seed in range(VARIANT_COUNT))
        elif isinstance(exercise, FunctionExercise):
            exercise.check(lambda *positional, **keywords: 0)  # It runs the reference solution.
    except Exception as error:
        raise ValueError(
            f"the exercise of {name} raised {type(error).__name__}: {error}"
        ) from error
    return QuestionDraft(question, declaration.text, blank, bool(variants), variants)


def _make_blank(name: str, exercise: Exercise) -> str:
    if isinstance(exercise, FunctionExercise):
        parameters = exercise.inputs(np.random.default_rng(0), 1)
        return f"def {name}({', '.join(parameters)}):\n    ..."
    if isinstance(exercise, CounterexampleExercise):
        entries = [f'"{key}": ...' for key in inspect.signature(exercise.judge).parameters]
        return f"{name} = {{{', '.join(entries)}}}"
    return f"{name} = ..."
