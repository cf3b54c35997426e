"""Times shell commands as whole processes, in turn, on Linux."""

import os
import re
import select
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROUNDS = 5
LONG = 15  # seconds; one round of such a command says enough


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def _megabytes(pid: int) -> float:
    """Of a process and all below it. Pages that they share count once."""
    with suppress(OSError, TypeError):  # it may have just ended
        # In this order, or a fork in between would count the shared pages twice.
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = int(re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[1]) / 1024
        return own + sum(_megabytes(int(child)) for child in children)
    return 0.0


def measure(command: str, watch_memory: bool = False) -> Cost:
    with tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(["bash", "-ec", command], stdout=log, stderr=log)
        with open(os.pidfd_open(process.pid)) as end:
            while (
                watch_memory
                and not select.select([end], [], [], 0.01 + (time.perf_counter() - start) / 99)[0]
            ):
                peak = max(peak, _megabytes(process.pid))
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"failed: {command}\n{log.read().decode()[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss / 1024))


def in_turn(*commands: str) -> list[list[Cost]]:
    """Rounds of each command's cost. A first round watches memory, which would slow short commands."""
    watched = [measure(command, watch_memory=True) for command in commands]
    if max(cost.wall for cost in watched) > LONG:
        return [watched]
    return [
        [
            measure(command)._replace(megabytes=first.megabytes)
            for command, first in zip(commands, watched, strict=True)
        ]
        for _ in range(ROUNDS)
    ]


def typical(costs) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*heads: str) -> None:
    print()
    row(*heads)
    print("|---" * len(heads) + "|")
