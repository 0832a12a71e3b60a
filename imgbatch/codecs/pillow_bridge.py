"""Pixels to and from Pillow, without its warnings, its size limit or whole extra copies."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import numpy as np
from PIL import Image, ImageFile

from imgbatch.codecs.arithmetic import strips
from imgbatch.codecs.failures import IGNORING_WARNINGS, blaming_file
from imgbatch.codecs.picture import BLACK_AND_WHITE, Pixels, as_palette
from imgbatch.plan.mode import Palette
from imgbatch.threads import SharedChange

_DECODER_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    RuntimeError,
    ArithmeticError,
    struct.error,
)


def overriding(module: ModuleType, **settings: object) -> SharedChange:
    """For a moment only: a library's global settings belong to the program that imported us."""

    @contextmanager
    def overridden() -> Iterator[None]:
        before = {name: getattr(module, name) for name in settings}
        vars(module).update(settings)
        try:
            yield
        finally:
            vars(module).update(before)

    return SharedChange(overridden)


_ANY_SIZE = overriding(Image, MAX_IMAGE_PIXELS=None)


@contextmanager
def decoding(title: str) -> Iterator[None]:
    with _ANY_SIZE, blaming_file(title, *_DECODER_ERRORS), IGNORING_WARNINGS:
        yield


def open_as(plugin: type[ImageFile.ImageFile], data: bytes, title: str) -> ImageFile.ImageFile:
    """Open with one plug-in, so that none of Pillow's others ever sees the data."""
    with decoding(title):
        return plugin(io.BytesIO(data))


def load_into(image: Image.Image, plane: Pixels, title: str) -> None:
    """Decode, and copy to a (height, width, channels) array with as many channels."""
    with decoding(title):
        image.load()
    for rows in strips(len(plane), plane[0].nbytes):
        strip = image
        if rows.stop - rows.start < len(plane):
            with decoding(title):
                strip = image.crop((0, rows.start, image.width, rows.stop))
        plane[rows] = np.atleast_3d(np.asarray(strip))


def palette_of(image: Image.Image) -> Palette | None:
    if image.mode == "1":
        return BLACK_AND_WHITE
    if image.mode != "P":
        return None
    colors = np.array(image.getpalette("RGBA") or (0, 0, 0, 255), np.uint8).reshape(-1, 4)
    transparency = image.info.get("transparency")
    if isinstance(transparency, bytes):
        alphas = list(transparency[: len(colors)])
        colors[: len(alphas), 3] = alphas
    elif isinstance(transparency, int):
        colors[transparency : transparency + 1, 3] = 0
    return as_palette(colors)


def to_image(plane: Pixels) -> Image.Image:
    """May share the memory of the (height, width, channels) array."""
    return Image.fromarray(plane[..., 0] if plane.shape[-1] == 1 else plane)


def save(image: Image.Image, format_name: str, **settings: object) -> bytes:
    stream = io.BytesIO()
    image.save(stream, format_name, **settings)
    return stream.getvalue()
