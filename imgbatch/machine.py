"""The cores and the memory that this process may use. In a container, its cgroup has the say."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from imgbatch import system

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_OTHER_DESCRIPTORS = 24  # than the two pipes to each worker
_WORKER_BYTES = 256 << 20  # its libraries, and some images


def workers(jobs: int | None) -> int:
    """As many as are asked for, or else as suit the machine; and no more than can be talked to."""
    wanted = min(cores(), memory_bytes() // _WORKER_BYTES) if jobs is None else jobs
    return max(1, min(wanted, (system.most_descriptors() - _OTHER_DESCRIPTORS) // 2))


def cores() -> int:
    usable = os.process_cpu_count() or 1
    return min(usable, _core_quota() or usable)


@functools.cache
def memory_bytes() -> int:
    limits = [*_numbers("", "memory.max"), *_numbers("memory", "memory.limit_in_bytes")]
    return min([system.installed_memory(), *(limit for [limit] in limits)])


@functools.cache
def _core_quota() -> int | None:
    quotas = [*_numbers("", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((math.ceil(quota / period) for quota, period in quotas if quota > 0), default=None)


def _numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """Of this process's group and each above it. Version 2 has the one controller with no name."""
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if controller in controllers.split(","):
                group = PurePosixPath(own.lstrip("/"))
                for folder in (_GROUPS / controller / each for each in (group, *group.parents)):
                    with contextlib.suppress(OSError, ValueError):  # no limit is spelled "max"
                        yield [
                            int(n) for name in files for n in (folder / name).read_text().split()
                        ]
