"""The committed lessons. nbval, which reruns them, collects them from notebooks/ itself."""

import re

import nbformat
import pytest

from tdlib_server import lessons
from tdlib_server.cli import main
from tdlib_server.commands.hygiene import problems
from tdlib_server.editions.handout import WITHHELD_TAGS, as_handout
from tdlib_server.editions.origin import RECORD, stamp
from tdlib_server.lessons import FIRST_LESSON, lessons_folder, read_notebook, tags

LESSONS = sorted(lessons_folder().glob("*.ipynb"))
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handout")
    main(["handout", str(folder)])
    return folder


@each_lesson
def test_lesson_is_fit_to_commit(lesson):
    assert list(problems(lesson)) == []


@each_lesson
def test_handout_keeps_all_the_code_and_no_hint_or_solution(lesson, handout):
    cells, kept = read_notebook(lesson).cells, read_notebook(handout / lesson.name).cells
    wanted = [cell.source for cell in cells if not tags(cell) & WITHHELD_TAGS]
    # This fails if an exercise has no `...`, or a listing of its answer lacks the tag `spoiler`.
    assert [cell.source for cell in kept] == wanted
    for cell in kept:  # A solution that lacks its tag would slip through.
        text = cell.source.lower().replace("<b>", "").replace("<strong>", "")
        assert "<summary>solution" not in text
        assert "<summary>hint" not in text


@each_lesson
def test_lesson_records_its_own_cells(lesson):
    """Otherwise `update` would take the course's cells for a learner's, in a downloaded file."""
    notebook = read_notebook(lesson)
    record = notebook.metadata.get(RECORD)
    stamp(notebook, lesson.name)
    assert record == notebook.metadata[RECORD], "run `refresh` on this lesson"


def solved(cells):
    """Each exercise's cell, with the code of the solution that follows it."""
    for index, cell in enumerate(cells):
        if "exercise" in tags(cell):
            solution = next(later for later in cells[index:] if "solution" in tags(later))
            yield cell, re.search(r"```python\n(.*?)```", solution.source, re.DOTALL)[1]


def shown_text(cell):
    outputs = cell.get("outputs", [])
    texts = (out.get("text") or out.get("data", {}).get("text/plain", "") for out in outputs)
    return "\n".join([cell.source, *texts])


@each_lesson
def test_handout_shows_no_answers_source_under_its_exercise(lesson, handout):
    kept = read_notebook(handout / lesson.name).cells
    for cell, code in solved(read_notebook(lesson).cells):
        index = [other.source for other in kept].index(cell.source)
        lines = {line.strip() for line in code.splitlines() if "=" in line}
        for later in map(shown_text, kept[index + 1 :]):
            for function in re.findall(r"^def (\w+)", cell.source, re.MULTILINE):
                assert not re.search(rf"def \w*{function}", later), "tag the listing `spoiler`"
                assert 2 * sum(line in later for line in lines) <= len(lines), later


@each_lesson
def test_answers_saved_in_place_stay_out_of_the_handout(lesson, handout, tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "PACKAGE", tmp_path / "tdlib")
    notebook = read_notebook(lesson)
    stamp(notebook, lesson.name)
    for cell, code in solved(notebook.cells):
        cell.source = code + cell.source[cell.source.rindex("check(") :]
        cell.outputs = [nbformat.v4.new_output("stream", text="The teacher's verdict")]
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks" / lesson.name)
    made, clean = (
        as_handout(tmp_path / "notebooks" / lesson.name),
        read_notebook(handout / lesson.name),
    )
    assert [cell.source for cell in made.cells] == [cell.source for cell in clean.cells]
    assert "teacher's verdict" not in str(made)


@pytest.mark.slow
def test_handout_runs(handout, nbval):
    run = nbval(handout / LESSONS[1].name)
    assert run.returncode == 0, run.stdout


def test_every_way_in_lands_on_the_first_lesson():
    lesson = LESSONS[0]
    assert lesson.name == FIRST_LESSON
    workspace = lessons_folder().parent / "binder" / "workspace.json"
    assert f'"path": "notebooks/{lesson.name}"' in workspace.read_text()
