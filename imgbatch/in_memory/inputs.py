"""The kinds of image that a caller may give, and how each is opened and given back."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from imgbatch.codecs import memory
from imgbatch.codecs.picture import Pixels, Reader, ReadOptions
from imgbatch.errors import SampleError


class EncodedFile(NamedTuple):
    """An image file, by its bytes or else by its path."""

    data: bytes | None
    path: str = ""
    is_dict: bool = False  # it came as `datasets` holds one

    def read(self) -> bytes:
        if self.data is not None:
            return self.data
        try:
            with open(self.path, "rb") as file:
                return file.read()
        except (OSError, ValueError) as error:
            remedy = "give the bytes of a remote file" if "://" in self.path else None
            cause = error.strerror if isinstance(error, OSError) else error
            raise SampleError(f"cannot be read: {cause}", remedy) from None

    def holding(self, data: bytes) -> bytes | dict[str, Any]:
        # Given a path that leads to a file, `datasets` keeps that file and drops the bytes.
        return {"bytes": data, "path": None} if self.is_dict else data


Input = Pixels | Image | EncodedFile


def as_input(given: object) -> Input:
    if isinstance(given, np.ndarray | Image):
        return given
    if isinstance(given, bytes | bytearray | memoryview):
        return EncodedFile(bytes(given))
    if isinstance(given, str | os.PathLike):
        return EncodedFile(None, os.fsdecode(given))
    if isinstance(given, Mapping):
        data, path = given.get("bytes"), os.fsdecode(given.get("path") or "")
        if isinstance(data, bytes | bytearray | memoryview):
            return EncodedFile(bytes(data), path, is_dict=True)
        if data is None and path:
            return EncodedFile(None, path, is_dict=True)
        raise TypeError(f"a dict is an image only with 'bytes' or a 'path'; it has {list(given)}")
    raise TypeError(
        f"a {type(given).__name__} is not an image; give a Pillow image, a NumPy array, "
        "or a file's bytes or path"
    )


def is_one_image(given: object) -> bool:
    """Though it can be iterated."""
    return isinstance(given, np.ndarray | bytes | bytearray | memoryview | str | Mapping)


def path_of(image: Input) -> str:
    return image.path if isinstance(image, EncodedFile) else ""


def open_pixels(image: Pixels | Image, options: ReadOptions) -> Reader:
    if isinstance(image, Image):
        return memory.open_pillow(image, options)
    return memory.open_array(image, options)
