"""The text of a learner's function and of the helpers that they wrote for it."""

import ast
import inspect
import re
from contextlib import suppress
from copy import deepcopy
from dis import get_instructions
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tdlib._jit.dependencies import iterate_code_objects
from tdlib.exercises.checking.running import LIBRARIES
from tdlib.exercises.checking.variants import Function
from tdlib.exercises.checking.verdict import Rows

_compiled = lru_cache(8)(compile)  # An edit leaves the other functions as they were.


def _require_sequence(value: Any) -> Any:
    """Return `value`, or raise TypeError for a single number.

    An edit such as `np.max(x)` is meant for a sequence. On a number it changes only the type,
    which can give the expected results without correcting the fault.
    """
    len(value)
    return value


def _simplify_index(index: ast.expr) -> ast.expr:
    return ast.Slice() if ast.unparse(index) == "slice(None)" else index


class _DisplayTransformer(ast.NodeTransformer):
    """Write the search's own constructs as a learner would, without changing what they do."""

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.slice, ast.Tuple):
            node.slice.elts = [_simplify_index(index) for index in node.slice.elts]
        node.slice = _simplify_index(node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        is_guard = isinstance(node.func, ast.Name) and node.func.id == _require_sequence.__name__
        return node.args[0] if is_guard else node


class Place(NamedTuple):
    """A line, numbered as in its cell or file. `helper` is empty in the function checked."""

    helper: str
    number: int
    text: str

    def row(self) -> tuple[str, str]:
        return f"line {self.number}" + (self.helper and f" of {self.helper}"), self.text


Lines = list[tuple[str, Place]]
"""Lines of code, each with the learner's line that it came from."""


def parsed(lines: Lines) -> ast.Module:
    """Without docstrings."""
    tree = ast.parse("\n".join(text for text, _ in lines))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) and node.body[1:]:
            del node.body[0]
    return tree


def format_code(lines: Lines) -> str:
    """Format edited code for display, without the search's calls of `_require_sequence`."""
    return ast.unparse(_DisplayTransformer().visit(parsed(lines)))


class Source:
    """Has no lines where Python kept no text, or the answer was not made by `def`."""

    def __init__(self, answer: Function, arguments: list[str], keywords: tuple[str, ...]) -> None:
        """TypeError if the answer cannot take these arguments."""
        signature = inspect.signature(answer)
        only = [name for name, p in signature.parameters.items() if p.kind is p.KEYWORD_ONLY]
        self.named = [name for name in arguments if name in (*keywords, *only)]
        self.in_order = [name for name in arguments if name not in self.named]
        bound = signature.bind(*self.in_order, **{name: name for name in self.named}).arguments
        if any(own in arguments and given != own for own, given in bound.items()):
            raise TypeError("the arguments are in another order")
        self.own_names = {given: own for own, given in bound.items() if isinstance(given, str)}
        self.lines: Lines = []
        self.outside: dict[str, Any] = {}
        self.body: list[ast.stmt] = []
        with suppress(OSError, TypeError, ValueError, SyntaxError):
            self._read(inspect.unwrap(answer), "")
            self.body = parsed(self.lines).body

    def by_keyword(self, answer: Function) -> Function:
        """The answer as a function that takes a whole case by keyword, as a solution does."""
        return lambda **case: answer(
            *map(case.get, self.in_order), **{k: case[k] for k in self.named}
        )

    def _read(self, function: Function, helper: str) -> None:
        lines, first = inspect.getsourcelines(function)
        margin = len(lines[0]) - len(lines[0].lstrip())
        if function.__name__ == "<lambda>":
            return
        for number, line in enumerate(lines, first):
            text = re.sub(rf"^\s{{0,{margin}}}", "", line.rstrip())
            self.lines.append((text, Place(helper, number, line.strip())))
        visible = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
        self.outside[function.__name__] = None
        # Only these: a local variable may share its name with anything in the notebook.
        steps = (
            step
            for code in iterate_code_objects(function.__code__)
            for step in get_instructions(code)
        )
        globals_read = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
        for name in [*function.__code__.co_freevars, *globals_read]:
            if name in visible and name not in self.outside:
                value = self.outside[name] = visible[name]
                own = inspect.isfunction(value) and value.__globals__ is function.__globals__
                if (
                    own
                    and value.__name__ == name
                    and not value.__code__.co_filename.startswith(LIBRARIES)
                ):
                    self._read(value, name)

    def build(self, lines: Lines) -> Function:
        """Define the functions afresh, beside copies of the learner's variables."""
        names: dict[str, Any] = {"np": np, _require_sequence.__name__: _require_sequence} | {
            k: x if callable(x) or inspect.ismodule(x) else deepcopy(x)
            for k, x in self.outside.items()
        }
        names["print"] = names["display"] = lambda *args, **kwargs: None
        for text in re.split(r"\n\n(?=def )", "\n".join(text for text, _ in lines)):
            exec(_compiled(text, "<edited>", "exec"), names)
        return self.by_keyword(names[next(iter(self.outside))])

    def returns(self) -> Rows:
        """The function's last three `return` lines, or else its last line."""
        own = [place for _, place in self.lines if not place.helper]
        return tuple(
            p.row() for p in [p for p in own if p.text.startswith("return")][-3:] or own[-1:]
        )

    def gap(self, gave_numbers: bool) -> Rows:
        """The first `...` that stands where code is still needed. A stray one is no gap."""
        gaps: list[ast.stmt] = []
        for node in (node for tree in self.body for node in ast.walk(tree)):
            if isinstance(node, ast.FunctionDef | ast.For | ast.While):
                body = node.body
                rest = "\n".join(text for s in body if (text := ast.unparse(s)) != "...")
                if re.fullmatch(r"(return [\w(), ]+)?", rest):
                    gaps += [s for s in body if ast.unparse(s) == "..."]
            elif isinstance(node, ast.Assign | ast.AugAssign | ast.Return) and not gave_numbers:
                gaps += [node] * bool(
                    re.search(r"(?<![\w\])])\[\.\.\.|(?<!\[)\.\.\.(?!\])", ast.unparse(node))
                )
        return tuple(self.lines[n - 1][1].row() for n in sorted(s.lineno for s in gaps)[:1])
