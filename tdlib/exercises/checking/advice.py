"""One more sentence for the errors that newcomers to Python meet most often."""

import re
from types import ModuleType

from tdlib import Episode
from tdlib.exercises.checking.running import Outcome
from tdlib.exercises.checking.verdict import Rows

DECIMAL_COMMA = "If a comma is meant as a decimal point, write decimals as `1.5`, not as `1,5`."

# Python and NumPy give these errors no type of their own. Each pattern has exactly one cause.
_ADVICE_BY_PATTERN = {
    r"unsupported operand type\(s\) for \^": "Python writes a power as `x ** n`, not with `^`.",
    r"can't multiply sequence by non-int of type '(numpy\.)?float": "A list or tuple cannot be "
    "multiplied by a float, but a NumPy array can.",
    "The truth value of an array with more than one element": "Python needed one True or False "
    "here, and got an array. For arrays, use `np.where`, `|`, `&` and `~` in place of `if`, `or`, "
    "`and` and `not`.",
    r"Cannot cast ufunc .* from dtype\('float\d+'\) to dtype\('u?int": "An array of integers "
    "cannot store fractions: create it with `dtype=float`.",
}
_RETURNS_IN_PLACE_METHOD = re.compile(r"return (?!np\.|numpy\.)\S+\.(append|reverse)\([^()]*\)$")


def for_error(error: BaseException | None) -> str:
    """Advice, or nothing, for an error whose own wording does not say what to do."""
    matches = (text for key, text in _ADVICE_BY_PATTERN.items() if re.match(key, str(error)))
    return next(matches, "")


def for_none(return_lines: Rows) -> str:
    """Advice for a function that returned None, whose `return` statements are `return_lines`."""
    if any(_RETURNS_IN_PLACE_METHOD.match(text) for _, text in return_lines):
        return "A list's `append` and `reverse` return `None`, so return the list itself."
    return "Check that it always reaches a `return` with your result."


def find_line(outcome: Outcome) -> int | None:
    """The line that raised, if the error is one whose cause is on that same line."""
    error = outcome.error
    # On any other object, the fault may be the earlier line that created the object.
    is_misspelled = isinstance(error, AttributeError) and isinstance(
        error.obj, ModuleType | Episode
    )
    is_undefined = type(error) is NameError
    return outcome.get_line() if is_misspelled or is_undefined else None
