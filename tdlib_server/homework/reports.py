"""marks.csv and mistakes.csv: the teacher's view of a class."""

from collections import Counter
from collections.abc import Sequence

from tdlib_server.homework import tables
from tdlib_server.homework.assignment import Outcome, Question
from tdlib_server.homework.records import Record


def serialize_marks(records: Sequence[Record], questions: Sequence[Question]) -> bytes:
    """Format marks.csv. Points that are missing or in doubt are left empty."""
    rows: list[list[object]] = [
        ["student", "file", *(question.name for question in questions), "total", "notes"]
    ]
    for record in records:
        points = [grade.points for grade in record.grades] or [None] * len(questions)
        points.append(record.total)
        if not record.submission and not record.is_disputed and record.total is None:
            points = [0] * len(points)
        mistakes = [
            f"{grade.question}: {mistake}" for grade in record.grades for mistake in grade.mistakes
        ]
        notes = "; ".join(filter(None, [record.problem, *mistakes, *record.notes]))
        name = record.student.name if record.student else ""
        rows.append([name, record.path, *points, notes])
    return tables.serialize_table(rows)


def count_mistakes(records: Sequence[Record]) -> list[tuple[str, str, int]]:
    """Return each question, mistake and the number of students who made it, most common first."""
    occurrences = {
        (grade.question, mistake, record.student.key)
        for record in records
        for grade in record.grades
        for mistake in grade.mistakes
        if record.student and grade.outcome is not Outcome.NEEDS_REVIEW
    }
    counts = Counter((question, mistake) for question, mistake, _ in sorted(occurrences))
    return [(question, mistake, count) for (question, mistake), count in counts.most_common()]


def serialize_mistakes(records: Sequence[Record]) -> bytes:
    """Format mistakes.csv."""
    return tables.serialize_table([("exercise", "mistake", "students"), *count_mistakes(records)])
