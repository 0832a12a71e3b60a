"""Any samples, to one tar, zip or Parquet file, or to standard output."""

import contextlib
from collections.abc import Sequence

from imgbatch.errors import SampleError, UsageError
from imgbatch.layouts.copies import COPIED
from imgbatch.layouts.webdataset import packable
from imgbatch.options.settings import LABEL_OPTIONS
from imgbatch.samples.series import series_of
from imgbatch.sinks.base import Records, Sink
from imgbatch.sinks.collisions import refuse_shared_documents, refuse_shared_keys
from imgbatch.sinks.lone_file import LoneFile
from imgbatch.sinks.packers import Packers
from imgbatch.sinks.packing import Shard, failed, pack
from imgbatch.sources.base import Container
from imgbatch.storage.containers import kind_of_out
from imgbatch.storage.locations import name_of
from imgbatch.workers.crew import Crew
from imgbatch.workers.worker import Worker


class OneContainer(Sink):
    refuses, occasion = ("coco", "save_attrs", "shard_size", "unpack"), "when OUT is one file"

    def claim(self, cleanup: contextlib.ExitStack) -> None:
        source, settings = self.source, self.settings
        kind = kind_of_out(self.target, settings) or "tar"
        if kind == "zip":
            settings.refuse(LABEL_OPTIONS, "when OUT is a zip")
        elif source.kind == "parquet":  # whose rows do not say what split they are in
            _refuse_mixed_splits(source.containers)
        self._file = LoneFile(
            self.target, source.identities, overwrite=settings.overwrite, dry_run=settings.dry_run
        )
        self._open = Packers(kind, source, self.request).for_samples_of(source.containers)
        # A zip is a folder, and so is a tar if its dataset came in one. The rest are shards.
        is_folder = kind == "zip" or (kind == "tar" and any(c.documents for c in source.containers))
        self._is_keyed = source.listed is not None and not is_folder
        self._is_keyed &= kind == "parquet" or not source.containers
        self._documents = source.documents if is_folder else ()
        refuse_shared_documents(self._documents)
        if self._is_keyed and kind == "tar":
            refuse_shared_keys(source.listed or (), self.request)
        if not is_folder:
            # In a shard, a loader would take them for samples that lack an image.
            survey = source.survey
            survey.left_behind += [document.address[1] for document in source.documents]
            survey.recognised = [line for line in survey.recognised if not line.startswith(COPIED)]

    def fill(self, crew: Crew) -> Records:
        name, samples = name_of(self.target), self.share()
        if self._is_keyed:
            samples = (packable(sample, name) for sample in samples)
        shard = Shard(name, self._open, samples, documents=self._documents, is_copy=True)
        shard.may_be_empty = bool(self.settings.shard)
        try:
            with self._file.writing() as write:
                made = crew.outcomes(Worker.convert, samples)
                outcome = pack(shard, made, write, fail_fast=self.settings.fail_fast)
        except SampleError as error:
            outcome = failed(shard, error)
        yield from (r.skipped() if self._file.was_there else r for r in outcome.records)


def _refuse_mixed_splits(containers: Sequence[Container]) -> None:
    by_series = {series_of(each.name): each.name for each in containers}
    if len(by_series) > 1:
        one, other, *_ = by_series.values()
        cause = f"'{one}' and '{other}' are of different splits, which one file would mix"
        raise UsageError(cause, "give a folder as OUT, or one split as IN")
