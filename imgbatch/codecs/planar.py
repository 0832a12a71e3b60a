"""The kernel that turns RGB pixels into three planes."""

from imgbatch.jit.compiler import Samples


def split_rgb(source: Samples, result: Samples, pixels: int) -> None:
    for pixel in range(pixels):
        result[pixel] = source[3 * pixel]
        result[pixels + pixel] = source[3 * pixel + 1]
        result[2 * pixels + pixel] = source[3 * pixel + 2]
