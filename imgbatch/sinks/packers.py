"""How samples lie in each kind of container."""

import functools
from collections.abc import Callable, Sequence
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


class MemberPacker:
    """Each file is a member of a tar or a zip."""

    def __init__(self, kind: Kind, write: Write, name: str) -> None:
        from imgbatch.storage.zips import ZipWriter

        self._is_zip = kind == "zip"
        self._writer = ZipWriter(write) if self._is_zip else TarWriter(write, name)
        self._taken: set[str] = set()
        self._last_key, self._last_source = "", ""

    def add(self, sample: Sample, files: Sequence[File]) -> None:
        names = [file.name for file in files]
        if len(set(names)) < len(names) or not self._taken.isdisjoint(names):
            name = next(name for name in names if name in self._taken or names.count(name) > 1)
            raise Unfit(f"would give {name}, as an earlier member does")
        if self._is_zip:
            refuse_raw_names(files)
        elif files and sample.tar:
            self._keep_apart(sample.tar, names)
        self._taken.update(names)
        for file in sorted(files, key=lambda file: file.rank):
            self._writer.add(file.name, file.data)

    def finish(self) -> None:
        self._writer.finish()

    def _keep_apart(self, source: str, names: list[str]) -> None:
        """A loader takes neighbours with one key for one sample."""
        if split_key(names[0])[0] == self._last_key and source != self._last_source:
            raise Unfit(f"has the key of the sample before it, which is from {self._last_source}")
        self._last_key, self._last_source = split_key(names[-1])[0], source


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
            return functools.partial(MemberPacker, self._kind)
        from imgbatch.sinks.parquet_members import MembersAsColumns
        from imgbatch.sinks.parquet_rows import RowPacker, shared_columns

        if self._schema is None:
            return functools.partial(RowPacker, shared_columns(containers))
        return functools.partial(MembersAsColumns, self._schema)
