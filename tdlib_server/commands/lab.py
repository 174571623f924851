"""Open the first lesson in JupyterLab."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from jupyterlab.labapp import LabApp

from tdlib_server.commands.update import update
from tdlib_server.lessons import FIRST_LESSON, lessons_folder, notebooks_in, read_notebook
from tdlib_server.no_delay import SWITCH


def open_lab(directory: Path | None, jupyter_options: Sequence[str]) -> None:
    """Serve a copy of the lessons in `directory`, or without one the course's own files."""
    if directory:
        update(directory, untouched_only=True)
        root_directory = directory.resolve()
        url = _find_landing_url(root_directory)
        print(f"Your lessons are in {root_directory}", flush=True)
    else:
        root_directory = lessons_folder().parent
        url = f"/lab/tree/notebooks/{FIRST_LESSON}"
    os.environ[SWITCH] = "1"
    defaults = [f"--ServerApp.root_dir={root_directory}", f"--LabApp.default_url={url}"]
    LabApp.launch_instance([*defaults, *jupyter_options])


def _find_landing_url(directory: Path) -> str:
    """Return the URL of lesson 00, or failing that of the first notebook that opens."""
    for path in (directory / FIRST_LESSON, *notebooks_in(directory)):
        with suppress(ValueError):
            read_notebook(path)
            return f"/lab/tree/{quote(path.name)}"
    return "/lab"
