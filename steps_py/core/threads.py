"""Threads for work that leaves the interpreter free, such as filling fresh memory."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

_MOST_CORES = 8
_WAITING_PER_THREAD = 2

Task = Callable[[], object]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def allowed_cores() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores(), int(limit) if limit.isdecimal() else _MOST_CORES))


@contextmanager
def background(threads: int = 1) -> Iterator[Callable[[Task], object]]:
    """Gives a function that starts a task. At the end all are done, and their errors have been raised."""
    if allowed_cores() == 1:
        yield lambda task: task()
        return
    started: deque[Future[object]] = deque()

    def start(task: Task) -> None:
        started.append(pool.submit(task))
        if len(started) > threads * _WAITING_PER_THREAD:
            started.popleft().result()

    with ThreadPoolExecutor(threads) as pool:
        yield start
        for each in started:
            each.result()
