"""Write a local file so that it is seen whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from typing import BinaryIO

from imgbatch import system

TEMPORARY_PREFIX = ".imgbatch-tmp-"


def temporary_beside(path: str, owner: str) -> str:
    """A hidden name that tells its owner, and that does not grow with the name of `path`."""
    folder = path[: max(path.rfind("/"), path.rfind(os.sep)) + 1]
    return f"{folder}{TEMPORARY_PREFIX}{owner}-{os.urandom(8).hex()}"


@contextlib.contextmanager
def replacing(path: str, owner: str = "") -> Iterator[BinaryIO]:
    temporary = temporary_beside(path, owner)
    try:
        with open(temporary, "xb") as file:
            yield file
        system.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            system.unlink(temporary)
        raise
