"""The descriptions that arrange a TIFF's pages along axes: ImageJ's, tifffile's and OME's.

Pages keep their order, so a description stays true once its sizes and spacing are rewritten.
"""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import tifffile
from tifffile import TiffPage

from imgbatch.codecs import ifd
from imgbatch.codecs.ifd import Field
from imgbatch.codecs.picture import Pixels
from imgbatch.codecs.tiff import tags
from imgbatch.codecs.tiff.file import blob
from imgbatch.plan.geometry import Affine

# The display range, and the function from values to a unit.
_IMAGEJ_VALUES = {"min", "max", "cf", "c0", "c1", "c2", "c3", "c4", "vunit", "zeroclip"}
# The rest of ImageJ's own tag holds selections and overlays, or the header of the first file.
_IMAGEJ_EXTRAS = ("Labels", "LUTs", "Ranges")


@dataclass(frozen=True, kw_only=True)
class Stack:
    """By itself, a description that could not be understood, and so fits no pages."""

    planes: int = 0
    has_axes: bool = False  # more than a plain list of pages can say
    planar: bool = False  # each page's bands lie apart, which gives its array another shape
    has_bands: bool = False  # a page's samples are channels, none of which is alpha
    has_unit: bool = False  # for a resolution whose own tags name none
    matrix: Affine = Affine()  # noqa: RUF009 (it is immutable)

    def moved(self, matrix: Affine) -> Self:
        return replace(self, matrix=self.matrix.then(matrix))

    def revalued(self) -> Self:
        return self

    def fields(self, pixels: Pixels) -> dict[int, Field]:
        """The tags that describe these pixels."""
        return {}


@dataclass(frozen=True, kw_only=True)
class _ImageJ(Stack):
    entries: dict[str, str]
    extras: dict[str, Any]

    def revalued(self) -> Self:
        entries = {key: text for key, text in self.entries.items() if key not in _IMAGEJ_VALUES}
        extras = {key: value for key, value in self.extras.items() if key != "Ranges"}
        return replace(self, entries=entries, extras=extras)

    def fields(self, pixels: Pixels) -> dict[int, Field]:
        entries = dict(self.entries)
        if entries.keys() & {"xorigin", "yorigin"}:
            origin = (_number(entries.get(key, ""), 0) for key in ("xorigin", "yorigin"))
            entries["xorigin"], entries["yorigin"] = map(repr, self.matrix.apply(*origin))
        if "yunit" in entries and "unit" in entries and abs(self.matrix.b) > abs(self.matrix.a):
            entries["unit"], entries["yunit"] = entries["yunit"], entries["unit"]
        text = "".join(f"{key}={value}\n" for key, value in entries.items())
        fields = {tags.DESCRIPTION: Field(ifd.ASCII, text.encode("latin-1"))}
        for tag, kind, _, packed, _ in tifffile.imagej_metadata_tag(self.extras, "<"):
            fields[tag] = Field(kind, packed)
        return fields


@dataclass(frozen=True, kw_only=True)
class _Shaped(Stack):
    entries: dict[str, Any]
    leading: list[int]  # the axes before those of a page
    names: str | None  # of those axes, and of a page's samples
    unit_samples: bool  # whether one sample a pixel is an axis of its own

    def fields(self, pixels: Pixels) -> dict[int, Field]:
        _, height, width, samples = pixels.shape
        plane = {"Y": height, "X": width}
        band = {"S": samples} if samples > 1 or self.unit_samples else {}
        page = band | plane if self.planar else plane | band
        entries = self.entries | {"shape": [*self.leading, *page.values()]}
        if self.names:
            entries["axes"] = self.names[:-1] + "".join(page).replace("S", self.names[-1])
        return {tags.DESCRIPTION: Field(ifd.ASCII, json.dumps(entries).encode())}


def read_stack(pages: list[TiffPage], data: bytes, keep_metadata: bool) -> Stack | None:
    first = pages[0]
    text = (blob(first, tags.DESCRIPTION, data) or b"").strip(b"\0 \r\n")
    # Bio-Formats and Micro-Manager write both; OME's says more.
    if text.endswith(b"OME>"):
        from imgbatch.codecs.tiff.ome import read_ome

        return read_ome(text, pages, keep_metadata)
    if text.startswith((b"ImageJ=", b"SCIFIO=")):
        return _read_imagej(text, first, len(pages))
    if text.startswith(b"{") and b'"shape":' in text:
        with suppress(ValueError, RecursionError):
            return _read_shaped(json.loads(text), first, keep_metadata)
        return Stack()
    return None


def _read_imagej(text: bytes, page: TiffPage, page_count: int) -> Stack:
    lines = (line.partition("=") for line in text.decode("latin-1").split("\n"))
    entries = {key: value for key, equals, value in lines if equals}
    images, channels, slices, frames = (
        int(_number(entries.get(key, ""), 1)) for key in ("images", "channels", "slices", "frames")
    )
    # Bio-Formats counts the samples of an RGB page as channels.
    if channels == page.samplesperpixel > 1 and slices * frames in (images, page_count):
        channels = 1
        del entries["channels"]
    planes = channels * slices * frames
    planes = planes if planes > 1 else max(images, page_count)
    if "images" in entries:
        entries["images"] = str(planes)
    return _ImageJ(
        planes=planes,
        has_axes=channels * slices * frames > 1,
        has_unit="unit" in entries,
        entries=entries,
        extras=_imagej_extras(page),
    )


def _imagej_extras(page: TiffPage) -> dict[str, Any]:
    stored = page.tags.valueof(tags.IMAGEJ_METADATA)
    if not isinstance(stored, dict):
        return {}
    extras = {key: stored[key] for key in _IMAGEJ_EXTRAS if key in stored}
    # Of several sets of ranges, as a list, ImageJ would read only one.
    return {k: v for k, v in extras.items() if k != "Ranges" or isinstance(v, tuple)}


def _read_shaped(entries: dict[str, Any], page: TiffPage, keep_metadata: bool) -> Stack:
    shape, axes = entries.get("shape"), entries.get("axes")
    if not (isinstance(shape, list) and all(type(side) is int and side > 0 for side in shape)):
        return Stack()
    bands, _, height, width, samples = page.shaped
    planar = bands > 1
    tail = [bands, height, width] if planar else [height, width, samples]
    unit_samples = samples == 1 and not planar and shape[-3:] == tail
    if samples == 1 and not planar and not unit_samples:
        tail.pop()
    if shape[-len(tail) :] != tail:
        return Stack()
    leading = shape[: -len(tail)]
    names = None
    if isinstance(axes, str) and len(axes) == len(shape):
        band_name = axes[-3] if planar else axes[-1] if len(tail) == 3 else "S"
        names = axes[: len(leading)] + band_name
    others = {k: v for k, v in entries.items() if k not in ("shape", "axes", "truncated")}
    return _Shaped(
        planes=math.prod(leading),
        has_axes=math.prod(leading) > 1 and (len(leading) > 1 or names is not None),
        planar=planar,
        # tifffile stores any array of shape (4, height, width) as planes of RGB and alpha.
        has_bands=planar,
        entries={"shape": shape} | (others if keep_metadata else {}),
        leading=leading,
        names=names,
        unit_samples=unit_samples,
    )


def _number(text: str, default: float) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return default
