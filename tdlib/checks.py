"""Check input once, at the door, so that the plain functions inside need not."""

import math
import reprlib
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdlib.arrays import Floats, Ints, Seed

MAX_STEPS = 10_000_000
"""The longest episode."""
MAX_ENTRIES = 50_000_000
"""The most numbers in one table that a call makes (400 MB)."""
MAX_WORK = 10_000_000_000
"""The most table entries that one uninterruptible call may touch (a few seconds)."""

_FLOAT = np.dtype(np.float64)

TRACES = ("accumulating", "replacing", "dutch")


def shown(thing: object) -> str:
    """A short form of what the caller passed, for an error message."""
    return reprlib.repr(thing.item() if isinstance(thing, np.generic) else thing)


def number(name: str, given: Any, accepts: str = "a finite number") -> float:
    if type(given) is not float and (isinstance(given, bool) or not isinstance(given, Real)):
        raise TypeError(f"{name} must be {accepts}, got {shown(given)}")
    if not math.isfinite(given):
        raise ValueError(f"{name} must be {accepts}, got {given}")
    return float(given)


def fraction(name: str, given: Any) -> float:
    result = given if type(given) is float else number(name, given, "a number from 0 to 1")
    if not 0 <= result <= 1:
        if -1e-14 < result < 1 + 1e-14:  # As when twenty steps of 0.05 are added up.
            return float(round(result))
        raise ValueError(f"{name} must be a number from 0 to 1, got {given}")
    return result


def non_negative(name: str, given: Any) -> float:
    result = number(name, given, "a number, 0 or more")
    if result < 0:
        raise ValueError(f"{name} must be a number, 0 or more, got {given}")
    return result


def whole(name: str, given: Any, least: int = 1, most: int = 2**62) -> int:
    accepts = f"a whole number, {least} or more"
    if (type(given) is not int and number(name, given, accepts) % 1) or given < least:
        raise ValueError(f"{name} must be {accepts}, got {given}")
    if given > most:
        raise ValueError(f"{name} must be at most {most:,}, got {shown(given)}")
    return int(given)


def flag(name: str, given: Any) -> bool:
    if not isinstance(given, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {shown(given)}")
    return bool(given)


def choice(name: str, given: Any, options: Sequence[str]) -> int:
    """The position of `given` among the options, in any letter case."""
    if not isinstance(given, str) or given.strip().lower() not in options:
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, got {shown(given)}")
    return options.index(given.strip().lower())


def instance(name: str, given: Any, kind: type | tuple[type, ...], accepts: str) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"{name} must be {accepts}, got {type(given).__name__} {shown(given)}")


def generator(seed: Seed) -> np.random.Generator:
    """A Generator is used as it is, so that several calls can draw from one stream."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(whole("seed", seed, least=0, most=2**128))


def within(what: str, amount: float, limit: int) -> None:
    if amount > limit:
        raise ValueError(f"{what} is {amount:,.0f}, past the limit of {limit:,}")


def _is_masked(given: Any) -> bool:
    if isinstance(given, list | tuple):
        nested = len(given) > 0 and isinstance(given[0], list | tuple | np.ndarray)
        return nested and any(map(_is_masked, given))
    return type(given) is not np.ndarray and bool(np.ma.is_masked(given))


def numbers(name: str, given: ArrayLike, *dimensions: int) -> Floats:
    """A float array with one of these numbers of dimensions. It may share the caller's memory."""
    if type(given) is np.ndarray and given.dtype is _FLOAT and given.ndim in dimensions:
        return np.asarray(given, order="C")
    if _is_masked(given):
        raise ValueError(f"{name} has masked entries: leave them out, or give them with .filled()")
    try:
        array = np.asarray(given)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths: {shown(given)}") from None
    kind = array.dtype.kind
    if kind not in "fiub" and not (kind == "O" and all(isinstance(x, Real) for x in array.flat)):
        raise TypeError(f"{name} must be a list or array of numbers, got {shown(given)}")
    if array.ndim not in dimensions:
        wanted = " or ".join(f"{count}-dimensional" for count in dimensions)
        raise ValueError(f"{name} must be {wanted}, got shape {array.shape}")
    return np.asarray(array, np.float64, order="C")


def all_finite(array: Floats) -> bool:
    # The sum of squares is the quickest test, and is finite for all but enormous entries.
    return math.isfinite(np.vdot(array, array)) or bool(np.isfinite(array).all())


def finite(name: str, given: ArrayLike, *dimensions: int, ignore_row: int = -1) -> Floats:
    """As `numbers`, and free of NaN and infinity in every row but `ignore_row`."""
    array = numbers(name, given, *dimensions)
    for place in () if all_finite(array) else map(tuple, np.argwhere(~np.isfinite(array))):
        if not place or place[0] != ignore_row:
            where = f"{name}[{', '.join(map(str, place))}]" if place else "it"
            raise ValueError(f"{name} must hold finite numbers, but {where} is {array[place]}")
    return array


def indices(name: str, given: ArrayLike, count: int = 2**53) -> Ints:
    """A new array of whole numbers from 0 to count - 1."""
    array = finite(name, given, 1)
    if len(array) and np.asarray(given).dtype == np.bool_:
        raise TypeError(f"{name} must be whole numbers, got True and False: {shown(given)}")
    wrong = (array < 0) | (array >= count) | (array != np.floor(array))
    if wrong.any():
        accepts = "0 or more" if count == 2**53 else f"from 0 to {count - 1}"
        raise ValueError(f"{name} must be whole numbers {accepts}, got {array[wrong][0]:g}")
    return array.astype(np.int64)


def distributions(name: str, given: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """An array of this shape whose last axis holds probabilities."""
    array = finite(name, given, len(shape))
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    if (array < 0).any():
        raise ValueError(f"{name} must hold probabilities, got {array.min():g}")
    sums_to_one(lambda row: f"{name}[{row}]" if array.ndim > 1 else name, array.sum(axis=-1))
    return array


def policy(name: str, given: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Probabilities of shape (states, actions), from those or from an action for each state."""
    if numbers(name, given, 1, 2).ndim == 1:
        given = indices(name, given, shape[1])[:, None] == np.arange(shape[1])
    return distributions(name, given, shape)


def sums_to_one(describe: Callable[[int], str], totals: Floats) -> None:
    wrong = np.flatnonzero(abs(totals - 1) > 1e-6)
    if len(wrong):
        raise ValueError(
            f"the probabilities in {describe(int(wrong[0]))} must sum to 1, "
            f"got {np.ravel(totals)[wrong[0]]:.7g}"
        )


class DivergenceError(OverflowError):
    """A rule's values have overflowed."""


def learned(values: Floats, before: Floats) -> Floats:
    """Pass on a rule's result, unless it has overflowed."""
    if not all_finite(values) and (np.isfinite(before) > np.isfinite(values)).any():
        raise DivergenceError("learning diverged and the values overflowed; try a smaller alpha")
    return values
