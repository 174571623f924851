"""Combine files and grades into one record for each row of marks.csv."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from tdlib_server.homework.assignment import AnswerGrade, Outcome
from tdlib_server.homework.batch import NotebookResult, Task
from tdlib_server.homework.matching import StudentIndex
from tdlib_server.homework.roster import Student, normalize_key, split_words
from tdlib_server.homework.submissions import OWNERS_FILE, SEVERAL_FILES, Ownership, Submission

NO_SUBMISSION = "nothing was handed in"
_LISTED_FILE_COUNT = 3


@dataclass
class Record:
    """A student's file, a student without a file, or a file without a student.

    Attributes
    ----------
    student : Student or None
    submission : Submission or None
    grades : list of AnswerGrade
        Empty if there is a `problem`.
    problem : str
        Why there are no grades.
    is_disputed : bool
        Whether another file may be the one that counts for this student.
    notes : list of str
        For the teacher only, since they may name other students.
    total_override : float or None
        The total that the teacher entered.
    comments : dict
        The teacher's comments, by question name or "total".
    """

    student: Student | None
    submission: Submission | None
    grades: list[AnswerGrade] = field(default_factory=list)
    problem: str = ""
    is_disputed: bool = False
    notes: list[str] = field(default_factory=list)
    total_override: float | None = None
    comments: dict[str, str] = field(default_factory=dict)

    @property
    def path(self) -> str:
        """The file's path, or ""."""
        return self.submission.file.path if self.submission else ""

    @property
    def total(self) -> float | None:
        """The total points, or None while any are missing."""
        if self.total_override is not None:
            return self.total_override
        points = [grade.points for grade in self.grades if grade.points is not None]
        if not points or len(points) < len(self.grades):
            return None
        return round(sum(points), 6)

    @property
    def is_final(self) -> bool:
        """Whether the total may go to the course site."""
        return self.total is not None and not self.is_disputed

    def get_grade(self, question: str) -> AnswerGrade | None:
        """Return the grade of the question with this name, if there is one."""
        return next((grade for grade in self.grades if grade.question == question), None)


def list_tasks(ownership: Ownership) -> list[Task]:
    """List the notebooks to grade."""
    return [
        Task(submission.file.digest, key)
        for key, submissions in ownership.owned.items()
        for submission in submissions
        if submission.file.digest
    ]


def build_records(
    ownership: Ownership, index: StudentIndex, results: Mapping[Task, NotebookResult]
) -> list[Record]:
    """Build the records of a class, sorted by name and path."""
    records = [Record(None, item, problem=item.match.problem) for item in ownership.unowned]
    disputed_keys = {key for item in ownership.unowned for key in item.match.candidates}
    for key, student in index.students.items():
        submissions = ownership.owned.get(key, [])
        if not submissions:
            records.append(_build_absent_record(student, bool(ownership.unowned)))
        for submission in submissions:
            record = Record(student, submission)
            result = results.get(Task(submission.file.digest, key))
            _add_result(record, result or NotebookResult(problem=submission.file.problem))
            record.is_disputed = len(submissions) > 1 or key in disputed_keys
            if len(submissions) > 1:
                record.notes.append(SEVERAL_FILES)
            elif key in disputed_keys:
                record.notes.append(f"a file in {OWNERS_FILE} may also be this student's")
            if attachments := ownership.attachments[key]:
                record.notes.append(f"also handed in {_list_paths(attachments, len(attachments))}")
            if {"late", "draft"} & set(split_words(student.status)):
                record.notes.append(student.status)
            elif submission.match.is_late:
                record.notes.append("late")
            records.append(record)
    _note_identical_files(records)
    _note_shared_names(records, index)
    return sorted(
        records, key=lambda item: (item.student.name.casefold() if item.student else "", item.path)
    )


def _build_absent_record(student: Student, has_unowned_files: bool) -> Record:
    record = Record(student, None, problem=NO_SUBMISSION, is_disputed=has_unowned_files)
    if has_unowned_files:
        record.notes.append(f"a file in {OWNERS_FILE} may be this student's")
    return record


def _add_result(record: Record, result: NotebookResult) -> None:
    if not result.grades:
        record.problem = result.problem or "not a notebook"
    elif not any(_is_answered(grade) for grade in result.grades):
        record.problem = "has none of the answer cells, and may be the wrong notebook"
    else:
        record.grades = list(result.grades)
    if record.student and result.typed_key not in ("", normalize_key(record.student.key)):
        record.notes.append(f"holds the ID {result.typed_key}, which is not its owner's")


def _is_answered(grade: AnswerGrade) -> bool:
    return bool(grade.answer.strip()) or grade.outcome is Outcome.PASSED


def _note_identical_files(records: list[Record]) -> None:
    records_by_digest = defaultdict(list)
    for record in records:
        if record.submission and record.submission.file.digest:
            records_by_digest[record.submission.file.digest].append(record)
    for group in records_by_digest.values():
        first_paths = [record.path for record in group[: _LISTED_FILE_COUNT + 1]]
        for record in group:
            if other_paths := [path for path in first_paths if path != record.path]:
                record.notes.append(f"identical to {_list_paths(other_paths, len(group) - 1)}")


def _note_shared_names(records: list[Record], index: StudentIndex) -> None:
    name_counts = Counter(student.name for student in index.students.values())
    for record in records:
        if record.student and name_counts[record.student.name] > 1:
            record.notes.insert(0, f"{record.student.key_type} {record.student.key}")


def _list_paths(paths: list[str], total_count: int) -> str:
    text = ", ".join(paths[:_LISTED_FILE_COUNT])
    if total_count > _LISTED_FILE_COUNT:
        return f"{text} and {total_count - _LISTED_FILE_COUNT} more"
    return text
