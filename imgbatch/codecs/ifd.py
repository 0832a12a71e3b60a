"""Image file directories: the tagged fields that EXIF borrows from TIFF."""

import copy
import struct
from collections.abc import Container, Iterator
from typing import NamedTuple, Self

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, DOUBLE = 1, 2, 3, 4, 5, 7, 12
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


class Extent(NamedTuple):
    """Where a field's values lie."""

    type: int
    numbers: int
    span: slice


class Field(NamedTuple):
    type: int
    values: bytes | tuple[float, ...]  # a rational is two numbers

    @property
    def count_of_values(self) -> int:
        return len(self.values) // _TYPES[self.type][1]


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
        (count,) = self._unpack("Q" if big else "H", offset)
        start, stride = offset + (8 if big else 2), 4 + 2 * self._word_size
        end = start + count * stride
        if end > len(data):
            raise BrokenDirectoryError
        tags = struct.iter_unpack(f"{self.order}H{stride - 2}x", data[start:end])
        self._entries = {tag: start + index * stride for index, (tag,) in enumerate(tags)}

    def __iter__(self) -> Iterator[int]:
        return iter(self._entries)

    def __contains__(self, tag: int) -> bool:
        return tag in self._entries

    def without(self, tags: Container[int]) -> Self:
        fewer = copy.copy(self)
        fewer._entries = {tag: entry for tag, entry in self._entries.items() if tag not in tags}
        return fewer

    def locate(self, tag: int) -> Extent | None:
        """None if the field is absent, or of no known type."""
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
        return Extent(kind, count * parts, slice(start, start + size))

    def field(self, tag: int) -> Field | None:
        if (extent := self.locate(tag)) is None:
            return None
        kind, count, span = extent
        code = _TYPES[kind][0]
        values = self.data[span] if code == "B" else self._unpack(f"{count}{code}", span.start)
        return Field(kind, values)

    def number(self, tag: int, default: int = 0) -> int:
        """The field's first value, if it is a whole number."""
        extent = self.locate(tag)
        if extent is None or extent.type not in _WHOLE_NUMBERS or extent.numbers == 0:
            return default
        return self._unpack(_TYPES[extent.type][0], extent.span.start)[0]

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
    heap_offset = offset + 2 + 12 * len(fields) + 4
    for tag, field in sorted(fields.items()):
        here = heap_offset + len(heap)
        if isinstance(field, dict):
            heap += pack_directory(field, order, here)
            field = Field(LONG, (here,))
        code, values = _TYPES[field.type][0], field.values
        count = len(values)
        raw = values if isinstance(values, bytes) else struct.pack(f"{order}{count}{code}", *values)
        if len(raw) > 4:
            heap += raw + bytes(len(raw) % 2)
            raw = struct.pack(order + "I", here)
        table.append(struct.pack(order + "HHI4s", tag, field.type, field.count_of_values, raw))
    return b"".join((*table, bytes(4), heap))
