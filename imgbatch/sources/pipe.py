"""Standard input: one image, or one tar."""

import itertools
import os
import sys
from collections.abc import Iterator

from imgbatch.codecs.signatures import format_of_content
from imgbatch.layouts.webdataset import Context
from imgbatch.layouts.yolo import dialect_from
from imgbatch.options.settings import LABEL_OPTIONS, Settings
from imgbatch.samples.sample import Clues, Part, Sample
from imgbatch.sources.base import Container, Source
from imgbatch.sources.tars import read_tar
from imgbatch.storage.local import identity_of


class _Pipe(Source):
    refuses, occasion = (*LABEL_OPTIONS, "files_from"), "when IN is standard input"
    is_pipe = True

    def identities(self) -> set[int]:
        return {identity_of(os.fstat(0))}


class PipedImage(_Pipe):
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
        context = Context(settings, dialect)
        self._unread = read_tar(sys.stdin.buffer, None, "-", context, start)
        self._glimpsed: list[Sample] = []
        self.containers = [Container("-", 0, None, self)]

    def __iter__(self) -> Iterator[Sample]:
        return itertools.chain(self._glimpsed, self._unread)

    def glimpse(self, count: int) -> list[Sample]:
        self._glimpsed += itertools.islice(self._unread, max(0, count - len(self._glimpsed)))
        return [sample for sample in self._glimpsed if sample.has_image]
