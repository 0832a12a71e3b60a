"""What goes into the runner, and what comes out."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from imgbatch.samples.record import Record

Role = Literal["image", "mask", "yolo", "voc", "coco", "sidecar"]


class Part(NamedTuple):
    """One input of a sample."""

    role: Role
    root: int  # which pair of input and output folders; 0 is IN and OUT
    name: str
    outputs: tuple[str, ...]  # one a copy
    size: int
    version: object  # with the size, tells whether it has changed
    data: bytes | None = None  # None until a worker reads it


class Sample(NamedTuple):
    """An image and all that moves with it. It is written whole or not at all."""

    name: str
    parts: tuple[Part, ...]  # the image first; a tar's sample may have none
    error: str | None = None
    tar: str | None = None  # that it comes from, or goes to
    group: int | None = None  # the images of a tar that share a key stand or fall together

    @property
    def key(self) -> str:
        """Its name in the journal."""
        return self.name if self.tar is None else f"{self.tar}/{self.name}"

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def stamp(self) -> str:
        return " ".join([f"{part.role}:{part.size}:{part.version}" for part in self.parts])

    @property
    def outputs(self) -> list[tuple[int, str]]:
        return [(part.root, name) for part in self.parts for name in part.outputs]


class File(NamedTuple):
    root: int
    name: str
    data: bytes


class Outcome(NamedTuple):
    records: Sequence[Record]  # one a copy, or one failure
    files: Sequence[File] = ()
    coco: Sequence[dict[str, Any]] = ()  # each copy's image entry and annotations
    transient: bool = False  # it failed, but not for what the sample holds

    @property
    def failed(self) -> bool:
        return any(record.status == "failed" for record in self.records)


def failure(sample: Sample, cause: object, *, transient: bool = False) -> Outcome:
    record = Record(sample.name, None, "failed", error=str(cause), tar=sample.tar)
    return Outcome([record], transient=transient)
