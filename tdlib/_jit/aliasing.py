"""Find the tables that a rule's arithmetic may overwrite, because nothing else refers to them."""

import ast

_REDUCTIONS = ("argmax", "max", "min", "sum")


def find_unaliased_tables(tree: ast.FunctionDef) -> set[str]:
    """Return those of a rule's first two parameters to which it never makes a second reference.

    tdlib's loops give a rule tables that they do not read again. So `traces = decay * traces` can
    reuse the memory of `traces`, which saves an allocation at every step.
    """
    names = {parameter.arg for parameter in tree.args.args[:2]}
    safe_nodes: set[ast.AST] = set()
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(left, _, right):
                safe_nodes |= {left, right}
            case ast.AugAssign(target) | ast.Assign([target], ast.BinOp()):
                safe_nodes.add(target)
            case ast.Subscript(table, ast.Tuple([ast.Name(), ast.Name()])):
                safe_nodes.add(table)  # An element, or a copy, and never a view.
            case ast.Call(ast.Attribute(ast.Subscript(table), method)) if method in _REDUCTIONS:
                safe_nodes.add(table)
            case ast.Return(ast.Tuple(results)):
                safe_nodes |= set(results)
            case ast.FunctionDef() | ast.Lambda() if node is not tree:
                return set()
    unsafe_nodes = (node for node in ast.walk(tree) if node not in safe_nodes)
    return names - {node.id for node in unsafe_nodes if isinstance(node, ast.Name)}


def list_names(nodes: list[ast.expr]) -> set[str]:
    """Return every variable that `nodes` mention."""
    return {name.id for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name)}
