"""Find the local files that a lesson refers to, without running it."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup
from nbconvert.filters import markdown2html_mistune
from nbformat import NotebookNode

from tdlib_server.editions.cell_code import parse_source


def find_referenced_files(notebook: NotebookNode, directory: Path) -> set[Path]:
    """Find the files that a notebook links to, embeds, imports or names in a string literal.

    Parameters
    ----------
    notebook : NotebookNode
    directory : Path
        The notebook's directory. Hidden files, and files outside it, are never returned.

    Returns
    -------
    set of Path
        Existing files, relative to `directory`. Imported modules are searched in turn.
    """
    names: set[str] = set()
    modules: set[Path] = set()
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            names.update(_find_link_targets(cell.source))
        elif cell.cell_type == "code":
            names.update(_find_paths_in_code(cell.source, Path(), directory, modules))
    paths = {Path(os.path.normpath(name)) for name in names} | modules
    return {path for path in paths if _is_local_file(path, directory)}


def _is_local_file(path: Path, directory: Path) -> bool:
    if path.anchor or any(part.startswith(".") for part in path.parts):
        return False
    try:
        return (directory / path).is_file()
    except OSError:  # A string literal can be too long for a file name.
        return False


def _find_link_targets(markdown: str) -> Iterator[str]:
    page = BeautifulSoup(markdown2html_mistune(markdown), "html.parser")
    for attribute in ("href", "src", "poster", "data"):
        for element in page.find_all(True, {attribute: True}):
            url = urlsplit(str(element[attribute]))
            if not (url.scheme or url.netloc):
                yield unquote(url.path)


def _find_paths_in_code(
    source: str, package: Path, directory: Path, modules: set[Path]
) -> Iterator[str]:
    """Yield the string literals of `source` and of its local imports, which join `modules`."""
    for node in ast.walk(parse_source(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        for module in _list_module_files(node, package):
            if module not in modules and _is_local_file(module, directory):
                modules.add(module)
                module_source = (directory / module).read_text("utf-8-sig", errors="replace")
                yield from _find_paths_in_code(module_source, module.parent, directory, modules)


def _list_module_files(node: ast.AST, package: Path) -> Iterator[Path]:
    """Yield every file that an import statement in `package` could load."""
    if isinstance(node, ast.Import):
        targets = [Path(*alias.name.split(".")) for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        base = Path(*(node.module or "").split("."))
        if node.level:
            base = Path(os.path.normpath(package / Path(*[".."] * (node.level - 1)) / base))
        targets = [base / alias.name for alias in node.names]
    else:
        return
    for target in targets:
        for module in (target, *target.parents[:-1]):
            yield Path(f"{module}.py")
            yield module / "__init__.py"
