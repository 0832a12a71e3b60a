"""The kernel that turns a BMP's rows of blue, green and red into RGB, and back."""

from imgbatch.jit.compiler import Bytes


def swap_rows(
    source: Bytes, start: int, stride: int, result: Bytes, result_stride: int,
    width: int, height: int,
) -> None:  # fmt: skip
    """Row y of the source begins at `start + y * stride`; a negative stride turns it over."""
    for y in range(height):
        at, to = start + y * stride, y * result_stride
        for x in range(width):
            blue, green, red = source[at + 3 * x], source[at + 3 * x + 1], source[at + 3 * x + 2]
            result[to + 3 * x], result[to + 3 * x + 1], result[to + 3 * x + 2] = red, green, blue
