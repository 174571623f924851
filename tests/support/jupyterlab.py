"""Real JupyterLab in real Chromium, for the benchmarks and the browser tests."""

import ast
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from playwright.sync_api import Page, sync_playwright

from tdlib_server.lessons import PACKAGE
from tdlib_server.no_delay import SWITCH

_NOTEBOOK = "window.jupyterapp?.shell.currentWidget"
_KERNEL = f"{_NOTEBOOK}?.sessionContext?.session?.kernel"

_SETTINGS: dict[str, dict[str, object]] = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}
# Lay out every cell, in view or not, so that all of a page can be measured.
_WHOLE_PAGE = {"notebook-extension/tracker": {"windowingMode": "none"}}

# A kernel answers in order, so an empty request comes back after everything sent before it. A
# widget holds back its newest value until the last is dealt with, hence the loop.
_SETTLE = f"""async () => {{
    const kernel = {_KERNEL};
    let moved;
    const hear = (_, {{msg}}) => {{ moved ||= msg.header.msg_type === 'comm_msg'; }};
    kernel.anyMessage.connect(hear);
    do {{
        moved = false;
        await kernel.requestExecute({{code: '', silent: true}}).done;
    }} while (moved);
    kernel.anyMessage.disconnect(hear);
}}"""


def free_port() -> int:
    """Not every Jupyter server that the requirements allow can report a port that it chose."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def find_chromium() -> str:
    """Return the path of the Chromium on PATH, or raise `FileNotFoundError`."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        raise FileNotFoundError("neither chromium nor chromium-browser is on PATH")
    return path


def write_notebook(path: Path, *cells: str | nbformat.NotebookNode) -> None:
    """Write a notebook for the Python kernel. A string stands for a code cell."""
    v4: Any = nbformat.v4
    notebook = v4.new_notebook(
        cells=[v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells],
        metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    )
    path.write_text(v4.writes(notebook), encoding="utf-8")


@dataclass(frozen=True)
class Lab:
    """A browser page showing a JupyterLab server."""

    page: Page
    url: str
    token: str
    folder: Path

    def open(self, notebook: str) -> None:
        """Open a notebook by its path inside the server's folder, and wait for its kernel."""
        if self.page.evaluate("!!window.jupyterapp && !document.querySelector('.jp-Notebook')"):
            self.command("docmanager:open", path=notebook)  # much quicker than loading the page
        else:
            self.page.goto(f"{self.url}lab/tree/{quote(notebook)}?reset&token={self.token}")
        self.page.wait_for_function(f"{_NOTEBOOK}?.context?.path === {json.dumps(notebook)}")
        self.wait_idle()
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def command(self, name: str, **arguments: object) -> None:
        """Run one of JupyterLab's commands, such as "docmanager:save", to its end."""
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }"
        self.page.evaluate(script, [name, arguments])

    def run_all(self) -> None:
        """Run every cell and wait for the last."""
        self.command("notebook:run-all-cells")
        self.wait_idle()

    def run_cell(self, index: int, source: str | None = None) -> None:
        """Run one cell, first replacing its code if `source` is given."""
        script = f"""([index, source]) => {{
            const notebook = {_NOTEBOOK}.content;
            notebook.deselectAll();
            notebook.activeCellIndex = index;
            if (source !== null) notebook.activeCell.model.sharedModel.setSource(source);
        }}"""
        self.page.evaluate(script, [index, source])
        self.command("notebook:run-cell")

    def wait_idle(self) -> None:
        """Wait until the kernel is connected and has nothing to do."""
        self.page.wait_for_function(
            f"{_KERNEL}?.connectionStatus === 'connected' && {_KERNEL}.status === 'idle'"
        )

    def settle(self) -> None:
        """Wait until the kernel has answered every move of a control made so far."""
        self.page.evaluate(_SETTLE)

    def ask(self, expression: str) -> Any:
        """The value of a Python expression in the kernel, as far as JSON can carry it."""
        script = f"""async answer => {{
            const request = {{code: '', silent: true, user_expressions: {{answer}}}};
            return (await {_KERNEL}.requestExecute(request).done).content.user_expressions.answer;
        }}"""
        reply = self.page.evaluate(script, f"__import__('json').dumps({expression})")
        if reply["status"] != "ok":
            raise RuntimeError(f"{expression} raised {reply['ename']}: {reply['evalue']}")
        return json.loads(ast.literal_eval(reply["data"]["text/plain"]))

    def close_notebook(self) -> None:
        """Stop the open notebook's kernel, and close it without saving."""
        self.page.evaluate(f"{_NOTEBOOK}.sessionContext.shutdown()")
        self.page.evaluate(f"{_NOTEBOOK}.dispose()")


@contextmanager
def jupyterlab(
    folder: Path,
    *,
    width: int = 1366,
    height: int = 900,
    density: int = 2,
    whole_page: bool = True,
    options: Sequence[str] = (),
    start: Sequence[str] = (),
) -> Iterator[Lab]:
    """Serve `folder` on loopback with a token and fresh settings; `options` go to `jupyter lab`.

    Without `whole_page`, JupyterLab skips the cells that are out of view, as it does by default.
    `start` is a command to run in place of `jupyter lab`, which must choose the folder itself.
    """
    chromium = find_chromium()
    settings = {**_SETTINGS, **(_WHOLE_PAGE if whole_page else {})}
    with serve(folder, settings, options, start) as (url, token), sync_playwright() as playwright:
        # Playwright's own option only tells the page: the window would keep single density.
        screen = f"--force-device-scale-factor={density}"
        browser = playwright.chromium.launch(executable_path=chromium, args=[screen])
        page = browser.new_page(
            viewport={"width": width, "height": height}, device_scale_factor=density
        )
        page.set_default_timeout(120_000)
        yield Lab(page, url, token, folder)


@contextmanager
def serve(
    folder: Path, settings: Mapping[str, object], options: Sequence[str], start: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    """The address and token of a JupyterLab server for `folder`."""
    token = secrets.token_hex()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        for plugin, values in settings.items():
            file = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        environment = {
            # The course's server extensions, even where the package is only on the path.
            "JUPYTER_CONFIG_PATH": str(PACKAGE.parent / "tdlib_server/etc/jupyter"),
            **os.environ,
            SWITCH: "" if start else "1",  # as `lab` sets it
            "JUPYTER_TOKEN": token,
            "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
            "JUPYTER_DATA_DIR": str(home / "data"),
            "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
            "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        }
        command = [
            *(start or (sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder}")),
            *("--no-browser", "--allow-root"),
            *("--ip=127.0.0.1", f"--port={free_port()}", "--expose-app-in-browser"),
            "--LabApp.extension_manager=readonly",  # the default one asks PyPI for a list
            *options,
        ]
        log = home / "log"
        with (
            log.open("w") as output,
            subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server,
        ):
            try:
                yield _address(server, home / "runtime", log), token
            finally:
                server.terminate()


def wait_for_server(server: "subprocess.Popen[bytes]", runtime: Path) -> dict[str, Any] | None:
    """The server's url, port and token once it listens, or None if it never does."""
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(StopIteration, json.JSONDecodeError, ConnectionError):
            info: dict[str, Any] = json.loads(next(runtime.glob("jpserver-*.json")).read_text())
            # The server writes that file a moment before it listens.
            with socket.create_connection(("127.0.0.1", info["port"])):
                return info
        time.sleep(0.1)
    return None


def _address(server: "subprocess.Popen[bytes]", runtime: Path, log: Path) -> str:
    if info := wait_for_server(server, runtime):
        return str(info["url"])
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text(errors='replace')}")
