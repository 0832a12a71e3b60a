"""The lists of training sizes that `bucket` chooses from."""

import math

from imgbatch.plan.geometry import Size

_KOHYA_SHORTEST, _KOHYA_LONGEST = 256, 2048
_SDXL_LONG_SIDES = {
    512: (1856, 1920, 1984, 2048),
    576: (1664, 1728, 1792),
    640: (1536, 1600),
    704: (1344, 1408, 1472),
    768: (1280, 1344),
    832: (1152, 1216),
    896: (1088, 1152),
    960: (1024, 1088),
    1024: (1024,),
}


def fullest_buckets(area: int, multiple: int) -> list[Size]:
    """Each possible short side, with the longest side that goes with it, both ways round."""
    cells = area // multiple**2
    shorts = range(1, math.isqrt(cells) + 1)
    return _both_ways([Size(short * multiple, cells // short * multiple) for short in shorts])


def kohya_buckets(area: int, multiple: int) -> list[Size]:
    """Sorted, because the first of two equally near buckets wins."""
    # kohya widens its limits to multiples.
    shortest = max(multiple, _KOHYA_SHORTEST - _KOHYA_SHORTEST % multiple)
    longest = _KOHYA_LONGEST + -_KOHYA_LONGEST % multiple
    square = math.isqrt(area) // multiple * multiple
    tallest = [
        Size(width, min(longest, area // width // multiple * multiple))
        for width in range(shortest, longest + 1, multiple)
    ]
    kept = [bucket for bucket in tallest if bucket.height >= shortest]
    return sorted(_both_ways([Size(square, square), *kept]))


def sdxl_buckets() -> list[Size]:
    return _both_ways(
        [Size(short, long) for short, longs in _SDXL_LONG_SIDES.items() for long in longs]
    )


def _both_ways(buckets: list[Size]) -> list[Size]:
    return list(dict.fromkeys(way for bucket in buckets for way in (bucket, bucket.transposed())))
