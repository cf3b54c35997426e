"""Makes SIGINT, SIGTERM and SIGHUP end a command, even where a library discards exceptions."""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1

_received_signals: list[int] = []


def install_signal_handlers() -> None:
    """Exit through `SystemExit`, so that temporary files are removed. Ignored signals stay ignored."""

    def handle_signal(number: int, frame: object) -> None:
        _received_signals.append(number)
        exit_if_signaled()

    for number in TERMINATION_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handle_signal)


def exit_if_signaled() -> None:
    """Raise the handler's exception again: a bare `except` or a finalizer may have discarded it."""
    if _received_signals:
        raise SystemExit(128 + _received_signals[0])


@contextmanager
def defer_signals() -> Iterator[None]:
    """Deliver termination signals after the block, to the handlers that were installed before it."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python runs signal handlers in the main thread only.
        return
    deferred: list[int] = []
    handlers = {number: signal.getsignal(number) for number in TERMINATION_SIGNALS}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    try:
        for number in handlers:
            signal.signal(number, lambda number, frame: deferred.append(number))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if deferred:
            signal.raise_signal(deferred[0])


def terminate_with_parent(parent_pid: int) -> None:
    """In a forked child: restore the default signal actions and, on Linux, die with the parent."""
    for number in TERMINATION_SIGNALS:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent_pid:
        os._exit(1)
