"""What a cell's code asks, defines and needs, found without running it."""

import ast
import re
from contextlib import suppress
from functools import lru_cache
from symtable import symtable
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

CHECK = re.compile(r"""^check\(\s*["'](\w+)["'](?:,\s*([^\W\d]\w*)\s*[,)])?""", re.MULTILINE)
# A `...` that waits for an answer, unlike NumPy's x[..., 0] or one in a comment.
GAP = re.compile(r"^(?!.*[\w\])]\[[^\]\n]*\.\.\.)[^#\n]*\.\.\.", re.MULTILINE)


class Statement(NamedTuple):
    text: str
    binds: set[str]
    reads: set[str]
    is_import: bool


def parse_source(source: str) -> ast.Module:
    """Parse a cell's source, magics included. Invalid source gives an empty module."""
    try:
        module = ast.parse(TransformerManager().transform_cell(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module(body=[], type_ignores=[])
    module.body = [inner for node in module.body for inner in _unwrap_magic(node)]
    return module


def _unwrap_magic(node: ast.stmt) -> list[ast.stmt]:
    """Replace a magic that runs Python, such as `%%time`, by the statements that it runs."""
    match node:
        case ast.Expr(
            ast.Call(
                ast.Attribute(attr="run_line_magic" | "run_cell_magic"),
                [ast.Constant("time" | "timeit" | "capture"), *_, ast.Constant(str(code))],
            )
        ):
            return parse_source(code).body or [node]
    return [node]


def statements(*cells: NotebookNode) -> list[Statement]:
    """The top-level statements of the code cells. A cell that does not parse has none."""
    sources = [cell.source for cell in cells if cell.cell_type == "code"]
    return [statement for source in sources for statement in _analyze_source(source)]


@lru_cache(maxsize=1024)
def _analyze_source(source: str) -> list[Statement]:
    found = []
    with suppress(SyntaxError, RecursionError):  # symtable rejects some code that parses.
        for node in parse_source(source).body:
            text = ast.unparse(node)
            scopes = [symtable(text, "cell", "exec")]
            for scope in scopes:
                scopes += scope.get_children()
            names = [n for scope in scopes for n in scope.get_symbols() if n.is_global()]
            binds = {n.get_name() for n in names if n.is_assigned() or n.is_imported()}
            reads = {n.get_name() for n in names if n.is_referenced()}
            if not isinstance(node, ast.Assign):  # as in `for x in ...`
                reads -= binds
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            found.append(Statement(text, binds, reads, is_import))
    return found


def find_bound_names(*cells: NotebookNode) -> set[str]:
    """Find the global names that the cells assign, define or import."""
    return {name for statement in statements(*cells) for name in statement.binds}


def find_imported_names(*cells: NotebookNode) -> set[str]:
    """Find the names that the cells' top-level imports bind."""
    imports = [statement for statement in statements(*cells) if statement.is_import]
    return {name for statement in imports for name in statement.binds}


def find_read_names(*cells: NotebookNode) -> set[str]:
    """Find the global names that the cells read."""
    return {name for statement in statements(*cells) for name in statement.reads}


def find_check_calls(source: str) -> set[str]:
    """Find the normalized text of each call of `check` in a cell's source, at any depth."""
    calls = [node for node in ast.walk(parse_source(source)) if isinstance(node, ast.Call)]
    return {ast.unparse(call) for call in calls if ast.unparse(call.func) == "check"}


def exercise_name(source: str) -> str:
    return check[1] if (check := CHECK.search(source)) else ""


def emptied(source: str) -> str:
    """An exercise with nothing but its check, and the checked function's signature."""
    name, variable = check.groups("answer") if (check := CHECK.search(source)) else ("", "answer")
    head = re.search(rf"^def {variable}\(.*?\)[^:()]*:", source, re.MULTILINE | re.DOTALL)
    blank = f"{head[0]}\n    ...\n" if head else f"{variable} = ..."
    return f'{blank}\n\ncheck("{name}", {variable})' if name else blank
