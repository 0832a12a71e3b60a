"""A shard for each of IN's."""

import functools
import re
from collections.abc import Collection, Sequence

from imgbatch.errors import UsageError
from imgbatch.journal.names import Names
from imgbatch.samples.document import Document
from imgbatch.samples.naming import is_in_share
from imgbatch.sinks.packing import Shard
from imgbatch.sinks.shards import PlannedShards
from imgbatch.sources.base import Container

_EXTENSION = re.compile(r"\.(parquet|tar|tar\.gz|tgz)$", re.IGNORECASE)


class MirroredShards(PlannedShards):
    @functools.cached_property
    def _containers(self) -> dict[str, Container]:
        """By the names of their outputs."""
        containers = self.source.containers
        names = [each.name for each in containers]
        if self.kind != self.source.kind:
            names = [_EXTENSION.sub(f".{self.kind}", name) for name in names]
        if taken := Names(self.request.outputs).take((0, name) for name in names):
            raise UsageError(
                f"OUT takes {taken[0][1]} and another shard for one file", "rename one"
            )
        return dict(zip(names, containers, strict=True))

    def documents(self) -> Sequence[Document]:
        """Those of a dataset that came in a tar go back into it."""
        inside = {id(document) for each in self.source.containers for document in each.documents}
        return [document for document in self.source.documents if id(document) not in inside]

    def keys(self) -> Collection[str] | None:
        return None if self.source.keys() is None else self._containers

    def own_names(self) -> list[str]:
        return [name for name in self._containers if is_in_share(name, self.settings.shard)]

    def shard(self, name: str) -> Shard:
        source = self._containers[name]
        stamp = self.stamp(source.stamp) + source.reading
        open_packer = self.packers.for_samples_of([source])
        return Shard(
            name, open_packer, source.samples, stamp, source.size, source.documents, is_copy=True
        )
