"""Add to libavif's own output what its Python bindings cannot pass to it. Reads no input file."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from imgbatch.codecs.picture import Metadata, Timing

_START = struct.Struct(">I4s")
_LOCATION = struct.Struct(">HHHII")  # item, data reference, count of extents, offset, length
_LOCATIONS_START = b"\0\0\0\0\x44\0"  # version 0, with offsets and lengths of four bytes
_PRIMARY_ITEM = 1
_LINK_COUNT_AT = 10  # in ipma, of its first item
_FIELDS_AT = 4  # after a box's version and flags
# Where each kind of box has its first offset into the file, and how far apart they lie.
_OFFSETS = {b"iloc": (14, _LOCATION.size), b"stco": (8, 4)}
_TICKS_A_SECOND = 1000
_FOR_EVER = 2**64 - 1
# Boxes that hold boxes, with the size of the fields before those.
_PARENTS = {
    b"meta": 4, b"iinf": 6, b"iref": 4, b"iprp": 0, b"ipco": 0, b"moov": 0, b"trak": 0,
    b"edts": 0, b"mdia": 0, b"minf": 0, b"stbl": 0, b"stsd": 8, b"av01": 78,
}  # fmt: skip


@dataclass
class _Box:
    kind: bytes
    fields: bytearray
    children: list[_Box] = field(default_factory=list)

    def all(self, kind: bytes) -> Iterator[_Box]:
        """At any depth, in the file's order."""
        for child in self.children:
            if child.kind == kind:
                yield child
            yield from child.all(kind)

    def first(self, kind: bytes) -> _Box:
        return next(self.all(kind))

    def add(self, kind: bytes, fields: bytes) -> _Box:
        self.children.append(_Box(kind, bytearray(fields)))
        return self.children[-1]

    def pack(self) -> bytes:
        return b"".join(
            _START.pack(_START.size + len(body), child.kind) + body
            for child in self.children
            for body in [child.fields + child.pack()]
        )


def finish(data: bytes, metadata: Metadata, timing: Timing) -> bytes:
    """Give the file its metadata and, if it is a sequence, its timing."""
    file = _Box(b"", bytearray(), _parse(memoryview(data)))
    coded = file.children.pop()
    assert coded.kind == b"mdat"
    assert file.first(b"iloc").fields.startswith(_LOCATIONS_START)
    old_start = len(data) - len(coded.fields)
    if metadata.profile:
        _add_profile(file, metadata.profile)
    for kind, body in (
        (b"Exif\0", metadata.exif and bytes(4) + metadata.exif),
        (b"mime\0application/rdf+xml\0", metadata.xmp),
    ):
        if body:
            _add_item(file, kind, old_start + len(coded.fields), len(body))
            coded.fields += body
    if len(timing.durations) > 1:
        _set_timing(file.first(b"moov"), timing)
    _shift_offsets(file, len(file.pack()) + _START.size - old_start)
    file.children.append(coded)
    return file.pack()


def _parse(data: memoryview) -> list[_Box]:
    boxes = []
    while data:
        size, kind = _START.unpack_from(data)
        body, data = data[_START.size : size], data[size:]
        split = _PARENTS.get(kind, len(body))
        boxes.append(_Box(kind, bytearray(body[:split]), _parse(body[split:])))
    return boxes


def _add_profile(file: _Box, profile: bytes) -> None:
    properties, links = file.first(b"ipco"), file.first(b"ipma").fields
    for parent in (properties, *list(file.all(b"av01"))[:1]):  # a second track is alpha
        parent.add(b"colr", b"prof" + profile)
    links[_LINK_COUNT_AT] += 1
    links.insert(_LINK_COUNT_AT + links[_LINK_COUNT_AT], len(properties.children))


def _add_item(file: _Box, kind: bytes, offset: int, length: int) -> None:
    meta = file.first(b"meta")
    item = len(meta.first(b"iinf").children) + 1
    references = next(meta.all(b"iref"), None) or meta.add(b"iref", bytes(4))
    references.add(b"cdsc", struct.pack(">3H", item, 1, _PRIMARY_ITEM))
    # A sequence's readers look only in its track.
    if (track := next(file.all(b"trak"), None)) and not any(track.all(b"meta")):
        own = track.add(b"meta", bytes(4))
        own.add(b"hdlr", bytes(meta.first(b"hdlr").fields))
        own.add(b"iloc", _LOCATIONS_START + bytes(2))
        own.add(b"iinf", bytes(6))
    for each in file.all(b"meta"):
        locations, items = each.first(b"iloc"), each.first(b"iinf")
        locations.fields += _LOCATION.pack(item, 0, 1, offset, length)
        items.add(b"infe", struct.pack(">B3xH2x", 2, item) + kind)
        locations.fields[len(_LOCATIONS_START) + 1] = items.fields[-1] = len(items.children)


def _set_timing(movie: _Box, timing: Timing) -> None:
    """Also takes the clock's time out. These boxes open with a version, and two such times."""
    ticks = [min(max(1, round(duration)), 2**32 - 1) for duration in timing.durations]
    once = sum(ticks)
    total = min(once * timing.plays or _FOR_EVER, _FOR_EVER)
    struct.pack_into(">16xIQ", movie.first(b"mvhd").fields, _FIELDS_AT, _TICKS_A_SECOND, total)
    for number, track in enumerate(movie.all(b"trak"), 1):
        struct.pack_into(">16xI4xQ", track.first(b"tkhd").fields, _FIELDS_AT, number, total)
        struct.pack_into(">16xIQ", track.first(b"mdhd").fields, _FIELDS_AT, _TICKS_A_SECOND, once)
        struct.pack_into(">?IQ", track.first(b"elst").fields, 3, timing.plays != 1, 1, once)
        entries = b"".join(struct.pack(">II", 1, tick) for tick in ticks)
        track.first(b"stts").fields[_FIELDS_AT:] = len(ticks).to_bytes(4) + entries


def _shift_offsets(file: _Box, shift: int) -> None:
    for kind, (first, step) in _OFFSETS.items():
        for box in file.all(kind):
            for at in range(first, len(box.fields), step):
                [offset] = struct.unpack_from(">I", box.fields, at)
                struct.pack_into(">I", box.fields, at, offset + shift)
