"""Ways to turn a right answer into a mistaken one, without writing it out again."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any, cast

import numpy as np

from tdlib import Episode
from tdlib.arrays import Floats
from tdlib.exercises.checking.inputs import Case
from tdlib.exercises.checking.mistakes import (
    BOOTSTRAPS_FROM_TERMINAL,
    TIME_LIMIT_AS_TERMINAL,
    Mistake,
)

Function = Callable[..., Any]
Edit = str | Mapping[str, str]
"""A statement to run before a solution's first, or new text for pieces of its source."""
Versions = Function | Edit | Sequence[Function | Edit]
Mistaken = tuple[tuple[Mistake, ...], Function]

SWAP_RATES = "lam, gamma = gamma, lam"


class EditMismatchError(Exception):
    """An edit replaces text that is not in the source."""


def _apply_edit(text: str, edit: Edit) -> str:
    if isinstance(edit, str):
        return text.replace(":\n", f":\n    {edit}\n", 1)
    parts = re.split(f"({'|'.join(map(re.escape, edit))})", text)
    # A key is also missing if it occurs only inside the match of another key.
    missing = [old for old in edit if old not in parts[1::2]]
    if missing:
        raise EditMismatchError(f"{missing[0]!r} is not in the source to be edited:\n{text}")
    return "".join(edit.get(part, part) for part in parts)


def _can_combine(right: Function, first: Edit, second: Edit) -> bool:
    """Whether `first` leaves the text that `second` replaces. Raises unless each applies alone."""
    text = source_of(right)[0]
    _apply_edit(text, second)
    after_first = _apply_edit(text, first)
    try:
        _apply_edit(after_first, second)
    except EditMismatchError:
        return False
    return True


def edited(right: Function, *edits: Edit) -> Function:
    """`right` and its helpers, with the edits made. EditMismatchError if a piece is not there."""
    text, names = source_of(right)
    for edit in edits:
        text = _apply_edit(text, edit)
    namespace = dict(names)
    exec(compile(text, __file__, "exec"), namespace)
    version: Function = namespace[right.__name__]
    return version


@cache
def source_of(right: Function) -> tuple[str, dict[str, Any]]:
    """The text of the function and of the lessons' functions that it calls, and their globals."""
    text, names = inspect.getsource(right), right.__globals__
    for helper in map(names.get, dict.fromkeys(re.findall(r"(\w+)\(", text))):
        home = inspect.isfunction(helper) and helper.__globals__.get("__package__")
        if helper is not right and home == names.get("__package__"):
            text, names = text + source_of(helper)[0], source_of(helper)[1] | names
    return text, names


def mistaken(right: Function, mistakes: Mapping[Mistake, Versions]) -> Iterator[Mistaken]:
    """Each mistaken version, and then each pair of edits that can be made together."""
    edits = []
    for mistake, versions in mistakes.items():
        one = isinstance(versions, str) or not isinstance(versions, Sequence)
        for version in cast(Sequence[Function | Edit], [versions] if one else versions):
            yield (mistake,), version if callable(version) else edited(right, version)
            if not callable(version):
                edits.append((mistake, version))
    for (first, a), (second, b) in combinations(edits, 2):
        for order in ((a, b), (b, a)) if first != second else ():
            if _can_combine(right, *order):
                yield (first, second), edited(right, *order)
                break


def altered(right: Function, **changes: Callable[[Case], object]) -> Function:
    """`right` with some arguments worked out afresh: `altered(f, n=lambda case: case["n"] + 1)`."""
    return lambda **case: right(**case | {name: new(case) for name, new in changes.items()})


def truncated(right: Function) -> Function:
    """`right` with its result stored as integers."""
    return lambda **case: np.trunc(np.round(right(**case), 9))


def last_entry_zeroed(case: Case) -> Floats:
    """The values with 0 for the episode's last state, even where it was also visited earlier."""
    values = np.array(case["values"], dtype=float)
    values[case["ep"].states[-1]] = 0
    return values


def terminal_entry_zeroed(right: Function) -> Function:
    """`right` on a table whose terminal entry was set to 0: a fair reading, and no mistake."""
    return altered(
        right, values=lambda c: last_entry_zeroed(c) if c["ep"].terminated else c["values"]
    )


def wrong_endings(right: Function) -> dict[Mistake, list[Function]]:
    """Both ways to misread how the episode ended, for a function of `ep` and `values`."""

    def always(terminated: bool) -> Function:
        return altered(
            right, ep=lambda c: Episode(c["ep"].states, c["ep"].rewards, terminated=terminated)
        )

    return {
        BOOTSTRAPS_FROM_TERMINAL: [always(False)],
        TIME_LIMIT_AS_TERMINAL: [always(True), altered(right, values=last_entry_zeroed)],
    }
