"""List the questions that a homework can hold."""

from pathlib import Path

from tdlib.exercises.checking import (
    ByHandExercise,
    CounterexampleExercise,
    FunctionExercise,
    NumberExercise,
)
from tdlib.exercises.checking.finding import find
from tdlib_server.homework.lesson_exercises import read_lesson_exercises
from tdlib_server.homework.questions import (
    CodeQuestion,
    Exercise,
    get_allowed_calls,
    load_custom_questions,
)

_TYPE_NAMES = {
    ByHandExercise: "by hand",
    CounterexampleExercise: "counterexample",
    FunctionExercise: "function",
    NumberExercise: "number",
}


def format_exercise_table(lessons_directory: Path, questions_path: Path | None = None) -> str:
    """Return a line for each exercise of the lessons, and for each question of a teacher's file."""
    rows = [("exercise", "from", "points", "type")]
    for name, exercise in read_lesson_exercises(lessons_directory).items():
        rows.append((name, exercise.lesson_name, "1", _describe_exercise(find(name))))
    if questions_path:
        for name, question in load_custom_questions(questions_path).items():
            description = "written"
            if isinstance(question, CodeQuestion):
                description = _describe_exercise(question.exercise)
            rows.append((name, questions_path.name, f"{question.points:g}", description))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _describe_exercise(exercise: Exercise) -> str:
    type_name = next(name for cls, name in _TYPE_NAMES.items() if isinstance(exercise, cls))
    calls = ", ".join(f"td.{name}" for name in get_allowed_calls(exercise))
    return f"{type_name}; may call {calls}" if calls else type_name
