"""The exercises as they stand in the notebooks, where the only copy of each solution lives."""

import re
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tdlib.exercises import Status
from tdlib.exercises.checking.finding import exercises_of, find, lessons
from tdlib.explorers import palette
from tests.support.kernel import start_kernel
from tests.support.lesson_runs import assert_reruns_agree, run_all
from tests.support.seen import patches_of

FOLDER = Path(__file__).parents[2] / "notebooks"
each_lesson = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda p: p.stem)

CHECK = re.compile(r'^check\(\s*"(\w+)",.*\)\s*\Z', re.MULTILINE | re.DOTALL)
FOLDED = re.compile(r"<details>\s*<summary>.+?</summary>\n\n.+\n</details>", re.DOTALL)
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A picture from such a cell promises marks in the learner's colour once the lesson is solved.
DRAWS_YOURS = re.compile(r"\byours|\btry_out\(")


def tagged(cells, index, tag):
    return 0 <= index < len(cells) and tag in cells[index].metadata.get("tags", [])


def exercise_cells(notebook):
    """The index of each exercise cell, with the match of the `check` call at its foot."""
    cells = notebook.cells
    calls = {i: CHECK.search(c.source) for i, c in enumerate(cells) if tagged(cells, i, "exercise")}
    for index, call in calls.items():
        assert cells[index].cell_type == "code", f"cell {index}: an exercise is a code cell"
        assert call, f'cell {index} must end with check("name", answer)'
    return calls


def solution_after(notebook, index):
    blocks = PYTHON_BLOCK.findall(notebook.cells[index + 2].source)
    assert len(blocks) == 1, f"cell {index + 2} must hold exactly one python block"
    return blocks[0]


def assert_layout(notebook):
    cells = notebook.cells
    for index, cell in enumerate(cells):
        if tagged(cells, index, "exercise"):
            assert tagged(cells, index + 1, "hint"), f"cell {index} needs a hint after it"
        if tagged(cells, index, "hint"):
            assert tagged(cells, index + 1, "solution"), f"cell {index} needs a solution after it"
        if tagged(cells, index, "solution"):
            assert tagged(cells, index - 1, "hint"), f"cell {index} needs a hint before it"
        if tagged(cells, index, "hint") or tagged(cells, index, "solution"):
            folded = cell.cell_type == "markdown" and FOLDED.fullmatch(cell.source.strip())
            assert folded, f"cell {index} must be one <details>, with a blank line after <summary>"
    for index in exercise_cells(notebook):
        solution_after(notebook, index)


def assert_exercises_fit(notebook, stem):
    number, lesson = stem.split("_", 1)
    used = [call[1] for call in exercise_cells(notebook).values()]
    declared = exercises_of(lesson) if lesson in lessons() else {}
    assert sorted(used) == sorted(declared), f"{stem} must use each of its exercises once"
    least = 0 if int(number) == 0 else 3 if int(number) <= 7 else 2
    assert len(used) >= least, f"{stem} needs at least {least} exercises"
    if least == 3:
        assert len({type(find(name)) for name in used}) > 1, f"{stem} needs mixed kinds"


def assert_lesson_runs(notebook):
    """Run the lesson untouched and then solved. Returns its pictures' illegible texts."""
    calls = exercise_cells(notebook)
    answers = {index: solution_after(notebook, index) + call[0] for index, call in calls.items()}
    with start_kernel() as kernel:
        unsolved = run_all(kernel, notebook, {})
        assert_reruns_agree(kernel, notebook, {}, unsolved)
        solved = run_all(kernel, notebook, answers)
        assert_reruns_agree(kernel, notebook, answers, solved)
        illegible = kernel.run("from tests.support import seen; print(seen.illegible(), end='')")
    for shown, status in ((unsolved, Status.NOT_STARTED), (solved, Status.PASSED)):
        for index, call in calls.items():
            text = shown[index].result
            assert text.startswith(status.value), f"{call[1]} should say {status.value!r}:\n{text}"
    for index in solved:
        source = notebook.cells[index].source
        if DRAWS_YOURS.search(source) and solved[index].pictures:
            before, after = (
                sum(patches_of(palette.YOURS, png) for png in shown[index].pictures)
                for shown in (unsolved, solved)
            )
            assert after > before, f"the learner's curve is not seen in:\n{source}"
    return illegible


@each_lesson
def test_each_exercise_has_a_folded_hint_and_solution(path):
    assert_layout(nbformat.read(path, as_version=4))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("[0-9]*.ipynb")), ids=lambda p: p.stem)
def test_the_lesson_uses_enough_exercises_and_all_that_it_declares(path):
    assert_exercises_fit(nbformat.read(path, as_version=4), path.stem)


@pytest.mark.slow
@each_lesson
def test_the_lesson_runs_and_reruns_unsolved_and_solved_with_legible_pictures(path):
    illegible = assert_lesson_runs(nbformat.read(path, as_version=4))
    assert illegible == "", illegible


def folded(tag, text):
    source = f"<details>\n<summary>{tag.title()}</summary>\n\n{text}\n\n</details>"
    return new_markdown_cell(source, metadata={"tags": [tag]})


def exercise(name, blank, solution):
    return [
        new_code_cell(f'{blank}\n\ncheck("{name}", answer)', metadata={"tags": ["exercise"]}),
        folded("hint", "Think."),
        folded("solution", f"Because.\n\n```python\n{solution}\n```"),
    ]


@pytest.fixture
def sample():
    heading = "def answer(lam, steps):\n    "
    return new_notebook(
        cells=[
            new_code_cell("import tdlib as td\nfrom tdlib.exercises import check"),
            *exercise("three_weights", "answer = ...", "answer = 1 - 0.8**3"),
            *exercise(
                "lambda_weights", heading + "...", heading + "return td.lambda_weights(lam, steps)"
            ),
            new_markdown_cell("Prove it on paper."),
            folded("hint", "Multiply by 1 - r."),
            folded("solution", "The terms cancel in pairs."),
        ]
    )


@pytest.mark.slow
def test_a_sound_notebook_is_accepted(sample):
    assert_layout(sample)
    assert assert_lesson_runs(sample) == ""


@pytest.mark.slow
def test_a_wrong_solution_is_caught(sample):
    sample.cells[3].source = sample.cells[3].source.replace("**3", "**4")
    with pytest.raises(AssertionError, match="three_weights should say 'Passed'"):
        assert_lesson_runs(new_notebook(cells=sample.cells[:4]))


@pytest.mark.slow
def test_a_name_that_a_later_cell_reuses_is_caught():
    cells = map(new_code_cell, ["w = [1]", "w[0]", "print(w)", "w = 2"])
    with pytest.raises(AssertionError, match=r"(?s)showed\n\[1\].*and then\n2.*raises:\nw\[0\]"):
        assert_lesson_runs(new_notebook(cells=list(cells)))


@pytest.mark.parametrize("lost", [2, 3, 8, 9])
def test_a_missing_hint_or_solution_is_caught(sample, lost):
    del sample.cells[lost]
    with pytest.raises(AssertionError, match="needs a"):
        assert_layout(sample)


def test_an_unfolded_solution_is_caught(sample):
    sample.cells[3].source = sample.cells[3].source.replace("<details>", "<details open>")
    with pytest.raises(AssertionError, match="must be one <details>"):
        assert_layout(sample)


def test_an_unused_exercise_and_an_empty_lesson_are_caught(sample):
    with pytest.raises(AssertionError, match="each of its exercises once"):
        assert_exercises_fit(sample, "01_geometric_weights")
    with pytest.raises(AssertionError, match="at least 2 exercises"):
        assert_exercises_fit(new_notebook(), "12_new_lesson")
