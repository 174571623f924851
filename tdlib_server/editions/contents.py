"""Choose what an edition publishes from a directory of lessons, and list it for the teacher."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode

from tdlib_server import lessons
from tdlib_server.editions.blanking import read_blank_lesson
from tdlib_server.editions.origin import origin_of, text_ids
from tdlib_server.editions.references import find_referenced_files


@dataclass
class Contents:
    """The publishable part of a directory, by relative path."""

    notebooks: dict[Path, NotebookNode] = field(default_factory=dict)
    assets: dict[Path, bytes] = field(default_factory=dict)

    def serialize_files(self) -> dict[Path, bytes]:
        """Return the bytes of every notebook and asset."""
        notebooks = {name: lessons.notebook_bytes(value) for name, value in self.notebooks.items()}
        return self.assets | notebooks


def collect_contents(
    directory: Path, read_lesson: Callable[[Path], NotebookNode] = read_blank_lesson
) -> Contents:
    """Read the lessons of a directory and the files that they refer to, and nothing else.

    Parameters
    ----------
    directory : Path
    read_lesson : callable
        Returns a lesson as it is published. References are read from that form, so a file that
        only an answer or a withheld solution refers to is excluded.

    Returns
    -------
    Contents
        Its notebooks are in course order.

    Raises
    ------
    ValueError
        If `directory` has no notebooks, or a lesson cannot be read.
    """
    contents = Contents()
    pending = [Path(path.name) for path in find_lessons(directory)]
    while pending:
        name = pending.pop()
        if name.suffix != ".ipynb":
            contents.assets[name] = (directory / name).read_bytes()
        elif name not in contents.notebooks and not lessons.is_scratch_notebook(name):
            contents.notebooks[name] = read_lesson(directory / name)
            referenced = find_referenced_files(contents.notebooks[name], directory / name.parent)
            pending += [name.parent / path for path in referenced]
    return Contents(dict(sorted(contents.notebooks.items())), dict(sorted(contents.assets.items())))


def find_lessons(directory: Path) -> list[Path]:
    """Find the notebooks that are lessons, as opposed to private notebooks beside them.

    In a copy of the course, those are the course's lessons and new notebooks that have an
    exercise. In any other directory, every notebook is a lesson.
    """
    paths = lessons.notebooks_in(directory)
    course_names = {path.name for path in lessons.lessons_folder().glob("*.ipynb")}
    if course_names.isdisjoint(path.name for path in paths):
        return paths
    return [path for path in paths if path.name in course_names or _is_new_lesson(path)]


def _is_new_lesson(path: Path) -> bool:
    with suppress(ValueError):  # A damaged notebook is listed as excluded.
        notebook = lessons.read_notebook(path)
        is_renamed_copy = bool(origin_of(notebook, path.name).cells)
        has_exercise = any("exercise" in lessons.tags(cell) for cell in notebook.cells)
        return has_exercise and not is_renamed_copy
    return False


def print_contents(contents: Contents, directory: Path) -> None:
    """List what is published from `directory`, and which of its entries are not."""
    print(f"Included from {directory}:")
    for name, notebook in contents.notebooks.items():
        print(f"  {name.as_posix()}{_describe_edits(notebook, directory / name)}")
    for name in contents.assets:
        print(f"  {name.as_posix()}")
    included = {name.parts[0] for name in (*contents.notebooks, *contents.assets)}
    excluded = sorted(
        path.name
        for path in directory.iterdir()
        if path.name not in included and not path.name.startswith((".", "__pycache__"))
    )
    if excluded:
        print("Excluded (to include a file, link to it from a lesson):")
        print(*(f"  {name}" for name in excluded), sep="\n", flush=True)


def _describe_edits(published: NotebookNode, path: Path) -> str:
    """Number the cells that a teacher edited, since a note may give an answer away."""
    saved = lessons.read_notebook(path)
    origin = origin_of(saved, path.name)
    if not origin.cells:
        return ""
    published_sources = {cell.source for cell in published.cells}
    edited_numbers = []
    removed_numbers = []
    for number, (cell, text_id) in enumerate(zip(saved.cells, text_ids(saved), strict=True), 1):
        is_blank = cell.source in origin.blanks.values()
        if text_id in origin.cells or is_blank or not cell.source.strip():
            continue
        if cell.source in published_sources:
            edited_numbers.append(str(number))
        else:
            removed_numbers.append(str(number))
    description = ""
    if edited_numbers:
        description += f"; your edits are published: cell {', '.join(edited_numbers)}"
    if removed_numbers:
        description += f"; your edits are withheld: cell {', '.join(removed_numbers)}"
    return description
