"""What nbgitpuller does to a notebook that a student and the teacher both changed."""

import json
import runpy
import shutil
import subprocess
from copy import deepcopy

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from nbgitpuller.pull import GitPuller
from traitlets.config import Config

from tdlib_server.editions.git_merge import merge_notebooks
from tdlib_server.editions.origin import RECORD
from tdlib_server.lessons import PACKAGE, read_notebook

CONFIG_DIRECTORY = PACKAGE.parent / "hub"


def make_notebook(description):
    """Make a cell of each word. Its first letter is the id, so "b2" is an edit of "b"."""
    return new_notebook(cells=[new_code_cell(word, id=word[0]) for word in description.split()])


def get_sources(notebook):
    return [cell.source for cell in notebook.cells]


@pytest.mark.parametrize(
    ("student", "teacher", "expected"),
    [
        pytest.param("a b1 c", "a2 b c", "a2 b1 c", id="different cells"),
        pytest.param("a b1 c", "a b2 c", "a b1 c", id="same cell"),
        pytest.param("x a b y c", "a b z c", "x a b y z c", id="both add"),
        pytest.param("a b1 c", "a", "a b1", id="teacher deletes"),
        pytest.param("a", "a b2 c", "a b2", id="student deletes"),
        pytest.param("a x b1 c", "c b a", "c b1 a x", id="teacher reorders"),
    ],
)
def test_cells_merge_by_id(student, teacher, expected):
    merged = merge_notebooks(*map(make_notebook, ("a b c", student, teacher)))
    assert get_sources(merged) == expected.split()


def draw_versions(mark):
    words = st.sampled_from([letter + edit for letter in "abcxy" for edit in ("", mark)])
    return st.lists(words, unique_by=lambda word: word[0]).map(" ".join).map(make_notebook)


@given(draw_versions("1"), draw_versions("2"))
def test_whatever_the_student_typed_is_kept_once(student, teacher):
    merged = merge_notebooks(make_notebook("a b c"), student, teacher)
    assert len({cell.id for cell in merged.cells}) == len(merged.cells)
    for source in set(get_sources(student)) - {"a", "b", "c"}:
        assert get_sources(merged).count(source) == 1


def test_an_answer_follows_an_exercise_that_has_a_new_id():
    def make_lesson(answer, cell_id, digest):
        cell = new_code_cell(f'check("q", {answer})', id=cell_id, metadata={"tags": ["exercise"]})
        return new_notebook(cells=[cell], metadata={RECORD: {"digest": digest}})

    base, student = make_lesson("...", "old", "1"), make_lesson("6", "old", "1")
    merged = merge_notebooks(base, student, make_lesson("[...]", "new", "2"))
    assert merged == make_lesson("6", "new", "2")


class Classroom:
    """A teacher's repository with one lesson, and a student's clone of it."""

    def __init__(self, directory):
        self.repository = directory / "teacher"
        self.path = directory / "student" / "lesson.ipynb"
        self.lesson = new_notebook(cells=[new_markdown_cell("# Title", id="title")])
        self.lesson.cells += make_notebook("answer check plot").cells
        subprocess.run(["git", "init", "-q", "--initial-branch=main", self.repository], check=True)

    def publish_and_pull(self):
        nbformat.write(self.lesson, self.repository / self.path.name)
        git = ["git", "-C", self.repository, "-c", "user.name=Teacher", "-c", "user.email="]
        subprocess.run([*git, "add", "--all"], check=True)
        subprocess.run([*git, "commit", "-qm", "Publish"], check=True)
        puller = GitPuller(self.repository.as_uri(), str(self.path.parent), branch="main")
        return "".join(puller.pull())

    def change_both_sides(self):
        """The student answers an exercise that the teacher moves. Return the student's version."""
        self.publish_and_pull()
        saved = deepcopy(self.lesson)
        saved.cells[1].source = "answer = 6"
        saved.cells[1].update(execution_count=1, outputs=[new_output("stream", text="Passed")])
        nbformat.write(saved, self.path)
        self.lesson.cells[0].source = "# New title"
        self.lesson.cells.append(self.lesson.cells.pop(1))
        self.publish_and_pull()
        return saved


@pytest.fixture
def classroom(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "absent"))
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent))
    classroom = Classroom(tmp_path)
    shutil.copy(CONFIG_DIRECTORY / "handout.gitattributes", classroom.repository / ".gitattributes")
    return classroom


@pytest.fixture
def hub_environment(monkeypatch):
    config = Config()
    runpy.run_path(str(CONFIG_DIRECTORY / "jupyterhub_config.py"), {"get_config": lambda: config})
    for name, value in config.Spawner.environment.items():
        monkeypatch.setenv(name, value)


def test_without_the_attributes_a_pull_duplicates_a_cell_id(classroom):
    (classroom.repository / ".gitattributes").unlink()
    classroom.change_both_sides()
    cell_ids = [cell["id"] for cell in json.loads(classroom.path.read_bytes())["cells"]]
    assert cell_ids.count("a") == 2


def test_with_only_the_attributes_the_students_file_is_kept_whole(classroom):
    saved = classroom.change_both_sides()
    assert read_notebook(classroom.path) == saved


@pytest.mark.slow
@pytest.mark.usefixtures("hub_environment")
def test_with_the_hubs_configuration_both_changes_arrive(classroom):
    saved = classroom.change_both_sides()
    merged = read_notebook(classroom.path)
    nbformat.validate(merged)
    assert get_sources(merged) == ["# New title", "check", "plot", "answer = 6"]
    assert merged.cells[-1] == saved.cells[1]


@pytest.mark.slow
@pytest.mark.usefixtures("hub_environment")
def test_a_damaged_notebook_is_left_and_does_not_fail_the_pull(classroom):
    classroom.publish_and_pull()
    classroom.path.write_text("{ my answer")
    classroom.lesson.cells[0].source = "# New title"
    assert "left as it is" in classroom.publish_and_pull()
    assert classroom.path.read_text() == "{ my answer"
