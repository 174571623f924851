"""A Numba type for a vector of floats, so that one rule runs several configurations at once.

A sweep first compiles a rule with `Lanes` in place of floats, and each + or * becomes a vector
instruction. A rule that does more with them than arithmetic fails type inference, and is then
compiled for scalars.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from tdlib._jit.primitives import LANE_COUNT

_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)


class Lanes(types.Type):
    """Numba's type for LANE_COUNT floats. A scalar converts to it by broadcasting."""

    def __init__(self) -> None:
        super().__init__(name="Lanes")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, _VECTOR)

    def get_data_type(self) -> Any:
        # Packed, since NumPy does not align its rows as vectors would need.
        return ir.LiteralStructType([_VECTOR], packed=True)

    def as_data(self, builder: Any, value: Any) -> Any:
        return builder.insert_value(self.get_data_type()(ir.Undefined), value, 0)

    def from_data(self, builder: Any, value: Any) -> Any:
        return builder.extract_value(value, 0)


@lower_cast(types.Float, Lanes)
@lower_cast(types.Integer, Lanes)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, number: Any) -> Any:
    number = context.cast(builder, number, source, types.float64)
    vector = _VECTOR(ir.Undefined)
    for lane in range(LANE_COUNT):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


def _define_operator(instruction: str, operation: Callable[[Any, Any], Any]) -> None:
    @type_callable(operation)
    def infer_type(context: Any) -> Callable[..., Any]:
        return lambda left, right: LANES(LANES, LANES) if LANES in (left, right) else None

    @lower_builtin(operation, LANES, LANES)
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        if instruction == "fdiv":
            zeros = builder.fcmp_ordered("==", operands[1], _VECTOR(None))
            mask = builder.bitcast(zeros, ir.IntType(LANE_COUNT))
            with builder.if_then(builder.icmp_unsigned("!=", mask, mask.type(0)), likely=False):
                context.call_conv.return_user_exc(builder, ZeroDivisionError)
        return getattr(builder, instruction)(*operands)


for _instruction, _operators in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
    "fdiv": (operator.truediv, operator.itruediv),
}.items():
    for _operator in _operators:
        _define_operator(_instruction, _operator)


def _make_array(
    context: Any, builder: Any, array_type: Any, shape: Any, data: Any, memory: Any
) -> Any:
    array = context.make_array(array_type)(context, builder)
    size = ir.IntType(64)(8 * LANE_COUNT)
    strides = [size]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=memory
    )
    return array._getvalue()


@intrinsic
def view_as_lanes(context: Any, table: Any) -> Any:
    """View an array that the Python caller owns. The view needs no reference counting."""
    result = types.Array(LANES, table.ndim - 1, "C")

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        source = context.make_array(table)(context, builder, operands[0])
        shape = [builder.extract_value(source.shape, axis) for axis in range(result.ndim)]
        return _make_array(context, builder, result, shape, source.data, None)

    return (result(table), emit) if table.layout == "C" else None


@intrinsic
def allocate_lanes(context: Any, length: Any) -> Any:
    """Allocate an uninitialized array, aligned to cache lines as AVX-512 needs for speed."""
    result = types.Array(LANES, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        size = builder.mul(operands[0], operands[0].type(8 * LANE_COUNT))
        memory = context.nrt.meminfo_alloc_aligned(builder, size, 8 * LANE_COUNT)
        data = context.nrt.meminfo_data(builder, memory)
        return _make_array(context, builder, result, operands, data, memory)

    return result(types.int64), emit
