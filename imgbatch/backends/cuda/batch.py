"""The samples that go through the GPU together, and where their buffers will lie."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from imgbatch.backends.base import CompressedJpeg, Pixels, Work
from imgbatch.backends.cuda.jpeg_specs import JpegSpec
from imgbatch.backends.cuda.tables import aligned
from imgbatch.plan.passes import Pass, PlacePass, Program


@dataclass(slots=True)
class Source:
    upload: Pixels  # its pixels, or its file
    jpeg_spec: JpegSpec | None = None
    staged_at: int = 0  # an offset
    pixels_at: int = 0  # a device address, once the batch is launched
    decoded: bool = False  # by the GPU, beyond doubt; known once the batch is collected


@dataclass(slots=True)
class Task:
    """One Work on its way. Its result lies in pinned memory, once the batch is collected."""

    source: Source
    program: Program
    result: Pixels = field(init=False)

    @property
    def passes(self) -> tuple[Pass, ...]:
        """At least one, so that every result comes back the same way."""
        if self.program.passes:
            return self.program.passes
        same = self.program.result
        window = (0, 0, same.width, same.height)
        copy = PlacePass(
            same, same, origin=(0, 0), step=(1, 1), transpose=False, window=window, fill=None
        )
        return (copy,)


@dataclass(slots=True)
class Batch:
    samples: list[list[Task]] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    decoder_bytes: int = 0
    scratch_bytes: int = 0
    result_bytes: int = 0

    @classmethod
    def of(cls, sample: Sequence[Work]) -> Batch:
        batch = cls([[]])
        sources: dict[int, Source] = {}
        for given, program in sample:
            if id(given) not in sources:
                sources[id(given)] = batch._add_source(given)
            batch.samples[0].append(Task(sources[id(given)], program))
            for step in program.passes[:-1]:
                batch.scratch_bytes += aligned(step.result.nbytes)
            batch.result_bytes += aligned(program.result.nbytes)
        return batch

    def extend(self, more: Batch) -> None:
        self.samples += more.samples
        self.sources += more.sources
        self.decoder_bytes += more.decoder_bytes
        self.scratch_bytes += more.scratch_bytes
        self.result_bytes += more.result_bytes

    def _add_source(self, given: Pixels | CompressedJpeg) -> Source:
        if isinstance(given, CompressedJpeg):
            spec = JpegSpec(given)
            self.decoder_bytes += sum(spec.array_sizes)
            self.sources.append(Source(np.frombuffer(given.data, np.uint8), spec))
        else:
            self.sources.append(Source(given))
        return self.sources[-1]
