"""What `mark` writes, how a teacher finishes the marks, and how an interrupted run resumes."""

import io
import json
import re
from zipfile import ZipFile

import nbformat
import pytest
from bs4 import BeautifulSoup

from tdlib_server.homework import batch
from tests.support.classroom import (
    CANVAS_ROSTER,
    MOODLE_PARTICIPANTS,
    MOODLE_WORKSHEET,
    Classroom,
    make_notebook,
    make_zip,
    write_table,
)

ANN = "mockann_4101_901_homework.ipynb"
ZOE = "samplezoë_LATE_4102_902_homework.ipynb"
OTHER_ANN = "mockann_4103_903_homework.ipynb"
MOODLE_FILES = {
    "Ann Mock_72_assignsubmission_file/homework.ipynb": make_notebook(),
    "Zoë Sample_73_assignsubmission_file/homework.ipynb": make_notebook("pass", "fail γ"),
    "Ann Mock_71_assignsubmission_file/homework.ipynb": make_notebook("fail γ", "pass"),
}


@pytest.fixture
def canvas(tmp_path):
    return Classroom(tmp_path, CANVAS_ROSTER)


@pytest.fixture
def moodle(tmp_path):
    return Classroom(tmp_path, MOODLE_PARTICIPANTS)


def read_page(classroom, key):
    return BeautifulSoup((classroom.output / f"feedback/{key}.html").read_bytes(), "html.parser")


def test_canvas_round_trip(canvas):
    zipped = "mockann_4103_903_work.zip"
    rows = canvas.mark(
        {
            ANN: make_notebook(),
            ZOE: make_notebook("pass", "fail γ"),
            zipped: make_zip({"a.ipynb": make_notebook("fail λ", "fail γ"), "proof.pdf": b""}),
        }
    )
    assert list(rows[0]) == ["student", "file", "first", "second", "total", "notes"]
    assert [row["notes"] for row in rows] == [
        "student number 20270001",
        f"first: λ; second: γ; student number 20270003; also handed in {zipped}/proof.pdf",
        "second: γ; late",
    ]
    assert canvas.read_table("mistakes.csv")[0] == {
        "exercise": "second",
        "mistake": "γ",
        "students": "2",
    }
    assert (canvas.output / "canvas-grades.csv").read_text("utf-8").splitlines() == [
        '"Student","ID","SIS User ID","SIS Login ID","Section","week2"',
        '"Points Possible","","","","",4',
        '"Mock, Ann","4101","20270001","amock","RL 1",4',
        '"Mock, Ann","4103","20270003","amock2","RL 2",0',
        '"Sample, Zoë","4102","20270002","zsample","RL 1",1',
    ]
    with ZipFile(canvas.output / "canvas-feedback.zip") as archive:
        notebook = nbformat.reads(archive.read("feedback_4102_902_feedback.ipynb").decode(), 4)
        inner_archive = ZipFile(io.BytesIO(archive.read("feedback_4103_903_feedback.zip")))
    assert "Verdict on fail γ" in notebook.cells[2].source
    assert {cell.cell_type for cell in notebook.cells} == {"raw"}
    assert "Verdict on fail λ" in inner_archive.read("feedback.html").decode()


def test_plain_list_takes_canvas_ids_from_file_names(tmp_path, capsys):
    classroom = Classroom(tmp_path, "Zoë Sample\nBo Dummy\n")
    classroom.mark({ZOE: make_notebook(), "bo-dummy.ipynb": make_notebook("fail γ")})
    assert classroom.read_canvas_grades() == {"4102": 4}
    assert "canvas-grades.csv omits 1 final mark(s)" in capsys.readouterr().out


def test_moodle_round_trip(moodle):
    rows = moodle.mark(MOODLE_FILES, roster_path=moodle.write_file("sheet.csv", MOODLE_WORKSHEET))
    assert "2 hours late" in rows[2]["notes"]
    worksheet = moodle.read_table("moodle-worksheet.csv")
    assert {"Identifier", "Grade", "Last modified (grade)"} <= set(worksheet[0])
    assert {row["Identifier"]: float(row["Grade"]) for row in worksheet} == {
        "Participant 72": 100,
        "Participant 73": 25,
        "Participant 71": 75,
    }
    gradebook = moodle.read_table("moodle-gradebook.csv")
    assert {row["ID number"]: float(row["week2"]) for row in gradebook} == {
        "71": 100,
        "72": 25,
        "73": 75,
    }
    with ZipFile(moodle.output / "moodle-feedback.zip") as archive:
        page = archive.read("Participant_73_assignsubmission_file_/feedback.html")
    assert page == (moodle.output / "feedback/72.html").read_bytes()


def test_moodle_namesakes_get_no_mark_without_the_worksheet(moodle):
    rows = moodle.mark(MOODLE_FILES)
    assert [row["total"] for row in rows] == ["", "", "", "", "1"]
    assert "may belong to Ann Mock (71) or Ann Mock (73)" in rows[0]["notes"]
    moodle.fill_in("owners.csv", 0, student="ann2@example.org")
    moodle.mark()
    grades = {row["Identifier"]: row["Grade"] for row in moodle.read_table("moodle-worksheet.csv")}
    assert grades == {"Participant 73": "1.0"}  # The other file may still be either student's.
    moodle.fill_in("owners.csv", 0, student="71")
    moodle.mark()
    grades = {row["Identifier"]: row["Grade"] for row in moodle.read_table("moodle-worksheet.csv")}
    assert grades == {"Participant 71": "3.0", "Participant 72": "4.0", "Participant 73": "1.0"}


def test_worksheet_of_another_assignment_gives_no_numbers(tmp_path):
    classroom = Classroom(tmp_path, MOODLE_WORKSHEET)
    rows = classroom.mark({"Zoë Sample_99_assignsubmission_file/a.ipynb": make_notebook()})
    [row] = classroom.read_table("moodle-worksheet.csv")
    assert (row["Identifier"], row["Grade"]) == ("Participant 99", "4.0")
    assert rows[2]["notes"] == ""


@pytest.mark.parametrize(
    ("files", "expected_note"),
    [
        ({}, "nothing was handed in"),
        ({ANN: make_notebook("pass", "a proof")}, "second: written"),
        ({ANN: make_notebook("", "")}, "may be the wrong notebook"),
        ({ANN: b'{"nbformat": 4, "cells": [3]}'}, "not a notebook"),
        ({"mockann_4101_901_scan.pdf": b"%PDF"}, "not a notebook"),
        ({"mockann_4101_901_work.zip": b"PK"}, "not a complete zip"),
        ({ANN: make_notebook(), "mockann_4101_9_b.zip": b"PK"}, "one of several files"),
        ({ANN: make_notebook(), "20270001.ipynb": make_notebook("fail γ")}, "one of several files"),
        ({ANN: make_notebook(), "Ann Mock.ipynb": make_notebook("fail γ")}, "may also be"),
    ],
)
def test_doubtful_mark_is_not_imported(canvas, files, expected_note):
    rows = canvas.mark({ZOE: make_notebook("pass", "fail γ"), **files})
    assert canvas.read_canvas_grades() == {"4102": 1}
    with ZipFile(canvas.output / "canvas-feedback.zip") as archive:
        assert archive.namelist() == ["feedback_4102_902_feedback.ipynb"]
    assert any(expected_note in row["notes"] for row in rows if "20270001" in row["notes"])


def test_absent_student_has_no_zero_while_a_file_has_no_owner(canvas):
    rows = canvas.mark({"homework.ipynb": make_notebook()})
    assert [row["total"] for row in rows] == ["", "", "", ""]
    canvas.fill_in("owners.csv", 0, student="Ignore")
    assert [row["total"] for row in canvas.mark()] == ["0", "0", "0"]
    assert canvas.read_canvas_grades() == {}
    canvas.fill_in("review.csv", 2, points="0")
    canvas.mark()
    assert canvas.read_canvas_grades() == {"4102": 0}


def test_teacher_chooses_among_several_notebooks(canvas):
    canvas.mark({ANN: make_notebook(), "mockann_4101_999_b.ipynb": make_notebook("fail γ")})
    canvas.fill_in("owners.csv", 1, student="20270001")
    canvas.mark()
    assert canvas.read_canvas_grades() == {"4101": 3}


def test_assigned_attachment_does_not_displace_the_notebook(canvas):
    canvas.mark({ZOE: make_notebook(), "scan.pdf": b""})
    canvas.fill_in("owners.csv", 0, student="zsample")
    assert "also handed in scan.pdf" in canvas.mark()[-1]["notes"]
    assert canvas.read_canvas_grades() == {"4102": 4}


def test_reassigned_file_does_not_carry_its_site_id(canvas):
    canvas.mark({ANN: make_notebook()})
    write_table(canvas.output / "owners.csv", [{"file": ANN, "problem": "", "student": "zsample"}])
    canvas.mark()
    assert canvas.read_canvas_grades() == {"4102": 4}
    assert not (canvas.output / "canvas-feedback.zip").exists()


def test_teacher_marks_a_written_answer(canvas):
    canvas.mark({ANN: make_notebook("pass", "By induction,\non n.")})
    assert "not marked yet" in read_page(canvas, "20270001").header.text
    rows = canvas.read_table("review.csv")
    assert (rows[0]["answer"], rows[0]["maximum"]) == ("By induction,\non n.", "3")
    rows[0].update(points="2,5", comment="No base case.")
    write_table(canvas.output / "review.csv", rows, delimiter=";")
    for _ in range(2):
        canvas.mark()
        assert canvas.read_canvas_grades() == {"4101": 3.5}
        assert "No base case." in read_page(canvas, "20270001").text
    assert canvas.grader.graded_keys == ["20270001"]


def test_points_are_not_reused_for_a_changed_answer(canvas):
    canvas.mark({ANN: make_notebook("pass", "first proof")})
    canvas.fill_in("review.csv", 0, points="3")
    canvas.mark()
    canvas.mark({ANN: make_notebook("pass", "second proof")})
    assert canvas.read_canvas_grades() == {}
    rows = canvas.read_table("review.csv")
    assert (rows[0]["answer"], rows[0]["points"]) == ("second proof", "")
    assert (rows[-1]["points"], rows[-1]["problem"][:8]) == ("3", "NOT USED")


def test_name_replaces_an_id_that_a_spreadsheet_rounded(canvas):
    canvas.mark({ZOE: make_notebook("pass", "proof")})
    canvas.fill_in("review.csv", 0, id="2.027E+07", points="1")
    canvas.mark()
    assert canvas.read_canvas_grades() == {"4102": 2}


def test_added_row_overrides_a_total(canvas):
    canvas.mark({ZOE: make_notebook()})
    canvas.fill_in("review.csv", 0, id="zsample", question="Total", points="3", version="")
    canvas.mark()
    assert canvas.read_canvas_grades() == {"4102": 3}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"points": "3.5"}, "line 2: points must be a number from 0 to 3, got '3.5'"),
        ({"points": "nan"}, "points must be a number"),
        ({"points": "1", "id": "Ann Mock"}, "write the ID"),
        ({"points": "1", "id": "999"}, "'999' is no ID or exact name"),
        ({"points": "1", "question": "third"}, "one of first, second, total"),
    ],
)
def test_invalid_review_row_is_refused_and_kept(canvas, cells, message):
    canvas.mark({ANN: make_notebook("pass", "proof")})
    canvas.fill_in("review.csv", 0, **cells)
    content = (canvas.output / "review.csv").read_bytes()
    with pytest.raises(ValueError, match=message):
        canvas.mark()
    assert (canvas.output / "review.csv").read_bytes() == content


def test_two_rows_for_one_answer_are_refused(canvas):
    canvas.mark({ANN: make_notebook("pass", "proof")})
    row = canvas.read_table("review.csv")[0]
    write_table(canvas.output / "review.csv", [row | {"points": "1"}, row | {"points": "2"}])
    with pytest.raises(ValueError, match="lines 2 and 3: both mark second"):
        canvas.mark()


def test_edited_output_is_backed_up(canvas):
    canvas.mark({ANN: make_notebook()})
    canvas.mark({ANN: make_notebook("fail γ")})
    assert not (canvas.output / "backups").exists()
    (canvas.output / "marks.csv").write_text("edited")
    assert canvas.mark()[1]["total"] == "3"
    assert (canvas.output / "backups/marks.1.csv").read_text() == "edited"


def test_review_saved_during_a_run_is_kept(canvas, monkeypatch):
    canvas.mark({ANN: make_notebook("pass", "proof")})
    grade_notebook = canvas.grader.grade_notebook

    def grade_while_teacher_saves(*arguments):
        canvas.fill_in("review.csv", 0, points="2")
        return grade_notebook(*arguments)

    monkeypatch.setattr(canvas.grader, "grade_notebook", grade_while_teacher_saves)
    with pytest.raises(ValueError, match="was saved meanwhile"):
        canvas.mark({ANN: make_notebook("pass", "proof"), ZOE: make_notebook()})
    canvas.mark()
    assert canvas.read_canvas_grades() == {"4101": 3, "4102": 4}


def test_mark_that_is_no_longer_final_leaves_the_import_file(canvas):
    canvas.mark({ANN: make_notebook()})
    canvas.mark({ANN: make_notebook("pass", "proof")})
    assert not list(canvas.output.glob("canvas-*"))


def test_copy_is_noted_for_the_teacher_only(canvas):
    content = make_notebook(typed_id="20270001")
    rows = canvas.mark({ANN: content, "20270001 (2).ipynb": content, ZOE: content})
    assert sorted(canvas.grader.graded_keys) == ["20270001", "20270002"]
    assert rows[-1]["notes"] == (
        f"holds the ID 20270001, which is not its owner's; late; identical to {ANN}"
    )
    assert "mockann" not in read_page(canvas, "20270002").text


def test_students_text_stays_text(tmp_path):
    classroom = Classroom(tmp_path, "Name\n=SUM(A9)\n<img src=x>\n")
    markup = "</pre><script>alert(1)</script>{{ 7 * 7 }}"
    notebook = json.loads(make_notebook("fail -1+1", "=1+1"))
    notebook["cells"][1]["source"] = "=1+1\ud800"
    classroom.mark(
        {
            "=SUM(A9).ipynb": json.dumps(notebook),
            "img-src-x/<b>.ipynb": make_notebook(markup),
            "@stranger.ipynb": make_notebook(),
        }
    )
    for name in ("marks.csv", "mistakes.csv", "review.csv", "owners.csv"):
        cells = [cell for row in classroom.read_table(name) for cell in row.values()]
        assert any(cell.startswith("'") for cell in cells), name
        assert not [cell for cell in cells if re.match(r"\s*[-=+@]", cell)], name
    page = read_page(classroom, "img-src-x")
    assert not page.select("script, img, b")
    assert markup in page.text
    classroom.fill_in("owners.csv", 0, student="ignore")
    assert len(classroom.mark()) == 2


def test_interrupted_run_resumes(tmp_path, monkeypatch):
    classroom = Classroom(tmp_path, "".join(f"{number}\n" for number in range(10)))
    files = {f"{number}.ipynb": make_notebook(f"pass {number}") for number in range(10)}
    as_completed = batch.as_completed

    def interrupt_after_four(futures):
        completed = as_completed(futures)
        yield from (next(completed) for _ in range(4))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(batch, "as_completed", interrupt_after_four)
        with pytest.raises(KeyboardInterrupt):
            classroom.mark(files)
    assert not (classroom.output / "marks.csv").exists()
    classroom.grader.graded_keys.clear()
    assert [row["total"] for row in classroom.mark()] == ["4"] * 10
    assert len(classroom.grader.graded_keys) == 6


@pytest.mark.parametrize("change", ["timeout", "questions", "damaged result"])
def test_outdated_result_is_not_reused(canvas, change):
    canvas.mark({ANN: make_notebook()})
    if change == "questions":
        (canvas.homework / "questions.py").write_text("# corrected")
    if change == "damaged result":
        next(canvas.output.glob(".mark/results/*.json")).write_text("{")
    canvas.mark(timeout_seconds=60 if change == "timeout" else 30)
    assert len(canvas.grader.graded_keys) == 2


def test_foreign_output_directory_is_refused(canvas):
    canvas.output.mkdir()
    (canvas.output / "marks.csv").write_text("last week")
    with pytest.raises(ValueError, match="already exists"):
        canvas.mark({ANN: make_notebook()})
    assert [path.read_text() for path in canvas.output.iterdir()] == ["last week"]


def test_output_of_another_homework_is_refused(canvas):
    canvas.mark({ANN: make_notebook()})
    manifest = canvas.homework / "homework.json"
    manifest.write_text(manifest.read_text().replace("first", "third"))
    with pytest.raises(ValueError, match="marks of another homework"):
        canvas.mark()
