"""Write `--preview`. An earlier preview may be replaced, but no other file."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from imgbatch.errors import RunError, SampleError, UsageError
from imgbatch.jobs.lone_files import LoneFile
from imgbatch.jobs.session import Session
from imgbatch.samples.sample import Sample
from imgbatch.storage.locations import read_file

T = TypeVar("T")
_SHOWN = 6
_SIGNATURE = b"tEXtSoftware\0imgbatch"


def spread(items: Sequence[T]) -> Sequence[T]:
    """A few from all over the dataset."""
    count = min(len(items), _SHOWN)
    return [items[position * len(items) // count] for position in range(count)]


class Preview:
    def __init__(self, session: Session, inputs: Callable[[], set[int]]) -> None:
        self._session = session
        location, overwrite = session.job.settings.preview, session.job.settings.overwrite
        self._file = LoneFile(location, inputs, overwrite=True) if location else None
        taken = location and self._file and self._file.existing
        if taken and not overwrite and _SIGNATURE not in read_file(str(location)):
            raise UsageError(f"{location} exists", "name another --preview, or add --overwrite")

    def draw(self, samples: Iterable[Sample]) -> None:
        if self._file is None:
            return
        pictured = (sample for sample in samples if sample.parts[0].role == "image")
        try:
            if shown := list(itertools.islice(pictured, _SHOWN)):
                with self._file.writing() as write:
                    write(self._session.pool.submit("preview", shown).result())
        except SampleError as error:
            raise RunError(f"cannot make the preview: {error}") from None
