"""Decode TIFF, with its pages as frames."""

from contextlib import suppress
from functools import partial

import numpy as np
from tifffile import TiffPage

from imgbatch.codecs import convert
from imgbatch.codecs.calibration import Calibration, Resolution
from imgbatch.codecs.failures import truncated, unsupported
from imgbatch.codecs.ifd import BrokenDirectoryError, Directory
from imgbatch.codecs.metadata import kept_metadata
from imgbatch.codecs.picture import (
    Allocate,
    Header,
    Metadata,
    Picture,
    Pixels,
    Reader,
    ReadOptions,
    direct_mode,
    fresh,
)
from imgbatch.codecs.tiff import assembly, geo, stacks, tags
from imgbatch.codecs.tiff.file import blob, numbers, read_pages
from imgbatch.codecs.tiff.page import Page
from imgbatch.errors import SampleError
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer

_RESOLUTION_TAGS = (tags.X_RESOLUTION, tags.Y_RESOLUTION, tags.RESOLUTION_UNIT)


class TiffReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data, self._keep_metadata = data, options.keep_metadata
        stored = read_pages(data)
        shown = _pictures_among(stored)
        self._mask = _mask_among(stored, shown)
        elsewhere = geo.ELSEWHERE if options.on_map else None
        self.georeference = geo.read_georeference(shown[0], data) or elsewhere
        self._stack = stacks.read_stack(shown, data, options.keep_metadata)
        self._resolution = _read_resolution(shown[0])
        measured = bool(self.georeference or (self._stack and self._stack.has_bands))
        self._pages = [
            Page(page, data, measured=measured, on_map=bool(self.georeference)) for page in shown
        ]
        if self._mask:
            assembly.check_extent(self._mask, data)
        assembly.check_limits([*shown, self._mask] if self._mask else shown, len(data))
        first = self._pages[0]
        if len(shown) == 1:
            metamorph = shown[0].tags.get(tags.METAMORPH_PLANES)
            described = self._stack.planes if self._stack else metamorph.count if metamorph else 1
            first.planes = _planes_after(first, described, data)
        frames = sum(page.planes for page in self._pages)
        self._alike = len({(page.mode, page.palette) for page in self._pages}) == 1
        mode = first.mode if self._alike else _common_mode(self._pages) or first.mode
        resolution = None if self.georeference else self._resolution
        self.header = Header(
            "tiff",
            first.size,
            mode,
            stored_mode=first.stored_mode,
            orientation=first.orientation,
            frames=frames,
            pixel_shape=resolution.pixel_shape if resolution else 1,
            calibrated=self._stack is not None and self._stack.planes == frames,
        )

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        first = self._pages[0]
        if first_only or len(self._pages) == 1:
            picture = self._decode_page(first, allocate, 1 if first_only else first.planes)
        else:
            picture = self._decode_pages(allocate)
        if self._stack and self._stack.planes != 1 and not self.header.calibrated:
            picture = picture.noting(
                "stack description dropped, as it tells of other planes than this file has"
            )
        if self._keep_metadata:
            picture = picture._replace(metadata=self._kept_metadata(picture.metadata))
        if calibration := self._calibration(picture):
            picture = picture._replace(calibration=calibration, missing=self._read_mask())
        return self._noting_lost_frames(picture)

    def _decode_pages(self, allocate: Allocate) -> Picture:
        remedy = "split it, or use --format jpeg to keep the first page"
        if len({(page.size, page.orientation) for page in self._pages}) > 1:
            raise SampleError("has pages of different sizes or orientations", remedy)
        if not (self._alike or _common_mode(self._pages)):
            raise SampleError("has pages with different kinds of samples", remedy)
        if self.georeference and not geo.agree([page.stored for page in self._pages], self._data):
            raise SampleError("has pages with different places on the map or no-data", remedy)
        pixels = allocate(self._buffer(self.header.frames))
        picture, start = None, 0
        for page in self._pages:
            share = pixels[start : start + page.planes]
            decoded = self._decode_page(page, partial(_lend, share), page.planes)
            if decoded.pixels is not share:
                share[...] = decoded.pixels
            start += page.planes
            picture = picture or decoded._replace(pixels=pixels)
            for note in decoded.notes:
                picture = picture.noting(note)
        assert picture
        return picture

    def _decode_page(self, page: Page, allocate: Allocate, planes: int) -> Picture:
        picture = page.decode(allocate, planes)
        mode = self.header.mode
        if picture.mode == mode:
            return picture
        picture = convert.to_dtype(convert.expand(picture), mode.dtype)
        return convert.promote(picture, rgb=mode.color == "rgb", alpha=mode.has_alpha)

    def _calibration(self, picture: Picture) -> Calibration | None:
        first, pixels = self._pages[0], picture.pixels
        stack = self._stack if self.header.calibrated else None
        # tifffile writes this where it was given none.
        stated = stack and (stack.has_unit or self._resolution != (1, 1, tags.NO_UNIT))
        calibration = Calibration(
            georeference=self.georeference,
            stack=stack,
            resolution=self._resolution if stated else None,
            no_data=first.no_data() if self._alike else None,
            gdal_items=geo.read_items(first.stored, self._data, self._keep_metadata),
            extra_samples=first.extra_samples if first.mode.color == "bands" else None,
        )
        has_gaps = self._mask or (pixels.dtype.kind == "f" and np.isnan(pixels.min()))
        return calibration if has_gaps or calibration != Calibration() else None

    def _read_mask(self) -> Pixels | None:
        if self._mask is None:
            return None
        valid = fresh(self._buffer()._replace(channels=1, dtype="uint8"))
        assembly.read_samples(self._mask, self._data, valid, 0)
        missing: Pixels = valid == 0
        return missing

    def _kept_metadata(self, metadata: Metadata) -> Metadata:
        page = self._pages[0].stored
        # What the calibration rewrites for the output would be stale here.
        stale = [*_RESOLUTION_TAGS] if self._stack or self.header.pixel_shape != 1 else []
        stale += [tags.DESCRIPTION] if self._stack else []
        directory = None
        with suppress(BrokenDirectoryError):
            directory = Directory(self._data, page.offset).without(stale)
        return kept_metadata(metadata, directory, blob(page, tags.XMP, self._data))


def _lend(pixels: Pixels, buffer: Buffer) -> Pixels:
    return pixels if buffer == Buffer.of(pixels) else fresh(buffer)


def _pictures_among(pages: list[TiffPage]) -> list[TiffPage]:
    pictures = [page for page in pages if not page.subfiletype & (tags.REDUCED | tags.MASK)]
    if not pictures and pages[0].subifds:
        raise unsupported("a camera raw file")
    return pictures or pages[:1]


def _mask_among(pages: list[TiffPage], pictures: list[TiffPage]) -> TiffPage | None:
    """GDAL's page that says which pixels of the one picture are valid."""
    (picture, *others), masks = pictures, (p for p in pages[1:] if p.subfiletype == tags.MASK)
    shape = (1, 1, picture.imagelength, picture.imagewidth, 1)
    if others or picture.imagedepth > 1:
        return None
    return next((m for m in masks if m.shaped == shape and m.bitspersample in (1, 8)), None)


def _planes_after(page: Page, described: int, data: bytes) -> int:
    """MetaMorph, and ImageJ over 4 GB, write one page, and let the other planes follow it."""
    stored = page.stored
    if described <= page.planes or not assembly.holds_planes(stored, data, page.planes):
        return page.planes
    if assembly.holds_planes(stored, data, described):
        return described
    # A page that was saved on its own may still carry the description of its stack.
    start = stored.dataoffsets[0]
    if stored.offset < start and len(data) > start + stored.nbytes + 16:
        raise truncated("TIFF")
    return page.planes


def _read_resolution(page: TiffPage) -> Resolution | None:
    ratios = [(*numbers(page, tag), 1)[:2] for tag in (tags.X_RESOLUTION, tags.Y_RESOLUTION)]
    if not all(len(ratio) == 2 and all(1e-30 < part < 1e30 for part in ratio) for ratio in ratios):
        return None
    unit = numbers(page, tags.RESOLUTION_UNIT)[:1] or (tags.INCH,)
    across, down = (top / bottom for top, bottom in ratios)
    return Resolution(across, down, next((n for n in range(1, 6) if (n,) == unit), tags.NO_UNIT))


def _common_mode(pages: list[Page]) -> Mode | None:
    """The mode that holds every page without loss, if there is one."""
    modes = [page.mode for page in pages]
    if any(mode.color == "bands" or mode.dtype not in ("uint8", "uint16") for mode in modes):
        return None
    colors = 3 if any(mode.color in ("rgb", "palette") for mode in modes) else 1
    dtype = "uint16" if any(mode.dtype == "uint16" for mode in modes) else "uint8"
    return direct_mode(colors + any(mode.has_alpha for mode in modes), dtype)
