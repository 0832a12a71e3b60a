"""What goes into the engine, and what comes out."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from imgbatch.cleaning.inspection import Inspection
from imgbatch.errors import ImgbatchError, SampleError
from imgbatch.samples.record import Record
from imgbatch.storage.span import Span

Role = Literal[
    "image", "mask", "yolo", "voc", "coco", "json", "fields", "boxes", "row", "sidecar", "map"
]
# A root and a name in it. Root 0 is IN and OUT; each label option adds a pair of folders.
Address = tuple[int, str]


class Clues(NamedTuple):
    """What an image's surroundings say of whether it is itself a class map."""

    may_be_class_map: bool = True
    named_as: str = ""  # "mask" or "depth", if it is of such a kind but is no image's label
    has_photos_apart: bool = False  # in other samples, whose draws it would not share
    has_partner: bool = False  # an image that shares its draws, as those of one tar key do
    is_among_photos: bool = False  # in its own folder


class Part(NamedTuple):
    """One input of a sample. Its outputs are named `stem`, then a tag such as _3, then `tail`."""

    role: Role
    root: int
    name: str
    size: int
    version: object  # with the size, tells whether it has changed
    stem: str = ""  # none if it has no file of its own, but an entry in a dataset-wide one
    tail: str = ""
    data: bytes | Span | None = None  # None until a worker reads it
    about: Any = None  # an image's Clues, YOLO's Dialect, a COCO entry's file, a mask's kind
    position: int = 0  # among the members of its tar
    classes: Mapping[str, str] | None = None  # their names, where a label has only numbers

    @property
    def content(self) -> bytes:
        assert isinstance(self.data, bytes)
        return self.data


class Sample(NamedTuple):
    """An image and all that moves with it. It is written whole or not at all."""

    name: str
    # The images come first. A key in a tar may have several, or none; a damaged tar has no parts.
    parts: tuple[Part, ...]
    error: str | None = None
    tar: str | None = None  # that it comes from, or goes to
    granted: frozenset[Address] = frozenset()  # names that its plan chose, and that were free
    doubted: frozenset[Address] = frozenset()  # files that may be ours; their bytes will tell
    draws_as: str | None = None  # the name that decides its chance, if not its own
    follows: bool = False  # a later image of a key in a tar, which goes where the first goes
    left_out: tuple[str, ...] = ()  # why it is known to be filtered, and then any twin

    @property
    def key(self) -> str:
        """Its name in the journal."""
        return self.name if self.tar is None else f"{self.tar}/{self.name}"

    @property
    def size(self) -> int:
        return sum([part.size for part in self.parts])

    @property
    def stamp(self) -> str:
        stamp = " ".join([f"{part.role}:{part.size}:{part.version}" for part in self.parts])
        return f"{stamp}+{zlib.crc32(ascii(self.left_out).encode())}" if self.left_out else stamp

    @property
    def has_image(self) -> bool:
        return bool(self.parts) and self.parts[0].role == "image"

    def addresses(self, tags: Sequence[str]) -> list[Address]:
        return [
            (p.root, p.stem + tag + p.tail)
            for tag in tags
            for p in self.parts
            if (p.stem or p.role == "image") and not self.left_out
        ]


class File(NamedTuple):
    root: int
    name: str
    data: bytes | Span
    rank: tuple[int, int] = (0, 0)  # its output's number and its part's position, to order a tar


class Outcome(NamedTuple):
    records: Sequence[Record]  # one an output, or one that says why there is none
    files: Sequence[File] = ()
    entries: Sequence[dict[str, Any]] = ()  # its part of dataset-wide files, such as COCO's
    transient: bool = False  # it failed, but not for what the sample holds
    asks: Sequence[Address] = ()  # names that must be granted before the sample can be written
    error: SampleError | None = None
    inspection: Inspection | None = None


def failure(sample: Sample, cause: object, *, transient: bool = False) -> Outcome:
    parts = (cause.cause, cause.remedy) if isinstance(cause, ImgbatchError) else (str(cause), None)
    record = Record(sample.name, None, "failed", error=str(cause), tar=sample.tar)
    # A new error, since the traceback of one that was raised holds on to the pixels.
    return Outcome([record], transient=transient, error=SampleError(*parts))
