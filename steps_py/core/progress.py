"""Progress that shows on a terminal and never in a log."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from steps_py.core.parallel import shared_zeros
from steps_py.core.signals import exit_if_signaled

Advance = Callable[[int], object]


@contextmanager
def progress(doing: str, unit: str, total: int | None = None) -> Iterator[Advance]:
    """Yields a function to call with each amount of work done, from forked helpers too."""
    if not sys.stderr.isatty():
        yield lambda amount: exit_if_signaled()
        return
    from tqdm import tqdm

    class Threadless(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0

    done, owner = shared_zeros(1, 1)[0], os.getpid()
    with Threadless(desc=doing, unit=f" {unit}", total=total, leave=False, delay=0.3) as bar:

        def advance(amount: int) -> None:
            exit_if_signaled()
            done[0] += amount
            if os.getpid() == owner:
                bar.update(int(done[0]) - bar.n)

        yield advance
