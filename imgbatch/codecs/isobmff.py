"""The boxes of a HEIF or AVIF file: what its libraries apply unasked, or do not report."""

from collections.abc import Iterator
from typing import NamedTuple

from imgbatch.codecs.failures import truncated

# The orientation after a further quarter turn anticlockwise, or a flip, by the one before.
_TURNED = {1: 8, 8: 3, 3: 6, 6: 1, 2: 5, 5: 4, 4: 7, 7: 2}
_FLIPPED_VERTICALLY = {1: 4, 4: 1, 2: 3, 3: 2, 5: 8, 8: 5, 6: 7, 7: 6}
_TO_ASCII = bytes(range(128)).ljust(256, b"?")
_TURNS = (b"irot", b"imir")


class Box(NamedTuple):
    kind: bytes
    start: int  # of its body
    end: int


class _Link(NamedTuple):
    """Ties a property to an item."""

    item: int
    kind: bytes
    body: bytes
    place: slice


class Container:
    def __init__(self, data: bytes, title: str) -> None:
        self._data = data
        whole = Box(b"", 0, len(data))
        self._movie = self._find(whole, b"moov")
        needed = (b"meta", b"mdat", b"moov")
        if any(box.end > len(data) and box.kind in needed for box in self._children(whole)):
            raise truncated(title)
        meta = self._find(whole, b"meta")
        meta = self._meta = meta._replace(start=meta.start + 4)
        primary = self._body(self._find(meta, b"pitm"))
        self._links = list(self._read_links(self._find(meta, b"iprp")))
        self._own = [link for link in self._links if link.item == int.from_bytes(primary[4:])]

    def with_ascii_names(self) -> bytes:
        """The file with plain item types and names: pi-heif crashes on those that are not UTF-8."""
        data = bytearray(self._data)
        items = self._find(self._meta, b"iinf")
        count_size = 4 if any(self._body(items)[:1]) else 2
        for item in self._children(items._replace(start=items.start + 4 + count_size)):
            names = slice(item.start + (10 if self._body(item)[:1] == b"\3" else 8), item.end)
            data[names] = data[names].translate(_TO_ASCII)
        return bytes(data)

    def without_orientation(self) -> tuple[bytes, int]:
        """The file with its turns and flips unlinked, and the orientation that they add up to."""
        kinds = [link.kind for link in self._own if link.kind in (*_TURNS, b"clap")]
        # A crop that follows a turn cannot do without it.
        if not kinds or b"clap" in kinds[1:]:
            return self._data, 1
        data = bytearray(self._data)
        for link in self._links:
            if link.kind in _TURNS:
                data[link.place] = bytes(len(data[link.place]))
        return bytes(data), self.orientation()

    def orientation(self) -> int:
        orientation = 1
        for link in self._own:
            value = int.from_bytes(link.body[:1])
            turns = 0
            if link.kind == b"irot":
                turns = value & 3
            elif link.kind == b"imir":
                # A flip from left to right is one from top to bottom, and half a turn.
                orientation, turns = _FLIPPED_VERTICALLY[orientation], 2 * (value & 1)
            for _ in range(turns):
                orientation = _TURNED[orientation]
        return orientation

    def color_codes(self) -> tuple[int, int, int] | None:
        """Primaries, transfer curve and matrix, as ITU-T H.273 numbers them."""
        for link in self._own:
            if link.kind == b"colr" and link.body.startswith(b"nclx") and len(link.body) >= 10:
                return link.body[5], link.body[7], link.body[9]
        return None

    def color_chunks(self) -> tuple[tuple[bytes, bytes], ...]:
        """The same as PNG's cICP chunk, unless it is sRGB, or what viewers take for it."""
        primaries, transfer, _ = self.color_codes() or (1, 13, 0)
        primaries = 1 if primaries in (0, 2) else primaries
        transfer = 13 if transfer in (0, 1, 2, 6) else transfer
        if (primaries, transfer) == (1, 13):
            return ()
        return ((b"cICP", bytes((primaries, transfer, 0, 1))),)

    def av1_bits(self) -> int:
        for link in self._own + self._links:  # a grid has no configuration of its own
            if link.kind == b"av1C" and len(link.body) > 2:
                return {0x40: 10, 0x60: 12}.get(link.body[2] & 0x60, 8)
        return 8

    def plays(self) -> int:
        """How often a sequence plays; 0 is for ever."""
        track = self._find(self._movie, b"trak")
        edits = self._body(self._find(self._find(track, b"edts"), b"elst"))
        header = self._body(self._find(track, b"tkhd"))
        if len(edits) < 12 or not header:
            return 0
        if not edits[3] & 1:
            return 1
        once = int.from_bytes(edits[8:16] if edits[0] else edits[8:12])
        total = header[28:36] if header[0] else header[20:24]
        if not once or not total.strip(b"\xff"):
            return 0
        return min(-(-int.from_bytes(total) // once), 2**31 - 1)

    def with_plays(self, plays: int) -> bytes:
        """Give libavif's sequence, which loops for ever, an end; and take the clock's time out."""
        data = bytearray(self._data)
        movie_header = self._find(self._movie, b"mvhd")
        for track in self._children(self._movie):
            if track.kind != b"trak":
                continue
            header = self._find(track, b"tkhd")
            for box in (movie_header, header, self._find(self._find(track, b"mdia"), b"mdhd")):
                data[box.start + 4 : box.start + 20] = bytes(16)
            if plays:
                edits = self._find(self._find(track, b"edts"), b"elst").start
                total = (plays * int.from_bytes(data[edits + 8 : edits + 16])).to_bytes(8)
                data[header.start + 28 : header.start + 36] = total
                data[movie_header.start + 24 : movie_header.start + 32] = total
                data[edits + 3] = plays > 1
        return bytes(data)

    def _body(self, box: Box) -> bytes:
        return self._data[box.start : box.end]

    def _find(self, parent: Box, kind: bytes) -> Box:
        """An empty box if there is none."""
        return next((box for box in self._children(parent) if box.kind == kind), Box(b"", 0, 0))

    def _children(self, parent: Box) -> Iterator[Box]:
        data, position = self._data, parent.start
        limit = min(parent.end, len(data))
        while position + 8 <= limit:
            size, start = int.from_bytes(data[position : position + 4]), position + 8
            if size == 1:
                size, start = int.from_bytes(data[start : start + 8]), start + 8
            end = position + size if size else limit
            if end < start:
                return
            yield Box(data[position + 4 : position + 8], start, end)
            position = end

    def _read_links(self, container: Box) -> Iterator[_Link]:
        data = self._data
        properties = list(self._children(self._find(container, b"ipco")))
        for table in self._children(container):
            end = min(table.end, len(data))
            if table.kind != b"ipma" or table.start + 8 > end:
                continue
            item_size, link_size = 4 if data[table.start] else 2, 1 + (data[table.start + 3] & 1)
            position = table.start + 8
            while position + item_size < end:
                item = int.from_bytes(data[position : position + item_size])
                first = position + item_size + 1
                position = first + data[first - 1] * link_size
                for start in range(first, min(position, end), link_size):
                    place = slice(start, start + link_size)
                    # The highest bit says whether a reader must understand the property.
                    index = int.from_bytes(data[place]) % (1 << (8 * link_size - 1))
                    if 0 < index <= len(properties):
                        kind, body, body_end = properties[index - 1]
                        yield _Link(item, kind, data[body : min(body_end, body + 16)], place)
