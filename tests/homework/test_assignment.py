"""The stored formats of a homework. format_1 is what version 0.1.0 wrote, less its database."""

import json
import shutil
from dataclasses import asdict

import pytest
from nbformat.v4 import new_markdown_cell

from tdlib_server.homework.assignment import (
    AnswerGrade,
    Outcome,
    Question,
    QuestionType,
    load_assignment,
)
from tdlib_server.lessons import notebook_bytes, read_notebook
from tests.support.homework_notebooks import (
    CORRECT_WEIGHTS,
    FORMAT_1_DIRECTORY,
    fill_answers,
    read_student_notebook,
    run_notebook,
    solve_td0_update,
)


def test_format_1_is_migrated():
    assert load_assignment(FORMAT_1_DIRECTORY).questions == (
        Question("one_td0_update", 1),
        Question("lambda_weights", 1),
        Question("averaged_rule", 1, allowed_calls=("lambda_returns",)),
    )


def test_format_1_cell_that_a_teacher_added_is_marked_by_hand(tmp_path):
    path = shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "copy") / "source/homework/homework.ipynb"
    notebook = read_notebook(path)
    metadata = {"nbgrader": {"grade": True, "solution": True, "grade_id": "proof", "points": 3}}
    notebook.cells.append(new_markdown_cell("YOUR ANSWER HERE", metadata=metadata))
    path.write_bytes(notebook_bytes(notebook))
    question = load_assignment(tmp_path / "copy").questions[-1]
    assert question == Question("proof", 3, QuestionType.WRITTEN)


def test_format_1_student_copy_still_runs(capsys):
    notebook = read_student_notebook(FORMAT_1_DIRECTORY)
    notebook = fill_answers(
        notebook, one_td0_update=solve_td0_update(notebook), lambda_weights=CORRECT_WEIGHTS
    )
    statuses = [line.partition(".")[0] for line in run_notebook(notebook, capsys).splitlines()]
    assert statuses[:3] == ["Passed", "Passed", "Not started"]


def test_nbgrader_cannot_award_points(capsys, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    with pytest.raises(RuntimeError, match="use the command `mark`"):
        run_notebook(read_student_notebook(FORMAT_1_DIRECTORY), capsys)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "is not a directory that"),
        ("{", "is damaged"),
        ('{"format": 2, "questions": [{}]}', "is damaged"),
        ('{"format": 2, "questions": []}', "holds no question"),
        ('{"format": 3}', "has format 3"),
    ],
)
def test_unreadable_homework_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "homework.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        load_assignment(tmp_path)


def test_grade_survives_json():
    grade = AnswerGrade("proof", Outcome.NEEDS_REVIEW, None, ("written answer",), "λ", "text")
    restored = AnswerGrade(**json.loads(json.dumps(asdict(grade))))
    assert restored == grade
    assert restored.outcome is Outcome.NEEDS_REVIEW
