"""Start worker processes, which take requests on standard input and reply on standard output.

A worker is a fresh interpreter, since a fork would inherit the threads and the CUDA state of the
caller, and `multiprocessing` would run the caller's script again. The command line has neither, so
on Linux it forks some ahead of need: they keep its imports, and load the rest while it walks IN.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import IO, Protocol

from imgbatch import system

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; import imgbatch.workers.processes as p; p.work()"
)
_MOST_SPARES = 16  # a small run on a large machine would not use more
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class Process(Protocol):
    @property
    def stdin(self) -> IO[bytes] | None: ...

    @property
    def stdout(self) -> IO[bytes] | None: ...

    def kill(self) -> None: ...

    def wait(self) -> int: ...


_spares: list[Process] = []


@contextlib.contextmanager
def forked_ahead(count: int) -> Iterator[None]:
    """Only for a program that has done nothing yet but read its options."""
    try:
        if sys.platform == "linux":
            from imgbatch.workers.forks import Fork, holding_signals

            # After an error, `start` will try again, and report it.
            with holding_signals(), contextlib.suppress(OSError):
                for _ in range(min(count, _MOST_SPARES)):
                    _spares.append(Fork(work))
        yield
    finally:
        while _spares:
            (spare := _spares.pop()).kill()
            reap(spare)


def start() -> Process:
    with contextlib.suppress(IndexError):
        return _spares.pop()
    return subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        **system.worker_options(),
    )


def reap(process: Process) -> None:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with contextlib.suppress(OSError):
            pipe.close()
    process.wait()


def keep_freed_memory() -> None:
    """Getting an image's buffer back from the system costs a page fault every 4 kB."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def work() -> None:
    """The whole life of a worker."""
    gc.disable()  # nothing that an import makes is garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts a thread a core
    keep_freed_memory()
    importlib.import_module("imgbatch.engine.engine")  # while the parent lists IN
    from imgbatch.workers.serve import serve

    gc.freeze()
    gc.enable()
    serve()
