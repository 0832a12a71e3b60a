"""Windows. `posix.py` states the contract of each name."""

import contextlib
import errno
import functools
import os
import signal
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

assert sys.platform == "win32"

from imgbatch.system import kernel32  # noqa: E402
from imgbatch.system.kernel32 import installed_memory  # noqa: E402
from imgbatch.system.windows_names import FORBIDDEN, describe_ban  # noqa: E402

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

BINARY = os.O_BINARY
LONGEST_PATH = 32_767
_LITERAL = "\\\\?\\"  # lifts the limit of 260 characters, and the special meanings of names
_PROTECTED = stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM
_PAUSES = (0.001, 0.01, 0.05, 0.1, 0.2, 0.4, 0.8)  # in seconds
_POLL_SECONDS = 0.05
_PAST_ANY_END = 1 << 62  # where a lock keeps nobody from reading or writing
_NO_LOCKS = (1, 50)  # ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED
_MOST_DESCRIPTORS = 8192  # of the C library
_NO_MEMORY = (0xC0000017, 0xC000012D)  # STATUS_NO_MEMORY and STATUS_COMMITMENT_LIMIT


def folder_prefix(location: str) -> str:
    """What follows `_LITERAL`, with forward slashes."""
    whole = os.path.join(os.path.abspath(location), "").replace("\\", "/")
    if whole.startswith(("//?/", "//./")):
        return whole[len(_LITERAL) :]
    return f"UNC{whole[1:]}" if whole.startswith("//") else whole


def native(path: str) -> str:
    # A backslash would lead to another folder, and a colon to a hidden stream of another file.
    if FORBIDDEN.search(path, path.find("/")):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    drive, _, rest = path.partition("/")
    return _LITERAL + drive + os.path.normpath("/" + rest.lstrip("/"))


def names_in(folder: str) -> list[str]:
    """Less the system's own, such as Thumbs.db and the Recycle Bin."""
    with os.scandir(folder) as entries:
        return [
            entry.name
            for entry in entries
            if entry.stat(follow_symlinks=False).st_file_attributes & _PROTECTED != _PROTECTED
        ]


def replace(source: str, target: str) -> None:
    _patiently(lambda: os.replace(source, target), target)


def unlink(path: str) -> None:
    _patiently(lambda: os.unlink(path), path)


def _patiently[T](action: Callable[[], T], path: str) -> T:
    """An open file cannot be replaced or removed, and virus scanners open every new one."""
    for pause in _PAUSES:
        try:
            return action()
        except PermissionError:
            if os.path.isdir(path) or (os.path.exists(path) and not os.access(path, os.W_OK)):
                raise
        time.sleep(pause)
    try:
        return action()
    except PermissionError as error:
        cause = "another program has it open, or access is denied"
        raise PermissionError(error.errno, cause) from None


def appending(descriptor: int) -> contextlib.AbstractContextManager[None]:
    """The C library finds the end and then writes, in two steps."""
    return _locking(descriptor, _PAST_ANY_END, 1)


@contextlib.contextmanager
def lock_file(path: str, before_waiting: Callable[[], None]) -> Iterator[None]:
    def wait() -> None:  # in steps, since Ctrl-C cannot end a wait for a lock
        before_waiting()
        while not kernel32.lock(file.fileno(), 0, 1, wait=False):
            time.sleep(_POLL_SECONDS)

    file = _patiently(lambda: open(path, "ab"), path)  # noqa: SIM115
    try:
        with file, _locking(file.fileno(), 0, 1, wait):
            yield
    finally:
        with contextlib.suppress(OSError):
            os.unlink(path)  # which fails, as it should, while another run has it open


@contextlib.contextmanager
def _locking(
    descriptor: int, start: int, length: int, wait: Callable[[], None] | None = None
) -> Iterator[None]:
    """`wait` gets the lock if it is not free, in place of the system's own waiting."""
    try:
        if not kernel32.lock(descriptor, start, length, wait=not wait) and wait:
            wait()
    except OSError as error:
        if error.winerror not in _NO_LOCKS:  # some network drives have none
            raise
    try:
        yield
    finally:
        kernel32.unlock(descriptor, start, length)


class SharedFile(NamedTuple):
    path: str  # workers that inherited one handle would wait for each other's every call

    def locking(self, start: int, length: int) -> contextlib.AbstractContextManager[None]:
        return _locking(_opened(self.path), start, length)


_opened = functools.cache(kernel32.open_temporary)


@functools.cache
def _temporary_file() -> IO[bytes]:
    return tempfile.NamedTemporaryFile(prefix="imgbatch-")  # the system removes it with its holder


def shared_file() -> SharedFile:
    return SharedFile(_temporary_file().name)


def worker_options() -> dict[str, Any]:
    """With no console, a worker gets neither Ctrl-C nor Ctrl-Break, and opens no window."""
    return {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}


def ignore_interrupts() -> None:
    """`worker_options` sees to it."""


def expect_signals() -> None:
    signal.signal(signal.SIGBREAK, signal.default_int_handler)
    kernel32.show_no_crash_dialog()  # workers inherit it; the run would wait for a click


def cause_of_death(status: int) -> str:
    if status in _NO_MEMORY:
        return "got its worker killed for want of memory; try fewer --jobs"
    return f"crashed its worker (exit status {status if status < 256 else hex(status)})"


def most_descriptors() -> int:
    return _MOST_DESCRIPTORS
