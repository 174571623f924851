"""The cells that writers copy from docs/teaching.md, and lesson 00's maze, in a reader's hands."""

import pytest
from nbformat.v4 import new_markdown_cell
from playwright.sync_api import expect

from tests.support.jupyterlab import write_notebook
from tests.support.templates import template

pytestmark = pytest.mark.browser

COLOURED = r"$${\color{#E69F00}{R}} + V$$"


@pytest.fixture(scope="module")
def module_lab(start_lab):
    with start_lab(width=800) as lab:
        yield lab


def take_the_guess(page):
    guess = page.locator("div.guess")
    yes, no, why = (guess.get_by_text(text) for text in ("Yes.", "No.", "The weights are"))
    expect(guess).to_have_css("border-top-color", "rgb(86, 180, 233)")
    for folded in (yes, no, why):
        expect(folded.filter(visible=True)).to_have_count(0)
    guess.locator("summary").nth(1).click()
    expect(no).to_be_visible()
    expect(yes).to_be_hidden()
    expect(why).to_be_hidden()
    guess.locator("summary").last.click()
    expect(why).to_be_visible()
    expect(guess.locator("details").last.locator("mjx-container")).to_be_visible()


def test_a_guess_replies_to_the_choice_and_is_folded_again_on_reopening(lab):
    cells = map(new_markdown_cell, [template("guess"), template("algorithm"), COLOURED])
    write_notebook(lab.folder / "guess.ipynb", *cells, "1 + 1")
    lab.open("guess.ipynb")
    take_the_guess(lab.page)
    lab.run_all()
    lab.command("docmanager:save")
    lab.close_notebook()
    lab.open("guess.ipynb")
    lab.run_all()
    take_the_guess(lab.page)

    expect(lab.page.locator("div.algorithm ol ul > li")).to_have_count(2)
    reward, value = lab.page.locator(".jp-RenderedMarkdown").last.locator("mjx-mi").all()
    expect(reward).to_have_css("color", "rgb(230, 159, 0)")
    expect(value).not_to_have_css("color", "rgb(230, 159, 0)")


def test_buttons_and_keys_steer_and_the_credit_follows(lab):
    start = "from tdlib.explorers.start_here import credit, steer\nwalk = steer()\nwalk"
    write_notebook(lab.folder / "maze.ipynb", start, "credit(walk)")
    lab.open("maze.ipynb")
    lab.run_all()
    walk, credit = (lab.page.locator(".td-explorer").nth(i) for i in (0, 1))
    for arrow in "→→↓↓":
        walk.get_by_role("button", name=arrow).click()
    expect(walk.get_by_role("textbox")).to_have_value("RRDD")
    expect(credit).to_contain_text("Walk on to the goal")
    walk.get_by_role("textbox").press("End")
    walk.get_by_role("textbox").press_sequentially("rruur")
    expect(walk).to_contain_text("1, at the goal")
    expect(credit.locator(".td-readout")).to_contain_text(f"{0.9**8:.3f}")
