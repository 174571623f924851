"""A mock class for the tests of `mark`, and a grader that runs no code."""

import csv
import io
from contextlib import nullcontext
from zipfile import ZIP_DEFLATED, ZipFile

from nbformat.v4 import new_code_cell, new_notebook

from tdlib_server.homework.assignment import (
    MANIFEST_PATH,
    AnswerGrade,
    Outcome,
    Question,
    QuestionType,
    serialize_manifest,
)
from tdlib_server.homework.marking import MarkingOptions, mark_class
from tdlib_server.homework.roster import read_roster, serialize_roster
from tdlib_server.lessons import notebook_bytes, write_edition

CANVAS_ROSTER = """\
Student,ID,SIS User ID,SIS Login ID,Section,Week 1 (901),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,2.00,(read only)
"Mock, Ann",4101,20270001,amock,RL 1,1.00,50.00
"Sample, Zoë",4102,20270002,zsample,RL 1,2.00,100.00
"Mock, Ann",4103,20270003,amock2,RL 2,,
"Student, Test",4199,,9f1c0e,RL 1,,
"""
MOODLE_PARTICIPANTS = """\
"First name","Last name","ID number","Email address",Groups
Ann,Mock,71,ann@example.org,
Zoë,Sample,72,zoe@example.org,"A, B"
Ann,Mock,73,ann2@example.org,A
"""
# The participant numbers are the ID numbers of other students, as they may be on a real site.
MOODLE_WORKSHEET = """\
Identifier,"Full name","Email address",Status,Grade,"Maximum grade","Last modified (grade)"
"Participant 72","Ann Mock",ann@example.org,"Submitted for grading",,100.00,-
"Participant 73","Zoë Sample",zoe@example.org,"Submitted for grading - 2 hours late",,100.00,-
"Participant 71","Ann Mock",ann2@example.org,"Submitted for grading",,100.00,-
"""
QUESTIONS = (Question("first", 1), Question("second", 3, QuestionType.CUSTOM))


def make_notebook(first="pass", second="pass", typed_id=""):
    """Make a notebook for `FakeGrader`. An answer's first word decides its outcome."""
    cells = [new_code_cell(first), new_code_cell(second)]
    cells.append(new_code_cell(f'student = identify("{typed_id}", CHECKSUMS)'))
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"
    return notebook_bytes(new_notebook(cells=cells))


def make_zip(files):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_table(path, rows, **dialect):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


class FakeGrader:
    """Passes "pass", fails "fail MISTAKE", and leaves other text to the teacher."""

    def __init__(self):
        self.graded_keys = []

    def grade_notebook(self, notebook, student_key):
        self.graded_keys.append(student_key)
        return [
            self._grade_answer(question, cell.source)
            for question, cell in zip(QUESTIONS, notebook.cells, strict=False)
        ]

    def _grade_answer(self, question, answer):
        verdict = f"Verdict on {answer}"
        if answer.startswith("pass"):
            return AnswerGrade(question.name, Outcome.PASSED, question.points, (), verdict, answer)
        if answer.startswith("fail "):
            mistakes = (answer.removeprefix("fail "),)
            return AnswerGrade(question.name, Outcome.FAILED, 0, mistakes, verdict, answer)
        if not answer:
            return AnswerGrade(question.name, Outcome.FAILED, 0, ("cell not found",), "", answer)
        return AnswerGrade(question.name, Outcome.NEEDS_REVIEW, None, ("written",), verdict, answer)


class Classroom:
    """A homework directory, a download of submissions, and the output of `mark`."""

    def __init__(self, directory, roster_text):
        self.directory = directory
        self.homework = directory / "week2"
        self.download = directory / "download.zip"
        self.output = directory / "marks"
        self.grader = FakeGrader()
        roster = read_roster(self.write_file("roster.csv", roster_text))
        files = serialize_roster(roster) | {MANIFEST_PATH: serialize_manifest(QUESTIONS)}
        write_edition(files, self.homework)

    def write_file(self, name, text):
        (self.directory / name).write_text(text, encoding="utf-8")
        return self.directory / name

    def mark(self, files=None, **options):
        """Mark `files`, or else the same download again, and return the rows of marks.csv."""
        if files is not None:
            self.download.write_bytes(make_zip(files))
        mark_class(
            self.homework,
            self.download,
            self.output,
            MarkingOptions(**options),
            lambda assignment, timeout_seconds: nullcontext(self.grader),
        )
        return self.read_table("marks.csv")

    def read_table(self, name):
        return read_table(self.output / name)

    def fill_in(self, name, row_index, **cells):
        rows = self.read_table(name)
        rows[row_index].update(cells)
        write_table(self.output / name, rows)

    def read_canvas_grades(self):
        """Return the points by Canvas user ID."""
        if not (self.output / "canvas-grades.csv").exists():
            return {}
        _, *rows = self.read_table("canvas-grades.csv")
        return {row["ID"]: float(row["week2"]) for row in rows}
