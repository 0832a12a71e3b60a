"""Take small things a handful at a time.

An image's pixels push the interpreter out of the processor's caches. Doing each light stage for
several images in a row pays for bringing it back only once.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

_MOST, _MOST_BYTES = 32, 2 << 20


def handfuls[T](items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    handful: list[T] = []
    total = 0
    for item in items:
        handful.append(item)
        total += size(item)
        del item  # it may be large, and must not outlive its handful
        if len(handful) == _MOST or total >= _MOST_BYTES:
            yield handful
            handful.clear()
            total = 0
    if handful:
        yield handful


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """A few from all over."""
    count = min(len(items), count)
    return [items[position * len(items) // count] for position in range(count)]
