"""Run a learner's TD(λ) in a sweep, however wrong or slow it is."""

from functools import wraps
from typing import Any

import tdlib as td
from tdlib.exercises.checking.finding import find
from tdlib.exercises.checking.running import StillRunning, quietly, run
from tdlib.exercises.checking.variants import Function
from tdlib.exercises.checking.verdict import Status

MAX_SWEEP_LINES = 8_000_000


def try_out(rule: Function, world: td.MRP, **settings: Any) -> td.Sweep | None:
    """`td.sweep` on a learner's TD(λ), or None if it cannot be run. Prints how it went."""
    verdict = find("td_lambda").check(rule)
    if verdict.status is Status.NOT_STARTED:
        print("Your td_lambda is not written yet, so only tdlib's curves are drawn.")
        return None
    line_count = 0

    # Even a function that passes the check can fail on a larger table or a longer episode.
    @wraps(rule)
    def watched(*arguments: object, **named: object) -> object:
        nonlocal line_count
        with quietly():
            outcome = run(lambda: rule(*arguments, **named))
        line_count += outcome.lines
        if isinstance(outcome.error, StillRunning):
            raise ValueError(outcome.error.message)
        if line_count > MAX_SWEEP_LINES:
            raise ValueError(f"It was stopped after it had run {MAX_SWEEP_LINES:,} lines.")
        if outcome.error is not None:
            raise ValueError("; ".join(f"{label}: {text}" for label, text in outcome.error_rows()))
        return outcome.value

    try:
        study: td.Sweep = td.sweep(watched, world, progress=False, **settings)
    except (TypeError, ValueError) as error:
        print(f"Your td_lambda could not finish the study, so it has no curve.\n{error}")
        return None
    standing = "passes the check" if verdict else "does not pass the check yet"
    print(f"Your td_lambda {standing}. The rings show how it learns as it stands.")
    return study
