"""Paths of this machine, spelled with `/` on every system, as the names in a store are."""

import os
from collections.abc import Iterable


def slashed(path: str) -> str:
    """Only on Windows is a backslash a separator."""
    return path.replace(os.sep, "/")


def has_drive(path: str) -> bool:
    """Such as `C:`, on Windows."""
    return os.path.splitdrive(path)[0][1:] == ":"


def normal(path: str) -> str:
    return slashed(os.path.normpath(path))


def absolute(path: str) -> str:
    return slashed(os.path.abspath(path))


def real(path: str) -> str:
    return slashed(os.path.realpath(path))


def relative(path: str, folder: str = ".") -> str:
    """From another drive there is no way, and the path is absolute."""
    try:
        return slashed(os.path.relpath(path, folder))
    except ValueError:
        return absolute(path)


def shared_folder(folders: Iterable[str]) -> str | None:
    """Of absolute paths; None if it is no more than a root, or they are on several drives."""
    try:
        shared = os.path.commonpath(folders)
    except ValueError:
        return None
    return None if shared == os.path.dirname(shared) else slashed(shared)


def inside(path: str, folder: str) -> str | None:
    """The rest of `path`, if it is in `folder`, or "." if it is `folder`. Both are normalised."""
    start = folder.rstrip("/") + "/"
    if os.path.normcase(f"{path}/"[: len(start)]) != os.path.normcase(start):
        return None
    return path[len(start) :] or "."
