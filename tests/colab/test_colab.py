"""The Colab edition on Colab's versions of the libraries. `.ci/colab` installs them."""

import os
import secrets
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tdlib_server.editions.colab import write_colab
from tdlib_server.lessons import FIRST_LESSON, PACKAGE, lessons_folder, read_notebook
from tests.support.jupyterlab import find_chromium, free_port, wait_for_server, write_notebook

VENV = Path(os.getenv("COLAB_VENV", ""))
ADDRESS = "https://github.com/OWNER/NAME"  # git is told to read a local copy in its place
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not VENV.name, reason="run by .ci/colab")]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("colab")


@pytest.fixture(scope="module")
def environment(home):
    """Colab's Python, which knows nothing of this clone."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "JUPYTER"))}
    return kept | {
        "PATH": f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "TQDM_DISABLE": "1",
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{(home / 'course').as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": ADDRESS,
    }


@pytest.fixture(scope="module")
def run(home, environment):
    def run(*command, cwd=home):
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module", autouse=True)
def installed(home, run):
    """What the first cell adds or changes."""
    for name in run("git", "ls-files", cwd=PACKAGE.parent).splitlines():
        (home / "course" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PACKAGE.parent / name, home / "course" / name)
    git = partial(run, "git", "-c", "user.name=test", "-c", "user.email=", cwd=home / "course")
    for command in ("init --initial-branch=main", "add .", "commit --message=Course"):
        git(*command.split())
    write_colab(lessons_folder(), home / "edition", ADDRESS, git("rev-parse", "HEAD").strip())
    first = read_notebook(home / "edition" / FIRST_LESSON).cells[0]
    write_notebook(home / "first.ipynb", first.source, "import tdlib")
    run("pip", "uninstall", "--yes", "td-lambda-course")
    before = set(run("pip", "list", "--format=freeze").split())
    run("pytest", "--nbval-lax", "--nbval-current-env", "first.ipynb")
    return before ^ set(run("pip", "list", "--format=freeze").split())


def test_the_first_cell_installs_the_course_and_nothing_else(installed):
    assert [line.split("==")[0] for line in installed] == ["td-lambda-course"]


def test_every_lesson_gives_its_stored_outputs(run):
    run("pytest", "--nbval", "--nbval-current-env", "-n", "2", "--dist", "loadscope", "edition")


@pytest.fixture
def classic_notebook(home, environment):
    """The page of a notebook in Jupyter's classic interface, whose widgets are ipywidgets 7's."""
    token = secrets.token_hex()
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={free_port()}"]
    command, environment = ["jupyter-nbclassic", *options], environment | {"JUPYTER_TOKEN": token}
    with subprocess.Popen(command, cwd=home, env=environment) as server, sync_playwright() as play:
        try:
            url = wait_for_server(server, home / "runtime")["url"]
            page = play.chromium.launch(executable_path=find_chromium()).new_page()
            page.set_default_timeout(90_000)

            def run_all(*cells):
                write_notebook(home / "page.ipynb", *cells)
                page.goto(f"{url}notebooks/page.ipynb?token={token}")
                page.wait_for_function("window.Jupyter?.notebook?.kernel?.info_reply?.status")
                page.wait_for_function("Jupyter.WidgetManager?._managers.length")
                page.evaluate("Jupyter.notebook.execute_all_cells()")
                return page

            yield run_all
        finally:
            server.terminate()


def test_a_dragged_slider_and_play_redraw_on_ipywidgets_7(classic_notebook):
    page = classic_notebook("""
import ipywidgets
from tdlib.explorers import Bars, Explorer, controls, panels, style

with style():
    figure, axes = panels()
    bars = Bars(axes)

def draw(lam, t):
    bars.show([0, 1], [1, lam**t])
    return {"shown": f"{lam}, {t} on {ipywidgets.__version__}"}

Explorer(figure, draw, alt="Bars.", lam=controls.lam(0.5), t=controls.Scrubber(value=1, last=3))
""")
    picture, numbers = page.locator("img.td-picture"), page.locator(".td-readout dd")
    before = picture.get_attribute("src")
    expect(numbers).to_have_text("0.5, 1 on 7.7.1", timeout=60_000)
    page.locator(".ui-slider-handle").first.drag_to(page.locator(".td-row input").first)
    expect(numbers).to_have_text("1.0, 1 on 7.7.1", timeout=60_000)
    assert picture.get_attribute("src") != before
    assert picture.evaluate("async image => (await image.decode(), image.naturalWidth)") == 1280
    page.locator(".widget-play button").first.click()
    expect(numbers).to_have_text("1.0, 3 on 7.7.1", timeout=60_000)
