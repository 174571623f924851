"""Run a lesson, and turn it into the notebook that Sphinx makes a page of."""

import json
import os
import re
from copy import deepcopy
from hashlib import sha256
from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from tdlib_server.editions.cell_code import statements
from tdlib_server.editions.handout import WITHHELD_TAGS
from tdlib_server.lessons import tags

_LINK = re.compile(r"(?<!!)\[([^\[\]\n]*)\]\((?![a-z]+:)([^()\s#]*)(#[^\s()]*)?\)")
_NOTEBOOK_ONLY = re.compile(r'<span class="notebook-only">.*?</span>', re.DOTALL)
_ASKS_FOR_EDITS = re.compile(r"\b(change|edit|paste)\b[^.]*\b(cell|code)\b", re.IGNORECASE)
_NEEDS_NOTEBOOK = (
    '<p class="needs-notebook">To run this with your own code, you need the notebook. '
    "Download it at the top of this page: your answers go with it.</p>"
)


def prose_near(cells: list[NotebookNode], place: int) -> str:
    """The text between the pictures before and after a cell."""
    pictured = [k for k, cell in enumerate(cells) if "image/png" in str(cell.get("outputs"))]
    first = max((k for k in pictured if k < place), default=0)
    last = min((k for k in pictured if k > place), default=len(cells))
    return "\n\n".join(cell.source for cell in cells[first:last] if cell.cell_type == "markdown")


def recorded(
    lesson: NotebookNode, path: Path, pictures: Path, frames: int, salt: str
) -> NotebookNode:
    """The lesson run afresh, with its pictures written to a folder and shown as HTML."""
    notebook, code, cells = deepcopy(lesson), sha256(salt.encode()), []
    for place, cell in enumerate(notebook.cells):
        if cell.cell_type == "code" and cell.source.strip() and "skip-execution" not in tags(cell):
            code.update(cell.source.encode())
            cells.append((code.hexdigest(), prose_near(notebook.cells, place)))
    arguments = str(pictures), frames, cells
    start = f"__import__('tdlib_server.site.recording').site.recording.Recorder(*{arguments!r});"
    notebook.cells.insert(0, new_code_cell(start))
    client = NotebookClient(notebook, kernel_name="python3", store_widget_state=False)
    quiet = {"TQDM_DISABLE": "1", "OPENBLAS_NUM_THREADS": "1"}
    try:
        client.execute(cwd=path.parent, env=os.environ | quiet, transport_encryption="auto")
    except (CellExecutionError, DeadKernelError) as error:
        raise ValueError(f"{path} does not run. {strip_ansi(str(error))}") from error
    del notebook.cells[0]
    # IPython shows an error in displaying a picture, and carries on.
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if output.output_type == "error" and "_record" in (trace := "\n".join(output.traceback)):
            raise ValueError(f"a picture of {path} cannot be recorded. {strip_ansi(trace)}")
    return notebook


def as_page(notebook: NotebookNode, path: Path, published: set[str]) -> NotebookNode:
    """Mark what the page's scripts and styles look for, and drop what suits only JupyterLab."""
    answers: set[str] = set()  # the names that hold an answer, or something made from one
    for place, cell in enumerate(notebook.cells):
        if cell.cell_type == "markdown":
            cell.source = _prose(cell, published)
        elif cell.cell_type == "code":
            code, drawn = statements(cell), 'class=\\"picture' in json.dumps(cell.outputs)
            reads, binds = (set().union(*(getattr(s, k) for s in code)) for k in ("reads", "binds"))
            checks = reads & {"check", "question", "progress"} and "sweep" not in cell.source
            live = "exercise" in tags(cell) or (checks and not drawn)
            cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
            around = notebook.cells[max(place - 1, 0) : place + 2]
            prose = ". ".join(other.source for other in around if other.cell_type == "markdown")
            if not live and (reads & answers - binds or _ASKS_FOR_EDITS.search(prose)):
                cell.outputs.append(new_output("display_data", {"text/html": _NEEDS_NOTEBOOK}))
            answers = answers | binds if live or reads & answers else answers - binds
            cell.metadata.tags = [*tags(cell), f"cell-{place}", *["live"] * bool(live)]
    notebook.cells = [cell for cell in notebook.cells if "notebook-only" not in tags(cell)]
    if not any(re.match(r"\s*# ", c.source) for c in notebook.cells if c.cell_type == "markdown"):
        notebook.cells.insert(0, new_markdown_cell(f"# {path.stem}"))
    notebook.metadata = {"language_info": {"name": "python", "pygments_lexer": "ipython3"}}
    return notebook


def _prose(cell: NotebookNode, published: set[str]) -> str:
    def relink(link: re.Match[str]) -> str:
        """A link to a file outside the site becomes its text."""
        words, target, heading = link.groups("")
        inside = not target or target.replace("%20", " ") in published
        return f"[{words}]({target}{heading.lower()})" if inside else words

    text = _NOTEBOOK_ONLY.sub("", cell.source)
    parts = re.split(r"(```.*?```|`[^`\n]*`(?!\]))", text, flags=re.DOTALL)
    text = "".join(part if k % 2 else _LINK.sub(relink, part) for k, part in enumerate(parts))
    if tags(cell) & WITHHELD_TAGS:
        heading, body = re.split(r"\A((?:#+ .*\n?)?)", text)[1:]  # A <div> cannot hold a section.
        return f'{heading}\n<div class="withheld">\n\n{body}\n\n</div>'
    return text
