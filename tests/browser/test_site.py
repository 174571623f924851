"""A coarse build of the real lessons, in Chromium with no network, against a real kernel."""

import re

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tdlib_server.cli import main
from tdlib_server.lessons import lessons_folder, notebooks_in, read_notebook, tags
from tests.support.kernel import start_kernel
from tests.support.site import DESKTOP, PHONE, served

pytestmark = pytest.mark.browser

LESSONS = {path.stem: path for path in notebooks_in(lessons_folder())}
START = "00_start_here"
each_lesson = pytest.mark.parametrize("lesson", LESSONS)
each_width = pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
JUPYTER_ONLY = re.compile(r"Run All|Run →|Kernel →|File →|Restart Kernel|[Dd]ouble.click")

# What the notebook's own explorers with this alt text say at these settings.
NOTEBOOK_SAYS = """
import gc
from tdlib.explorers import Explorer
from tdlib.frame.readout import as_text
_explorers = [e for e in gc.get_objects() if type(e) is Explorer and not e.closed]
def _says(alt, at):
    for e in (e for e in _explorers if e.alt == alt and len(e.controls) == len(at)):
        named = zip(e.controls.items(), at)
        e.set(**{k: dict(c.options)[v] if hasattr(c, "options") else v for (k, c), v in named})
        numbers = [x for k, v in e.numbers.items() for x in (k, as_text(v))]
        yield str(e.error) if e.error else numbers
"""
STATE = """root => ({
    alt: root.querySelector('img').alt,
    at: [...root.querySelectorAll('.controls > div')].map(row =>
        row.querySelector('[aria-pressed=true]')?.textContent
        ?? +row.querySelector('input:not([type])').value),
    says: root.querySelector('.failed') ? root.querySelector('.note').textContent
        : [...root.querySelectorAll('dt, dd')].map(part => part.textContent),
})"""
UNREADABLE = """() => {
    const faults = [], all = (s, root = document) => [...root.querySelectorAll(s)];
    const room = document.documentElement.clientWidth;
    if (document.documentElement.scrollWidth > room) faults.push('the page scrolls sideways');
    for (const e of all('.katex-error')) faults.push(e.title);
    for (const e of all('article .math'))
        if (e.scrollWidth > e.clientWidth + 2 || e.getBoundingClientRect().right > room)
            faults.push(`cut off: ${e.dataset.tex}`);
    for (const e of all('article pre'))
        if (e.scrollWidth > e.clientWidth + 1 && getComputedStyle(e).overflowX !== 'auto')
            faults.push(`cannot be scrolled: ${e.textContent}`);
    for (const e of all('article img')) if (!e.alt) faults.push(`no alt text: ${e.src}`);
    for (const screen of all('.screen')) for (const e of all('text', screen.shadowRoot)) {
        const {a, b} = e.getScreenCTM(), size = parseFloat(getComputedStyle(e).fontSize);
        if (size * Math.hypot(a, b) < 9) faults.push(`small label: ${e.textContent}`);
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def folder(request, tmp_path_factory):
    """The site of lesson 00 and of those lessons that the chosen tests need."""
    ours = [item.name for item in request.session.items if item.path == request.path]
    (source := tmp_path_factory.getbasetemp() / "site lessons").mkdir()
    for name, path in LESSONS.items():
        if name == START or any(name in test for test in ours):
            (source / path.name).write_bytes(path.read_bytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tdlib_server.site.building.CACHE", source.with_name("site cache"))
        main(["html", str(site := source.with_name("site")), f"--lessons={source}", "--frames=4"])
    return site


@pytest.fixture(scope="module")
def site(folder):
    with served(folder) as site:
        yield site


@pytest.fixture(scope="module")
def kernel():
    with start_kernel() as kernel:
        yield kernel


def loaded(explorer):
    explorer.scroll_into_view_if_needed()
    expect(explorer).to_have_class(re.compile("loaded"))
    return explorer


def run(cell, source=None):
    if source is not None:
        cell.locator("textarea").fill(source)
    cell.locator("textarea").press("Shift+Enter")
    expect(cell.locator(".run")).to_have_text("Run")
    return cell.locator(".cell_output").text_content()


def moves(row):
    """Work one control, as a reader would with a keyboard or a finger."""
    if (slider := row.get_by_role("slider")).count():
        for key in ("Home", "ArrowRight", "End"):
            yield slider.press(key)
    else:
        buttons = row.get_by_role("button").all()
        yield from (button.click() for button in [*buttons[1:], buttons[0]])


def explore(page):
    """Move every control, check that its picture changes, and yield what the page then says."""
    for explorer in map(loaded, page.locator(".explorer").all()):
        for row in explorer.get_by_role("group").all():
            explorer.evaluate("root => root.explorer.show(root.explorer.film.frames[0])")
            pictures = set()
            for _ in moves(row):
                yield (state := explorer.evaluate(STATE))
                error = isinstance(state["says"], str) and state["says"]
                pictures.add(error or explorer.locator("svg").inner_html())
            assert len(pictures) > 1, f"{row.text_content()} changes nothing in {state['alt']}"


def spoiled(solution):
    """The solution with one slip."""
    for right, wrong in ((r"gamma \* ", ""), (r" \+ ", " - "), (r" \* ", " + "), (r"\d+\b", "7")):
        if re.search(right, solution):
            return re.sub(right, wrong, solution, count=1)
    return solution


def run_in(kernel, cell, source=None):
    outputs = kernel.outputs(source or cell.source, cell.id)
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    return BeautifulSoup(html, "html.parser").get_text()


@each_lesson
def test_every_control_moves_its_picture_and_gives_the_notebooks_numbers(site, kernel, lesson):
    cells = read_notebook(LESSONS[lesson]).cells
    kernel.run("%reset -f")
    for cell in (cell for cell in cells if cell.cell_type == "code"):
        run_in(kernel, cell)
    kernel.run(NOTEBOOK_SAYS)
    states = {}
    for viewport in (DESKTOP, PHONE):
        with site.page(f"{lesson}.html", viewport) as page:
            saved = sum(
                "image/png" in o.get("data", {}) for c in cells for o in c.get("outputs", [])
            )
            assert page.locator(".picture").count() >= saved
            states |= {repr(state): state for state in explore(page)}
    for state in states.values():
        says = kernel.run(f"print(list(_says({state['alt']!r}, {state['at']!r})))")
        assert repr(state["says"]) in says, state


@each_lesson
def test_every_solution_passes_and_a_slip_gets_the_notebooks_verdict(site, kernel, lesson):
    cells = read_notebook(LESSONS[lesson]).cells
    kernel.run("%reset -f")
    with site.page(f"{lesson}.html", PHONE if list(LESSONS).index(lesson) % 2 else DESKTOP) as page:
        for place, cell in enumerate(cells):
            shown = page.locator(f".tag_cell-{place}.tag_live")
            if "exercise" in tags(cell):
                solution = re.search(r"```python\n(.*?)```", cells[place + 2].source, re.DOTALL)[1]
                call = cell.source[cell.source.rindex("\ncheck(") :]
                wrong = spoiled(solution) + call
                assert run(shown, wrong) == run_in(kernel, cell, wrong)
                assert run(shown, solution + call).startswith("Passed")
                run_in(kernel, cell, solution + call)
            elif shown.count():
                assert run(shown).endswith(run_in(kernel, cell))
                assert "Error" not in shown.locator(".cell_output").text_content()
            elif cell.cell_type == "code":
                run_in(kernel, cell)


@each_lesson
@each_width
def test_a_lesson_can_be_read(site, lesson, viewport):
    with site.page(f"{lesson}.html", viewport) as page:
        assert site.settled_bytes(page) < 1e6
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        list(map(loaded, page.locator(".explorer").all()))
        page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done), 200))")
        assert page.evaluate(UNREADABLE) == []
        text = page.locator("article.bd-article").inner_text()
        assert not JUPYTER_ONLY.findall(text), "mark it notebook-only: see docs/web.md"
        assert not re.findall(r".*(?:\$|\*\*[A-Z]).*", text)


def test_a_guess_replies_to_the_choice(site):
    with site.page(f"{START}.html", PHONE) as page:
        choice = page.locator(".guess details").first
        expect(choice.locator("blockquote")).to_be_hidden()
        choice.locator("summary").press("Enter")
        expect(choice.locator("blockquote")).to_be_visible()


def test_an_answer_is_stopped_kept_and_downloaded(site):
    answer = 'answer = 2.36  # </textarea> é\n\ncheck("one_td0_update", answer)'
    with site.page(f"{START}.html") as page:
        cell = page.locator(".tag_exercise").first
        assert not any("pyodide" in path for path, _ in site.sent)
        assert "<b>" in run(cell, "print('<b>')")
        assert "line 2: 1 / 0\nZeroDivisionError" in run(cell, "x = 1\n1 / 0")
        assert "SyntaxError" in run(cell, "answer = (")
        cell.locator("textarea").fill("while True: pass")
        cell.get_by_role("button", name="Run").click()
        cell.get_by_role("button", name="Stop").click()
        assert run(cell, answer).startswith("Passed")
        page.reload()
        expect(cell.locator("textarea")).to_have_value(answer)
        assert run(page.locator(".tag_live").last).startswith("1 of 1 done")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download notebook").click()
        mine, original = read_notebook(download.value.path()), read_notebook(LESSONS[START])
    pairs = zip(mine.cells, original.cells, strict=True)
    assert [(a.source, tags(a)) for a, b in pairs if a != b] == [(answer, {"exercise"})]
    assert mine.metadata == original.metadata


@each_width
def test_an_explorer_opens_alone_at_the_settings_in_its_address(site, viewport):
    with site.page(f"{START}.html?explorer=delayed_reward&lam=1", viewport) as page:
        explorer = loaded(page.locator("body > .explorer"))
        expect(page.locator("article.bd-article")).to_be_hidden()
        expect(explorer.locator("dl")).to_contain_text("Monte Carlo")
        assert explorer.bounding_box()["height"] == viewport["height"]
        (box := explorer.get_by_role("textbox")).fill("0,013")
        box.press("Enter")
        expect(explorer.locator(".note")).to_contain_text("needs the notebook")
        expect(page).to_have_url(re.compile(r"explorer=delayed_reward&lam=0$"))


def test_play_runs_from_the_start_to_the_end(site):
    with site.page(f"{START}.html") as page:
        race = loaded(page.locator("[data-name=race]"))
        race.get_by_role("button", name="Play").click()
        expect(race.get_by_role("textbox")).not_to_have_value("800")
        expect(race.get_by_role("button", name="Play")).to_be_visible()
        expect(race.get_by_role("textbox")).to_have_value("800")


def test_a_print_has_solutions_only_when_asked(site):
    with site.page(f"{START}.html") as page:
        solution = page.locator(".withheld pre").first
        for asked in (False, True):
            page.emulate_media(media="screen")
            page.get_by_label("with solutions").set_checked(asked)
            page.emulate_media(media="print")
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
            assert solution.is_visible() == asked
            assert page.locator("article h1").last.is_visible()


def test_search_and_the_dark_theme(site):
    with site.page("search.html?q=bootstrapping", color_scheme="dark") as page:
        expect(page.locator("#search-results a").first).to_be_visible()
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_page_opened_as_a_file_moves_and_says_what_checks_need(site, folder):
    with site._replace(address=f"{folder.as_uri()}/").page(f"{START}.html") as page:
        assert len(list(explore(page))) > 5
        assert "http.server" in run(page.locator(".tag_exercise").first)
