"""Messages go to standard error, and only data to standard output."""

import contextlib
import logging
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_bars: list[Any] = []


def printable(text: str) -> str:
    """Escape control characters, and the bytes of a name that is not UTF-8."""

    def escape(found: re.Match[str]) -> str:
        code = ord(found[0])
        return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(found[0])[1:-1]

    return _UNPRINTABLE.sub(escape, text)


def say(text: str) -> None:
    if _bars:
        _bars[0].write(printable(text), file=sys.stderr)
    else:
        print(printable(text), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"imgbatch: {record.getMessage()}")


@contextlib.contextmanager
def showing_notices(quiet: bool) -> Iterator[None]:
    logger = logging.getLogger("imgbatch")
    logger.addHandler(handler := logging.NullHandler() if quiet else _Notices())
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextlib.contextmanager
def progress_bar(total: int | None, quiet: bool) -> Iterator[Callable[[int], object]]:
    if quiet or total == 1 or not sys.stderr.isatty():
        yield lambda images: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=" images", leave=False, dynamic_ncols=True, smoothing=0.05) as bar:
        _bars.append(bar)
        try:
            yield bar.update
        finally:
            _bars.clear()
