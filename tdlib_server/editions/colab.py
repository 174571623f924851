"""The edition for Google Colab: each lesson starts by installing the course."""

import re
from copy import deepcopy
from pathlib import Path
from urllib.parse import quote, urljoin

from nbformat.v4 import new_code_cell

from tdlib_server import lessons
from tdlib_server.commands.binder_link import github_name
from tdlib_server.editions.contents import collect_contents, print_contents

_FIRST_CELL = """\
# Run this first, or choose Runtime > Run all. To keep your work: File > Save a copy in Drive.
from importlib.util import find_spec

if not find_spec("tdlib"):  # Colab has all that the course needs, so nothing else is changed.
    %pip install --quiet --no-deps git+https://github.com/{repository}@{ref}"""
_RELATIVE_LINK = re.compile(r"(?<=\]\()[\w./-]+\.(?:ipynb|md|py)(?=[#)])")


def colab_folder(address: str, at: str = "colab") -> str:
    """A lesson's file name after this opens it in Colab."""
    place = f"{github_name(address)}/blob/{quote(at.strip('/'))}"
    return f"https://colab.research.google.com/github/{place}/"


def write_colab(
    source: Path, output_directory: Path, address: str, ref: str, at: str = "colab"
) -> None:
    """The lessons install `ref` of `address`, and are published `at` a BRANCH[/FOLDER] there."""
    repository, ref = github_name(address), quote(ref)
    edition = colab_folder(address, at)
    course = f"https://github.com/{repository}/blob/{ref}/notebooks/"

    def absolute(link: re.Match[str]) -> str:  # In Colab, a notebook has no neighbours.
        return urljoin(edition if link[0].endswith(".ipynb") else course, link[0])

    contents = collect_contents(source)
    published = deepcopy(contents)
    for notebook in published.notebooks.values():
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _RELATIVE_LINK.sub(absolute, cell.source)
                cell.source = re.sub("Run (→|>) Run All Cells", "Runtime → Run all", cell.source)
        install = _FIRST_CELL.format(repository=repository, ref=ref)
        notebook.cells.insert(0, new_code_cell(install, id="install"))
    lessons.write_edition(published.serialize_files(), output_directory)
    print_contents(contents, source)
