"""From a site's export to the file that it imports, through the commands and the real grader."""

import pytest

from tdlib_server.cli import main
from tdlib_server.lessons import notebook_bytes
from tests.support.classroom import (
    CANVAS_ROSTER,
    MOODLE_PARTICIPANTS,
    MOODLE_WORKSHEET,
    make_zip,
    read_table,
    write_table,
)
from tests.support.homework_notebooks import (
    CORRECT_WEIGHTS,
    CUSTOM_QUESTIONS,
    LAST_WEIGHT_LOST,
    fill_answers,
    issue_homework,
    read_student_notebook,
    solve_td0_update,
)

pytestmark = pytest.mark.slow


def make_submission(homework, student_key, **answers):
    notebook = read_student_notebook(homework, student_key)
    answered = fill_answers(notebook, one_td0_update=solve_td0_update(notebook), **answers)
    return notebook_bytes(answered)


def run_mark(homework, files, *options):
    download = homework.parent / "download.zip"
    download.write_bytes(make_zip(files))
    main(["mark", str(homework), str(download), str(homework.parent / "marks"), *options])
    return homework.parent / "marks"


def test_canvas(tmp_path):
    homework = issue_homework(tmp_path, "one_td0_update", "lambda_weights=2", roster=CANVAS_ROSTER)
    correct = make_submission(homework, "20270001", lambda_weights=CORRECT_WEIGHTS)
    mistaken = make_submission(homework, "20270002", lambda_weights=LAST_WEIGHT_LOST)
    output = run_mark(
        homework,
        {
            "mockann_4101_901_homework.ipynb": correct,
            "samplezoë_LATE_4102_902_work.zip": make_zip({"homework.ipynb": mistaken}),
            "mockann_4103_903_20270001.ipynb": correct,  # a copy, with the other Ann's numbers
        },
    )
    grades = {row["ID"]: float(row["homework"]) for row in read_table(output / "canvas-grades.csv")}
    assert grades == {"": 3, "4101": 3, "4102": 1, "4103": 2}
    notes = [row["notes"] for row in read_table(output / "marks.csv")]
    assert "identical to mockann_4101" in notes[1]
    assert notes[2] == "lambda_weights: the last weight lost; late"
    assert "the last weight lost" in (output / "feedback/20270002.html").read_text("utf-8").lower()


def test_moodle_with_a_written_answer(tmp_path):
    homework = issue_homework(
        tmp_path, "one_td0_update", "proof", roster=MOODLE_PARTICIPANTS, questions=CUSTOM_QUESTIONS
    )
    (tmp_path / "worksheet.csv").write_text(MOODLE_WORKSHEET, encoding="utf-8")
    options = ["--students", str(tmp_path / "worksheet.csv")]
    files = {
        "Ann Mock_72_assignsubmission_file/a.ipynb": make_submission(homework, "71", proof="QED"),
        "Ann Mock_71_assignsubmission_file/a.ipynb": make_submission(homework, "73"),
    }
    output = run_mark(homework, files, *options)
    grades = {
        row["Identifier"]: row["Grade"] for row in read_table(output / "moodle-worksheet.csv")
    }
    assert grades == {"Participant 71": "25.0"}

    rows = read_table(output / "review.csv")
    assert (rows[0]["id"], rows[0]["answer"]) == ("71", "QED")
    rows[0]["points"] = "2"
    write_table(output / "review.csv", rows)
    run_mark(homework, files, *options)
    grades = {
        row["Identifier"]: row["Grade"] for row in read_table(output / "moodle-worksheet.csv")
    }
    assert grades == {"Participant 71": "25.0", "Participant 72": "75.0"}
