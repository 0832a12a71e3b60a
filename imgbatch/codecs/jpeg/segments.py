"""The structure of a JPEG file: its marker segments, and the scans between them."""

import re
import struct
from typing import NamedTuple

from imgbatch.codecs.failures import damaged, truncated
from imgbatch.codecs.limits import MOST_SCANS, too_many

START, END = b"\xff\xd8", b"\xff\xd9"
SOI, EOI, SOS = 0xD8, 0xD9, 0xDA
APP0, APP1, APP2, APP14, COMMENT = 0xE0, 0xE1, 0xE2, 0xEE, 0xFE
HUFFMAN_TABLES, ARITHMETIC_TABLES, QUANTISATION_TABLES, RESTART_INTERVAL = 0xC4, 0xCC, 0xDB, 0xDD
FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, ARITHMETIC_TABLES}
PROGRESSIVE_MARKERS = (0xC2, 0xCA)
CODING_MARKERS = FRAME_MARKERS | {
    HUFFMAN_TABLES, ARITHMETIC_TABLES, QUANTISATION_TABLES, RESTART_INTERVAL, SOS,
}  # fmt: skip

PROFILE_PREFIX = b"ICC_PROFILE\0"
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
SEGMENT_START = struct.Struct(">xBH")  # the marker, and a length that counts itself
_LENGTH_BYTES = 2
LONGEST_BODY = 0xFFFF - _LENGTH_BYTES
ALL_COEFFICIENTS = b"\0\x3f\0"  # how the header of a sequential scan ends

# Not a stuffed zero, a restart, padding, or a reserved code, which only damage produces.
_NEXT_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")

# The marker, and where its body starts and ends. A plain tuple: every file makes a dozen.
Segment = tuple[int, int, int]


_FRAME = struct.Struct(">BHHB")  # then three bytes a component


class Frame(NamedTuple):
    marker: int  # tells how the picture is coded
    precision: int
    height: int
    width: int
    # A byte for each component:
    components: bytes
    sampling: bytes
    quantisation: bytes


class Body(NamedTuple):
    """From the first scan to the end of the main picture."""

    parts: list[tuple[Segment, int]]  # each segment, and where the scan data after it ends
    closed: bool  # by an end marker


def read_head(data: bytes) -> list[Segment]:
    """The segments up to and including the first scan's header. Stray bytes are passed over."""
    segments = []
    position, length = 2, len(data)
    while (start := position + SEGMENT_START.size) <= length:
        marker, size = SEGMENT_START.unpack_from(data, position)
        if data[position] != 0xFF or not (0xDA <= marker < 0xFF or 0xC0 <= marker < 0xD0):
            if data[position : position + 2] == END:
                break
            found = _NEXT_MARKER.search(data, position + 1)
            position = found.start() if found else length
            continue
        end = start + max(0, size - _LENGTH_BYTES)
        if end > length:
            break
        segments.append((marker, start, end))
        if marker == SOS:
            return segments
        position = end
    raise truncated("JPEG")


def read_frame(data: bytes, head: list[Segment]) -> Frame:
    for marker, start, end in head:
        if marker in FRAME_MARKERS and end - start > _FRAME.size:
            precision, height, width, count = _FRAME.unpack_from(data, start)
            rest = data[start + _FRAME.size : end]
            if len(rest) != 3 * count:
                raise damaged("JPEG", "it has a bad frame header")
            return Frame(
                marker,
                precision,
                height,
                width,
                components=rest[::3],
                sampling=rest[1::3],
                quantisation=rest[2::3],
            )
    raise damaged("JPEG", "it has no frame header")


def read_body(data: bytes, first_scan: Segment) -> Body:
    parts = []
    scans = 1
    segment = first_scan
    while found := _NEXT_MARKER.search(data, segment[2]):
        position = found.start()
        parts.append((segment, position if segment[0] == SOS else segment[2]))
        start = position + SEGMENT_START.size
        marker, size = SEGMENT_START.unpack(data[position:start].ljust(SEGMENT_START.size, b"\0"))
        end = start + max(0, size - _LENGTH_BYTES)
        if marker in (SOI, EOI) or end > len(data):
            return Body(parts, marker == EOI)
        segment = (marker, start, end)
        # Each scan may take a pass over the whole picture, in a dozen bytes.
        if (scans := scans + (marker == SOS)) > MOST_SCANS:
            raise too_many("scans", MOST_SCANS)
    parts.append((segment, len(data) if segment[0] == SOS else segment[2]))
    return Body(parts, False)


def check_scans(data: bytes, body: Body, components: bytes, *, progressive: bool) -> None:
    """A file cut between two scans decodes without a warning, so count what they cover."""
    missing = dict.fromkeys(components, 2**64 - 1)
    for (marker, start, end), _ in body.parts:
        if marker != SOS:
            continue
        header = data[start:end]
        if len(header) < 6 or len(header) != 4 + 2 * header[0]:
            raise damaged("JPEG", "a scan has a bad header")
        first, last, precision = header[-3:] if progressive else (0, 63, 0)
        if precision & 15 == 0 and first <= last:
            for component in missing.keys() & header[1:-3:2]:
                missing[component] &= ~((2 << last) - (1 << first))
    if any(missing.values()):
        raise truncated("JPEG")


def pack_segment(marker: int, body: bytes) -> bytes:
    return bytes((0xFF, marker)) + (len(body) + _LENGTH_BYTES).to_bytes(2) + body
