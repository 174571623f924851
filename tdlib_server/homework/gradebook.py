"""The files that Canvas and Moodle import.

They hold final marks only. Any other student has no row, since an empty cell can erase a grade.
"""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from tdlib_server.homework import pages, tables
from tdlib_server.homework.assignment import Assignment
from tdlib_server.homework.matching import Match
from tdlib_server.homework.records import Record
from tdlib_server.homework.roster import Student

_CANVAS_GRADES = Path("canvas-grades.csv")
_MOODLE_WORKSHEET = Path("moodle-worksheet.csv")


@dataclass(frozen=True)
class _FinalMark:
    record: Record
    student: Student  # with the site's numbers from the file's path
    match: Match
    total: float


def build_import_files(records: Sequence[Record], assignment: Assignment) -> dict[Path, bytes]:
    """Build the files for each site that the roster or the submissions' paths come from."""
    marks = _list_final_marks(records)
    canvas_marks = [mark for mark in marks if mark.student.canvas_id]
    if canvas_marks:
        return _build_canvas_files(canvas_marks, assignment)
    return _build_moodle_files(marks, assignment, find_moodle_maximum(records))


def list_omitted_students(records: Sequence[Record]) -> dict[Path, list[Student]]:
    """List the students with a final mark who lack the ID that an import file needs."""
    students = [mark.student for mark in _list_final_marks(records)]
    omitted = {
        _CANVAS_GRADES: [student for student in students if not student.canvas_id],
        _MOODLE_WORKSHEET: [student for student in students if not student.participant],
    }
    return {name: group for name, group in omitted.items() if 0 < len(group) < len(students)}


def sum_points(assignment: Assignment) -> float:
    """Return the points of the whole homework."""
    return round(sum(question.points for question in assignment.questions), 6)


def find_moodle_maximum(records: Sequence[Record]) -> float | None:
    """Return the maximum grade that Moodle's grading worksheet states, if there is one."""
    for record in records:
        text = record.student.maximum_grade if record.student else ""
        if re.fullmatch(r"\d+([.,]\d+)?", text):
            return float(text.replace(",", "."))
    return None


def _list_final_marks(records: Sequence[Record]) -> list[_FinalMark]:
    marks = []
    for record in records:
        if record.student and record.total is not None and record.is_final:
            match = record.submission.match if record.submission else Match()
            student = replace(
                record.student,
                canvas_id=record.student.canvas_id or match.canvas_id,
                participant=match.participant or record.student.participant,
            )
            marks.append(_FinalMark(record, student, match, record.total))
    return marks


def _build_canvas_files(marks: Sequence[_FinalMark], assignment: Assignment) -> dict[Path, bytes]:
    rows: list[Sequence[object]] = [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", assignment.directory.name],
        ["Points Possible", "", "", "", "", sum_points(assignment)],
    ]
    feedback = {}
    for mark in marks:
        student = mark.student
        identifiers = [student.canvas_id, student.id_number, student.login]
        rows.append([student.name, *identifiers, student.section, mark.total])
        if not mark.match.canvas_attachment or mark.match.canvas_id != student.canvas_id:
            continue
        # Canvas shows a returned file under the name of the submitted one, so its type must agree.
        stem = f"feedback_{student.canvas_id}_{mark.match.canvas_attachment}_feedback"
        if ".zip/" in mark.record.path.lower().partition(f"_{mark.match.canvas_attachment}_")[2]:
            page = pages.render_page(mark.record, assignment)
            feedback[f"{stem}.zip"] = _build_archive({"feedback.html": page})
        elif mark.record.path.lower().endswith(".ipynb"):
            feedback[f"{stem}.ipynb"] = pages.render_notebook(mark.record, assignment)
    files = {_CANVAS_GRADES: tables.serialize_table(rows, "utf-8")}
    if feedback:
        files[Path("canvas-feedback.zip")] = _build_archive(feedback)
    return files


def _build_moodle_files(
    marks: Sequence[_FinalMark], assignment: Assignment, site_maximum: float | None
) -> dict[Path, bytes]:
    maximum = site_maximum or sum_points(assignment)
    worksheet_rows = []
    gradebook_rows = []
    feedback = {}
    for mark in marks:
        student = mark.student
        grade = round(mark.total * maximum / sum_points(assignment), 5)  # Moodle's precision
        if student.email or student.id_number or student.login:
            identifiers = [student.id_number, student.login, student.email]
            gradebook_rows.append([student.name, *identifiers, grade])
        if student.participant:
            identifier = f"Participant {student.participant}"
            worksheet_rows.append([identifier, student.name, grade, maximum, "-"])
            # Moodle reads the number after the first underscore, and ignores the name before it.
            directory = f"Participant_{student.participant}_assignsubmission_file"
            feedback[f"{directory}_/feedback.html"] = pages.render_page(mark.record, assignment)
    files = {}
    if worksheet_rows:
        header = ["Identifier", "Full name", "Grade", "Maximum grade", "Last modified (grade)"]
        files[_MOODLE_WORKSHEET] = tables.serialize_table([header, *worksheet_rows])
        files[Path("moodle-feedback.zip")] = _build_archive(feedback)
    if gradebook_rows:
        header = ["Full name", "ID number", "Username", "Email address", assignment.directory.name]
        files[Path("moodle-gradebook.csv")] = tables.serialize_table([header, *gradebook_rows])
    return files


def _build_archive(files: Mapping[str, bytes]) -> bytes:
    """Build a zip archive without timestamps, so that equal files give an equal archive."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return buffer.getvalue()
