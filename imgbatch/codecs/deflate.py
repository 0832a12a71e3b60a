"""Quick zlib streams, whose bytes depend on the data alone."""

from collections.abc import Iterable, Iterator

from isal import isal_zlib

# Levels 1 and 2 are quicker, but about one stream in 10,000 differs with its address in memory.
_LEVEL = 3


def deflate(data: bytes | memoryview) -> bytes:
    return isal_zlib.compress(data, _LEVEL)


def deflate_in_parts(parts: Iterable[memoryview]) -> Iterator[bytes]:
    """One stream, in as many parts as came in, or fewer."""
    deflater = isal_zlib.compressobj(_LEVEL)
    pending = b""
    for part in parts:
        if pending:
            yield pending
        pending = deflater.compress(part)
    yield pending + deflater.flush()
