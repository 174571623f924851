"""review.csv: the marks that the teacher gives by hand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdlib_server.homework import tables
from tdlib_server.homework.assignment import Question
from tdlib_server.homework.matching import StudentIndex
from tdlib_server.homework.output import compute_digest
from tdlib_server.homework.records import Record

REVIEW_FILE = Path("review.csv")
TOTAL = "total"
_COLUMNS = (
    "id",
    "name",
    "question",
    "problem",
    "answer",
    "maximum",
    "points",
    "comment",
    "version",
)
_STALE_PREFIX = "NOT USED, since the submission has changed or is in doubt."
_ROUNDED_NUMBER = re.compile(r"[\d.,]+E\+\d+")  # as Excel saves an ID of 12 digits or more
_MAX_ANSWER_LENGTH = 10_000  # Excel's cells hold 32,767 characters.


@dataclass(frozen=True)
class Entry:
    """A row in which the teacher has written points or a comment.

    Attributes
    ----------
    student_key : str
    question : str
        A question's name, or `TOTAL`.
    points : float or None
    row : Row
        Its `version` identifies the answer that the teacher saw. A row that they added has none.
    """

    student_key: str
    question: str
    points: float | None
    row: tables.Row


def read_entries(
    content: bytes, path: Path, index: StudentIndex, questions: Sequence[Question]
) -> list[Entry]:
    """Parse and validate the rows of review.csv that the teacher has filled in."""
    maxima = _get_maxima(questions)
    names = {name.casefold(): name for name in maxima}
    entries = []
    for row in tables.parse_form(content, path, _COLUMNS):
        if not (row.cells["points"] or row.cells["comment"]):
            continue
        location = f"{path}, line {row.line_number}"
        identifier = row.cells["id"]
        if _ROUNDED_NUMBER.fullmatch(identifier):
            identifier = ""
        key = index.require_student(identifier or row.cells["name"], location)
        question = names.get(row.cells["question"].casefold())
        if not question:
            raise ValueError(
                f"{location}: the question must be one of {', '.join(maxima)}, "
                f"got {row.cells['question']!r}"
            )
        points = _parse_points(row.cells["points"], maxima[question], location)
        entries.append(Entry(key, question, points, row))
    return entries


def apply_entries(records: Sequence[Record], entries: Sequence[Entry]) -> list[Entry]:
    """Put the teacher's points and comments into `records`.

    Returns
    -------
    list of Entry
        The entries that were not applied, because the answer is no longer the one that was marked.
    """
    records_by_key: dict[str, list[Record]] = {}
    for record in records:
        if record.student:
            records_by_key.setdefault(record.student.key, []).append(record)
    stale_entries = []
    line_numbers: dict[tuple[str, str], int] = {}
    for entry in entries:
        record, *other_records = records_by_key[entry.student_key]
        version = _compute_version(record, entry.question)
        if other_records or not version or entry.row.cells["version"] not in ("", version):
            stale_entries.append(entry)
            continue
        target = (entry.student_key, entry.question)
        if target in line_numbers:
            raise ValueError(
                f"{REVIEW_FILE}, lines {line_numbers[target]} and {entry.row.line_number}: both "
                f"mark {entry.question} for {entry.student_key}; delete one"
            )
        line_numbers[target] = entry.row.line_number
        _apply_entry(record, entry)
    return stale_entries


def serialize_review(
    records: Sequence[Record],
    entries: Sequence[Entry],
    stale_entries: Sequence[Entry],
    questions: Sequence[Question],
) -> bytes:
    """Format review.csv: what awaits points, question by question, and then every entry made."""
    maxima = _get_maxima(questions)
    stale_lines = {entry.row.line_number for entry in stale_entries}
    entered = set()
    filled_rows = []
    for entry in entries:
        cells = dict(entry.row.cells)
        cells["problem"] = cells["problem"].removeprefix(_STALE_PREFIX).strip()
        if entry.row.line_number in stale_lines:
            cells["problem"] = f"{_STALE_PREFIX} {cells['problem']}".strip()
        else:
            entered.add((entry.student_key, entry.question))
        filled_rows.append([cells[column] for column in _COLUMNS])
    open_rows = [
        [
            record.student.key,
            record.student.name,
            question,
            *_describe_item(record, question),
            maximum,
            "",
            "",
            _compute_version(record, question),
        ]
        for question, maximum in maxima.items()
        for record in records
        if record.student
        and _awaits_points(record, question)
        and (record.student.key, question) not in entered
    ]
    return tables.serialize_table([_COLUMNS, *open_rows, *filled_rows])


def _get_maxima(questions: Sequence[Question]) -> dict[str, float]:
    maxima = {question.name: question.points for question in questions}
    return maxima | {TOTAL: round(sum(maxima.values()), 6)}


def _parse_points(text: str, maximum: float, location: str) -> float | None:
    if not text:
        return None
    if re.fullmatch(r"\d*[.,]?\d+", text):
        points = float(text.replace(",", "."))
        if points <= maximum:
            return points
    raise ValueError(f"{location}: points must be a number from 0 to {maximum:g}, got {text!r}")


def _compute_version(record: Record, question: str) -> str:
    """Identify what an entry for `question` marks, or return "" if there is no such answer."""
    if question == TOTAL:
        content = (record.submission.file.digest or record.path) if record.submission else ""
    elif grade := record.get_grade(question):
        content = grade.answer
    else:
        return ""
    return f"v{compute_digest(ascii(content).encode())[:10]}"  # The letter keeps it text in Excel.


def _apply_entry(record: Record, entry: Entry) -> None:
    if entry.row.cells["comment"]:
        record.comments[entry.question] = entry.row.cells["comment"]
    if entry.points is None:
        return
    record.notes.append(f"{entry.question}: marked in {REVIEW_FILE}")
    if entry.question == TOTAL:
        record.total_override = entry.points
    record.grades = [
        replace(grade, points=entry.points) if grade.question == entry.question else grade
        for grade in record.grades
    ]


def _awaits_points(record: Record, question: str) -> bool:
    if record.is_disputed or record.total is not None:
        return False
    if question == TOTAL:
        return not record.grades
    grade = record.get_grade(question)
    return grade is not None and grade.points is None


def _describe_item(record: Record, question: str) -> tuple[str, str]:
    """Return the cells `problem` and `answer`."""
    grade = record.get_grade(question)
    if not grade:
        return record.problem, record.path
    answer = grade.answer
    if len(answer) > _MAX_ANSWER_LENGTH:
        answer = f"{answer[:_MAX_ANSWER_LENGTH]}\n[The rest is on the student's page.]"
    return "; ".join(grade.mistakes), answer
