"""Rewrite a function's syntax tree to use fused loops, and the guards of `overloads`."""

import ast
import dis
import operator
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from tdlib._jit import episode_type, overloads
from tdlib._jit.aliasing import find_unaliased_tables, list_names
from tdlib._jit.dependencies import iterate_code_objects
from tdlib._jit.errors import make_compile_error
from tdlib._jit.fusion import Expression, Operation, make_fused
from tdlib._jit.syntax import compile_tree, parse_function

_OPERATORS = {
    ast.Add: (operator.add, operator.iadd),
    ast.Sub: (operator.sub, operator.isub),
    ast.Mult: (operator.mul, operator.imul),
    ast.Div: (operator.truediv, operator.itruediv),
}
_GUARDED_OPERATORS = {ast.Pow: overloads.power, ast.LShift: overloads.shift_left}
# KeyboardInterrupt cannot stop compiled code, so a `while` loop must not run for ever.
_ITERATION_GUARD = "_iteration_count += 1\nassert _iteration_count < 100_000_000, 'endless loop'"
# The input validation of tdlib's public functions, where compiled code calls one.
_RANGE_GUARDS = {
    "alpha": "assert alpha >= 0",
    "lam": "assert 0 <= lam <= 1",
    "gamma": "assert 0 <= gamma <= 1",
    "n": "assert n >= 1",
}


def rewrite_function(
    function: FunctionType, validates_ranges: bool, has_guards: bool, owns_tables: bool
) -> tuple[CodeType, dict[str, Any]]:
    """Return the new code, and the overloads that it calls by name.

    Parameters
    ----------
    function : function
    validates_ranges : bool
        Whether it replaces one of tdlib's validating functions.
    has_guards : bool
        Whether it is a user's function, or is called by one.
    owns_tables : bool
        Whether it is a user's rule that one of tdlib's loops calls.
    """
    code = function.__code__
    tree = parse_function(function)
    if tree is None:
        _require_no_guard(code)
        return code, {}
    rewriter = _Rewriter(code, has_guards, find_unaliased_tables(tree) if owns_tables else set())
    body = rewriter.visit(ast.Module(tree.body, [])).body
    preamble = ["_iteration_count = 0"]
    if validates_ranges:
        preamble += [_RANGE_GUARDS[name] for name in code.co_varnames if name in _RANGE_GUARDS]
    tree.body = _parse_at("\n".join(preamble), tree) + body
    return compile_tree(tree, code.co_filename), rewriter.overloads


def _parse_at(source: str, location: ast.AST) -> list[ast.stmt]:
    module = ast.parse(source)
    for node in ast.walk(module):
        ast.copy_location(node, location)
    return module.body


def _require_no_guard(code: CodeType) -> None:
    """Refuse bytecode with no source if it has a `while` loop or an operator that needs a guard."""
    for inner_code in iterate_code_objects(code):
        instructions = list(dis.get_instructions(inner_code))
        for_loops = {i.offset for i in instructions if i.opname in ("FOR_ITER", "EXTENDED_ARG")}
        for instruction in instructions:
            is_while = "JUMP_BACKWARD" in instruction.opname and instruction.argval not in for_loops
            is_invert = instruction.opname == "UNARY_INVERT"
            if is_while or is_invert or instruction.argrepr in ("**", "**=", "<<", "<<="):
                line_number = instruction.positions and instruction.positions.lineno
                raise make_compile_error(
                    code,
                    line_number or code.co_firstlineno,
                    "`while`, `**`, `<<` and `~` need the current source of a `def` in a file or "
                    "a notebook cell",
                )


class _Rewriter(ast.NodeTransformer):
    def __init__(self, code: CodeType, has_guards: bool, unaliased_tables: set[str]) -> None:
        self.code = code
        self.has_guards = has_guards
        self.unaliased_tables = unaliased_tables
        self.overloads: dict[str, Any] = {}

    def _make_call(self, function: Any, location: ast.AST, *arguments: ast.expr) -> ast.expr:
        name = f"_overload_{len(self.overloads)}"
        self.overloads[name] = function
        call = ast.Call(ast.Name(name, ast.Load()), list(map(self.visit, arguments)), [])
        return ast.copy_location(call, location)

    def _extract_expression(self, node: ast.expr, operands: list[ast.expr]) -> Expression:
        """Return the arithmetic of `node`, and append its operands to `operands`."""
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            left = self._extract_expression(node.left, operands)
            right = self._extract_expression(node.right, operands)
            return Operation(_OPERATORS[type(node.op)][0], left, right)
        operands.append(node)
        return len(operands) - 1

    def _fuse(self, node: ast.expr, dead_names: set[str]) -> ast.expr:
        """Fuse `node` if it is arithmetic. The variables `dead_names` are not read after it."""
        operands: list[ast.expr] = []
        expression = self._extract_expression(node, operands)
        if isinstance(expression, int):
            return node
        reusable_names = dead_names & self.unaliased_tables
        is_reusable = [isinstance(o, ast.Name) and o.id in reusable_names for o in operands]
        reusable_index = is_reusable.index(True) if any(is_reusable) else None
        fused = make_fused(expression, False, self.has_guards, reusable_index)
        return self._make_call(fused, node, *operands)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if isinstance(node.targets[0], ast.Name):
            node.value = self._fuse(node.value, {node.targets[0].id})
        return self.generic_visit(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if isinstance(node.value, ast.Tuple):
            results = node.value.elts
            for index, result in enumerate(results):
                others = results[:index] + results[index + 1 :]
                results[index] = self._fuse(result, self.unaliased_tables - list_names(others))
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if type(node.op) in _OPERATORS:
            return self._fuse(node, dead_names=set())
        if isinstance(node.op, ast.MatMult):
            dot = overloads.dot if self.has_guards else overloads.dot_unchecked
            return self._make_call(dot, node, node.left, node.right)
        if type(node.op) in _GUARDED_OPERATORS:
            return self._make_call(_GUARDED_OPERATORS[type(node.op)], node, node.left, node.right)
        return self.generic_visit(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Invert):
            return self._make_call(overloads.invert, node, node.operand)
        return self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if type(node.op) in _GUARDED_OPERATORS:
            raise make_compile_error(
                self.code, node.lineno, "`**=` and `<<=` are unsupported; write `x = x ** y`"
            )
        may_be_view = isinstance(node.value, ast.Name | ast.Subscript | ast.Attribute | ast.Call)
        if self.has_guards and isinstance(node.target, ast.Subscript) and may_be_view:
            # NumPy buffers a view that overlaps the target, as in V[1:] += V[:-1].
            node.value = self._make_call(overloads.copy_if_array, node, node.value)
        if not (isinstance(node.target, ast.Name) and type(node.op) in _OPERATORS):
            return self.generic_visit(node)
        operands: list[ast.expr] = [ast.Name(node.target.id, ast.Load())]
        value = self._extract_expression(node.value, operands)
        expression = Operation(_OPERATORS[type(node.op)][1], 0, value)
        call = self._make_call(make_fused(expression, True, self.has_guards), node, *operands)
        return ast.copy_location(ast.Assign([node.target], call), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(owner, "copy"), [], []):
                return self._make_call(overloads.copy, node, owner)
            case ast.Call(ast.Attribute(owner, "tolist"), [], []):
                return self._make_call(overloads.convert_to_list, node, owner)
            case ast.Call(ast.Attribute(owner, "astype"), [ast.Name("float")], []):
                return self._make_call(overloads.convert_to_floats, node, owner)
            case ast.Call(ast.Attribute(_, "argsort" | "argpartition")):
                raise make_compile_error(
                    self.code, node.lineno, "Numba and NumPy sort ties differently"
                )
            case ast.Call(ast.Attribute(_, "integers"), [_], []):
                node.args.insert(0, ast.Constant(0))
            case ast.Call(ast.Name("sum" | "max" | "min"), [ast.GeneratorExp(item, loops)]):
                node.args = [ast.ListComp(item, loops)]
            case ast.Call(ast.Name("enumerate"), [_], [ast.keyword("start", start)]):
                node.args.append(start)
                node.keywords = []
            case ast.Call(ast.Name("float"), [value]):  # Numba's float() does not take a bool.
                node.args = [ast.BinOp(ast.Constant(1), ast.Mult(), value)]
        return self.generic_visit(node)

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        match node:
            case ast.keyword("dtype", ast.Name("int" | "bool" as name)):
                self.overloads[f"_{name}"] = np.int64 if name == "int" else np.bool_
                node.value = ast.Name(f"_{name}", ast.Load())
        return self.generic_visit(node)

    def visit_For(self, node: ast.For) -> ast.AST:
        """Iterate over `ep.steps()` without building its list."""
        match node.iter:
            case ast.Call(ast.Attribute(owner, "steps"), [], []):
                node.iter = self._make_call(episode_type.iterate_steps, node.iter, owner)
            case ast.Call(ast.Name("enumerate"), [ast.Call(ast.Attribute(owner, "steps"), [], [])]):
                node.iter.args = [self._make_call(episode_type.iterate_steps, node.iter, owner)]
        return self.generic_visit(node)

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        if self.has_guards:
            node.body[:0] = _parse_at(_ITERATION_GUARD, node)
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        """The rerun in Python raises the real error, whose message Numba might not compile."""
        return _parse_at("raise RuntimeError", node)[0]

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.copy_location(ast.Assert(self.visit(node.test)), node)
