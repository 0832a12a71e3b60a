"""Some of a source's images, at hand in any order, though the source may be a stream."""

import itertools
import tempfile
from collections.abc import Collection, Iterable

from imgbatch.cleaning.catalogue import Catalogue
from imgbatch.errors import RunError
from imgbatch.samples.sample import Sample
from imgbatch.sources.base import Source

_Key = tuple[str | None, str]  # a container and a name in it


class Shelf:
    """The bytes that a stream brings wait in a temporary file. Of namesakes, it has the first."""

    def __init__(self, source: Source, catalogue: Catalogue, numbers: Collection[int]) -> None:
        self._catalogue = catalogue
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._samples: dict[_Key, Sample] = {}
        self._places: dict[_Key, tuple[int, int]] = {}  # in the file
        wanted = set(map(self._key, numbers))
        for sample in _holding(source, {tar for tar, _ in wanted}):
            if (key := (sample.tar, sample.name)) in wanted and sample.has_image:
                wanted.remove(key)
                self._put(key, sample)
            if not wanted:
                break

    def close(self) -> None:
        self._file.close()

    def __getitem__(self, number: int) -> Sample:
        """With no part but its image."""
        if (sample := self._samples.get(key := self._key(number))) is None:
            raise RunError(f"'{self._catalogue.key(number)}' cannot be read again", "run again")
        if key not in self._places:
            return sample
        start, size = self._places[key]
        self._file.seek(start)
        return sample._replace(parts=(sample.parts[0]._replace(data=self._file.read(size)),))

    def _key(self, number: int) -> _Key:
        return self._catalogue.tars[number], self._catalogue.names[number]

    def _put(self, key: _Key, sample: Sample) -> None:
        image = sample.parts[0]
        if isinstance(image.data, bytes):
            self._places[key] = self._file.tell(), self._file.write(image.data)
            image = image._replace(data=None)
        self._samples[key] = Sample(sample.name, (image,), tar=sample.tar)


def _holding(source: Source, tars: Collection[str | None]) -> Iterable[Sample]:
    if source.listed is not None:
        return source.listed
    return itertools.chain.from_iterable(c.samples for c in source.containers if c.name in tars)
