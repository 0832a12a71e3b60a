"""The kernel that makes colour grey."""

from imgbatch.codecs.convert import LUMA
from imgbatch.jit.compiler import Samples


def luma(source: Samples, result: Samples, pixels: int) -> None:
    for pixel in range(pixels):
        red, green, blue = source[3 * pixel], source[3 * pixel + 1], source[3 * pixel + 2]
        result[pixel] = (red * LUMA[0] + green * LUMA[1] + blue * LUMA[2] + 0x8000) >> 16
