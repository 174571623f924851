"""Divide a sweep into tasks, and run them in order or in threads."""

import functools
import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait

from tdlib.sweeps.experiment import Experiment, Scores, Stream, Task
from tdlib.sweeps.progress import Progress

WORK_PER_TASK = 1_200_000
"""Compiled code takes a few milliseconds for this much work, which repays a task's overhead."""
_TASKS_PER_THREAD = 4
_MAX_SCORES_PER_TASK = 100_000

ResultGetter = Callable[[], Scores]


def count_usable_cores() -> int:
    """Return the number of cores that this process may use, or NUMBA_NUM_THREADS if it is set."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or cores or 1)


def generate_tasks(
    experiment: Experiment, run_count: int, episode_count: int, seed: int, task_count: int
) -> Iterator[Task]:
    """Yield about `task_count` tasks, or more to limit memory. The runs are in order."""
    # Neither the threads nor the grid may affect which runs share a stream.
    stream_size = max(1, min(run_count // 16, 2_000 // episode_count))
    stream_count = math.ceil(run_count / stream_size)
    parts = experiment.partition_grid(math.ceil(task_count / stream_count))
    scores_per_stream = stream_size * episode_count * len(parts[0])
    streams_per_task = max(
        1, min(stream_count * len(parts) // task_count, _MAX_SCORES_PER_TASK // scores_per_stream)
    )
    for first in range(0, stream_count, streams_per_task):
        streams = [
            Stream(number, seed, min(stream_size, run_count - number * stream_size))
            for number in range(first, min(first + streams_per_task, stream_count))
        ]
        for configurations in parts:
            yield Task(configurations, streams)


def count_tasks(work: float, thread_count: int) -> int:
    """Return the number of tasks that balances compiled work among the threads."""
    tasks_per_thread = math.ceil(min(work / WORK_PER_TASK / thread_count, _TASKS_PER_THREAD))
    return thread_count * tasks_per_thread


def run_serially(
    run: Callable[[Task], Scores], tasks: Iterable[Task]
) -> Generator[tuple[Task, ResultGetter], None, None]:
    """Yield each task with the function that runs it in the calling thread."""
    for task in tasks:
        yield task, functools.partial(run, task)


def run_in_threads(
    run: Callable[[Task], Scores], tasks: Iterable[Task], thread_count: int, progress: Progress
) -> Generator[tuple[Task, ResultGetter], None, None]:
    """Yield each task, in order, with the function that waits for its result."""

    def wait_for_result(future: Future[Scores]) -> Scores:
        while not wait([future], timeout=0.1).done:  # Windows cannot interrupt a plain wait.
            progress.refresh()
        progress.refresh()
        return future.result()

    pending: deque[tuple[Task, ResultGetter]] = deque()
    executor = ThreadPoolExecutor(thread_count)
    try:
        for task in tasks:
            pending.append((task, functools.partial(wait_for_result, executor.submit(run, task))))
            if len(pending) > 3 * thread_count:
                yield pending.popleft()
        yield from pending
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
