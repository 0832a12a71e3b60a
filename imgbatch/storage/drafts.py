"""Write a local file under a hidden name, and rename it when it is whole."""

import contextlib
import errno
import os

from imgbatch import system
from imgbatch.atomic import temporary_beside
from imgbatch.errors import ImgbatchError, RunError, SampleError
from imgbatch.storage.store import reason

_OF_ONE_NAME = {
    *(errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST),
    *(errno.EACCES, errno.EPERM, errno.EILSEQ, errno.EINVAL, errno.ELOOP),
}
WRITING = os.O_WRONLY | os.O_CREAT | system.BINARY


class LocalDraft:
    def __init__(self, path: str, shown: str, owner: str) -> None:
        self._path = path
        self._shown = shown
        self._descriptor: int | None = None
        temporary = temporary_beside(path, owner)
        flags = WRITING | os.O_EXCL
        try:
            try:
                self._descriptor = os.open(temporary, flags, 0o666)
            except FileNotFoundError:
                make_folders(os.path.dirname(path))
                self._descriptor = os.open(temporary, flags, 0o666)
        except OSError as error:
            raise explained(self._shown, error) from None
        self._temporary: str | None = temporary

    def write(self, data: bytes) -> None:
        assert self._descriptor is not None
        try:
            write_all(self._descriptor, data)
        except OSError as error:
            raise explained(self._shown, error) from None

    def seal(self) -> int:
        descriptor, self._descriptor = self._descriptor, None
        assert descriptor is not None
        assert self._temporary
        try:
            os.close(descriptor)  # a network file system reports a full disk only now
            return os.stat(self._temporary).st_mtime_ns
        except OSError as error:
            raise explained(self._shown, error) from None

    def commit(self) -> None:
        assert self._temporary
        try:
            system.replace(self._temporary, self._path)
        except OSError as error:
            raise explained(self._shown, error) from None
        self._temporary = None

    def withdraw(self) -> None:
        if self._temporary is None:
            with contextlib.suppress(OSError):
                system.unlink(self._path)

    def discard(self) -> None:
        if self._temporary is None:
            return
        with contextlib.suppress(OSError):
            if self._descriptor is not None:
                os.close(self._descriptor)  # first, since Windows removes no open file
        with contextlib.suppress(OSError):
            system.unlink(self._temporary)
        self._temporary = self._descriptor = None


def explained(shown: str, error: OSError) -> ImgbatchError:
    if error.errno in _OF_ONE_NAME:
        return SampleError(f"cannot write '{shown}': {reason(error)}")
    return stopping(shown, error)


def make_folders(path: str) -> None:
    """Unlike `os.makedirs`, to any depth."""
    missing: list[str] = []
    while not os.path.isdir(path) and path not in missing[-1:]:  # a drive may be absent
        missing.append(path)
        path = os.path.dirname(path)
    for folder in reversed(missing):
        with contextlib.suppress(FileExistsError):
            os.mkdir(folder)


def write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, memoryview(data)[written:])


def stopping(shown: str, error: OSError) -> RunError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "make room, then run the same command to finish" if full else None
    return RunError(f"cannot write '{shown}': {reason(error)}", remedy)
