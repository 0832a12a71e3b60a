"""Bound the memory that the workers of one machine hold at once."""

import contextlib
from typing import NamedTuple

from imgbatch import machine, system

LARGE_BYTES = 64 << 20
WORKER_SHARE_BYTES = 768 << 20


class MemoryGate(NamedTuple):
    """The budget is a range of bytes in a shared, empty file, which workers lock.

    A worker's own share never waits. A larger need overlaps its neighbours' shares and waits for
    them.
    """

    file: system.SharedFile
    worker: int
    workers: int

    def holding(self, nbytes: int) -> contextlib.AbstractContextManager[None]:
        budget = min(self.workers * WORKER_SHARE_BYTES, machine.memory_bytes() // 2)
        length = min(nbytes, budget)
        start = min(self.worker * budget // self.workers, budget - length)
        return self.file.locking(start, length)
