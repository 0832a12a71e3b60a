"""How samples lie in each kind of container."""

import functools
from collections.abc import Callable, Sequence
from typing import Protocol

from imgbatch.errors import SampleError, UsageError
from imgbatch.request import Request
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

        self._writer = ZipWriter(write) if kind == "zip" else TarWriter(write, name)
        self._taken: set[str] = set()

    def add(self, sample: Sample, files: Sequence[File]) -> None:
        names = [file.name for file in files]
        if len(set(names)) < len(names) or not self._taken.isdisjoint(names):
            name = next(name for name in names if name in self._taken or names.count(name) > 1)
            raise Unfit(f"would give {name}, as an earlier member does")
        self._taken.update(names)
        for file in sorted(files, key=lambda file: file.rank):
            self._writer.add(file.name, file.data)

    def finish(self) -> None:
        self._writer.finish()


def packers(
    kind: Kind, source: Source, request: Request
) -> Callable[[Container | None], OpenPacker]:
    """For the shards that are made from a container, or from those like it."""
    if kind != "parquet":
        return lambda container: functools.partial(MemberPacker, kind)
    need_pyarrow("writing Parquet")
    if any(isinstance(step, ObjectStep) for step in request.steps):
        remedy = "write them to a folder, and pack that with convert --pack parquet"
        raise UsageError("crops of objects cannot be written as Parquet", remedy)
    from imgbatch.sinks.parquet_members import MembersAsColumns, schema_for
    from imgbatch.sinks.parquet_rows import RowPacker

    if source.kind == "parquet":
        return lambda container: functools.partial(RowPacker, container and container.columns)
    schema = schema_for(source)
    return lambda container: functools.partial(MembersAsColumns, schema)
