"""The samples that go through the GPU together, and where their buffers will lie."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from imgbatch.backends.base import CompressedJpeg, JpegEncoding, Pixels, Work
from imgbatch.backends.cuda.tables import aligned
from imgbatch.errors import SampleError
from imgbatch.plan.passes import Buffer, Pass, PlacePass, Program


class Demand(NamedTuple):
    """The distinct sources of one sample, by identity, and the bytes that it needs."""

    pixels: dict[int, Pixels]
    jpegs: dict[int, CompressedJpeg]
    decoded_bytes: int
    scratch_bytes: int
    result_bytes: int

    @classmethod
    def of(cls, sample: Sequence[Work]) -> "Demand":
        pixels, jpegs = {}, {}
        scratch = results = 0
        for source, program, encoding in sample:
            if isinstance(source, CompressedJpeg):
                jpegs[id(source)] = source
            else:
                pixels[id(source)] = source
            scratch += _total(step.result for step in program.passes[:-1])
            if encoding is None:
                results += aligned(program.result.nbytes)
            else:
                scratch += aligned(program.result.nbytes)
        return cls(pixels, jpegs, _total(jpeg.buffer for jpeg in jpegs.values()), scratch, results)


@dataclass(slots=True)
class Source:
    """`location` is a device address once the batch is launched; until then, a staging offset."""

    location: int = 0
    error: SampleError | MemoryError | None = None


@dataclass(slots=True)
class Task:
    """One Work on its way. `location` is where its result goes, once the batch is launched."""

    source: Source
    passes: tuple[Pass, ...]
    result: Buffer
    encoding: JpegEncoding | None
    location: int = 0
    outcome: Pixels | bytes = b""

    def take(self) -> Pixels | bytes:
        if self.source.error is not None:
            raise self.source.error
        return self.outcome


@dataclass(slots=True)
class Batch:
    samples: list[list[Task]] = field(default_factory=list)
    staged: list[Source] = field(default_factory=list)
    compressed: list[tuple[Source, CompressedJpeg]] = field(default_factory=list)
    decoded_bytes: int = 0
    scratch_bytes: int = 0
    result_bytes: int = 0

    def add(self, sample: Sequence[Work], demand: Demand, offsets: Sequence[int]) -> None:
        """`offsets` says where each of `demand.pixels` is staged."""
        sources = dict(zip(demand.pixels, map(Source, offsets), strict=True))
        self.staged += sources.values()
        for identity, jpeg in demand.jpegs.items():
            sources[identity] = Source()
            self.compressed.append((sources[identity], jpeg))
        self.samples.append(
            [
                Task(sources[id(source)], _passes(program), program.result, encoding)
                for source, program, encoding in sample
            ]
        )
        self.decoded_bytes += demand.decoded_bytes
        self.scratch_bytes += demand.scratch_bytes
        self.result_bytes += demand.result_bytes

    def sound_tasks(self) -> list[Task]:
        return [task for sample in self.samples for task in sample if task.source.error is None]


def _total(buffers: Iterable[Buffer]) -> int:
    return sum(aligned(buffer.nbytes) for buffer in buffers)


def _passes(program: Program) -> tuple[Pass, ...]:
    """At least one, so that every result comes back the same way."""
    if program.passes:
        return program.passes
    same = program.result
    return (PlacePass(same, same, (0, 0), (1, 1), False, (0, 0, same.width, same.height), None),)
