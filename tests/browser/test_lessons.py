"""Every lesson, run and worked as a learner would, in a window 800 pixels wide."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from nbformat.v4 import new_markdown_cell
from playwright.sync_api import TimeoutError, expect

from tdlib_server.lessons import lessons_folder, notebooks_in
from tests.support.jupyterlab import write_notebook
from tests.support.seen import NARROW_PICTURE

pytestmark = pytest.mark.browser

FAULTS = Path(__file__).with_name("faults.js").read_text(encoding="utf-8")
EXAMPLES = """{box.start: box.example for box in __import__("gc").get_objects()
    if type(box).__name__ in ("TextBox", "Steering")}"""


@pytest.fixture(scope="module")
def module_lab(start_lab):
    with start_lab(width=800) as lab:
        shutil.copytree(lessons_folder(), lab.folder, dirs_exist_ok=True)
        yield lab


def open_wide(lab, name):
    lab.open(name)
    lab.page.evaluate("jupyterapp.shell.collapseLeft()")


def expect_described(pictures, alts):
    expect(pictures).to_have_count(len(alts))
    for image, alt in zip(pictures.all(), alts, strict=True):
        expect(image).to_have_accessible_name(alt)


def faults(lab):
    """What is still wrong once the page has had time to draw its widgets and mathematics."""
    with suppress(TimeoutError):
        lab.page.wait_for_function(f"() => !({FAULTS})().length", polling=200, timeout=30_000)
    return lab.page.evaluate(FAULTS)


def moves(lab, control):
    """Work a control, pausing at each new setting, and then put it back."""
    if (handle := control.locator(".noUi-handle")).count():
        start = handle.get_attribute("aria-valuenow")
        for key in ("Home", "End"):
            handle.press(key)
            yield key
        control.locator(".noUi-target").evaluate("(bar, to) => bar.noUiSlider.set(to)", start)
    elif (box := control.get_by_role("textbox")).count():
        start = box.input_value()
        box.fill(lab.ask(EXAMPLES)[start])
        yield "its example"
        box.fill(start)
    else:
        start = control.locator("button.mod-active").element_handle()
        for button in control.locator("button:not(.mod-active)").element_handles():
            button.click()
            yield button.inner_text()
        start.click()


@pytest.mark.parametrize("lesson", notebooks_in(lessons_folder()), ids=lambda path: path.stem)
def test_lesson_runs_reads_and_responds(lab, picture, saved_alts, lesson):
    open_wide(lab, lesson.name)
    expect_described(lab.page.locator(".jp-Cell-outputArea img"), saved_alts(lesson))
    assert faults(lab) == []

    lab.run_all()
    expect_described(lab.page.locator(".td-picture"), saved_alts(lesson))
    assert faults(lab) == []

    explorers = lab.page.locator(".td-explorer").all()
    assert explorers or lesson.stem == "map_of_algorithms"
    for explorer in explorers:
        controls = explorer.locator(".td-controls > *").all()
        assert controls
        for control in controls:
            label = control.locator(".widget-label").first.inner_text()
            before, after = picture(explorer), set()
            for move in moves(lab, control):
                after.add(picture(explorer))
                assert explorer.locator(".td-error").all_inner_texts() == [], f"{label}: {move}"
            assert after - {before}, f"{label} leaves the picture as it was"
    lab.settle()
    assert faults(lab) == []


def test_a_picture_is_as_wide_as_the_test_of_legibility_takes_it_to_be(lab):
    imports = "from tdlib.explorers.geometric_weights import cuts, weights"
    write_notebook(lab.folder / "narrow.ipynb", imports, "weights()", "cuts()")
    lab.open("narrow.ipynb")
    lab.page.evaluate("jupyterapp.shell.activateById('filebrowser')")
    expect(lab.page.locator("#filebrowser")).to_be_visible()
    lab.run_all()
    pictures = lab.page.locator(".td-picture")
    expect(pictures).to_have_count(2)
    assert [image.bounding_box()["width"] for image in pictures.all()] == [NARROW_PICTURE] * 2


def test_each_kind_of_fault_is_noticed(lab):
    texts = [r"$\frac{1}$", r"$\lamda$", r"Half of $\gamma", "![lost](lost.png)"]
    wide = f"$${' + '.join('x' * 60)}$$"
    dead = """display({"application/vnd.jupyter.widget-view+json": {"model_id": "0"}}, raw=True)"""
    source = """display({"text/markdown": "    " + "long " * 40}, raw=True)"""
    cells = [*map(new_markdown_cell, [*texts, wide]), dead, source, "1 / 0"]
    write_notebook(lab.folder / "faulty.ipynb", *cells)
    open_wide(lab, "faulty.ipynb")
    lab.run_all()
    lab.page.locator("mjx-container[display]").wait_for()
    expect(lab.page.locator("mjx-container")).to_have_count(3)
    kinds = [re.match("[a-zA-Z ]+?(?=:| by)", fault)[0] for fault in lab.page.evaluate(FAULTS)]
    assert kinds.count("bad mathematics") == 2
    assert set(kinds) == {
        "bad mathematics",
        "raw LaTeX",
        "broken picture",
        "too wide",
        "wrapped source",
        "dead widget",
        "error",
    }
