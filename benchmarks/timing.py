"""Timing and tables for all the benchmarks."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import Any


def timed(job: Callable[[], Any], repeats: int = 7) -> tuple[float, Any]:
    """The median seconds of a warm call, and its result. One repeat means no warm-up."""
    if repeats > 1:
        job()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return median(times), result


def time_in_turns(jobs: Sequence[Callable[[], Any]], round_count: int) -> list[float]:
    """Return the median seconds of each job. They alternate, so a busy period slows them all."""
    rounds = [[timed(job, 2)[0] for job in jobs] for _ in range(round_count)]
    return [median(seconds) for seconds in zip(*rounds, strict=True)]


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def ratio(slow: float, fast: float) -> str:
    return f"{slow / fast:,.{1 if slow < 100 * fast else 0}f}x"


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(head)} |\n|---|{'--:|' * (len(head) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
