"""A learner's whole path in real JupyterLab: clone, solve, save, pull, update, and find both."""

import io
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbformat
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image
from playwright.sync_api import expect
from scipy import ndimage

from tdlib.explorers import palette
from tdlib_server.editions.cell_code import exercise_name
from tdlib_server.lessons import PACKAGE, read_notebook, tags
from tests.support.jupyterlab import jupyterlab, write_notebook

LESSON = "04_eligibility_traces.ipynb"
NEWS = "This sentence came with the pull."
pytestmark = pytest.mark.browser


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A clone of the course as it stands. pip finds this environment's packages in its .venv,
    so run.py installs for real, with no network."""
    upstream, clone = tmp_path / "upstream", tmp_path / "my clone"
    for name in git(PACKAGE.parent, "ls-files", "-zco", "--exclude-standard").split("\0"):
        if (PACKAGE.parent / name).is_file():
            (upstream / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PACKAGE.parent / name, upstream / name)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"]):
        git(upstream, *command)
    git(tmp_path, "clone", "-q", upstream, clone)
    venv.create(clone / ".venv", symlinks=True)
    (packages,) = clone.glob(".venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (clone / ".venv/share").symlink_to(Path(sys.prefix, "share"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("TDLIB_UNPINNED", "1")  # This environment may hold other versions.
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # pip reads this as "no isolation"
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", "")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return clone


def rings(lab):
    """How many marks of the learner's colour are on the screen, in the picture that has theirs."""
    cell = lab.page.locator(".jp-CodeCell", has_text="try_out(").filter(has=lab.page.locator("img"))
    screenshot = cell.last.locator(".jp-Cell-outputArea img").last.screenshot()
    pixels = np.asarray(Image.open(io.BytesIO(screenshot)).convert("RGB")) / 255
    # JPEG dulls thin lines, so allow a wide margin, but no grey.
    near = np.abs(pixels - to_rgb(palette.YOURS)).max(axis=2) < 0.2
    marks, _ = ndimage.label(near & (np.ptp(pixels, axis=2) > 0.2), np.ones((3, 3)))
    return int(np.sum(np.bincount(marks.ravel())[1:] >= 40))


def test_an_answer_survives_a_pull_and_an_update(clone):
    run, mine = [sys.executable, str(clone / "run.py")], clone / "td-lambda-lessons"
    with jupyterlab(mine, start=[*run, "lab"]) as lab:
        (pth,) = clone.glob(".venv/lib/*/site-packages/*td_lambda_course*.pth")
        pth.unlink()  # as good as hidden, which macOS may make it
        cells = read_notebook(mine / LESSON).cells
        (index,) = (
            index
            for index, cell in enumerate(cells)
            if "exercise" in tags(cell) and exercise_name(cell.source) == "td_lambda"
        )
        solution = next(cell.source for cell in cells[index:] if "solution" in tags(cell))
        answer = re.search(r"```python\n(.*?)```", solution, re.DOTALL)[1]
        answer += '\n\ncheck("td_lambda", td_lambda)'
        lab.open(LESSON)
        assert rings(lab) <= 1  # the legend's
        lab.run_cell(index, answer)
        lab.run_all()
        assert lab.ask("td.__file__") == str(clone / "tdlib/__init__.py")
        assert rings(lab) >= 5
        lab.command("docmanager:save")
        lab.close_notebook()
        assert git(clone, "status", "--porcelain") == ""

        published = clone.with_name("upstream") / "notebooks" / LESSON
        changed = read_notebook(published)
        changed.cells[0].source += f"\n\n{NEWS}"
        nbformat.write(changed, published)
        git(published.parent, "commit", "-qam", "Change a lesson")
        git(clone, "pull", "-q")
        subprocess.run([*run, "update"], cwd=clone.parent, check=True)

        lab.open(LESSON)
        expect(lab.page.locator(".jp-RenderedMarkdown").first).to_contain_text(NEWS)
        assert read_notebook(mine / LESSON).cells[index].source == answer
        lab.run_all()
        assert rings(lab) >= 5
    assert [path.name for path in mine.glob("*.old*")] == ["04_eligibility_traces.old1.ipynb"]


@pytest.mark.parametrize("extension", [True, False])
def test_a_downloaded_lesson_opens_with_its_picture(tmp_path, extension):
    """Binder's Download button writes the browser's own copy, which no hook has seen."""
    explorer = "from tdlib.explorers.geometric_weights import weights\nweights()"
    write_notebook(tmp_path / "live.ipynb", explorer)
    switch = f"--ServerApp.jpserver_extensions=tdlib_server.save_hook={extension}"
    with jupyterlab(tmp_path, density=1, options=[switch]) as lab:
        lab.open("live.ipynb")
        lab.run_all()
        download = lab.page.evaluate("jupyterapp.shell.currentWidget.model.toString()")
        assert "widget-view" in download
        (tmp_path / "downloaded.ipynb").write_text(download, encoding="utf-8")
        if extension:  # It must hold even when the learner trusts the file.
            trust = "api/contents/downloaded.ipynb/trust"
            assert lab.page.request.post(f"{lab.url}{trust}?token={lab.token}").ok
        lab.close_notebook()
        lab.open("downloaded.ipynb")
        picture = lab.page.locator(".jp-Cell-outputArea img")
        expect(picture).to_be_visible(timeout=60_000)
        assert picture.evaluate("image => image.naturalWidth") > 100
