"""Fork workers ahead of need, on Linux. Apple's system libraries do not survive a fork."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator

from imgbatch import system

assert sys.platform == "linux"


class Fork:
    """As much of `subprocess.Popen` as a pool uses."""

    def __init__(self, work: Callable[[], None]) -> None:
        (incoming, requests), (replies, outgoing) = os.pipe(), os.pipe()
        shared = system.shared_file().descriptor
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


@contextlib.contextmanager
def holding_signals() -> Iterator[None]:
    """Forks inherit the mask: they never see Ctrl-C, nor run this process's handlers."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
