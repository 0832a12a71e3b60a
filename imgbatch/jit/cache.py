"""The disk cache of compiled code. It lies outside the install, which may be read-only."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from imgbatch.atomic import replacing

log = logging.getLogger(__name__)
_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    if chosen := os.environ.get("IMGBATCH_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "imgbatch")


def cached(name: str, key: Iterable[bytes | str], build: Callable[[], bytes]) -> bytes:
    """What `build` returns, built only if no whole result is stored under this name and key."""
    digest = hashlib.sha256(repr(list(key)).encode()).hexdigest()[:24]
    path = cache_folder() / f"{name}-{digest}"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        code = stored[_CHECKSUM_BYTES:]
        # Damaged machine code would crash, or worse, run.
        if hashlib.sha256(code).digest() == stored[:_CHECKSUM_BYTES]:
            return code
    log.warning("compiling kernels for this machine; later runs start at once")
    code = build()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(str(path)) as file:
            file.write(hashlib.sha256(code).digest() + code)
    except OSError as error:
        log.warning(
            f"cannot keep compiled kernels in {path.parent} ({error.strerror}); "
            "set IMGBATCH_CACHE_DIR to a writable folder"
        )
    return code
