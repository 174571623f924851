"""Serve the host's requests. The submission shares this process, so the host trusts no reply."""

import ast
import inspect
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np

import tdlib
from tdlib.episodes import Episode

from .codec import MAXIMUM_ELEMENTS, decode_value, encode_value
from .errors import ForbiddenCallError, describe_error, find_missing_feature
from .limits import TruncatedOutput, limit_execution
from .statements import (
    Statement,
    find_changed_names,
    find_checked_name,
    has_placeholder,
    split_cell,
)

Message = dict[str, Any]
_IPYTHON_NAMES = ("get_ipython", "In", "Out", "_", "__", "___")


def serve_requests(exchange_text: Callable[[str], str]) -> None:
    """Answer requests forever. `exchange_text` sends a line, and returns the host's next one."""

    def exchange_message(message: Message) -> Message:
        return dict(json.loads(exchange_text(json.dumps(message))))

    warnings.simplefilter("ignore")
    session = Session(exchange_message)
    reply: Message = {}
    while True:
        request = exchange_message(reply)
        reply = getattr(session, request.pop("method"))(**request)


class Session:
    """One notebook's state. Each public method is a request, and returns its reply."""

    def __init__(self, exchange_message: Callable[[Message], Message]) -> None:
        self._exchange_message = exchange_message
        sys.modules["__main__"] = ModuleType("__main__")
        self._namespace = vars(sys.modules["__main__"])
        self._namespace["display"] = lambda *values, **options: None
        self._sources: list[str] = []
        self._statements: list[Statement] = []
        self._lost_names = dict.fromkeys(_IPYTHON_NAMES, "IPython")
        self._host_names: dict[str, list[str]] = {}
        self._allowed_calls: list[str] = []
        self._function: Any = None

    def load_cells(
        self, sources: list[str], library_names: list[str], host_names: dict[str, list[str]]
    ) -> Message:
        """Parse the cells, and make `tdlib` a module whose functions forward to the host."""
        self._sources = sources
        self._host_names = host_names
        vars(tdlib).update({name: self._make_library_function(name) for name in library_names})
        vars(tdlib).update(Episode=Episode, jit_compile=lambda function: function)
        syntax_errors = []
        for cell_index, source in enumerate(sources):
            try:
                self._statements += split_cell(source, cell_index)
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                syntax_errors.append([cell_index, describe_error(error)])
        statements = [
            {
                "cell_index": statement.cell_index,
                "line_number": statement.node.lineno,
                "checked_name": find_checked_name(statement.node),
                "changed_names": sorted(find_changed_names(statement.node)),
            }
            for statement in self._statements
        ]
        return {"statements": statements, "syntax_errors": syntax_errors}

    def run_statement(self, index: int) -> Message:
        """Run a statement. One that needs what the sandbox lacks is skipped, without an error."""
        statement = self._statements[index]
        try:
            code = compile(ast.Module([statement.node], []), statement.filename, "exec")
            exec(code, self._namespace)
        except MemoryError:
            return self.skip_statement(index, "more memory")
        except BaseException as error:
            if feature := find_missing_feature(error, self._lost_names, self._host_names):
                return self.skip_statement(index, feature)
            return {"error": describe_error(error)}
        return {}

    def skip_statement(self, index: int, missing_feature: str) -> Message:
        """Delete the variables that the statement would have changed, and record why."""
        for name in find_changed_names(self._statements[index].node):
            if not isinstance(self._namespace.get(name), ModuleType):
                self._namespace.pop(name, None)
                self._lost_names[name] = missing_feature
        return {}

    def describe_answer(self, name: str) -> Message:
        """Return a variable's value or, for a function, its parameters."""
        if name not in self._namespace:
            error = NameError(name=name)
            return {"missing_feature": find_missing_feature(error, self._lost_names, {})}
        answer = self._namespace[name]
        if not callable(answer):
            return {"value": encode_value(answer)}
        self._function = answer
        parameters = []
        with suppress(TypeError, ValueError):
            parameters = [
                [parameter.name, parameter.kind.value, parameter.default is not parameter.empty]
                for parameter in _get_signature(answer).parameters.values()
            ]
        return {"parameters": parameters, "has_placeholder": self._has_placeholder(answer)}

    def call_answer(
        self,
        arguments: Any,
        allowed_calls: list[str],
        numpy_errors: Message,
        maximum_lines: int,
    ) -> Message:
        """Call the function last described. The reply holds its mutable arguments afterwards."""
        positional, keywords = decode_value(arguments, is_trusted=True)
        self._allowed_calls = allowed_calls
        output = TruncatedOutput()
        reply: Message = {}
        try:
            with (
                redirect_stdout(output),
                redirect_stderr(output),
                warnings.catch_warnings(action="ignore"),
                np.errstate(**numpy_errors),
                limit_execution(maximum_lines),
            ):
                value = self._function(*positional, **keywords)
                if isinstance(value, Iterator):
                    value = list(islice(value, MAXIMUM_ELEMENTS))
                reply["value"] = encode_value(value)
        except ForbiddenCallError as error:
            reply["forbidden_call"] = str(error)
        except BaseException as error:
            reply["error"] = describe_error(error)
            reply["missing_feature"] = find_missing_feature(
                error, self._lost_names, self._host_names
            )
        self._allowed_calls = []
        reply["output"] = output.getvalue()
        reply["arguments"] = [
            encode_value(argument) if isinstance(argument, np.ndarray | list | dict) else None
            for argument in (*positional, *keywords.values())
        ]
        return reply

    def _has_placeholder(self, function: Any) -> bool:
        if not inspect.isfunction(function):
            return False
        code = function.__code__
        cell_indices = {
            statement.cell_index
            for statement in self._statements
            if statement.filename == code.co_filename
        }
        return any(has_placeholder(self._sources[i], code.co_firstlineno) for i in cell_indices)

    def _make_library_function(self, name: str) -> Callable[..., Any]:
        def call_host(*positional: object, **keywords: object) -> Any:
            if name not in self._allowed_calls:
                raise ForbiddenCallError(name)
            arguments = encode_value((positional, keywords))
            reply = self._exchange_message({"library_call": name, "arguments": arguments})
            if "value" in reply:
                return decode_value(reply["value"], is_trusted=True)
            raise (TypeError if reply["is_type_error"] else ValueError)(reply["message"])

        return call_host


def _get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Leave the annotations unevaluated, since they may name what the sandbox lacks."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.STRING)
    return inspect.signature(function)
