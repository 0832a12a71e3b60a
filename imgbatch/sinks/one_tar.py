"""Any samples, to one tar in a file or on standard output."""

import contextlib

from imgbatch.errors import SampleError
from imgbatch.layouts.webdataset import packable
from imgbatch.sinks.base import Records, Sink
from imgbatch.sinks.lone_file import LoneFile
from imgbatch.sinks.packing import Shard, failed, pack, refuse_shared_keys
from imgbatch.storage.locations import name_of
from imgbatch.workers.crew import Crew
from imgbatch.workers.worker import Worker


class OneTar(Sink):
    refuses, occasion = ("coco", "save_attrs", "shard_size", "unpack"), "when OUT is one tar"

    def claim(self, cleanup: contextlib.ExitStack) -> None:
        source, settings = self.source, self.settings
        self._file = LoneFile(
            self.target, source.identities, overwrite=settings.overwrite, dry_run=settings.dry_run
        )
        if source.listed is not None and not source.containers:
            refuse_shared_keys(source.listed, self.request)
        if not (source.containers and source.listed):
            # In a shard, a loader would take them for samples that lack an image.
            source.survey.left_behind += [document.address[1] for document in source.documents]

    def fill(self, crew: Crew) -> Records:
        name, samples = name_of(self.target), self.share()
        if not self.source.containers:
            samples = (packable(sample, name) for sample in samples)
        is_archive = self.source.containers and self.source.listed
        shard = Shard(
            name, samples, documents=self.source.documents if is_archive else (), is_copy=True
        )
        try:
            with self._file.writing() as write:
                made = crew.outcomes(Worker.convert, samples)
                outcome = pack(shard, made, write, fail_fast=self.settings.fail_fast)
        except SampleError as error:
            outcome = failed(shard, error)
        yield from (r.skipped() if self._file.was_there else r for r in outcome.records)
