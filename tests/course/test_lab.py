import os
import shutil
import subprocess
import sys

import pytest
import requests
from nbformat.v4 import new_code_cell, new_notebook

from tdlib_server.cli import main
from tdlib_server.commands import lab
from tdlib_server.lessons import FIRST_LESSON, PACKAGE, files_in, read_notebook
from tests.support.jupyterlab import free_port, wait_for_server

OWN_HOOK = """
def mark(model, **_):
    model["content"]["metadata"]["marked"] = True
c.ContentsManager.pre_save_hook = mark
"""


def test_authors_can_edit_in_place_and_options_are_passed_on(monkeypatch):
    monkeypatch.setenv(lab.SWITCH, "")
    launches = []
    monkeypatch.setattr(lab.LabApp, "launch_instance", launches.append)
    main(["lab", "--port", "9000", "--in-place"])
    assert launches == [
        [
            f"--ServerApp.root_dir={PACKAGE.parent}",
            f"--LabApp.default_url=/lab/tree/notebooks/{FIRST_LESSON}",
            "--port",
            "9000",
        ]
    ]


@pytest.fixture
def install(tmp_path, save):
    """A folder laid out as a wheel installs the package, with two lessons."""
    package = tmp_path / "site packages" / "tdlib"
    for name in ("tdlib", "tdlib_server"):
        stray = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE.parent / name, package.parent / name, ignore=stray)
    for name in (FIRST_LESSON, "01_next.ipynb"):
        save("1", name=package / "notebooks" / name).chmod(0o444)
    return package.parent


def serve(install, folder, home):
    (home / "jupyter_server_config.py").write_text(OWN_HOOK)
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port", str(free_port())]
    return subprocess.Popen(
        [sys.executable, "-B", "-m", "tdlib", "lab", str(folder), *options],
        cwd=home,
        env={
            **os.environ,
            "PYTHONPATH": str(install),
            "JUPYTER_CONFIG_PATH": str(install / "tdlib_server/etc/jupyter"),
            **{f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")},
        },
    )


def wait_for(server, home):
    return wait_for_server(server, home) or pytest.fail("the server did not start")


@pytest.mark.slow
def test_installed_lessons_are_copied_served_and_saved(install, tmp_path, save, shown):
    mine = save("my_work = 1", name="my lessons λ/01_next.ipynb")
    folder, work, installed = mine.parent, mine.read_bytes(), files_in(install)
    server = serve(install, folder, tmp_path)
    try:
        info = wait_for(server, tmp_path)
        first = folder / FIRST_LESSON
        assert read_notebook(first).cells[0].source == "1"
        assert first.stat().st_mode & 0o200
        assert mine.read_bytes() == work

        with requests.Session() as browser:
            browser.trust_env = False
            address = f"{info['url']}api/contents/{FIRST_LESSON}"
            assert browser.get(address).status_code == 403
            browser.headers["Authorization"] = f"token {info['token']}"
            landing = browser.get(info["url"], allow_redirects=False).headers["Location"]
            assert landing.startswith(f"/lab/tree/{FIRST_LESSON}")
            cell = new_code_cell("import tdlib", outputs=[shown(picture=True, view=True)])
            content = new_notebook(cells=[cell], metadata={"widgets": {}})
            browser.put(address, json={"type": "notebook", "content": content}).raise_for_status()
    finally:
        server.terminate()
        server.wait()
    saved = read_notebook(first)
    assert saved.cells[0].outputs == [shown(picture=True)]
    assert saved.metadata == {"marked": True}
    assert files_in(install) == installed
