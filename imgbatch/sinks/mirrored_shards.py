"""A shard for each of IN's."""

import functools
import logging
import re
from collections.abc import Collection, Sequence

from imgbatch.errors import UsageError
from imgbatch.journal.names import Names
from imgbatch.samples.document import Document
from imgbatch.samples.naming import is_in_share
from imgbatch.samples.series import series_of
from imgbatch.sinks.base import Records
from imgbatch.sinks.packing import Shard
from imgbatch.sinks.shards import PlannedShards
from imgbatch.sources.base import Container
from imgbatch.workers.crew import Crew

log = logging.getLogger(__name__)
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
                f"OUT takes '{taken[0][1]}' and another shard for one file", "rename one"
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

    def work(self, crew: Crew) -> Records:
        filled = set()
        for record in super().work(crew):
            if record.output and record.tar:
                filled.add(record.tar)
            yield record
        if self.kind == "parquet" and filled and not self.settings.shard:
            for series in sorted({*map(series_of, self._containers)} - {*map(series_of, filled)}):
                log.warning(f"no image is left in '{series}*', and datasets loads no empty split")
