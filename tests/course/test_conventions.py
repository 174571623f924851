"""The lessons keep to "Writing a lesson" in docs/teaching.md."""

import re

import pytest
from bs4 import BeautifulSoup
from nbconvert.filters import markdown2html_mistune

from tdlib.explorers import palette
from tdlib_server.lessons import FIRST_LESSON, lessons_folder, read_notebook
from tests.support.templates import template

LESSONS = sorted(lessons_folder().glob("*.ipynb"))
NUMBERED = [path for path in LESSONS if path.name[0].isdigit()]
OPENINGS = {"guess": "Guess first.", "recall": "Recall."}
TERMS = ("REWARD", "VALUE", "TARGET", "WEIGHT", "TRACE", "TD_ERROR")


def prose(lesson):
    cells = [cell for cell in read_notebook(lesson).cells if cell.cell_type == "markdown"]
    return [(cell.source, set(cell.metadata.get("tags", []))) for cell in cells]


def check_question(source, opening):
    assert source.startswith(template("guess").splitlines()[0] + "\n\n"), "copy the first line"
    page = BeautifulSoup(markdown2html_mistune(source), "html.parser")
    (box,) = page.find_all(recursive=False)
    assert box.text.strip().startswith(opening), f"start with {opening}"
    folds = box.find_all("details", recursive=False)
    assert not box.select("details[open]"), "a fold is open"
    assert all(tag.name == "details" for tag in folds[0].find_next_siblings()), "open text follows"
    if folds[-1].summary.text == "Explanation":
        folds.pop()
    else:
        assert opening == OPENINGS["recall"], "the last fold is the Explanation"
    assert 2 <= len(folds) == len({fold.summary.text for fold in folds}) <= 5, "2 to 5 choices"
    replies = [fold.select_one("blockquote > p > strong") for fold in folds]
    verdicts = sorted(reply.text if reply else "" for reply in replies)
    assert verdicts == ["No."] * (len(folds) - 1) + ["Yes."], "one Yes. and the others No."


def stray_colours(source):
    allowed = "|".join(getattr(palette, term) for term in TERMS)
    rest = re.sub(r"\{\\color\{(" + allowed + r")\}\{", "", source)
    return re.findall(r"\\(?:text)?color.{0,12}", rest)


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_questions_boxes_and_colours_have_the_agreed_form(lesson):
    for source, tags in prose(lesson):
        assert stray_colours(source) == []
        assert ("algorithm" in tags) == source.startswith(template("algorithm").splitlines()[0])
        for tag, opening in OPENINGS.items():
            assert (tag in tags) == (f"**{opening}**" in source), source
            if tag in tags:
                assert not tags & {"hint", "solution"}, "the handout would drop it"
                check_question(source, opening)


@pytest.mark.parametrize("lesson", NUMBERED, ids=lambda path: path.stem)
def test_a_lesson_asks_before_it_tells(lesson):
    cells = prose(lesson)
    assert not [source for source, _ in cells if "predict first" in source.lower()]
    asked = [tag for _, tags in cells for tag in tags & OPENINGS.keys()]
    assert "guess" in asked
    assert lesson.name == FIRST_LESSON or asked[:2] == ["recall", "recall"]


def test_the_guide_keeps_its_own_rules():
    check_question(template("guess"), OPENINGS["guess"])
    guide = (lessons_folder().parent / "docs/teaching.md").read_text(encoding="utf-8")
    assert stray_colours(guide) == []
    listed = dict(re.findall(r"`([A-Z_]+)` \| `(#\w{6})`", guide))
    assert listed == {term: getattr(palette, term) for term in TERMS}


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("<details>", "<details open>"),
        ("**No.**", "**Yes.**"),
        ("</div>", "\nIt is 0.19.\n\n</div>"),
        ("</summary>\n\n>", "</summary>\n>"),
        ("Explanation", "Answer"),
    ],
)
def test_a_faulty_guess_is_caught(right, wrong):
    with pytest.raises(AssertionError):
        check_question(template("guess").replace(right, wrong), OPENINGS["guess"])


@pytest.mark.parametrize(
    "tex", [r"{\color{red}{R}}", r"\color{#E69F00}{R}", r"\textcolor{#E69F00}"]
)
def test_a_stray_colour_is_caught(tex):
    assert stray_colours(tex)
