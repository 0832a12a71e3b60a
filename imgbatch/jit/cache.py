"""The disk cache of compiled code. It lies outside the install, which may be read-only."""

import contextlib
import functools
import hashlib
import logging
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from imgbatch import system
from imgbatch.atomic import replacing

log = logging.getLogger(__name__)
_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    if chosen := os.environ.get("IMGBATCH_CACHE_DIR"):
        return Path(chosen)
    usual = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(usual or os.path.expanduser("~/.cache"), "imgbatch")


def cached(
    name: str,
    key: Iterable[bytes | str],
    build: Callable[[], bytes],
    meanwhile: Callable[[], None] = lambda: None,
) -> bytes:
    """What `build` returns, built only if no whole result is stored under this name and key.

    If another process is building it, this one does `meanwhile`, and then waits for that.
    """
    digest = hashlib.sha256(repr(list(key)).encode()).hexdigest()[:24]
    path = cache_folder() / f"{name}-{digest}"
    if code := _stored(path):
        return code
    _say_once("compiling kernels for this machine; later runs start at once")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with system.lock_file(f"{path}.lock", meanwhile):
            if not (code := _stored(path)):
                code = build()
                with replacing(str(path)) as file:
                    file.write(hashlib.sha256(code).digest() + code)
    except OSError as error:
        _say_once(
            f"cannot keep compiled kernels in '{path.parent}' ({error.strerror}); "
            "set IMGBATCH_CACHE_DIR to a writable folder"
        )
    return code or build()


def _stored(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        code = stored[_CHECKSUM_BYTES:]
        # Damaged machine code would crash, or worse, run.
        if hashlib.sha256(code).digest() == stored[:_CHECKSUM_BYTES]:
            return code
    return None


@functools.cache
def _say_once(message: str) -> None:
    log.warning(message)
