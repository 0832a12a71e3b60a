"""Decode JPEG, telling files that are merely untidy from files that have lost data."""

import re
import zlib

import numpy as np
import simplejpeg

from imgbatch.codecs.convert import drop_unfit_profile
from imgbatch.codecs.failures import damaged, truncated, unsupported
from imgbatch.codecs.jpeg import segments
from imgbatch.codecs.jpeg.scan import Scan, plain_scan
from imgbatch.codecs.jpeg.writing import pack_metadata
from imgbatch.codecs.limits import MOST_JPEG_PIXELS_A_BYTE, SMALL_ARITHMETIC_JPEG_PIXELS
from imgbatch.codecs.metadata import kept_metadata, orientation_of
from imgbatch.codecs.picture import (
    NO_METADATA,
    Allocate,
    Header,
    Metadata,
    Picture,
    Pixels,
    Reader,
    ReadOptions,
    fresh,
)
from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer

_GRAY, _RGB = Mode("gray", 1), Mode("rgb", 3)
_NO_PIXELS = {channels: np.empty((1, 0, 0, channels), np.uint8) for channels in (1, 3)}
_COLORSPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_STORED_MODES = {1: "grey", 3: "RGB", 4: "CMYK"}
_HUFFMAN_MARKERS = (0xC0, 0xC1, 0xC2)
_DCT_MARKERS = (*_HUFFMAN_MARKERS, 0xC9, 0xCA)

_ENDS_EARLY = re.compile("premature end|found marker 0xd9", re.IGNORECASE)
_HARMLESS = re.compile("extraneous bytes|Inconsistent progression|Unknown Adobe color")
_RARE_SAMPLING = re.compile("subsampling", re.IGNORECASE)
# In the bodies of JFIF's and Adobe's segments, after their names.
_JFIF_DENSITY, _JFIF_BYTES = slice(2, 7), 9
_ADOBE_BYTES = 7
_FILLER = bytes(range(37, 255, 7)) * 4


class JpegReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self.data = data
        self._keep_metadata = options.keep_metadata
        self._head = segments.read_head(data)
        self._frame = marker, precision, height, width, components, _, _ = segments.read_frame(
            data, self._head
        )
        count = len(components)
        if marker not in _DCT_MARKERS or precision != 8 or count not in _COLORSPACES:
            kind = "" if marker in _DCT_MARKERS else "lossless or hierarchical "
            raise unsupported(f"a {kind}JPEG with {count} channels of {precision} bits")
        self._components = components
        self.is_cmyk = count == 4
        self._progressive = marker in segments.PROGRESSIVE_MARKERS
        self._least_bytes = width * height // MOST_JPEG_PIXELS_A_BYTE
        if marker not in _HUFFMAN_MARKERS:
            if width * height > SMALL_ARITHMETIC_JPEG_PIXELS and len(data) < self._least_bytes:
                raise SampleError(
                    f"is {width}x{height} but only {len(data):,} bytes, over the limit of "
                    f"{MOST_JPEG_PIXELS_A_BYTE} pixels a byte for an arithmetic-coded JPEG"
                )
            self._least_bytes = 0
        exif = next(iter(self._bodies(segments.APP1, b"Exif\0")), None)
        self._exif = exif and exif[1:]  # the prefix's last byte varies
        mode = _GRAY if count == 1 else _RGB
        self.header = Header(
            "jpeg",
            Size(width, height),
            mode,
            stored_mode=_STORED_MODES[count],
            orientation=orientation_of(self._exif),
        )
        # Below this, two of libjpeg's scales can round to the same size.
        if width >= 8 and height >= 8:
            self.reductions = (1, 2, 4, 8)

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        pixels = self.pixels(reduction, fresh if self.is_cmyk else allocate)
        picture = Picture(pixels, self.header.mode, "jpeg", metadata=self._metadata())
        if self.is_cmyk:
            from imgbatch.codecs.profiles import from_cmyk

            return from_cmyk(picture, inverted=True)
        return picture

    def pixels(self, reduction: int, allocate: Allocate = fresh, /) -> Pixels:
        """With the channels that are stored."""
        pixels, clean = self._try_decoding(allocate, reduction)
        if not clean:
            self._decode_untidy(pixels, reduction)
        return pixels

    def buffer_at(self, reduction: int) -> Buffer:
        width, height, _ = self.header.size
        channels = len(self._components)
        return Buffer(1, -(-height // reduction), -(-width // reduction), channels, "uint8")

    def verify(self) -> None:
        """An eighth of the size still reads every code. Untidy files are judged by their pixels."""
        _, clean = self._try_decoding(fresh, self.reductions[-1])
        if not clean:
            self.decode()

    def plain_scan(self) -> Scan | None:
        """What a GPU needs to decode this file, if it is of a kind that a GPU decodes."""
        if len(self.data) < self._least_bytes:
            return None
        return plain_scan(self.data, self._head, self._frame)

    def copy(self) -> bytes | None:
        if self.is_cmyk:
            return None
        body = self._read_body()
        if not self._looks_whole(body):
            self.decode()
        metadata = pack_metadata(drop_unfit_profile(self.describe()).metadata)
        return None if metadata.notes else self._rebuild(body, metadata.data) + segments.END

    def describe(self) -> Picture:
        """What `decode` gives for a grey or RGB file, but with no pixels."""
        mode = self.header.mode
        return Picture(_NO_PIXELS[mode.channels], mode, "jpeg", metadata=self._metadata())

    def _try_decoding(self, allocate: Allocate, reduction: int) -> tuple[Pixels, bool]:
        """The pixels, and whether libjpeg made them without a complaint."""
        if len(self.data) < self._least_bytes:
            raise truncated("JPEG")
        _, first_scan, scan_header_end = self._head[-1]
        has_one_scan = first_scan < scan_header_end and self.data[first_scan] == len(
            self._components
        )
        if self._progressive or not has_one_scan:
            self._read_body()
        pixels = allocate(self.buffer_at(reduction))
        return pixels, _libjpeg(self.data, pixels, reduction) is None

    def _bodies(self, marker: int, prefix: bytes = b"") -> list[bytes]:
        data = self.data
        return [
            data[start + len(prefix) : end]
            for found, start, end in self._head
            if found == marker and data.startswith(prefix, start, end)
        ]

    def _metadata(self) -> Metadata:
        metadata = NO_METADATA
        # Each part opens with its number and the count of parts.
        parts = sorted(self._bodies(segments.APP2, segments.PROFILE_PREFIX))
        if parts and int.from_bytes(parts[0][1:2]) == len(parts):
            metadata = Metadata(b"".join(part[2:] for part in parts))
        if not self._keep_metadata:
            return metadata
        xmp = next(iter(self._bodies(segments.APP1, segments.XMP_PREFIX)), None)
        comments = tuple((b"Comment", text) for text in self._bodies(segments.COMMENT))
        return kept_metadata(metadata, self._exif, xmp, comments)

    def _read_body(self) -> segments.Body:
        body = segments.read_body(self.data, self._head[-1])
        segments.check_scans(self.data, body, self._components, progressive=self._progressive)
        return body

    def _looks_whole(self, body: segments.Body) -> bool:
        markers = {segment[0] for segment in self._head}
        scanned = sum(stop - segment[2] for segment, stop in body.parts)
        plausible = scanned >= self._least_bytes
        only_scans = all(segment[0] in segments.CODING_MARKERS for segment, _ in body.parts)
        padded = self.data.endswith(bytes(16), 0, body.parts[-1][1])
        has_tables = {segments.HUFFMAN_TABLES, segments.QUANTISATION_TABLES} <= markers
        return body.closed and plausible and only_scans and not padded and has_tables

    def _rebuild(self, body: segments.Body, metadata: bytes = b"") -> bytes:
        """Only what decoding needs, and `metadata`; no end marker."""
        data = memoryview(self.data)
        parts: list[bytes | memoryview] = [segments.START]
        for jfif in self._bodies(segments.APP0, b"JFIF\0")[:1]:
            if len(jfif) >= _JFIF_BYTES:  # keeps the density, but not the thumbnail
                parts.append(
                    segments.pack_segment(
                        segments.APP0, b"JFIF\0\1\1" + jfif[_JFIF_DENSITY] + b"\0\0"
                    )
                )
        parts.append(metadata)
        for adobe in self._bodies(segments.APP14, b"Adobe")[-1:]:
            parts.append(segments.pack_segment(segments.APP14, b"Adobe" + adobe[:_ADOBE_BYTES]))
        tables = [(segment, segment[2]) for segment in self._head[:-1]]
        for (marker, start, end), stop in tables + body.parts:
            marker_at = start - segments.SEGMENT_START.size
            if marker == segments.SOS and not self._progressive:
                # Some phones write zeros for this fixed range, which libjpeg warns of.
                range_at = end - len(segments.ALL_COEFFICIENTS)
                parts += (data[marker_at:range_at], segments.ALL_COEFFICIENTS, data[end:stop])
            elif marker in segments.CODING_MARKERS:
                parts.append(data[marker_at:stop])
        return b"".join(parts)

    def _decode_untidy(self, pixels: Pixels, reduction: int) -> None:
        """libjpeg reports only its first complaint, so clear away the harmless ones and retry."""
        body = self._read_body()
        bare = self._rebuild(body).rstrip(b"\xff")
        complaint = _libjpeg(bare + segments.END, pixels, reduction)
        spare_bytes = complaint is not None and "before marker 0xd9" in complaint
        if (spare_bytes or not body.closed) and bare.endswith(bytes(16)):
            # An interrupted download leaves zeros, which decode as if they were data.
            bare = bare.rstrip(b"\0") + b"\0"
            complaint = _libjpeg(bare + segments.END, pixels, reduction)
        elif spare_bytes and not body.closed:
            raise truncated("JPEG")  # and something else was written after the cut
        if complaint is None:
            return
        if _ENDS_EARLY.search(complaint):
            raise truncated("JPEG")
        rare_sampling = _RARE_SAMPLING.search(complaint) is not None
        if not (rare_sampling or _HARMLESS.search(complaint)):
            raise damaged("JPEG", complaint.rpartition("(): ")[2])

        def checksum(stream: bytes) -> int:
            if rare_sampling:
                _pillow(stream, pixels, reduction)
            elif (error := _libjpeg(stream, pixels, reduction, strict=False)) is not None:
                raise damaged("JPEG", error.rpartition("(): ")[2])
            return zlib.crc32(pixels.data)

        # If bytes put after the last scan change the picture, that scan was incomplete.
        restarts = re.findall(rb"\xff[\xd0-\xd7]", bare[bare.rfind(b"\xff\xda") :])
        restart = bytes((0xFF, 0xD0 + len(restarts) % 8))
        if checksum(bare + _FILLER + restart + _FILLER + segments.END) != checksum(
            bare + segments.END
        ):
            raise truncated("JPEG")


def _libjpeg(stream: bytes, pixels: Pixels, reduction: int, *, strict: bool = True) -> str | None:
    """Decode at the scale that fills `pixels`; return the library's complaint, if it has one."""
    _, height, width, channels = pixels.shape
    try:
        simplejpeg.decode_jpeg(
            stream,
            _COLORSPACES[channels],
            fastdct=False,
            fastupsample=False,
            min_height=height if reduction > 1 else 0,
            min_width=width if reduction > 1 else 0,
            buffer=pixels,
            strict=strict,
        )
    except ValueError as error:
        return str(error)
    return None


def _pillow(stream: bytes, pixels: Pixels, reduction: int) -> None:
    """For the sampling factors, such as 4:1:0, that TurboJPEG's interface has no name for."""
    from PIL import JpegImagePlugin

    from imgbatch.codecs import pillow_bridge

    image = pillow_bridge.open_as(JpegImagePlugin.JpegImageFile, stream, "JPEG")
    if reduction > 1:
        image.draft(None, (image.width // reduction, image.height // reduction))
    pillow_bridge.load_into(image, pixels[0], "JPEG")
    if image.mode == "CMYK":
        np.invert(pixels, out=pixels)
