"""Convert values to and from JSON data. Both sides use it, and decoding runs no code."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tdlib.episodes import Episode

MAXIMUM_ELEMENTS = 200_000
_MAXIMUM_DEPTH = 8
_MAXIMUM_INTEGER_BITS = 4096
_MAXIMUM_TEXT_LENGTH = 10_000
# NumPy's default integer has 32 bits in Pyodide, where np.bincount refuses a 64-bit array.
_DTYPES: dict[str, Any] = {"b": np.bool_, "i": np.intp, "u": np.uintp, "f": np.float64}
_EPISODE_ARGUMENTS = ("states", "rewards", "terminated", "actions", "names")


@dataclass(frozen=True)
class OpaqueValue:
    """A value that is not plain data. Only its `repr` is transferred."""

    text: str

    def __repr__(self) -> str:
        return self.text


def encode_value(value: object) -> Any:
    """Return `value` as JSON data. One that is too large or too deeply nested becomes opaque."""
    remaining_elements = MAXIMUM_ELEMENTS

    def encode(item: Any, depth: int) -> Any:
        nonlocal remaining_elements
        remaining_elements -= 1 + (item.size if isinstance(item, np.ndarray) else 0)
        if remaining_elements < 0 or depth > _MAXIMUM_DEPTH:
            raise OverflowError
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, int) and item.bit_length() > _MAXIMUM_INTEGER_BITS:
            raise OverflowError
        if item is None or isinstance(item, int | float):
            return item
        if isinstance(item, str):
            return item[:_MAXIMUM_TEXT_LENGTH]
        if isinstance(item, Real | Decimal):
            return float(item)
        if item is ...:
            return ["ellipsis"]
        if isinstance(item, Episode):
            return ["episode", encode(vars(item), depth + 1)]
        if isinstance(item, np.ndarray):
            if item.dtype.kind not in _DTYPES:
                return encode(item.tolist(), depth + 1)
            elements = np.asarray(item, float if item.dtype.kind == "f" else None).ravel().tolist()
            return ["array", item.dtype.kind, item.shape, item.flags.writeable, elements]
        if isinstance(item, Mapping):
            return ["dict", [[encode(x, depth + 1) for x in pair] for pair in item.items()]]
        if isinstance(item, Sequence) and not isinstance(item, bytes):
            tag = "tuple" if isinstance(item, tuple) else "list"
            return [tag, [encode(element, depth + 1) for element in item]]
        return ["opaque", reprlib.repr(item)]

    try:
        return encode(value, 0)
    except OverflowError:
        return ["opaque", f"<{type(value).__name__} that is too large or too deeply nested>"]


def decode_value(data: Any, *, is_trusted: bool = False) -> Any:
    """Invert `encode_value`.

    Parameters
    ----------
    data : JSON data
    is_trusted : bool
        Restore an episode's attributes without validation, since a check may pass them as lists.

    Raises
    ------
    ValueError, TypeError, OverflowError
        If `data` is malformed.
    """

    def decode(item: Any) -> Any:
        match item:
            case None | int() | float() | str():
                return item
            case ["ellipsis"]:
                return ...
            case ["opaque", str(text)]:
                return OpaqueValue(text[:_MAXIMUM_TEXT_LENGTH])
            case ["list", list(elements)]:
                return [decode(element) for element in elements]
            case ["tuple", list(elements)]:
                return tuple(decode(element) for element in elements)
            case ["dict", list(pairs)]:
                return {decode(key): decode(element) for key, element in pairs}
            case ["array", str(code), list(shape), bool(is_writeable), list(elements)]:
                if code in _DTYPES and all(size <= MAXIMUM_ELEMENTS for size in shape):
                    array = np.array(elements, _DTYPES[code]).reshape(shape).copy()
                    array.flags.writeable = is_writeable
                    return array
            case ["episode", attributes] if is_trusted:
                episode = object.__new__(Episode)
                vars(episode).update(decode(attributes))
                return episode
            case ["episode", attributes]:
                arguments = dict(decode(attributes))
                return Episode(*[arguments.get(name) for name in _EPISODE_ARGUMENTS])  # type: ignore[arg-type]
        raise ValueError(f"expected an encoded value, got {reprlib.repr(item)}")

    return decode(data)
