"""The boxes of a HEIF or AVIF file: what its libraries apply unasked, or do not report."""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from imgbatch.codecs.failures import truncated
from imgbatch.codecs.hdr import HDR_CURVES
from imgbatch.codecs.limits import MOST_PARTS, too_many
from imgbatch.codecs.picture import Metadata, Picture
from imgbatch.errors import SampleError

# The orientation after a further quarter turn anticlockwise, or a flip, by the one before.
_TURNED = {1: 8, 8: 3, 3: 6, 6: 1, 2: 5, 5: 4, 4: 7, 7: 2}
_FLIPPED_VERTICALLY = {1: 4, 4: 1, 2: 3, 3: 2, 5: 8, 8: 5, 6: 7, 7: 6}
_SAMPLE_ENTRY_SIZE = 78  # before its properties
_LONGEST_PROPERTY = 16  # of those that are read here
_SUSPECT_ZEROS = 4

_BOX_START = struct.Struct(">I4s")  # size, kind
_LARGE_SIZE_BYTES = 8  # which follow if that size is 1
# Most bodies open with a version and three bytes of flags; a table's go on with a count.
_VERSION, _LOW_FLAGS, _FIELDS, _ROWS = 0, 3, 4, 8
_COLOR_CODES = struct.Struct(">4xxBxBxB")  # the low bytes of primaries, transfer curve and matrix
_AV1_DEPTH_AT = 2
_WIDTH, _HEIGHT = slice(4, 8), slice(8, 12)  # in ispe
# In version 0, and in later ones.
_EDIT_DURATION = (slice(8, 12), slice(8, 16))
_TRACK_DURATION = (slice(20, 24), slice(28, 36))
_ITEMS, _ITEM_KIND = 6, slice(8, 12)  # in iinf, and in each of its entries
# The boxes, items, references and properties that say nothing but how to show the picture.
_BARE = {
    b"ftyp", b"meta", b"mdat", b"hdlr", b"pitm", b"iloc", b"iinf", b"iref", b"iprp", b"av01",
    b"grid", b"dimg", b"auxl", b"prem", b"ispe", b"pixi", b"av1C", b"colr", b"auxC", b"pasp",
}  # fmt: skip


class Box(NamedTuple):
    kind: bytes
    start: int  # of its body
    end: int


_NO_BOX = Box(b"", 0, 0)


class _Property(NamedTuple):
    kind: bytes
    body: bytes


class Container:
    def __init__(self, data: bytes, title: str) -> None:
        self._data = data
        self._title = title
        self._steps = 0
        boxes = list(self._children(Box(b"", 0, len(data))))
        if any(box.end > len(data) and box.kind in (b"meta", b"mdat", b"moov") for box in boxes):
            raise truncated(title)
        first = {box.kind: box for box in reversed(boxes)}
        self._coded = [box for box in boxes if box.kind == b"mdat"]
        self._track = self._find(first.get(b"moov", _NO_BOX), b"trak")
        meta = first.get(b"meta", _NO_BOX)
        meta = meta._replace(start=meta.start + _FIELDS)
        self._top, self._meta = boxes, meta
        primary = int.from_bytes(self._body(self._find(meta, b"pitm"))[_FIELDS:])
        links = list(self._item_properties(self._find(meta, b"iprp")))
        self._all = [each for _, each in links]
        self._own = [each for item, each in links if item == primary] or self._track_properties()

    def decode_whole(self, decode: Callable[[bytes], Picture]) -> Picture:
        """An interrupted download leaves zeros, which decode as if they were data.

        Coded data ends in a set bit, but metadata or padding may follow it. So the zeros are lost
        data if other bytes in their place change the picture.
        """
        data = self._data
        _, start, end = self._coded[-1] if self._coded else _NO_BOX
        if not data.endswith(bytes(_SUSPECT_ZEROS), start, end):
            return decode(data)
        zeros = start + len(data[start:end].rstrip(b"\0"))
        try:
            other = decode(data[:zeros].ljust(end, b"\xa5") + data[end:])
            picture = decode(data)
        except SampleError as error:
            raise truncated(self._title) from error
        if not np.array_equal(picture.pixels, other.pixels):
            raise truncated(self._title)
        return picture

    def is_bare(self) -> bool:
        """Whether the file is an AV1 still, with no metadata, thumbnail or trailing bytes."""
        items, references = self._find(self._meta, b"iinf"), self._find(self._meta, b"iref")
        entries = self._children(items._replace(start=items.start + _ITEMS))
        kinds = [self._body(entry)[_ITEM_KIND] for entry in entries]
        links = self._children(references._replace(start=references.start + _FIELDS))
        kinds += [each.kind for each in self._all]
        boxes = [*self._top, *self._children(self._meta), *links]
        is_whole = b"av01" in kinds and self._top[-1].end == len(self._data)
        return is_whole and _BARE.issuperset([*kinds, *(box.kind for box in boxes)])

    def orientation(self) -> int:
        orientation = 1
        for kind, body in self._own:
            value = int.from_bytes(body[:1])
            turns = 0
            if kind == b"irot":
                turns = value & 3
            elif kind == b"imir":
                # A flip from left to right is one from top to bottom, and half a turn.
                orientation, turns = _FLIPPED_VERTICALLY[orientation], 2 * (value & 1)
            for _ in range(turns):
                orientation = _TURNED[orientation]
        return orientation

    def color_codes(self) -> tuple[int, int, int] | None:
        """Primaries, transfer curve and matrix, as ITU-T H.273 numbers them."""
        for kind, body in self._own:
            if kind == b"colr" and body.startswith(b"nclx") and len(body) >= _COLOR_CODES.size:
                return _COLOR_CODES.unpack_from(body)
        return None

    def av1_bits(self) -> int:
        for kind, body in self._own + self._all:  # a grid has no configuration of its own
            if kind == b"av1C" and len(body) > _AV1_DEPTH_AT:
                return {0x40: 10, 0x60: 12}.get(body[_AV1_DEPTH_AT] & 0x60, 8)
        return 8

    def pixel_count(self) -> int:
        for kind, body in self._own:
            if kind == b"ispe":
                return int.from_bytes(body[_WIDTH]) * int.from_bytes(body[_HEIGHT])
        return 0

    def plays(self) -> int:
        """How often a sequence plays; 0 is for ever."""
        edits = self._body(self._find(self._track, b"edts", b"elst"))
        header = self._body(self._find(self._track, b"tkhd"))
        if len(edits) < _EDIT_DURATION[0].stop or not header:
            return 0
        if not edits[_LOW_FLAGS] & 1:
            return 1
        once = int.from_bytes(edits[_EDIT_DURATION[edits[_VERSION] > 0]])
        total = header[_TRACK_DURATION[header[_VERSION] > 0]]
        if not once or not total.strip(b"\xff"):
            return 0
        return min(-(-int.from_bytes(total) // once), 2**31 - 1)

    def _body(self, box: Box) -> bytes:
        return self._data[box.start : box.end]

    def _find(self, box: Box, *path: bytes) -> Box:
        """An empty box if there is none."""
        for kind in path:
            box = next((child for child in self._children(box) if child.kind == kind), _NO_BOX)
        return box

    def _count_step(self) -> None:
        self._steps += 1
        if self._steps > MOST_PARTS:
            raise too_many("boxes", MOST_PARTS)

    def _children(self, parent: Box) -> Iterator[Box]:
        data, position = self._data, parent.start
        limit = min(parent.end, len(data))
        while position + _BOX_START.size <= limit:
            self._count_step()
            size, kind = _BOX_START.unpack_from(data, position)
            start = position + _BOX_START.size
            if size == 1:
                size = int.from_bytes(data[start : start + _LARGE_SIZE_BYTES])
                start += _LARGE_SIZE_BYTES
            end = position + size if size else limit
            if end < start:
                return
            yield Box(kind, start, end)
            position = end

    def _properties_in(self, parent: Box) -> list[_Property]:
        return [
            _Property(kind, self._data[start : min(end, start + _LONGEST_PROPERTY)])
            for kind, start, end in self._children(parent)
        ]

    def _track_properties(self) -> list[_Property]:
        entries = self._find(self._track, b"mdia", b"minf", b"stbl", b"stsd")
        entry = self._find(entries._replace(start=entries.start + _ROWS), b"av01")
        return self._properties_in(entry._replace(start=entry.start + _SAMPLE_ENTRY_SIZE))

    def _item_properties(self, container: Box) -> Iterator[tuple[int, _Property]]:
        data = self._data
        properties = self._properties_in(self._find(container, b"ipco"))
        for table in self._children(container):
            end = min(table.end, len(data))
            if table.kind != b"ipma" or table.start + _ROWS > end:
                continue
            item_size = 4 if data[table.start + _VERSION] else 2
            link_size = 1 + (data[table.start + _LOW_FLAGS] & 1)
            position = table.start + _ROWS
            while position + item_size < end:
                self._count_step()
                item = int.from_bytes(data[position : position + item_size])
                first = position + item_size + 1
                position = first + data[first - 1] * link_size
                for start in range(first, min(position, end), link_size):
                    self._count_step()
                    # The highest bit says whether a reader must understand the property.
                    link = int.from_bytes(data[start : start + link_size])
                    if 0 < (index := link % (1 << (8 * link_size - 1))) <= len(properties):
                        yield item, properties[index - 1]


def color_metadata(profile: bytes | None, codes: tuple[int, ...] | None) -> Metadata:
    """The codes become PNG's cICP chunk, unless they say sRGB, or what viewers take for it."""
    primaries, transfer = (codes or (1, 13))[:2]
    primaries = 1 if primaries in (0, 2) else primaries
    transfer = 13 if transfer in (0, 1, 2, 6) else transfer
    if (primaries, transfer) == (1, 13) or (profile and transfer not in HDR_CURVES):
        return Metadata(profile)
    return Metadata(profile, ((b"cICP", bytes((primaries, transfer, 0, 1))),))
