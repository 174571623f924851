"""Implementations that compiled code uses in place of functions, methods and operators.

Some accept lanes. Others raise where Numba would silently differ from Python.
"""

import functools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from tdlib._jit import primitives, simd
from tdlib._jit.fusion import is_table, make_fused

Function = Callable[..., Any]

OPTIONS = {"forceinline": True, "boundscheck": False}
NO_REFERENCE_COUNTING: dict[str, bool] = {}
"""For code that allocates no array: Numba's private option `_nrt`, if this version has it."""
with suppress(AttributeError):
    if hasattr(numba.core.registry.cpu_target.options, "_nrt"):
        NO_REFERENCE_COUNTING = {"_nrt": False}
_register_without_counting = register_jitable(**OPTIONS, **NO_REFERENCE_COUNTING)
_copy_table = make_fused(0, in_place=False, has_guards=False)


def define_overload(select_implementation: Function) -> Function:
    """Return a function for compiled code, whose body is selected by its argument types."""
    function: Function = functools.wraps(select_implementation)(lambda *_, **__: None)
    overload(function, strict=False, jit_options=OPTIONS)(select_implementation)
    return function


@functools.cache
def make_replacer(replacer: primitives.ArgumentReplacer) -> Any:
    """Return the Numba intrinsic that does what `replacer` does."""
    pairs = [(source, index) for source, index in enumerate(replacer.indices) if index is not None]

    def replace(typing_context: Any, tuple_type: Any, values_type: Any) -> Any:
        is_array = isinstance(values_type, types.Array)
        entry_types = list(tuple_type)
        for source, index in pairs:
            entry_types[index] = values_type.dtype if is_array else values_type[source]
        result_type = types.Tuple(entry_types)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            entries = cgutils.unpack_tuple(builder, arguments[0], len(entry_types))
            for source, index in pairs:
                if is_array:
                    data = context.make_array(values_type)(context, builder, arguments[1]).data
                    pointer = builder.gep(data, [cgutils.intp_t(source)])
                    entries[index] = context.unpack_value(builder, values_type.dtype, pointer)
                else:
                    entries[index] = builder.extract_value(arguments[1], source)
            result = context.make_tuple(builder, result_type, entries)
            context.nrt.incref(builder, result_type, result)
            return result

        is_supported = not is_array or values_type.layout == "C"
        return (result_type(tuple_type, values_type), emit) if is_supported else None

    return intrinsic(replace)


@_register_without_counting
def _copy_into(destination: Any, source: Any) -> None:
    destination_entries = destination.flat
    source_entries = source.flat
    for index in range(destination.size):
        destination_entries[index] = source_entries[index]


@_register_without_counting
def _get_max_norm(table: Any) -> float:
    norm = 0.0
    for entry in table.flat:
        norm = max(norm, abs(entry) if entry == entry else np.inf)
    return norm


@_register_without_counting
def _dot_vectors(left: Any, right: Any) -> Any:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@define_overload
def dot_unchecked(left: Any, right: Any) -> Any:
    if not (isinstance(left, types.Array) and isinstance(right, types.Array) and right.ndim == 1):
        return lambda left, right: left @ right
    if left.ndim == 1:
        return lambda left, right: _dot_vectors(left, right)
    allocate = simd.allocate_lanes if right.dtype == simd.LANES else np.empty

    def dot_rows(left: Any, right: Any) -> Any:
        result = allocate(len(left))
        for row in range(len(left)):
            result[row] = _dot_vectors(left[row], right)
        return result

    return dot_rows


@define_overload
def dot(left: Any, right: Any) -> Any:
    def dot_checked(left: Any, right: Any) -> Any:
        assert left.shape[-1] == len(right), "the lengths of a dot product's operands differ"
        return dot_unchecked(left, right)

    return dot_checked


@define_overload
def power(base: Any, exponent: Any) -> Any:
    def power_of_integers(base: Any, exponent: Any) -> Any:
        assert exponent >= 0, "an integer to a negative power is not an integer"
        assert abs(math.pow(base, exponent)) < 2.0**62, "an integer overflowed 64 bits"
        return base**exponent

    def power_of_floats(base: Any, exponent: Any) -> Any:
        assert not base < 0 or exponent % 1 == 0, "the power is a complex number"
        assert base != 0 or exponent >= 0, "0 has no negative power"
        return math.pow(float(base), float(exponent))

    if isinstance(base, types.Integer) and isinstance(exponent, types.Integer):
        return power_of_integers
    if isinstance(base, types.Number) and isinstance(exponent, types.Number):
        return power_of_floats
    return lambda base, exponent: base**exponent


@define_overload
def shift_left(value: Any, count: Any) -> Any:
    def shift_checked(value: Any, count: Any) -> Any:
        assert count >= 0 and abs(value) * 2.0**count < 2.0**63, "an integer overflowed 64 bits"
        return value << count

    return shift_checked


@define_overload
def invert(value: Any) -> Any:
    """Refuse a single bool: ~True is -2 for Python's bool and False for NumPy's."""
    return None if isinstance(value, types.Boolean) else lambda value: ~value


def _add_domain_check(function: Function) -> Function:
    def check_domain(value: Any) -> Any:
        result = function(value)
        assert math.isfinite(result) or not math.isfinite(value), "math domain or range error"
        return result

    check_domain.__qualname__ += function.__name__  # Numba identifies a function by its name.
    return register_jitable(**OPTIONS)(check_domain)  # type: ignore[no-any-return]


@define_overload
def copy(value: Any) -> Any:
    return (lambda value: _copy_table(value)) if is_table(value) else (lambda value: value.copy())


@define_overload
def copy_if_array(value: Any) -> Any:
    is_array = isinstance(value, types.Array)
    return (lambda value: copy(value)) if is_array else (lambda value: value)


@define_overload
def convert_to_floats(array: Any) -> Any:
    if is_table(array):
        return lambda array: _copy_table(array)
    return lambda array: array.astype(np.float64)


@define_overload
def convert_to_list(array: Any) -> Any:
    return (lambda array: list(array)) if getattr(array, "ndim", 0) == 1 else None


def _is_float(dtype: Any) -> bool:
    """Return whether this `dtype` argument is omitted, `float` or `np.float64`."""
    keys = (getattr(dtype, "typing_key", None), getattr(dtype, "instance_type", None))
    is_omitted = dtype is None or isinstance(dtype, types.NoneType | types.Omitted)
    return is_omitted or float in keys or types.float64 in keys


@define_overload
def _make_array(value: Any, dtype: Any = None) -> Any:
    if is_table(value) and _is_float(dtype):
        return lambda value, dtype=None: _copy_table(value)
    if isinstance(value, types.Array):
        return lambda value, dtype=None: np.asarray(value, dtype).copy()
    return lambda value, dtype=None: np.array(value, dtype)


@define_overload
def _reverse(items: Any) -> Any:
    def reverse_range(items: Any) -> Any:
        last = items.start + (len(items) - 1) * items.step
        return range(last, items.start - items.step, -items.step)

    return reverse_range if isinstance(items, types.RangeType) else (lambda items: items[::-1])


@define_overload
def _make_zero_lanes(shape: Any, dtype: Any = None) -> Any:
    def make_from_length(shape: Any, dtype: Any = None) -> Any:
        assert 0 <= shape < 2**40, "an array's length is out of range"
        result = simd.allocate_lanes(shape)
        for index in range(shape):
            result[index] = 0.0
        return result

    if not _is_float(dtype):
        return lambda shape, dtype=None: np.zeros(shape, dtype)
    if isinstance(shape, types.Integer):
        return make_from_length
    return (lambda shape, dtype=None: _make_zero_lanes(shape[0])) if len(shape) == 1 else None


@define_overload
def _make_zero_lanes_like(array: Any, dtype: Any = None) -> Any:
    if array.dtype in (simd.LANES, types.float64) and _is_float(dtype):
        return lambda array, dtype=None: _make_zero_lanes(array.shape)
    return lambda array, dtype=None: np.zeros_like(array, dtype)


@define_overload
def _view_as_array(value: Any, dtype: Any = None) -> Any:
    if is_table(value) and _is_float(dtype):
        return lambda value, dtype=None: value
    return lambda value, dtype=None: np.asarray(value, dtype)


@define_overload
def _clip(value: Any, low: Any, high: Any) -> Any:
    if isinstance(value, types.Number):
        return lambda value, low, high: np.minimum(np.maximum(value, low), high)
    return lambda value, low, high: np.clip(value, low, high)


_PARTIAL_FUNCTIONS = (
    *(math.acos, math.asin, math.cosh, math.exp, math.expm1, math.sinh),
    *(math.log, math.log1p, math.log2, math.log10, math.sqrt),
)

SCALAR_OVERLOADS: dict[Any, Any] = {
    np.dot: dot,
    np.copy: copy,
    np.array: _make_array,
    np.asarray: _view_as_array,
    np.clip: _clip,
    pow: power,
    reversed: _reverse,
    primitives.as_lanes: register_jitable(**OPTIONS)(lambda array: array),
    primitives.copy_into: _copy_into,
    primitives.get_max_norm: _get_max_norm,
    **{function: _add_domain_check(function) for function in _PARTIAL_FUNCTIONS},
}
SIMD_OVERLOADS: dict[Any, Any] = SCALAR_OVERLOADS | {
    primitives.as_lanes: simd.view_as_lanes,
    np.zeros: _make_zero_lanes,
    np.empty: _make_zero_lanes,
    np.zeros_like: _make_zero_lanes_like,
    np.empty_like: _make_zero_lanes_like,
}
