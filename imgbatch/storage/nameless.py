"""On Linux, a draft with no name until it is committed.

Its folder changes once instead of three times, which saves a third of the cost of a small file,
and a kill leaves nothing behind. In return it holds a descriptor.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Callable

from imgbatch import system
from imgbatch.atomic import temporary_beside
from imgbatch.storage.drafts import explained, write_all

_open_descriptors: set[int] = set()


class NamelessDraft:
    def __init__(self, descriptor: int, path: str, shown: str, owner: str) -> None:
        self._descriptor: int | None = descriptor
        self._path = path
        self._shown = shown
        self._owner = owner
        self._is_committed = False
        _open_descriptors.add(descriptor)

    def write(self, data: bytes) -> None:
        assert self._descriptor is not None
        try:
            write_all(self._descriptor, data)
        except OSError as error:
            raise explained(self._shown, error) from None

    def seal(self) -> int:
        assert self._descriptor is not None
        try:
            os.close(os.dup(self._descriptor))  # a network file system reports a full disk only now
            return os.fstat(self._descriptor).st_mtime_ns
        except OSError as error:
            raise explained(self._shown, error) from None

    def commit(self) -> None:
        assert self._descriptor is not None
        try:
            try:
                _link(self._descriptor, self._path)
            except FileExistsError:
                _link(self._descriptor, temporary := temporary_beside(self._path, self._owner))
                try:
                    os.replace(temporary, self._path)
                except OSError:
                    os.unlink(temporary)
                    raise
        except OSError as error:
            raise explained(self._shown, error) from None
        self._is_committed = True

    def withdraw(self) -> None:
        if self._is_committed:
            with contextlib.suppress(OSError):
                os.unlink(self._path)

    def discard(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            _open_descriptors.discard(descriptor)
            os.close(descriptor)


def nameless_draft(
    prefix: str, name: str, describe: Callable[[str], str], owner: str
) -> NamelessDraft | None:
    """None if it cannot be had. A named draft then makes the folder, or tells what is wrong."""
    if len(_open_descriptors) >= _most_open(prefix, owner):
        return None
    path = prefix + name
    try:
        descriptor = _create(path[: path.rfind("/") + 1])
    except OSError:
        return None
    return NamelessDraft(descriptor, path, describe(name), owner)


@functools.lru_cache(maxsize=16)
def _most_open(folder: str, owner: str) -> int:
    """Zero where the system, the file system or a sandbox cannot give such a file a name."""
    try:
        with open(_create(folder), "wb") as file:
            _link(file.fileno(), temporary := temporary_beside(folder, owner))
        os.unlink(temporary)
    except OSError:
        return 0
    return min(256, system.most_descriptors() // 4)


def _create(folder: str) -> int:
    if sys.platform != "linux":
        raise OSError("only Linux has files with no name")
    return os.open(folder, os.O_WRONLY | os.O_TMPFILE, 0o666)


def _link(descriptor: int, path: str) -> None:
    os.link(f"/proc/self/fd/{descriptor}", path, follow_symlinks=True)
