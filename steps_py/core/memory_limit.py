"""The memory that this process may use: the machine's, or less under a cgroup, Slurm or `ulimit`."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_CGROUP_MEMBERSHIP, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_BYTES_PER_SLURM_UNIT = 1 << 20


class MemoryLimit(NamedTuple):
    byte_count: float
    source: str


def get_memory_limit() -> MemoryLimit:
    """Return the lowest limit that applies."""
    machine = MemoryLimit(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "this machine's memory")
    return min([machine, *_list_resource_limits(), *_list_cgroup_limits(), *_list_slurm_limits()])


def _list_resource_limits() -> Iterator[MemoryLimit]:
    for kind, source in ((resource.RLIMIT_AS, "ulimit -v"), (resource.RLIMIT_DATA, "ulimit -d")):
        soft_limit, _ = resource.getrlimit(kind)
        if soft_limit != resource.RLIM_INFINITY:
            yield MemoryLimit(soft_limit, source)


def _list_cgroup_limits() -> Iterator[MemoryLimit]:
    """Yield those of the process's cgroup and its ancestors, under cgroup v2 or v1."""
    memberships = []
    with suppress(OSError):
        memberships = [line.split(":", 2) for line in _CGROUP_MEMBERSHIP.read_text("utf-8").splitlines()]
    for _, controllers, cgroup in memberships:
        if not controllers:
            mount_point, file_name = _CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            mount_point, file_name = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        relative_path = Path(cgroup.lstrip("/"))
        for directory in (relative_path, *relative_path.parents):
            with suppress(OSError, ValueError):  # outside a container's view, or "max"
                byte_count = int((mount_point / directory / file_name).read_bytes())
                yield MemoryLimit(byte_count, "the cgroup's memory limit")


def _list_slurm_limits() -> Iterator[MemoryLimit]:
    def get_count(variable: str) -> int:
        value = os.environ.get(variable, "")
        return int(value) if value.isdecimal() else 0

    per_cpu_total = get_count("SLURM_MEM_PER_CPU") * (get_count("SLURM_CPUS_ON_NODE") or 1)
    if megabytes := get_count("SLURM_MEM_PER_NODE") or per_cpu_total:
        yield MemoryLimit(megabytes * _BYTES_PER_SLURM_UNIT, "the Slurm job's memory limit")
