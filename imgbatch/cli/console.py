"""Messages go to standard error, and only data to standard output."""

import contextlib
import logging
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PATIENCE_SECONDS = 0.4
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


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"imgbatch: {record.getMessage()}")


@contextlib.contextmanager
def showing_notices(quiet: bool) -> Iterator[None]:
    logger = logging.getLogger("imgbatch")
    logger.addHandler(handler := logging.NullHandler() if quiet else _Notices(logging.WARNING))
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _Doing(logging.Handler):
    text = "starting"

    def emit(self, record: logging.LogRecord) -> None:
        self.text = record.getMessage()


@contextlib.contextmanager
def showing_preparation(quiet: bool) -> Iterator[None]:
    """If it takes a while to get going, say on the terminal what is being done."""
    if quiet or not sys.stderr.isatty():
        yield
        return
    logger, doing, over = logging.getLogger("imgbatch"), _Doing(), threading.Event()

    def show() -> None:
        if over.wait(_PATIENCE_SECONDS):
            return
        from tqdm import tqdm

        with tqdm(desc=printable(doing.text), bar_format="{desc} [{elapsed}]", leave=False) as line:
            _bars.append(line)
            while not over.wait(_PATIENCE_SECONDS):
                line.set_description_str(printable(doing.text))
            _bars.clear()

    logger.setLevel(logging.INFO)
    logger.addHandler(doing)
    (thread := threading.Thread(target=show, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        logger.removeHandler(doing)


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
