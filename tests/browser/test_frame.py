"""What all explorers share, tried once each with JupyterLab's default windowing."""

import shutil

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell
from playwright.sync_api import expect

from tdlib_server.lessons import lessons_folder
from tests.support.jupyterlab import write_notebook

pytestmark = pytest.mark.browser

# An explorer with one control of each kind. Its `draw` waits for as long as a file "hold" exists.
PROBE = """
import time
from pathlib import Path
from tdlib.explorers import Bars, Explorer, Labels, controls, panels, plain, style

@style()
def probe(study=False):
    figure, axes = panels(height=1.5)
    axes.set(xlim=(-1, 3), ylim=(0, 1))
    bars, labels = Bars(axes), Labels(axes)

    def draw(lam, trace, name, t):
        while Path("hold").exists():
            time.sleep(0.01)
        if name.endswith("?"):
            raise ValueError(f"no state is called {name}")
        bars.show([0, 1], [lam, t / 3])
        labels.show(2, 0.5, [trace])
        axes.set_title(plain(name))
        return {"λ": lam, "trace": trace, name: name, "t": t}

    return Explorer(
        figure, draw, alt="Two bars.", study=study, lam=controls.lam(0.5), trace=controls.trace(),
        name=controls.TextBox("name", "A", example="B"), t=controls.Scrubber(value=0, last=3),
    )
"""
WEIGHTS = "from tdlib.explorers.geometric_weights import weights\nweights()"


@pytest.fixture(scope="module")
def module_lab(start_lab):
    with start_lab(whole_page=False) as lab:
        yield lab


@pytest.fixture
def show(lab, request):
    """`show(*cells)` runs a new notebook and returns its explorers."""

    def run(*cells):
        name = f"{request.node.name}.ipynb"
        write_notebook(lab.folder / name, *cells)
        lab.open(name)
        lab.run_all()
        return lab.page.locator(".td-explorer")

    return run


def expect_numbers(explorer, *numbers):
    expect(explorer.locator(".td-readout dd")).to_have_text(list(numbers))


def test_every_kind_of_control_works_from_the_keyboard(lab, show):
    explorer = show(PROBE, "probe()")
    keyboard = lab.page.keyboard
    explorer.get_by_role("slider").first.press("ArrowRight")
    expect_numbers(explorer, "0.510", "accumulating", "A", "0")
    for key in ("Tab", "Tab", "Tab", "Space"):  # past the slider's number and the first button
        keyboard.press(key)
    expect_numbers(explorer, "0.510", "replacing", "A", "0")
    keyboard.press("Tab")
    keyboard.type("dd b")  # outside a box, these keys delete a cell and add one
    expect_numbers(explorer, "0.510", "replacing", "dd b", "0")
    for key in ("Tab", "ArrowUp"):
        keyboard.press(key)
    expect_numbers(explorer, "0.510", "replacing", "dd b", "1")
    for key in ("Tab", "Tab", "Space"):  # Play
        keyboard.press(key)
    expect_numbers(explorer, "0.510", "replacing", "dd b", "3")


def test_two_copies_are_independent(show, picture):
    explorers = show(WEIGHTS, "weights()")
    expect(explorers).to_have_count(2)
    first, second = explorers.all()
    start = picture(first)
    first.get_by_role("slider").first.press("Home")
    moved = picture(first)
    assert picture(second) == start != moved
    second.get_by_role("slider").last.press("End")
    assert picture(second) not in (start, moved)
    assert picture(first) == moved


def test_after_a_fast_drag_the_last_value_wins(lab, show, picture):
    explorers = show(PROBE, "probe()", "probe().set(lam=1)")
    expect(explorers).to_have_count(2)
    dragged, wanted = explorers.all()
    mouse, start = lab.page.mouse, picture(dragged)
    dragged.get_by_role("slider").first.hover()
    bar = dragged.locator(".noUi-target").first.bounding_box()
    mouse.down()
    mouse.move(bar["x"], bar["y"], steps=10)
    assert picture(dragged) != start, "the picture should follow before the button is let go"
    (lab.folder / "hold").touch()  # the kernel now falls as far behind as it can
    mouse.move(bar["x"] + bar["width"] + 20, bar["y"], steps=40)
    mouse.up()
    (lab.folder / "hold").unlink()
    assert picture(dragged) == picture(wanted)
    expect_numbers(dragged, "1.000", "accumulating", "A", "0")
    expect(dragged.get_by_role("textbox").first).to_have_value("1")


def test_a_study_says_that_it_is_busy(lab, show):
    explorer = show(PROBE, "probe(study=True)")
    sign = "stage => getComputedStyle(stage, '::after').content"
    stage = explorer.locator(".td-stage")
    kernel_light = lab.page.locator(".jp-Notebook-ExecutionIndicator")
    assert stage.evaluate(sign) == "none"
    (lab.folder / "hold").touch()
    try:
        explorer.get_by_role("slider").first.press("End")
        explorer.locator(".td-busy").wait_for()
        assert stage.evaluate(sign) == '"Working…"'
        expect(kernel_light).to_have_attribute("data-status", "busy")
    finally:
        (lab.folder / "hold").unlink()
    expect(kernel_light).to_have_attribute("data-status", "idle")
    lab.settle()
    assert stage.evaluate(sign) == "none"
    expect_numbers(explorer, "1.000", "accumulating", "A", "0")


def test_a_number_typed_beside_a_slider_moves_it_or_is_put_back(lab, show, picture):
    explorers = show(PROBE, "probe()", "probe().set(lam=0.61)")
    expect(explorers).to_have_count(2)
    typed, wanted = explorers.all()
    box = typed.get_by_role("textbox").first
    for text in ("0.61", "7", "x", "0.612"):
        box.fill(text)
        box.press("Enter")
        assert picture(typed) == picture(wanted)
        expect(box).to_have_value("0.61")
    step = typed.locator(".widget-readout:visible")
    step.fill("2")
    step.press("Enter")
    expect_numbers(typed, "0.610", "accumulating", "A", "2")


def test_an_interrupt_or_a_restart_leaves_no_old_results_under_new_settings(lab, show):
    explorer = show(PROBE, "probe(study=True)")
    slider = explorer.get_by_role("slider").first
    (lab.folder / "hold").touch()
    try:
        slider.press("End")
        explorer.locator(".td-busy").wait_for()
        lab.command("notebook:interrupt-kernel")
        expect(explorer.get_by_role("alert")).to_contain_text("Interrupted")
    finally:
        (lab.folder / "hold").unlink()
    expect_numbers(explorer)
    slider.press("Home")
    expect_numbers(explorer, "0.000", "accumulating", "A", "0")
    settings = explorer.get_by_text("λ = 0, trace = accumulating")
    expect(settings).to_be_hidden()

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(explorer.locator(".td-controls")).to_be_hidden()
    expect(settings).to_be_visible()
    assert "Run All" in explorer.evaluate("box => getComputedStyle(box, '::before').content")
    lab.wait_idle()
    lab.run_all()
    expect(slider).to_be_visible()


def test_typed_markup_stays_text_and_an_error_clears(show):
    explorer = show(PROBE, "probe()")
    box, name = explorer.get_by_role("textbox").last, r"_a_ $\oops$ <b>c</b>"
    box.fill(f"{name}?")
    expect(explorer.get_by_role("alert")).to_have_text(f"no state is called {name}?")
    box.fill(name)
    expect_numbers(explorer, "0.500", "accumulating", name, "0")
    expect(explorer.locator("dt").nth(2)).to_have_text(name)
    expect(explorer.locator("b, mjx-container, .td-error")).to_have_count(0)


def test_sliders_work_when_scrolled_to_from_far_away(lab, show, picture):
    filler = [new_markdown_cell("Words.\n\n" * 10) for _ in range(20)]
    explorers = show(WEIGHTS, *filler, "weights()")
    for explorer in (explorers.last, explorers.first, explorers.last):
        explorer.scroll_into_view_if_needed()
        before = picture(explorer)
        explorer.get_by_role("slider").first.hover()
        lab.page.mouse.down()
        bar = explorer.locator(".noUi-target").first.bounding_box()
        handle = explorer.get_by_role("slider").first.bounding_box()
        lab.page.mouse.move(handle["x"] - bar["width"] / 5, handle["y"], steps=3)
        lab.page.mouse.up()
        assert picture(explorer) != before


def test_a_long_sweep_shows_progress_in_its_own_cell_and_can_be_interrupted(lab, show):
    show("import tdlib as td", "", "'a later cell'")
    endless = "td.sweep(td.td_lambda, td.random_walk(19), lam=0.5, alpha=0.1, gamma=1, "
    lab.page.locator(".jp-Cell .cm-content").nth(1).fill(endless + "runs=100_000, episodes=1000)")
    lab.page.keyboard.press("Shift+Enter")
    lab.page.keyboard.press("Control+Enter")  # the later cell waits its turn
    outputs = lab.page.locator(".jp-Cell-outputArea")
    expect(outputs.nth(1).locator(".progress")).to_be_visible()
    expect(lab.page.locator(".jp-Notebook .progress")).to_have_count(1)
    lab.command("notebook:interrupt-kernel")
    expect(outputs.nth(1)).to_contain_text("KeyboardInterrupt")
    lab.wait_idle()
    lab.run_cell(2, "print(td.lambda_weights(0.5, 2))")
    expect(outputs.nth(2)).to_have_text("[0.5 0.5]")


def test_a_saved_lesson_reopens_with_described_pictures_trusted_or_not(lab, picture, saved_alts):
    path = lab.folder / "mine.ipynb"
    shutil.copy(lessons_folder() / "01_geometric_weights.ipynb", path)
    alts = saved_alts(path)
    count = len(alts)
    lab.open(path.name)
    lab.run_all()
    expect(lab.page.locator(".td-picture")).to_have_count(count)
    lab.command("docmanager:save")

    # Any edit outside JupyterLab breaks the signature that makes a notebook trusted.
    stranger = nbformat.read(path, as_version=4)
    stranger.cells.append(new_markdown_cell("From someone else."))
    nbformat.write(stranger, lab.folder / "theirs.ipynb")
    for name, trusted in (("theirs.ipynb", False), (path.name, True)):
        lab.close_notebook()
        lab.page.goto("about:blank")
        lab.open(name)
        cells = "[...jupyterapp.shell.currentWidget.model.cells].filter(c => c.outputs?.length)"
        assert lab.page.evaluate(f"{cells}.every(cell => cell.trusted)") == trusted
        pictures = lab.page.locator(".jp-Cell-outputArea img")
        expect(pictures).to_have_count(count)
        assert pictures.evaluate_all("all => all.map(image => image.alt)") == alts
        assert all(pictures.evaluate_all("all => all.map(image => image.naturalWidth)"))
        expect(lab.page.locator(".jp-Notebook")).not_to_contain_text("model not found")
        lab.command("docmanager:save")
        assert "<img" not in (lab.folder / name).read_text(encoding="utf-8")

    lab.run_all()
    expect(lab.page.locator(".td-picture")).to_have_count(count)
    explorer = lab.page.locator(".td-explorer").first
    before = picture(explorer)
    explorer.get_by_role("slider").first.press("Home")
    assert picture(explorer) != before
