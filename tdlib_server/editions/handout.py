"""The edition for students: blank exercises, and no hints, solutions or spoilers."""

import re
from pathlib import Path

from nbformat import NotebookNode

from tdlib_server import lessons
from tdlib_server.editions.blanking import read_blank_lesson
from tdlib_server.editions.cell_code import statements
from tdlib_server.editions.contents import collect_contents, print_contents
from tdlib_server.editions.origin import RECORD
from tdlib_server.editions.outputs import clear_outputs

WITHHELD_TAGS = frozenset({"hint", "solution", "spoiler"})


def write_handout(source_directory: Path, output_directory: Path) -> None:
    """Write the lessons of `source_directory` as handouts, with the files that they refer to.

    `output_directory` must be new or empty. What was included and excluded is printed.
    """
    contents = collect_contents(source_directory, as_handout)
    lessons.write_edition(contents.serialize_files(), output_directory)
    print_contents(contents, source_directory)


def as_handout(path: Path) -> NotebookNode:
    """Read a lesson with blank exercises, and without the cells that give their answers away."""
    notebook = read_blank_lesson(path)
    record = notebook.metadata[RECORD]
    function_names: list[str] = []  # the functions that the exercises so far ask for
    for cell in list(notebook.cells):
        tags = lessons.tags(cell)
        listings = "".join(part.text for part in statements(cell) if "show_source" in part.reads)
        if tags & WITHHELD_TAGS or any(name in listings for name in function_names):
            notebook.cells.remove(cell)
            record.cells = [cell_id for cell_id in record.cells if cell_id != cell.id]
        elif cell.cell_type == "code" and "exercise" in tags:
            function_names += re.findall(r"^def (\w+)", cell.source, re.MULTILINE)
            clear_outputs(cell)
    record.handout = True
    return notebook
