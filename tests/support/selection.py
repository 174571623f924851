"""A pytest plugin that deselects the `slow` and `browser` tests, unless `--all` or `-m` is given.

pyproject.toml loads it, so it also applies when only notebooks are collected.
"""

from collections import Counter
from typing import Any

import pytest

OPTIONAL_MARKERS = ("browser", "slow")
_DESELECTED_COUNTS = pytest.StashKey[dict[str, int]]()
_WORKER_OUTPUT_KEY = "deselected_counts"


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the option `--all`."""
    parser.addoption("--all", action="store_true", help="also run the slow and browser tests")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Remove the tests that have an optional marker, and count them by marker."""
    if config.getoption("--all") or config.getoption("markexpr"):
        return
    selected: list[pytest.Item] = []
    deselected: list[pytest.Item] = []
    counts: Counter[str] = Counter()
    for item in items:
        markers = [name for name in OPTIONAL_MARKERS if item.get_closest_marker(name)]
        if markers:
            deselected.append(item)
            counts[markers[0]] += 1
        else:
            selected.append(item)
    items[:] = selected
    config.hook.pytest_deselected(items=deselected)
    config.stash[_DESELECTED_COUNTS] = dict(counts)
    if hasattr(config, "workeroutput"):
        config.workeroutput[_WORKER_OUTPUT_KEY] = dict(counts)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Copy the counts from an xdist worker, since the controller collects nothing."""
    worker_output = getattr(node, "workeroutput", {})  # A worker that crashed has none.
    if _WORKER_OUTPUT_KEY in worker_output:
        node.config.stash[_DESELECTED_COUNTS] = worker_output[_WORKER_OUTPUT_KEY]


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    """Report how many tests were deselected, and how to run them."""
    counts = config.stash.get(_DESELECTED_COUNTS, {})
    if counts:
        summary = " and ".join(f"{count} {marker}" for marker, count in sorted(counts.items()))
        terminalreporter.write_line(f"Not run: {summary} tests. Add --all to run them.")
