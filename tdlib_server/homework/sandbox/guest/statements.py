"""Split a cell into top-level statements, and find what each one changes."""

import ast
import linecache
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

from .errors import ANY_NAME, CELL_FILENAME_PREFIX

_CHECK_FUNCTIONS = ("judge", "acknowledge")
_MAGICS_THAT_DEFINE_NAMES = ("run", "store", "pylab")


@dataclass(frozen=True)
class Statement:
    """A top-level statement of the cell at `cell_index`."""

    node: ast.stmt
    cell_index: int
    filename: str


def split_cell(source: str, cell_index: int) -> Iterator[Statement]:
    """Yield the statements, with one for each name of an import, since each may fail alone."""
    filename = f"{CELL_FILENAME_PREFIX}{cell_index}>"
    linecache.cache[filename] = len(source), None, f"{source}\n".splitlines(True), filename
    for node in ast.parse(source, filename).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single_import = copy(node)
                single_import.names = [alias]
                yield Statement(single_import, cell_index, filename)
        else:
            yield Statement(node, cell_index, filename)


def find_checked_name(node: ast.stmt) -> str:
    """Return NAME if the statement is a homework's `judge("NAME", NAME, ...)`, or else ""."""
    match node:
        case ast.Expr(ast.Call(ast.Name(function), [ast.Constant(name), ast.Name(variable), *_])):
            if function in _CHECK_FUNCTIONS and name == variable:
                return variable
    return ""


def find_changed_names(node: ast.AST) -> set[str]:
    """Find the global variables that `node` binds or may mutate. ANY_NAME if they are unknown."""
    names: set[str] = set()
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.alias():
            return {node.asname or node.name.partition(".")[0]}
        case ast.Name(name, ast.Store()):
            return {name}
        case ast.comprehension() | ast.Lambda():
            return set()
        case ast.Call(ast.Attribute(attr="run_line_magic"), [ast.Constant(magic), *_]):
            return {ANY_NAME} if magic in _MAGICS_THAT_DEFINE_NAMES else set()
        case ast.Subscript(target, ctx=ast.Store()) | ast.Attribute(target, ctx=ast.Store()):
            names = _find_root_name(target)
        case ast.Expr(ast.Call(ast.Attribute(target))):  # such as weights.append(...)
            names = _find_root_name(target)
    return names.union(*map(find_changed_names, ast.iter_child_nodes(node)))


def has_placeholder(source: str, line_number: int) -> bool:
    """Check whether the function defined at `line_number` still has a `...` in place of code."""
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef) and function.lineno == line_number:
            return any(map(_is_unfinished, ast.walk(function)))
    return False


def _is_unfinished(node: ast.AST) -> bool:
    match node:
        case ast.Assign(value=ast.Constant(value)) | ast.AugAssign(value=ast.Constant(value)):
            return value is ...
        case ast.FunctionDef(body=body) | ast.For(body=body) | ast.While(body=body):
            constants = [
                statement.value.value
                for statement in body
                if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            ]
            return ... in constants and len(constants) == len(body)
    return False


def _find_root_name(node: ast.expr) -> set[str]:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
