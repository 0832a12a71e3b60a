"""Linux and macOS. The contract of each name is stated here."""

import contextlib
import errno
import fcntl
import functools
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

assert sys.platform != "win32"

__all__ = [
    "BINARY",
    "LONGEST_PATH",
    "SharedFile",
    "appending",
    "cause_of_death",
    "describe_ban",
    "expect_signals",
    "folder_prefix",
    "ignore_interrupts",
    "installed_memory",
    "lock_file",
    "most_descriptors",
    "names_in",
    "native",
    "replace",
    "shared_file",
    "unlink",
    "worker_options",
]

BINARY = 0  # a flag for `os.open`
LONGEST_PATH = 4096
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)

native: Callable[[str], str] = os.fspath  # a `folder_prefix` and a name, as the system takes them
names_in: Callable[[str], list[str]] = os.listdir
replace: Callable[[str, str], None] = os.replace
unlink: Callable[[str], None] = os.unlink


def folder_prefix(location: str) -> str:
    """Absolute, and with a final slash."""
    return os.path.join(os.getcwd(), location, "")


def describe_ban(name: str) -> str | None:
    """Why no file may be given this relative name, if the system would not say so itself."""
    return None


def appending(descriptor: int) -> contextlib.AbstractContextManager[None]:
    """One write in append mode does not interleave with those of other processes."""
    return contextlib.nullcontext()


@contextlib.contextmanager
def lock_file(path: str, before_waiting: Callable[[], None]) -> Iterator[None]:
    """Be the only holder of a file, which is made for the purpose and removed afterwards."""
    with _locked(path, before_waiting):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                os.unlink(path)


def _locked(path: str, before_waiting: Callable[[], None]) -> IO[bytes]:
    while True:
        lock = open(path, "ab")  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            before_waiting()
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError as error:
            if error.errno not in _NO_LOCKS:  # some cluster file systems have none
                raise
            return lock
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(lock.fileno()), os.stat(path)):
                return lock
        lock.close()  # its last holder removed it


class SharedFile(NamedTuple):
    """An empty file that every worker can lock. The system frees the locks of one that dies."""

    descriptor: int  # the same in each

    @contextlib.contextmanager
    def locking(self, start: int, length: int) -> Iterator[None]:
        fcntl.lockf(self.descriptor, fcntl.LOCK_EX, length, start)
        try:
            yield
        finally:
            fcntl.lockf(self.descriptor, fcntl.LOCK_UN, length, start)


@functools.cache
def shared_file() -> SharedFile:
    import ctypes
    import tempfile

    # This kind needs no room in TMPDIR. conda's Python lacks `os.memfd_create`.
    if sys.platform == "linux" and (descriptor := ctypes.CDLL(None).memfd_create(b"gate", 0)) >= 0:
        os.set_inheritable(descriptor, False)
        return SharedFile(descriptor)
    with tempfile.TemporaryFile() as file:
        return SharedFile(os.dup(file.fileno()))


def worker_options() -> dict[str, Any]:
    """For `subprocess.Popen`."""
    return {"pass_fds": (shared_file().descriptor,)}


def ignore_interrupts() -> None:
    """In a thread that starts workers. They inherit it, so Ctrl-C reaches only the main thread."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def expect_signals() -> None:
    """For the command, whose every request to stop is a KeyboardInterrupt."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, a worker's fate cannot be told
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's


def cause_of_death(status: int) -> str:
    """What a sample did to the worker that ended with `status`."""
    if status == -signal.SIGKILL:
        return "got its worker killed, probably for want of memory; try fewer --jobs"
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"crashed its worker ({how})"


def installed_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def most_descriptors() -> int:
    return os.sysconf("SC_OPEN_MAX")
