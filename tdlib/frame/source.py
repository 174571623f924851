"""Show the code that really runs, in a form that can be pasted into a cell."""

import ast
import inspect
import textwrap
from typing import Any

from IPython.display import publish_display_data

from tdlib.declarations import declare

# JupyterLab would break long lines in mid-word. A box that will not shrink scrolls instead.
_SCROLLING = (
    '<div style="display: flex; overflow-x: auto"><div style="flex-shrink: 0">\n\n'
    "{}\n\n</div></div>"
)


def listing(*functions: Any) -> str:
    """The functions without their type annotations, then any that they call and their numbers."""
    waiting = [inspect.unwrap(function) for function in functions]
    preamble = {}
    for function in waiting:  # It grows as helpers are found.
        if inspect.isfunction(function):
            nodes = ast.walk(ast.parse(_without_annotations(function)))
            for name in (node.id for node in nodes if isinstance(node, ast.Name)):
                value = function.__globals__.get(name)
                if value is declare:
                    preamble[name] = "from tdlib import declare\n"
                elif inspect.isfunction(value) and value not in waiting:
                    waiting.append(value)
                elif type(value) in (int, float):
                    preamble[name] = f"{name} = {value}\n"
    parts = ["".join(preamble.values()), *map(_without_annotations, waiting)]
    return "\n\n".join(filter(None, parts))


def _without_annotations(function: Any) -> str:
    source = textwrap.dedent(inspect.getsource(function))
    definition = ast.parse(source).body[0]
    if not isinstance(definition, ast.FunctionDef):
        return source
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    start = f"def {definition.name}("
    header = textwrap.wrap(
        f"{start}{ast.unparse(definition.args).replace(chr(39), chr(34))}):",
        width=88,
        subsequent_indent=" " * len(start),
    )
    lines = source.splitlines()
    body = next(k for k in range(definition.body[0].lineno - 1, 0, -1) if "#" not in lines[k - 1])
    return "\n".join([*lines[: definition.lineno - 1], *header, *lines[body:]]) + "\n"


def show_source(*functions: Any) -> None:
    """Display the source of functions or classes."""
    source = listing(*functions)
    # JupyterLab colours Markdown code to suit its theme, even in an untrusted notebook.
    markdown = _SCROLLING.format(f"````python\n{source}````")
    publish_display_data({"text/markdown": markdown, "text/plain": source})
