"""Decoded pixels with what describes them, and the reader that yields them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode, Palette
from imgbatch.plan.passes import Buffer

Allocate = Callable[[Buffer], NDArray[Any]]


def fresh(buffer: Buffer) -> NDArray[Any]:
    return np.empty(buffer.shape, buffer.dtype)


class ReadOptions(NamedTuple):
    layout: str | None = None  # the axes of an array, such as "CHW"
    keep_metadata: bool = False


class WriteOptions(NamedTuple):
    """None leaves the choice to the format and the source."""

    quality: int | None = None
    subsampling: str | None = None
    background: tuple[int, int, int] = (255, 255, 255)


class Header(NamedTuple):
    """What is known without decoding."""

    format: str  # a key of formats.FORMATS
    size: Size  # as stored, before `orientation`
    mode: Mode  # as decoded
    stored_mode: str  # for people: "RGB", "CMYK", "16-bit grey"
    orientation: int = 1  # EXIF's numbering
    frames: int = 1


class Metadata(NamedTuple):
    """What is written beside the pixels."""

    profile: bytes | None = None


class Picture(NamedTuple):
    pixels: NDArray[Any]  # C-contiguous, native byte order, (frames * depth, H, W, channels)
    mode: Mode
    source_format: str
    palette: Palette | None = None  # of an indexed mode; bilevel's is black, white
    depth: int | None = None  # of a volume
    layout: str | None = None  # of an array, which is written back the same way
    metadata: Metadata = Metadata()
    notes: tuple[str, ...] = ()  # conversions made, in fixed words, so that they can be counted


class Encoded(NamedTuple):
    data: bytes
    notes: tuple[str, ...] = ()


class Reader(ABC):
    """One file. Whatever is wrong with it is raised as a SampleError."""

    header: Header
    reductions: tuple[int, ...] = (1,)  # by how much `decode` can shrink

    @abstractmethod
    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        """The pixels as stored, not turned upright, with sides divided by `reduction`, rounded up.

        `allocate` offers memory that spares a copy; a decoder that cannot use it need not.
        """

    def copy(self) -> bytes | None:
        """The file less its metadata, checked but not re-encoded; None if that cannot be done."""
        return None
