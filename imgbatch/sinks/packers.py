"""How samples lie in each kind of container."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from imgbatch.errors import SampleError, UsageError
from imgbatch.request import Request, digest
from imgbatch.samples.naming import split_key
from imgbatch.samples.sample import File, Sample
from imgbatch.sinks.lone_file import Write
from imgbatch.sources.base import Container, Source
from imgbatch.steps.base import ObjectStep
from imgbatch.storage.containers import Kind, need_pyarrow
from imgbatch.storage.tars import TarWriter


class Unfit(SampleError):
    """A sample cannot go into a container, and nothing of it has."""


class Packer(Protocol):
    def add(self, sample: Sample, files: Sequence[File]) -> None:
        """May raise Unfit."""

    def finish(self) -> None: ...


OpenPacker = Callable[[Write, str], Packer]  # given the container's name; a worker can be sent it


class TarPacker:
    def __init__(self, write: Write, name: str) -> None:
        self._writer = TarWriter(write, name)
        self._taken: set[str] = set()
        self._last_key, self._last_source = "", ""

    def add(self, sample: Sample, files: Sequence[File]) -> None:
        names = _new_names(files, self._taken)
        if names and sample.tar:
            self._keep_apart(sample.tar, names)
        self._taken.update(names)
        for file in sorted(files, key=lambda file: file.rank):
            self._writer.add(file.name, file.data)

    def finish(self) -> None:
        self._writer.finish()

    def _keep_apart(self, source: str, names: list[str]) -> None:
        """A loader takes neighbours with one key for one sample."""
        if split_key(names[0])[0] == self._last_key and source != self._last_source:
            raise Unfit(f"has the key of the sample before it, which is from '{self._last_source}'")
        self._last_key, self._last_source = split_key(names[-1])[0], source


class ZipPacker:
    def __init__(self, write: Write, name: str) -> None:
        from imgbatch.storage.zips import ZipWriter

        self._writer = ZipWriter(write)
        self._hashes: dict[str, int] = {}  # of each member

    def add(self, sample: Sample, files: Sequence[File]) -> None:
        refuse_raw_names(files)
        # As in a folder, two images may share a caption.
        labels = (file for file in files[1:] if self._hashes.get(file.name) != hash(file.data))
        files = [*files[:1], *labels]
        _new_names(files, self._hashes)
        for file in files:
            self._hashes[file.name] = hash(file.data)
            self._writer.add(file.name, file.data)

    def finish(self) -> None:
        self._writer.finish()


def _new_names(files: Sequence[File], taken: Collection[str]) -> list[str]:
    counts = Counter(file.name for file in files)
    for name, count in counts.items():
        if count > 1 or name in taken:
            raise Unfit(f"would give '{name}', as an earlier member does")
    return list(counts)


def refuse_raw_names(files: Sequence[File]) -> None:
    try:
        "".join(file.name for file in files).encode()
    except UnicodeEncodeError:
        raise Unfit("has a name that is not UTF-8", "rename it") from None


class Packers:
    """Chooses the packer for each container of a run."""

    def __init__(self, kind: Kind, source: Source, request: Request) -> None:
        self._kind = kind
        self._schema = None  # of Parquet that is made from files
        self.stamp = ""  # changes with what other samples decide of a container's form
        if kind != "parquet":
            return
        need_pyarrow("writing Parquet")
        if any(isinstance(step, ObjectStep) for step in request.steps):
            folder = "--unpack" if source.containers else "a folder as OUT"
            remedy = f"give {folder}, then convert --pack parquet"
            raise UsageError("crops of objects cannot be written as Parquet", remedy)
        if source.kind != "parquet":
            from imgbatch.sinks.parquet_members import schema_for

            self._schema = schema_for(source)
            self.stamp = digest(self._schema.serialize().hex().decode())

    def for_samples_of(self, containers: Sequence[Container]) -> OpenPacker:
        if self._kind != "parquet":
            return ZipPacker if self._kind == "zip" else TarPacker
        from imgbatch.sinks.parquet_members import MembersAsColumns
        from imgbatch.sinks.parquet_rows import RowPacker, shared_columns

        if self._schema is None:
            return functools.partial(RowPacker, shared_columns(containers))
        return functools.partial(MembersAsColumns, self._schema)
