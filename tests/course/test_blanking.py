"""`read_blank_lesson` on a teacher's copy of lesson 06, worked in as a teacher rehearses."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from tdlib_server.editions.blanking import read_blank_lesson
from tdlib_server.editions.cell_code import exercise_name
from tdlib_server.lessons import lessons_folder, notebook_bytes, notebooks_in, read_notebook

LESSON = lessons_folder() / "06_sarsa_lambda.ipynb"
SECRET = "31415926"


class LessonCopy:
    def __init__(self, path):
        self.path = path
        self.notebook = read_notebook(LESSON)

    def find_cell(self, text):
        return next(c for c in self.notebook.cells if c.cell_type == "code" and text in c.source)

    def answer(self, expression):
        cell = self.find_cell('check("shared_reward", answer)')
        cell.source = f'answer = {expression}\n\ncheck("shared_reward", answer)'

    def add_cell(self, source, output=None, index=5):
        outputs = [new_output("stream", text=output)] if output else []
        self.notebook.cells.insert(index, new_code_cell(source, outputs=outputs))

    def read_blank(self):
        nbformat.write(self.notebook, self.path)
        blank = read_blank_lesson(self.path)
        nbformat.validate(blank)
        assert SECRET not in notebook_bytes(blank).decode()
        return blank


def get_sources(notebook):
    return [cell.source for cell in notebook.cells]


@pytest.fixture
def copy(tmp_path):
    return LessonCopy(tmp_path / LESSON.name)


@pytest.mark.parametrize("path", notebooks_in(lessons_folder()), ids=lambda path: path.stem)
def test_a_lesson_as_issued_is_unchanged(path):
    assert read_blank_lesson(path) == read_notebook(path)


def test_answers_in_every_form_become_the_issued_cells(copy):
    copy.answer(SECRET)
    copy.find_cell("def sarsa_lambda_update").source = f"def broken(:\n    return {SECRET}"
    copy.find_cell("def broken").metadata.pop("tags")
    retry = copy.find_cell("[..., ..., ...], seed=1")
    retry.source = retry.source.replace("...", SECRET)
    copy.notebook.metadata.widgets = {"state": SECRET}
    assert get_sources(copy.read_blank()) == get_sources(read_notebook(LESSON))


def test_answers_are_found_after_an_editor_replaces_the_ids(copy):
    copy.answer(SECRET)
    for cell in copy.notebook.cells:
        cell.id = new_code_cell().id
    assert get_sources(copy.read_blank()) == get_sources(read_notebook(LESSON))


def test_helpers_and_drafts_of_an_answer_are_removed(copy):
    copy.answer("decay(3) + answers.offset")
    copy.add_cell("print(decay(1))", output=SECRET)
    copy.add_cell("def decay(x): return scale * x")
    copy.add_cell(f"%%time\nscale = {SECRET}")
    copy.add_cell(f"def sarsa_lambda_update(*arguments): return {SECRET}")
    copy.find_cell("import numpy").source += "\nimport answers"
    assert get_sources(copy.read_blank()) == get_sources(read_notebook(LESSON))


def test_a_cell_that_the_lesson_requires_is_never_removed(copy):
    copy.answer(f"Q[0, 0] + {SECRET}")
    setup = copy.find_cell("ep = examples.revisit_episode()")
    setup.update(id="replaced", source=setup.source.replace("1, 2, 4", "1, 2, 5"))
    assert setup.source in get_sources(copy.read_blank())


def test_a_nested_check_is_blanked(copy):
    copy.add_cell(f'print(check("shared_reward", {SECRET}))')
    assert copy.read_blank().cells[5].source == "answer = ..."


def test_edits_that_are_no_answer_are_retained_with_their_outputs(copy):
    copy.answer(f"math.sqrt({SECRET})")
    copy.add_cell("print(math.pi)", output="3.14")
    copy.add_cell("import math")
    copy.notebook.cells.append(new_markdown_cell("Due on Monday"))
    study = copy.find_cell("ready = check(")
    study.source = study.source.replace('"runs": 20', '"runs": 5')
    blank = copy.read_blank()
    assert get_sources(blank)[5:7] == ["import math", "print(math.pi)"]
    assert blank.cells[6].outputs[0].text == "3.14"
    assert {"Due on Monday", study.source} <= set(get_sources(blank))
    assert copy.find_cell("pictures.windy()") in blank.cells


def test_outputs_of_an_answer_that_was_since_deleted_are_cleared(copy):
    for text in ("progress(", "ready = check(", "seed=1)\n", "def sarsa_lambda_update"):
        for cell in copy.notebook.cells:
            if cell.cell_type == "code" and text in f"{cell.source}\n":
                cell.outputs = [new_output("stream", text=SECRET)]
    copy.find_cell("question(").outputs = []
    end = len(copy.notebook.cells)
    for source in ("print(log)", "log.append(answer)", "%history", "print(Out)", "print("):
        copy.add_cell(source, output=SECRET, index=end)
    copy.add_cell("log = []")
    copy.add_cell("print(answer)", output=SECRET)
    blank = copy.read_blank()
    assert get_sources(blank) == get_sources(copy.notebook)
    assert sum(bool(exercise_name(source)) for source in get_sources(blank)) >= 3
