"""What a committed lesson must satisfy, beyond what nbval compares."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup
from nbconvert.filters import get_metadata, markdown2html_mistune
from nbformat import NotebookNode

from tdlib_server.lessons import read_notebook, tags
from tdlib_server.widget_views import WIDGET_VIEW

MAX_BYTES = 1_000_000
_UNCHECKED_COMMENT = re.compile(r"#\s*(NBVAL_(SKIP|IGNORE|RAISES)|PYTEST_VALIDATE_IGNORE)")
_UNCHECKED_TAG = re.compile(r"nbval-(skip|ignore|raises)|raises-exception|skip-execution")


def failures(notebook: NotebookNode) -> Iterator[str]:
    """The errors and stderr text among a notebook's outputs."""
    for number, cell in enumerate(notebook.cells, 1):
        for output in cell.get("outputs", []):
            if output.output_type == "error":
                yield f"cell {number} raised {output.ename}: {output.evalue}"
            elif output.get("name") == "stderr":
                yield f"cell {number} wrote to stderr: {output.text.strip()}"


def problems(path: Path) -> Iterator[str]:
    """Every reason why the notebook at `path` is not fit to commit."""
    notebook = read_notebook(path)
    yield from failures(notebook)
    if (size := path.stat().st_size) >= MAX_BYTES:
        yield f"the file has {size:,} bytes; keep it under {MAX_BYTES:,}"
    if "widgets" in notebook.metadata:
        yield "the metadata holds the state of dead widgets"
    counts = [
        cell.execution_count
        for cell in notebook.cells
        if cell.cell_type == "code" and cell.source.strip()
    ]
    if counts != list(range(1, len(counts) + 1)):
        yield "the cells were not executed once each, in order"
    for number, cell in enumerate(notebook.cells, 1):
        for problem in _cell_problems(cell, path.parent):
            yield f"cell {number} {problem}"


def _cell_problems(cell: NotebookNode, folder: Path) -> Iterator[str]:
    if cell.cell_type == "markdown":
        yield from _html_problems(markdown2html_mistune(cell.source), folder)
    elif _UNCHECKED_COMMENT.search(cell.source) or any(map(_UNCHECKED_TAG.match, tags(cell))):
        yield "is marked for nbval to skip or ignore"
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        if WIDGET_VIEW in data:
            yield "holds a dead widget"
        if any(
            kind.startswith("image/") and not get_metadata(output, "alt", kind) for kind in data
        ):
            yield "shows a picture without alt text"
        yield from _html_problems(data.get("text/html", ""), folder)


def _html_problems(html: str, folder: Path) -> Iterator[str]:
    page = BeautifulSoup(html, "html.parser")
    if any(not str(image.get("alt", "")).strip() for image in page.find_all("img")):
        yield "shows a picture without alt text"
    for element in page.select("a[href], img[src]"):
        link = urlsplit(str(element.get("href") or element.get("src", "")))
        if not (link.scheme or link.netloc or (folder / unquote(link.path)).exists()):
            yield f"links to {link.path}, which does not exist"
