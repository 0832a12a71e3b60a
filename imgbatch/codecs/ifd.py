"""Image file directories: the tagged fields of TIFF, which EXIF borrows."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

BYTE, ASCII, SHORT, LONG, UNDEFINED = 1, 2, 3, 4, 7
ORIENTATION = 274

# For each field type, its `struct` code and how many of those make one value.
_TYPES = {
    1: ("B", 1), 2: ("B", 1), 3: ("H", 1), 4: ("I", 1), 5: ("I", 2), 6: ("b", 1), 7: ("B", 1),
    8: ("h", 1), 9: ("i", 1), 10: ("i", 2), 11: ("f", 1), 12: ("d", 1), 13: ("I", 1),
    16: ("Q", 1), 17: ("q", 1), 18: ("Q", 1),
}  # fmt: skip
_WHOLE_NUMBERS = (1, 3, 4, 8, 9, 13, 16, 17, 18)


class BrokenDirectoryError(Exception):
    """Something points past the end of the data."""


class Field(NamedTuple):
    type: int
    values: bytes | tuple[float, ...]  # a rational is two numbers


# A value that is itself a directory, such as the GPS data, is written as a pointer to it.
Fields = dict[int, "Field | Fields"]


class Directory:
    """One directory of a TIFF structure. Values are read only when asked for."""

    def __init__(self, data: bytes, offset: int | None = None) -> None:
        self.data = data
        self.order = "<" if data[:2] == b"II" else ">"
        big = data[2:4] in (b"+\0", b"\0+")
        self._word, self._word_size = ("Q", 8) if big else ("I", 4)
        if offset is None:
            (offset,) = self._unpack(self._word, self._word_size)
        self.offset = offset
        (count,) = self._unpack("Q" if big else "H", offset)
        start, stride = offset + (8 if big else 2), 4 + 2 * self._word_size
        self._end = start + count * stride
        if self._end > len(data):
            raise BrokenDirectoryError
        tags = struct.iter_unpack(f"{self.order}H{stride - 2}x", data[start : self._end])
        self._entries = {tag: start + index * stride for index, (tag,) in enumerate(tags)}

    def __iter__(self) -> Iterator[int]:
        return iter(self._entries)

    def __contains__(self, tag: int) -> bool:
        return tag in self._entries

    def following(self) -> int:
        """The offset of the next directory, or 0."""
        return int(self._unpack(self._word, self._end)[0])

    def locate(self, tag: int) -> tuple[int, int, slice] | None:
        """A field's type, count of numbers and bytes. None if absent or of no known type."""
        entry = self._entries.get(tag)
        if entry is None:
            return None
        kind, count, pointer = self._unpack("H" + 2 * self._word, entry + 2)
        if kind not in _TYPES:
            return None
        code, parts = _TYPES[kind]
        size = count * parts * struct.calcsize("=" + code)
        start = pointer if size > self._word_size else entry + 4 + self._word_size
        if start + size > len(self.data):
            raise BrokenDirectoryError
        return kind, count * parts, slice(start, start + size)

    def field(self, tag: int) -> Field | None:
        if (place := self.locate(tag)) is None:
            return None
        kind, count, span = place
        code = _TYPES[kind][0]
        values = self.data[span] if code == "B" else self._unpack(f"{count}{code}", span.start)
        return Field(kind, values)

    def numbers(self, tag: int) -> tuple[int, ...]:
        field = self.field(tag)
        return tuple(map(int, field.values)) if field and field.type in _WHOLE_NUMBERS else ()

    def number(self, tag: int, default: int = 0) -> int:
        return (self.numbers(tag) or (default,))[0]

    def blob(self, tag: int) -> bytes | None:
        place = self.locate(tag)
        return self.data[place[2]] if place else None

    def _unpack(self, codes: str, offset: int) -> tuple[int, ...]:
        if not 0 <= offset <= len(self.data) - struct.calcsize(self.order + codes):
            raise BrokenDirectoryError
        return struct.unpack_from(self.order + codes, self.data, offset)


def pack_header(order: str, first_directory: int) -> bytes:
    return (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, first_directory)


def pack_directory(fields: Fields, order: str, offset: int) -> bytes:
    """The directory and its values, to be placed at the even `offset`. It points to no next one."""
    table = [struct.pack(order + "H", len(fields))]
    heap = bytearray()
    heap_offset = offset + link_position(fields) + 4
    for tag, field in sorted(fields.items()):
        here = heap_offset + len(heap)
        if isinstance(field, dict):
            heap += pack_directory(field, order, here)
            field = Field(LONG, (here,))
        code, parts = _TYPES[field.type]
        values = field.values
        count = len(values)
        raw = values if isinstance(values, bytes) else struct.pack(f"{order}{count}{code}", *values)
        if len(raw) > 4:
            heap += raw + bytes(len(raw) % 2)
            raw = struct.pack(order + "I", here)
        table.append(struct.pack(order + "HHI4s", tag, field.type, count // parts, raw))
    return b"".join((*table, bytes(4), heap))


def link_position(fields: Fields) -> int:
    """Where a packed directory holds the offset of the next."""
    return 2 + 12 * len(fields)
