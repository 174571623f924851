"""The command `homework`, and the notebooks as students run them."""

import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from tdlib.exercises import question
from tdlib_server.cli import main
from tdlib_server.editions.cell_code import exercise_name
from tdlib_server.homework.assignment import load_assignment
from tdlib_server.lessons import files_in, lessons_folder, read_notebook
from tests.support.homework_notebooks import (
    CORRECT_WEIGHTS,
    fill_answers,
    issue_homework,
    read_lesson_solutions,
    read_student_notebook,
    run_notebook,
    solve_td0_update,
)

ROSTER = "Name,Student ID\nAda Lovelace,S-1001\nAda Lovelace,S-1002\n"


def type_id(notebook, typed_id):
    for cell in notebook.cells:
        cell.source = cell.source.replace('identify(""', f'identify("{typed_id}"')
    return notebook


def test_every_exercise_is_listed_and_can_be_set(tmp_path, capsys):
    names = list(read_lesson_solutions())
    main(["exercises"])
    _, *lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == names
    assert "may call td.lambda_returns" in lines[names.index("averaged_rule")]

    notebook = read_student_notebook(issue_homework(tmp_path, *names))
    nbformat.validate(notebook)
    statuses = re.findall(r"^(Passed|Not \w+)\.", run_notebook(notebook, capsys), re.MULTILINE)
    assert statuses == ["Not started"] * len(names)


def test_saved_answers_are_not_issued(tmp_path):
    (tmp_path / "lessons").mkdir()
    path = tmp_path / "lessons" / "01_geometric_weights.ipynb"
    lesson = read_notebook(lessons_folder() / path.name)
    answers = {
        "three_weights": 'answer = 0.48812\n\ncheck("three_weights", answer)',
        "lambda_weights": f'{CORRECT_WEIGHTS}\n\n\ncheck("lambda_weights", lambda_weights)',
    }
    for cell in lesson.cells:
        cell.source = answers.get(exercise_name(cell.source), cell.source)
    lesson.cells.insert(3, new_code_cell("scratch = 0.48812"))
    nbformat.write(lesson, path)

    directory = issue_homework(tmp_path, *answers, options=["--lessons", tmp_path / "lessons"])
    content = b"".join(files_in(directory).values())
    assert b"three_weights = ..." in content
    assert b"def lambda_weights(lam, steps):" in content
    assert b"0.48812" not in content
    assert b"lam**k" not in content


def test_class_notebook_gives_the_numbers_of_the_typed_id(tmp_path, capsys):
    directory = issue_homework(tmp_path, "one_td0_update", roster=ROSTER)
    content = (directory / "homework.ipynb").read_text("utf-8")
    assert "student number" in content
    assert not re.search("Lovelace|1001|1002", content)
    own_notebook = read_student_notebook(directory, "s-1001")
    assert question("one_td0_update", seed="s-1001").sections[0].text in str(own_notebook)

    notebook = read_notebook(directory / "homework.ipynb")
    answer = solve_td0_update(own_notebook)
    for typed_id, status in {" s 1001 ": "Passed", "S-1002": "Not yet"}.items():
        submission = type_id(fill_answers(notebook, one_td0_update=answer), typed_id)
        assert run_notebook(submission, capsys).startswith(status)


@pytest.mark.parametrize(
    ("typed_id", "message"), [("", "Type your ID"), ("S-1003", "not on the class list")]
)
def test_class_notebook_refuses_an_unknown_id(tmp_path, capsys, typed_id, message):
    directory = issue_homework(tmp_path, "one_td0_update", roster=ROSTER)
    with pytest.raises(ValueError, match=message):
        run_notebook(type_id(read_notebook(directory / "homework.ipynb"), typed_id), capsys)


def test_points_are_stored(tmp_path):
    directory = issue_homework(tmp_path, "td_lambda=2.5", "two_traces", "two_traces")
    questions = load_assignment(directory).questions
    assert [(item.name, item.points) for item in questions] == [
        ("td_lambda", 2.5),
        ("two_traces", 1),
    ]


@pytest.mark.parametrize(
    ("selections", "message"),
    [
        (["td_lamda"], "td_lambda"),
        (["td_lambda=many"], "NAME=POINTS"),
        (["td_lambda=0"], "above 0"),
        (["td_lambda=nan"], "above 0"),
        (["td_lambda=1", "td_lambda=2"], "twice"),
    ],
)
def test_invalid_selection_is_refused(tmp_path, selections, message):
    with pytest.raises(SystemExit, match=message):
        issue_homework(tmp_path, *selections)
    assert not (tmp_path / "homework").exists()
