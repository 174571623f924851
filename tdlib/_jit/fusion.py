"""Compile an arithmetic expression on arrays to one loop, with no temporary arrays."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import TypingError, types
from numba.core import cgutils
from numba.extending import intrinsic

from tdlib._jit.simd import LANES, allocate_lanes

Operator = Callable[[Any, Any], Any]

_CHECKED_INSTRUCTIONS = {
    **dict.fromkeys([operator.add, operator.iadd], "sadd_with_overflow"),
    **dict.fromkeys([operator.sub, operator.isub], "ssub_with_overflow"),
    **dict.fromkeys([operator.mul, operator.imul], "smul_with_overflow"),
}


class Operation(NamedTuple):
    operator: Operator
    left: "Expression"
    right: "Expression"


Expression = int | Operation
"""An integer is the index of an operand."""


class _Value(NamedTuple):
    numba_type: Any
    llvm_value: Any


def is_table(numba_type: Any) -> bool:
    """Return whether this is the type of a contiguous array of floats or of lanes."""
    is_array = isinstance(numba_type, types.Array) and numba_type.ndim > 0
    return is_array and numba_type.layout == "C" and numba_type.dtype in (types.float64, LANES)


def _resolve_call(typing_context: Any, function: Any, argument_types: Sequence[Any]) -> Any:
    function_type = typing_context.resolve_value_type(function)
    return function_type, function_type.get_call_type(typing_context, tuple(argument_types), {})


def _infer_type(typing_context: Any, expression: Expression, operand_types: Sequence[Any]) -> Any:
    if isinstance(expression, int):
        return operand_types[expression]
    left, right = (_infer_type(typing_context, side, operand_types) for side in expression[1:])
    if left == right == types.boolean and expression.operator is not operator.mul:
        raise TypingError("True + True is 2 for Python's bool and True for NumPy's")
    return _resolve_call(typing_context, expression.operator, (left, right))[1].return_type


class _Emitter:
    """Emits LLVM instructions. Each method returns a new reference."""

    def __init__(self, context: Any, builder: Any, has_guards: bool) -> None:
        self.has_guards = has_guards
        self.context = context
        self.builder = builder

    def cast(self, value: _Value, numba_type: Any) -> Any:
        return self.context.cast(self.builder, value.llvm_value, value.numba_type, numba_type)

    def retain(self, value: _Value) -> _Value:
        if self.context.enable_nrt:
            self.context.nrt.incref(self.builder, *value)
        return value

    def release(self, value: _Value) -> None:
        if self.context.enable_nrt:
            self.context.nrt.decref(self.builder, *value)

    def emit_error(self, condition: Any, message: str) -> None:
        with self.builder.if_then(condition, likely=False):
            self.context.call_conv.return_user_exc(self.builder, ValueError, (message,))

    def emit_call(self, function: Any, *arguments: _Value, ieee_division: bool = False) -> _Value:
        argument_types = [argument.numba_type for argument in arguments]
        function_type, signature = _resolve_call(
            self.context.typing_context, function, argument_types
        )
        result_type = signature.return_type
        if ieee_division and function in (operator.truediv, operator.itruediv):
            values = [self.cast(argument, result_type) for argument in arguments]
            return _Value(result_type, self.builder.fdiv(*values))
        values = list(map(self.cast, arguments, signature.args))
        if self.has_guards and result_type == types.int64 and function in _CHECKED_INSTRUCTIONS:
            result = getattr(self.builder, _CHECKED_INSTRUCTIONS[function])(*values)
            self.emit_error(self.builder.extract_value(result, 1), "an integer overflowed 64 bits")
            return _Value(result_type, self.builder.extract_value(result, 0))
        implementation = self.context.get_function(function_type, signature)
        return _Value(result_type, implementation(self.builder, values))

    def emit_expression(
        self, expression: Expression, operands: Sequence[_Value], ieee_division: bool = False
    ) -> _Value:
        if isinstance(expression, int):
            return self.retain(operands[expression])
        sides = [self.emit_expression(side, operands, ieee_division) for side in expression[1:]]
        result = self.emit_call(expression.operator, *sides, ieee_division=ieee_division)
        for side in sides:
            self.release(side)
        return result

    def emit_unfused(
        self, expression: Expression, operands: list[_Value], in_place: bool
    ) -> _Value:
        """Use Numba's operators. As NumPy does, buffer an array that may overlap the target."""
        is_lone_array = len(operands) == 2 and isinstance(operands[1].numba_type, types.Array)
        if not (in_place and self.has_guards and is_lone_array):
            return self.emit_expression(expression, operands)
        buffer = self.emit_call(np.copy, operands[1])
        result = self.emit_expression(expression, [operands[0], buffer])
        self.release(buffer)
        return result

    def unpack_array(self, array: _Value) -> Any:
        return self.context.make_array(array.numba_type)(
            self.context, self.builder, array.llvm_value
        )

    def emit_allocation(self, template: _Value, element_type: Any) -> _Value:
        array = self.unpack_array(template)
        if element_type == LANES:
            return self.emit_call(allocate_lanes, _Value(types.intp, array.nitems))
        shape_type = types.UniTuple(types.intp, template.numba_type.ndim)
        dtype = _Value(types.NumberClass(element_type), self.context.get_dummy_value())
        return self.emit_call(np.empty, _Value(shape_type, array.shape), dtype)

    def emit_guards(self, output: _Value, table: _Value, in_place: bool) -> None:
        """Raise where NumPy would broadcast, or would buffer an operand that overlaps `output`."""
        builder = self.builder
        arrays = [self.unpack_array(output), self.unpack_array(table)]
        is_invalid = cgutils.false_bit
        for lengths in zip(*(cgutils.unpack_tuple(builder, a.shape) for a in arrays), strict=True):
            is_invalid = builder.or_(is_invalid, builder.icmp_signed("!=", *lengths))
        if in_place:
            offset = builder.sub(*(builder.ptrtoint(a.data, cgutils.intp_t) for a in arrays))
            byte_count = builder.mul(arrays[0].nitems, arrays[0].itemsize)
            is_after = builder.icmp_signed(">", offset, offset.type(0))
            is_within = builder.icmp_signed("<", offset, byte_count)
            is_invalid = builder.or_(is_invalid, builder.and_(is_after, is_within))
        self.emit_error(is_invalid, "the arrays need broadcasting, or overlap in memory")

    def emit_loop(self, expression: Expression, operands: list[_Value], output: _Value) -> None:
        context = self.context
        builder = self.builder
        output_array = self.unpack_array(output)
        arrays = [self.unpack_array(o) if is_table(o.numba_type) else None for o in operands]
        with cgutils.for_range(builder, output_array.nitems) as loop:
            elements = list(operands)
            for index, array in enumerate(arrays):
                if array is not None:
                    dtype = operands[index].numba_type.dtype
                    pointer = builder.gep(array.data, [loop.index])
                    elements[index] = _Value(dtype, context.unpack_value(builder, dtype, pointer))
            element = self.emit_expression(expression, elements, ieee_division=True)
            dtype = output.numba_type.dtype
            pointer = builder.gep(output_array.data, [loop.index])
            context.pack_value(builder, dtype, self.cast(element, dtype), pointer)


@functools.cache
def make_fused(
    expression: Expression, in_place: bool, has_guards: bool, reusable_index: int | None = None
) -> Any:
    """Return a Numba intrinsic that evaluates `expression` on its arguments.

    Tables of one shape and scalars are fused into one loop. Other operands use Numba's operators.

    Parameters
    ----------
    expression : Expression
    in_place : bool
        Whether it is an augmented assignment to operand 0.
    has_guards : bool
        Whether to validate the tables' shapes, which users' code needs.
    reusable_index : int, optional
        An operand that is not read again, whose memory can hold the result.
    """

    def fused(typing_context: Any, *operand_types: Any) -> Any:
        table_types = list(filter(is_table, operand_types))
        element_types = [t.dtype if is_table(t) else t for t in operand_types]
        is_fusable = (
            len({table_type.ndim for table_type in table_types}) == 1
            and all(
                t == LANES or isinstance(t, types.Number | types.Boolean) for t in element_types
            )
            and (not in_place or is_table(operand_types[0]))
        )
        if not is_fusable:
            result_type = _infer_type(typing_context, expression, operand_types)
        else:
            element_type = _infer_type(typing_context, expression, element_types)
            result_type = types.Array(element_type, table_types[0].ndim, "C")
            if element_type not in (types.float64, LANES):
                raise TypingError(f"a table cannot hold {element_type}")
            if element_type == LANES and result_type.ndim > 1:
                raise TypingError("an array of lanes must be 1-dimensional")
            if in_place and result_type != operand_types[0]:
                raise TypingError(f"cannot store {element_type} in {operand_types[0]}")
        output_index = 0 if in_place else reusable_index
        if output_index is not None and result_type != operand_types[output_index]:
            output_index = None

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            emitter = _Emitter(context, builder, has_guards)
            operands = list(map(_Value, operand_types, cgutils.unpack_tuple(builder, arguments[0])))
            if not is_fusable:
                return emitter.emit_unfused(expression, operands, in_place).llvm_value
            tables = [operand for operand in operands if is_table(operand.numba_type)]
            if output_index is None:
                output = emitter.emit_allocation(tables[0], element_type)
            else:
                output = operands[output_index]
            if has_guards:
                for table in tables:
                    emitter.emit_guards(output, table, in_place=output_index is not None)
            emitter.emit_loop(expression, operands, output)
            return (output if output_index is None else emitter.retain(output)).llvm_value

        return result_type(types.StarArgTuple(operand_types)), emit

    return intrinsic(fused)
