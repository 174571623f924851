"""Where the lessons are, and how they are read and written."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat import NotebookNode

PACKAGE = Path(__file__).resolve().parents[1] / "tdlib"
FIRST_LESSON = "00_start_here.ipynb"
_SCRATCH = re.compile(r"^(\.|Untitled)|(-Copy|\.old)\d+$")  # JupyterLab's, and those of `update`


def lessons_folder() -> Path:
    """The lessons inside an installed wheel, or else those of the checkout."""
    carried = PACKAGE / "notebooks"
    return carried if carried.is_dir() else PACKAGE.parent / "notebooks"


def is_original(path: Path) -> bool:
    return path.resolve().parent == lessons_folder()


def tags(cell: NotebookNode) -> set[str]:
    return {tag.casefold() for tag in cell.metadata.get("tags", [])}


def is_scratch_notebook(path: Path) -> bool:
    """Whether `path` is named as JupyterLab names scratch copies, or as `update` names backups."""
    return bool(_SCRATCH.search(path.stem))


def notebooks_in(folder: Path) -> list[Path]:
    """The notebooks of a folder, in course order."""
    paths = sorted(
        path for path in folder.glob("*.ipynb") if path.is_file() and not is_scratch_notebook(path)
    )
    if not paths:
        raise ValueError(f"found no notebooks in {folder}")
    return paths


def files_in(folder: Path) -> dict[Path, bytes]:
    """The contents of a folder by relative path, without checkpoints and caches."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        name: (folder / name).read_bytes()
        for name in names
        if not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook as version 4.5, with a unique id for each cell.

    Raises
    ------
    ValueError
        If `path` cannot be read, or lacks the structure of a notebook.
    """
    return parse_notebook(read_notebook_file(path), path)


def read_notebook_file(path: Path) -> bytes:
    """Read the bytes of a notebook, or raise ValueError with the cause."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a Jupyter notebook (.ipynb): it is not a regular file")
    try:
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}") from error


def parse_notebook(content: bytes, path: Path) -> NotebookNode:
    """Parse the bytes of a notebook as `read_notebook` does. Errors name `path`."""
    try:
        # `nbformat.reads` would only log what is invalid, and give cells without ids random ones.
        parsed = nbformat.reader.reads(content.decode("utf-8-sig"))
        notebook: NotebookNode = nbformat.convert(parsed, 4)
        _validate_structure(notebook)
    except Exception as error:  # nbformat raises whichever error the damaged JSON leads to.
        cause = textwrap.shorten(str(error), 100)
        raise ValueError(f"{path} is not a Jupyter notebook (.ipynb): {cause}") from error
    notebook.nbformat_minor = 5  # the first whose cells have ids
    _assign_unique_ids(notebook.cells)
    return notebook


def _validate_structure(notebook: NotebookNode) -> None:
    """Require the fields that this package reads. Editors break the rest of the schema freely."""
    if not isinstance(notebook.get("cells"), list):
        raise ValueError("cells must be a list")
    for number, cell in enumerate(notebook.cells, 1):
        expected_types: dict[str, type] = {"cell_type": str, "source": str, "metadata": dict}
        if cell.get("cell_type") == "code":
            expected_types["outputs"] = list
            cell.setdefault("execution_count", None)
        for key, expected_type in expected_types.items():
            if not isinstance(cell.get(key), expected_type):
                raise ValueError(f"cell {number} has no valid {key}")
        cell_tags = cell.metadata.get("tags", [])
        if not (isinstance(cell_tags, list) and all(isinstance(tag, str) for tag in cell_tags)):
            raise ValueError(f"the tags of cell {number} must be a list of strings")
        for output in cell.get("outputs", []):
            if "output_type" not in output or (
                output.output_type == "stream" and "text" not in output
            ):
                raise ValueError(f"cell {number} has an incomplete output")


def _assign_unique_ids(cells: list[NotebookNode]) -> None:
    used_ids: set[str] = set()
    for index, cell in enumerate(cells):
        if not isinstance(cell.get("id"), str):
            cell.id = f"cell-{index}"
        while cell.id in used_ids:
            cell.id = f"{cell.id}-{index}"
        used_ids.add(cell.id)


def notebook_bytes(notebook: NotebookNode) -> bytes:
    # A lone surrogate in an output becomes the JSON escape that it was read from.
    return f"{nbformat.writes(notebook)}\n".encode(errors="backslashreplace")


def write_file(
    path: Path,
    content: bytes,
    replacing: bytes | None = None,
    *,
    permissions_from: Path | None = None,
) -> None:
    """Write a file atomically, and only over the content that the caller has read.

    Parameters
    ----------
    path : Path
    content : bytes
    replacing : bytes, optional
        The expected content of `path`. By default, `path` must not exist.
    permissions_from : Path, optional
        The file whose mode and ownership `path` gets. By default, a replaced file keeps its own.

    Raises
    ------
    ValueError
        If `path` does not hold `replacing`.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
        if (path.read_bytes() if path.exists() else None) != replacing:
            raise ValueError(f"{path} was saved meanwhile, and is left as it is; run this again")
        if permissions_from or path.exists():
            _copy_permissions(permissions_from or path, draft)
        draft.replace(path)


def _copy_permissions(source: Path, destination: Path) -> None:
    status = source.stat()
    if sys.platform != "win32":
        with suppress(OSError):  # Only a member of the group may set it, and only root the owner.
            os.chown(destination, -1, status.st_gid)
            os.chown(destination, status.st_uid, -1)
    shutil.copymode(source, destination)


def write_edition(files: Mapping[Path, bytes], folder: Path) -> None:
    """Make a whole folder or none. Refuse one that holds anything, so that editions never mix."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} already exists; name a new or empty folder")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        Path(scratch, "edition").mkdir()
        for name, content in files.items():
            Path(scratch, "edition", name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, "edition", name).write_bytes(content)
        if folder.exists():  # It may be someone's current folder, so it is filled, not replaced.
            for part in list(Path(scratch, "edition").iterdir()):
                part.rename(folder / part.name)
        else:
            Path(scratch, "edition").rename(folder)
