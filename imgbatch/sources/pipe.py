"""Standard input: one image, or one tar."""

import dataclasses
import itertools
import os
import sys
from collections.abc import Iterable, Iterator

from imgbatch.codecs.signatures import format_of_content
from imgbatch.errors import UsageError
from imgbatch.layouts.webdataset import Context
from imgbatch.layouts.yolo import dialect_from
from imgbatch.options.settings import LABEL_OPTIONS, Settings
from imgbatch.samples.sample import Clues, Part, Sample
from imgbatch.sources.base import Container, Source
from imgbatch.sources.tars import read_tar, refuse_dropping_all, set_aside
from imgbatch.storage.local import identity_of
from imgbatch.storage.span import SPAN_BYTES, Span

_MOST_HELD = 1000  # samples, while a label is looked for


class _Pipe(Source):
    refuses: tuple[str, ...] = LABEL_OPTIONS
    occasion = "when IN is standard input"
    is_pipe = True

    def identities(self) -> set[int]:
        return {identity_of(os.fstat(0))}


class PipedImage(_Pipe):
    refuses = (*LABEL_OPTIONS, "files_from")
    is_one_image = True

    def __init__(self, start: bytes, settings: Settings) -> None:
        super().__init__(())
        data = start + sys.stdin.buffer.read() if format_of_content(start) else start
        clues = None if settings.images_only else Clues()
        image = Part("image", 0, "-", len(data), None, stem="-", data=data, about=clues)
        self.listed = [Sample("-", (image,))]
        self.survey.total = 1


class PipedTar(_Pipe):
    def __init__(self, start: bytes, settings: Settings) -> None:
        super().__init__(())
        dialect = (
            dialect_from({}, (), settings) if settings.given("yolo_config", "flip_idx") else None
        )
        if settings.files_from == "-":
            raise UsageError("the tar and --files-from cannot both be standard input")
        context, stream = Context(settings, dialect), sys.stdin.buffer
        samples: Iterable[Sample]
        if settings.sifts_first:
            rest = iter(lambda: stream.read(SPAN_BYTES), b"")
            samples = _SetAside(set_aside(itertools.chain([start], rest)), context)
        else:
            samples = _Once(read_tar(stream, None, "-", context, start))
        ahead = samples.ahead() if isinstance(samples, _Once) else samples
        refuse_dropping_all(ahead, "standard input", settings)
        self._samples = samples
        self.containers = [Container("-", 0, None, samples)]

    def glimpse(self, count: int) -> list[Sample]:
        if not isinstance(self._samples, _Once):
            return super().glimpse(count)
        return [sample for sample in self._samples.first(count) if sample.has_image]


class _Once:
    def __init__(self, unread: Iterator[Sample]) -> None:
        self._unread = unread
        self._first: list[Sample] = []

    def __iter__(self) -> Iterator[Sample]:
        return itertools.chain(self._first, self._unread)

    def ahead(self) -> Iterator[Sample]:
        """Those that are taken will come again."""
        for sample in itertools.islice(self._unread, _MOST_HELD):
            self._first.append(sample)
            yield sample

    def first(self, count: int) -> list[Sample]:
        self._first += itertools.islice(self._unread, max(0, count - len(self._first)))
        return self._first[:count]


@dataclasses.dataclass
class _SetAside:
    """For a run that reads the tar twice."""

    tar: Span
    context: Context

    def __iter__(self) -> Iterator[Sample]:
        with self.tar.store.open(self.tar.name) as stream:
            yield from read_tar(stream, None, "-", self.context)
