"""Bound the memory that the workers of one machine hold at once."""

import contextlib
import fcntl
from collections.abc import Iterator
from typing import NamedTuple

from imgbatch import machine

LARGE_BYTES = 64 << 20
WORKER_SHARE_BYTES = 768 << 20


class MemoryGate(NamedTuple):
    """The budget is a range of bytes in a shared, empty file, which workers lock.

    A worker's own share never waits. A larger need overlaps its neighbours' shares and waits for
    them. The locks of a worker that dies are freed by the system.
    """

    descriptor: int
    worker: int
    workers: int

    @contextlib.contextmanager
    def holding(self, nbytes: int) -> Iterator[None]:
        budget = min(self.workers * WORKER_SHARE_BYTES, machine.memory_bytes() // 2)
        length = min(nbytes, budget)
        start = min(self.worker * budget // self.workers, budget - length)
        fcntl.lockf(self.descriptor, fcntl.LOCK_EX, length, start)
        try:
            yield
        finally:
            fcntl.lockf(self.descriptor, fcntl.LOCK_UN, length, start)
