"""Runs shares of one job side by side, in forked copies of this process.

Threads gain nothing on many small NumPy calls, and a pool of fresh processes would need its own
copy of the statistics.
"""

import fcntl
import mmap
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import IO, Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from steps_py.core.errors import StatetieError
from steps_py.core.signals import defer_signals, terminate_with_parent
from steps_py.core.threads import allowed_cores

Result = TypeVar("Result")

MOST_SHARES = 256  # a share's number is one byte in a pipe
_PIPE_BYTES = 1 << 20


def workers() -> int:
    """How many processes to use. Only one without other threads can be forked safely."""
    if sys.platform != "linux" or len(os.listdir("/proc/self/task")) > 1:
        return 1
    return allowed_cores()


def shared_zeros(rows: int, columns: int) -> NDArray[np.float64]:
    """An array in which all workers see each other's writes. Untouched parts take no memory."""
    try:
        return np.frombuffer(mmap.mmap(-1, 8 * rows * columns)).reshape(rows, columns)
    except OSError as error:
        raise MemoryError from error


def side_by_side(work: Callable[[int], Result], shares: int) -> list[Result]:
    """`work` for each share's number. Only what it returns, or writes to files and shared arrays, lasts."""
    queue, filler = os.pipe()
    os.write(filler, bytes(range(shares)))
    os.close(filler)

    def take_shares() -> Iterator[dict[int, Result]]:
        yield {taken[0]: work(taken[0]) for taken in iter(lambda: os.read(queue, 1), b"")}

    with ExitStack() as stack:
        stack.callback(os.close, queue)
        helpers = [
            stack.enter_context(ahead(take_shares(), queue)) for _ in range(min(workers(), shares) - 1)
        ]
        results = {
            share: result for taken in chain(take_shares(), *helpers) for share, result in taken.items()
        }
    return [results[share] for share in range(shares)]


@contextmanager
def ahead(items: Iterator[Result], *descriptors: int) -> Iterator[Iterator[Result]]:
    """The same items, made by a helper if one can be had. It may use only these of our open files."""
    with ExitStack() as stack:
        if workers() > 1:
            caller = os.getpid()
            reading, writing = os.pipe()
            answer = stack.enter_context(open(reading, "rb"))
            widen(answer)
            # Python discards exceptions from fork hooks, and the system may allow no more processes.
            with defer_signals(), open(writing, "wb") as output, suppress(OSError):
                if not (pid := os.fork()):
                    _help(caller, items, output, descriptors)
                stack.callback(_end, pid)
                items = _received(answer)
        yield items


def _end(pid: int) -> None:
    with suppress(OSError):  # under a parent that ignores SIGCHLD, it may be gone
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def widen(pipe: IO[bytes]) -> None:
    """Let the writer run ahead while we compute, where the system allows it."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _help(caller: int, items: Iterator[object], output: IO[bytes], descriptors: tuple[int, ...]) -> NoReturn:
    def send(message: object) -> None:
        pickle.dump(message, output, pickle.HIGHEST_PROTOCOL)
        output.flush()

    try:
        terminate_with_parent(caller)
        # Holding the caller's lock or pipes would keep others waiting after it has closed them.
        nothing = os.open(os.devnull, os.O_RDONLY)
        for number in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, output.fileno(), *descriptors}:
            os.dup2(nothing, number)
        for item in items:
            send((item,))
        send(())
    except Exception as error:
        send(error)
    finally:
        os._exit(0)


def _received(answer: IO[bytes]) -> Iterator[Any]:
    try:
        while message := pickle.load(answer):
            if isinstance(message, Exception):
                raise message
            yield message[0]
    except (EOFError, pickle.UnpicklingError):
        raise StatetieError(
            "a helper process was killed, probably for lack of memory; OMP_NUM_THREADS=1 takes less"
        ) from None
