"""Start worker processes, which take requests on standard input and reply on standard output.

A worker is a fresh interpreter, since a fork would inherit the threads and the CUDA state of the
caller, and `multiprocessing` would run the caller's script again. The command line has neither, so
it may fork some ahead of need: they keep its imports, and load the rest while it walks IN.
"""

import contextlib
import ctypes
import functools
import gc
import importlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; import imgbatch.workers.processes as p; p.work()"
)
_MOST_SPARES = 16  # a small run on a large machine would not use more
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@functools.cache
def shared_file() -> IO[bytes]:
    """An empty file that every worker has open, under the same descriptor."""
    # This kind needs no room in TMPDIR. conda's Python lacks `os.memfd_create`.
    if sys.platform == "linux" and (descriptor := ctypes.CDLL(None).memfd_create(b"gate", 0)) >= 0:
        os.set_inheritable(descriptor, False)
        return os.fdopen(descriptor, "r+b")
    return tempfile.TemporaryFile()


class _Fork:
    """As much of `subprocess.Popen` as a pool uses."""

    def __init__(self) -> None:
        (incoming, requests), (replies, outgoing) = os.pipe(), os.pipe()
        shared = shared_file().fileno()
        self._status: int | None = None
        self._pid = os.fork()
        if self._pid == 0:
            try:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
                os.dup2(incoming, 0)
                os.dup2(outgoing, 1)
                os.closerange(3, shared)
                os.closerange(shared + 1, max(shared, outgoing) + 1)
                work()
            finally:
                os._exit(1)
        os.close(incoming)
        os.close(outgoing)
        self.stdin, self.stdout = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")

    def kill(self) -> None:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> int:
        if self._status is None:
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._status


Process = subprocess.Popen[bytes] | _Fork
_spares: list[_Fork] = []


@contextlib.contextmanager
def forked_ahead(count: int) -> Iterator[None]:
    """Only for a program that has done nothing yet but read its options."""
    try:
        # Workers inherit the mask: they never see Ctrl-C, nor run this process's handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            # Apple's system libraries do not survive a fork.
            for _ in range(min(count, _MOST_SPARES) if sys.platform == "linux" else 0):
                _spares.append(_Fork())
        except OSError:
            pass  # `start` will try again, and report it
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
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
        pass_fds=(shared_file().fileno(),),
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
