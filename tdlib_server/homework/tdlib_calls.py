"""Warn a student whose function calls tdlib, which the sandbox will refuse when it is marked."""

import dis
import inspect
from collections.abc import Collection, Iterator
from functools import partial
from types import CodeType, ModuleType

import tdlib as td
from tdlib.exercises import Status, Verdict
from tdlib.exercises.checking import Mistake

_ALWAYS_ALLOWED = ("Episode", "jit_compile")
_MISTAKE = Mistake("tdlib did the work", "Call only those functions that the question offers.")


def make_forbidden_call_verdict(name: str) -> Verdict:
    """Return the verdict for an answer that calls `td.<name>` without permission."""
    message = f"Homework must be your own code, but this calls `td.{name}`."
    return Verdict(Status.FAILED, message, mistake=_MISTAKE)


def find_forbidden_call(answer: object, allowed_calls: Collection[str]) -> str:
    """Name a function of tdlib that `answer` or its helpers refer to, or return "".

    This reads the code without running it. It is feedback, and the mark does not depend on it.
    """
    forbidden_names = set(td.__all__) - {*allowed_calls, *_ALWAYS_ALLOWED}
    names_by_id = {id(getattr(td, name)): name for name in td.__all__}
    pending = [answer]
    visited = {}  # It retains the values, so that no id is reused.
    while pending:
        value = pending.pop()
        if id(value) in visited:
            continue
        visited[id(value)] = value
        if id(value) in names_by_id:
            if names_by_id[id(value)] in forbidden_names:
                return names_by_id[id(value)]
        elif isinstance(value, partial):
            pending.append(value.func)
        elif callable(value) and hasattr(value, "__wrapped__"):
            pending.append(value.__wrapped__)
        elif inspect.isfunction(value):
            variables = value.__globals__ | dict(inspect.getclosurevars(value).nonlocals)
            pending += _find_references(value.__code__, variables)
    return ""


def _find_references(code: CodeType, variables: dict[str, object]) -> Iterator[object]:
    """Yield the non-local values that `code` loads, and the attributes of tdlib that it reads."""
    local_modules: dict[str, object] = {}
    current: object = None
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if isinstance(name, CodeType):
            yield from _find_references(name, variables | local_modules)
        elif operation == "IMPORT_NAME":
            current = td if name == "tdlib" else None
        elif operation == "IMPORT_FROM" and current is td:
            yield vars(td).get(name)
        elif operation in ("LOAD_ATTR", "LOAD_METHOD") and current is td:
            current = vars(td).get(name)
            yield current
        elif operation.startswith("STORE_") and isinstance(current, ModuleType):
            local_modules[name] = current
        elif operation in ("LOAD_GLOBAL", "LOAD_DEREF"):
            current = (variables | local_modules).get(name)
            yield current
        else:
            current = local_modules.get(name) if operation.startswith("LOAD_FAST") else None
