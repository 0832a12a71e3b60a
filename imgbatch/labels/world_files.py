"""A world file: six numbers that lead from a pixel's centre to the map."""

import math
from collections.abc import Sequence

from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Affine


def read_world_file(data: bytes) -> Affine:
    """Counting from the first pixel's corner. Like GDAL, it takes a comma for a decimal point."""
    words = data.decode("utf-8-sig", "replace").replace(",", ".").split()
    a, d, b, e, x, y = six_numbers(words[:6])
    return Affine(c=-0.5, f=-0.5).then(Affine(a, b, x, d, e, y))


def world_file(transform: Affine) -> bytes:
    a, b, _, d, e, _ = transform
    numbers = (a, d, b, e, *transform.apply(0.5, 0.5))
    return "".join(f"{number + 0.0!r}\n" for number in numbers).encode()


def six_numbers(words: Sequence[str]) -> list[float]:
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = []
    if len(numbers) != 6 or not all(map(math.isfinite, numbers)):
        raise SampleError("does not give a place on the map as six numbers")
    return numbers
