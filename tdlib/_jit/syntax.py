"""Convert between a function's code and its syntax tree."""

import ast
import copy
import dis
import inspect
import textwrap
import weakref
from types import CodeType, FunctionType

from tdlib._jit.dependencies import iterate_code_objects

GENERATED_TREES: weakref.WeakKeyDictionary[FunctionType, ast.FunctionDef] = (
    weakref.WeakKeyDictionary()
)
"""The syntax trees of functions that were generated, and so have no source file."""

_SIGNIFICANT_OPCODES = ("LOAD_", "STORE_", "BINARY_", "COMPARE_", "UNARY_", "CONTAINS_", "IS_")


def parse_function(function: FunctionType) -> ast.FunctionDef | None:
    """Return a new syntax tree, or None for a lambda and for a missing or edited source file."""
    if function in GENERATED_TREES:
        return copy.deepcopy(GENERATED_TREES[function])
    code = function.__code__
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    except (OSError, SyntaxError):
        return None
    if not isinstance(tree, ast.FunctionDef):
        return None
    tree.decorator_list = []
    ast.increment_lineno(tree, code.co_firstlineno - 1)
    is_current = _list_operands(compile_tree(tree, code.co_filename)) == _list_operands(code)
    return tree if is_current else None


def compile_tree(tree: ast.FunctionDef, filename: str) -> CodeType:
    """Return the code of a function definition. Its free variables become globals."""
    module = compile(ast.fix_missing_locations(ast.Module([tree], [])), filename, "exec")
    code_objects = (constant for constant in module.co_consts if isinstance(constant, CodeType))
    return next(code for code in code_objects if code.co_name == tree.name)


def _list_operands(code: CodeType) -> list[str]:
    """Return the names, constants and operators in order, however the function was nested."""
    return [
        repr(instruction.argval)
        for inner_code in iterate_code_objects(code)
        for instruction in dis.get_instructions(inner_code)
        if instruction.opname.startswith(_SIGNIFICANT_OPCODES)
        and not isinstance(instruction.argval, CodeType)
    ]
