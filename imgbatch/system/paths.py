"""Paths of this machine, spelled with `/` on every system, as the names in a store are."""

import os


def slashed(path: str) -> str:
    """Only on Windows is a backslash a separator."""
    return path.replace(os.sep, "/")


def absolute(path: str) -> str:
    return slashed(os.path.abspath(path))


def real(path: str) -> str:
    return slashed(os.path.realpath(path))


def relative(path: str, folder: str) -> str:
    """From another drive there is no way, and the path is absolute."""
    try:
        return slashed(os.path.relpath(path, folder))
    except ValueError:
        return absolute(path)


def inside(path: str, folder: str) -> str | None:
    """The rest of `path`, if it is in `folder`, or "." if it is `folder`. Both are normalised."""
    start = folder.rstrip("/") + "/"
    if os.path.normcase(f"{path}/"[: len(start)]) != os.path.normcase(start):
        return None
    return path[len(start) :] or "."
