"""A teacher's own questions, up to the point where a sandbox is needed."""

import re

import pytest
from nbformat.v4 import new_markdown_cell

from tdlib_server.cli import main
from tdlib_server.homework.assignment import Outcome, load_assignment
from tdlib_server.homework.grading import Grader
from tests.support.homework_notebooks import (
    CUSTOM_QUESTIONS,
    fill_answers,
    issue_homework,
    read_student_notebook,
    run_notebook,
)


def test_notebooks_hold_no_answer_and_only_the_selected_questions(tmp_path, capsys):
    names = ["horizon", "constant", "product=4", "proof"]
    directory = issue_homework(tmp_path, *names, questions=CUSTOM_QUESTIONS)
    assert [item.points for item in load_assignment(directory).questions] == [2, 1, 4, 3]
    paths = list(directory.rglob("*.ipynb"))
    assert len(paths) == 3
    for path in paths:
        content = path.read_text("utf-8")
        assert "def horizon(gamma):" in content
        assert not re.search(r"secret|271\.83|1 - gamma|one step short|next week", content)

    notebook = fill_answers(read_student_notebook(directory), constant="constant = 1")
    output = run_notebook(notebook, capsys)
    assert "`constant` is marked after you hand it in" in output
    assert "Not started" in output


def test_own_questions_are_listed(tmp_path, capsys):
    (tmp_path / "own.py").write_text(CUSTOM_QUESTIONS, encoding="utf-8")
    main(["exercises", "--questions", str(tmp_path / "own.py")])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["horizon", "own.py", "2", "function"] in rows
    assert ["proof", "own.py", "3", "written"] in rows


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("proof", "x = 1", "assigns no CodeQuestion"),
        ("proof", "x = 1\ny = x / 0", "own.py, line 2: ZeroDivisionError"),
        ("proof", "def f(:", "SyntaxError"),
        ("td_lambda", CUSTOM_QUESTIONS, "is selected; it has horizon"),
        ("proof", CUSTOM_QUESTIONS.replace("points=3", "points='3'"), "points of proof"),
        ("proof", CUSTOM_QUESTIONS.replace("Give the constant.", ""), "text must be"),
        ("total", CUSTOM_QUESTIONS.replace("proof =", "total ="), "cannot be named"),
        ("horizon", CUSTOM_QUESTIONS.replace("1 / (1 - gamma)", "1 / gama"), "horizon raised Name"),
    ],
    ids=["empty", "error", "syntax", "unselected", "points", "text", "reserved", "solution"],
)
def test_faulty_file_is_refused(tmp_path, name, source, message):
    with pytest.raises(SystemExit, match=message):
        issue_homework(tmp_path, name, questions=source)
    assert not (tmp_path / "homework").exists()


def test_written_answers_are_collected(tmp_path):
    directory = issue_homework(tmp_path, "proof", "unused", questions=CUSTOM_QUESTIONS)
    notebook = fill_answers(read_student_notebook(directory), proof="It <b>telescopes</b>.")
    notebook.cells.insert(-2, new_markdown_cell("So the sum is 1."))
    with Grader(load_assignment(directory), 30) as grader:
        proof, unused = grader.grade_notebook(notebook, "bo")
        for cell in notebook.cells:
            cell.metadata = {}
        unlabelled, _ = grader.grade_notebook(notebook, "bo")
    assert (proof.outcome, proof.points) == (Outcome.NEEDS_REVIEW, None)
    assert proof.answer == "It <b>telescopes</b>.\n\nSo the sum is 1."
    assert (unused.outcome, unused.points) == (Outcome.NOT_STARTED, 0)
    assert (unlabelled.points, unlabelled.mistakes) == (None, ("answer cell not found",))
