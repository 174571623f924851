"""The command `mark`: from a download of submissions to the files that go back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tdlib_server.homework import gradebook, pages, reports, review, submissions
from tdlib_server.homework.archives import collect_files
from tdlib_server.homework.assignment import Assignment, load_assignment
from tdlib_server.homework.batch import Batch, GraderFactory
from tdlib_server.homework.matching import StudentIndex, merge_rosters
from tdlib_server.homework.output import OutputDirectory
from tdlib_server.homework.records import Record, build_records, list_tasks
from tdlib_server.homework.review import REVIEW_FILE
from tdlib_server.homework.roster import load_students, read_roster
from tdlib_server.homework.submissions import OWNERS_FILE

MAX_JOB_COUNT = 64
_PRINTED_MISTAKE_COUNT = 5


@dataclass(frozen=True)
class MarkingOptions:
    """The options of `mark`.

    Attributes
    ----------
    timeout_seconds : int
        The time limit of one cell.
    job_count : int
        The number of submissions that are graded at once.
    roster_path : Path or None
        A later export of the class, which adds the site's IDs and newly enrolled students.
    """

    timeout_seconds: int = 30
    job_count: int = 2
    roster_path: Path | None = None

    def __post_init__(self) -> None:
        if self.timeout_seconds < 1:
            raise ValueError(f"--seconds must be 1 or more, got {self.timeout_seconds}")
        if not 1 <= self.job_count <= MAX_JOB_COUNT:
            raise ValueError(f"--jobs must be from 1 to {MAX_JOB_COUNT}, got {self.job_count}")


def mark_class(
    homework_directory: Path,
    submissions_path: Path,
    output_directory: Path,
    options: MarkingOptions,
    make_grader: GraderFactory,
) -> None:
    """Mark a class, write the results, and print a summary.

    A second call with the same `output_directory` grades only new or changed notebooks, and applies
    what the teacher has entered in owners.csv and review.csv.

    Parameters
    ----------
    homework_directory : Path
        What the command `homework` wrote.
    submissions_path : Path
        A directory or a zip archive. It is never changed.
    output_directory : Path
    options : MarkingOptions
    make_grader : callable
        Takes the assignment and the timeout, as `grading.Grader` does.
    """
    assignment = load_assignment(homework_directory)
    students = load_students(homework_directory)
    if options.roster_path:
        students = merge_rosters(students, read_roster(options.roster_path))
    if output_directory.resolve().is_relative_to(submissions_path.resolve()):
        raise ValueError(f"the marks must go outside {submissions_path}")
    questions = assignment.questions
    output = OutputDirectory(output_directory, [question.name for question in questions])

    with TemporaryDirectory() as store_directory:
        files = collect_files(submissions_path, Path(store_directory))
        index = StudentIndex(submissions.discard_other_worksheet(students, files))
        decisions = submissions.read_owner_decisions(
            output.read_form(OWNERS_FILE), output_directory / OWNERS_FILE
        )
        entries = review.read_entries(
            output.read_form(REVIEW_FILE), output_directory / REVIEW_FILE, index, questions
        )
        ownership = submissions.assign_owners(files, index, decisions)
        output.create()
        batch = Batch(
            assignment,
            make_grader,
            options.timeout_seconds,
            options.job_count,
            Path(store_directory),
            output.cache_directory,
        )
        results = batch.run(list_tasks(ownership))

    records = build_records(ownership, index, results)
    stale_entries = review.apply_entries(records, entries)
    import_files = gradebook.build_import_files(records, assignment)
    backups = output.update(
        {
            Path("marks.csv"): reports.serialize_marks(records, questions),
            Path("mistakes.csv"): reports.serialize_mistakes(records),
            OWNERS_FILE: submissions.serialize_owners(ownership, decisions),
            REVIEW_FILE: review.serialize_review(records, entries, stale_entries, questions),
            **_render_pages(records, assignment),
            **import_files,
        }
    )
    for question, mistake, count in reports.count_mistakes(records)[:_PRINTED_MISTAKE_COUNT]:
        print(f"{count:4} of {len(students)}  {question}: {mistake!r}")
    print(f"Wrote marks.csv, mistakes.csv and feedback in {output_directory.resolve()}")
    for backup in backups:
        print(f"Kept your edited file as {backup}")
    _print_import_summary(records, import_files, assignment)
    _print_open_items(records, len(students), len(stale_entries))


def _render_pages(records: Sequence[Record], assignment: Assignment) -> dict[Path, bytes]:
    return {
        Path("feedback", f"{record.student.key}.html"): pages.render_page(record, assignment)
        for record in records
        if record.student and not record.is_disputed and (record.submission or record.is_final)
    }


def _print_import_summary(
    records: Sequence[Record], import_files: Mapping[Path, bytes], assignment: Assignment
) -> None:
    if not import_files:
        return
    print(f"To upload, with final marks only: {', '.join(map(str, import_files))}")
    maximum = gradebook.sum_points(assignment)
    site_maximum = gradebook.find_moodle_maximum(records)
    if not site_maximum:
        print(f"The marks are out of {maximum:g}. Give the site's assignment the same maximum.")
    elif site_maximum != maximum:
        print(f"The marks are scaled from {maximum:g} to Moodle's maximum grade, {site_maximum:g}.")
    for name, students in gradebook.list_omitted_students(records).items():
        print(
            f"{name} omits {len(students)} final mark(s), such as that of {students[0].name!r}, "
            "for lack of the site's ID. Pass the site's export as --students."
        )


def _print_open_items(records: Sequence[Record], student_count: int, stale_count: int) -> None:
    print(f"Final marks: {sum(record.is_final for record in records)} of {student_count} students.")
    disputed_count = sum(
        bool(record.submission) and (record.is_disputed or not record.student) for record in records
    )
    unfinished_count = sum(
        bool(record.student) and not (record.is_final or record.is_disputed) for record in records
    )
    if disputed_count:
        print(f"  {disputed_count} file(s) wait for your decision in {OWNERS_FILE}.")
    if unfinished_count:
        print(f"  {unfinished_count} student(s) wait for your points in {REVIEW_FILE}.")
    if stale_count:
        print(f"  {stale_count} of your rows in {REVIEW_FILE} were not used; each says why.")
    if disputed_count or unfinished_count:
        print("Fill that in, save it, and run the same command again.")
