"""A folder of tars or of Parquet files: what all ways to fill one share."""

import dataclasses
import functools
import posixpath
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

from imgbatch.errors import SampleError
from imgbatch.journal.committing import Committer
from imgbatch.options.settings import SUBSET_OPTIONS
from imgbatch.request import Request, digest
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Outcome, Sample
from imgbatch.sinks.base import Records
from imgbatch.sinks.out_folder import OutFolder
from imgbatch.sinks.packers import Packers
from imgbatch.sinks.packing import Shard, any_done, failed, pack
from imgbatch.sources.base import Source
from imgbatch.storage.containers import kind_of_out
from imgbatch.workers.chunks import chunked
from imgbatch.workers.crew import Crew
from imgbatch.workers.pool import WorkerLost
from imgbatch.workers.worker import Worker

_AHEAD = 4  # shards in flight a worker
_UNEVEN = 1.2  # how far one shard may exceed a worker's fair share
Convert = Callable[[Iterable[Sample]], Iterable[tuple[Sample, Outcome]]]


class ShardFolder(OutFolder):
    def __init__(self, request: Request, source: Source, target: str) -> None:
        super().__init__(request, source, target)
        self.kind = kind_of_out(target, self.settings) or source.kind
        self.packers = Packers(self.kind, source, request)

    def stamp(self, inputs: object) -> str:
        """Options that merely pick files from a folder change what a shard holds."""
        settings = self.settings
        picking = [settings.include, settings.exclude, settings.max_pixels, settings.sidecars]
        if settings.images_only or settings.as_is:
            picking += [settings.images_only, settings.as_is]
        if self.packers.stamp:
            picking += [self.packers.stamp]
        return digest([inputs, picking])

    def may_be_empty(self, name: str) -> bool:
        """A mistyped --include must not empty a shard."""
        return not (self.settings.given(*SUBSET_OPTIONS) and self.ledger.holdings.entry((0, name)))

    def is_finished(self, shard: Shard) -> bool:
        self.will_write([(0, shard.name)])
        if self.ledger.finished(shard.name, shard.stamp, [(0, shard.name)]):
            return True
        self.ledger.clear_way([shard.name], shard.stamp, [(0, shard.name)])
        return False

    def shared_out(self, shard: Shard, crew: Crew) -> Sequence[Record]:
        """Every byte passes through this process."""
        convert = functools.partial(crew.outcomes, Worker.convert)
        return _write(shard, convert, self.committer, self.settings.fail_fast).records


class PlannedShards(ShardFolder):
    """Their names and inputs are known beforehand, so that a worker can take a whole one."""

    @abstractmethod
    def own_names(self) -> list[str]:
        """Of the shards in this run's share."""

    @abstractmethod
    def shard(self, name: str) -> Shard: ...

    def survey(self) -> None:
        self._finished, self._pending = list[str](), dict[str, int]()
        self._needed_here = set[str]()  # since only this process can make their documents
        for shard in map(self.shard, self.own_names()):
            if self.is_finished(shard):
                self._finished.append(shard.name)
            else:
                self._pending[shard.name] = shard.size
                self._needed_here.update([shard.name] if shard.documents else [])

    def work(self, crew: Crew) -> Records:
        spared, has_samples = [], False
        for name, records in self._each_shard(crew):
            if name in self._pending and not (records or self.may_be_empty(name)):
                spared.append(name)
            has_samples |= any_done(records)
            yield from records
        for name in spared if has_samples else ():
            shard = dataclasses.replace(self._prepared(name), may_be_empty=True)
            yield from self.shared_out(shard, crew)

    def _each_shard(self, crew: Crew) -> Iterator[tuple[str, Sequence[Record]]]:
        def counted(records: Sequence[Record]) -> Sequence[Record]:
            crew.advance(len({record.input for record in records}))
            return records

        for name in self._finished:
            yield name, counted(self.ledger.skipped(name))
        whole, lost = self._for_workers(crew), []
        for shard, outcome in crew.results(_write_alone, map(self._prepared, whole), _AHEAD):
            if isinstance(outcome, WorkerLost):
                lost.append(shard.name)  # to be shared out, so that only the sample at fault fails
            else:
                yield shard.name, counted(outcome.records)
        for name in [*lost, *sorted(self._pending.keys() - set(whole))]:
            yield name, self.shared_out(self._prepared(name), crew)
        if lost:
            self.request.outputs[0].remove_drafts(map(posixpath.dirname, lost), self.request.writer)

    def _prepared(self, name: str) -> Shard:
        shard = self.shard(name)
        shard.doubted = (0, name) in self.ledger.doubted
        shard.may_be_empty = self.may_be_empty(name)
        return shard

    def _for_workers(self, crew: Crew) -> list[str]:
        """All but the shards that would leave workers idle. The largest go first."""
        sizes = {n: size for n, size in self._pending.items() if n not in self._needed_here}
        by_size = sorted(sizes, key=sizes.__getitem__)
        if self.settings.ray and len(sizes) > 1:
            return list(sizes)  # one machine cannot feed a cluster
        total = sum(sizes.values())
        while by_size and sizes[by_size[-1]] * crew.width > total * _UNEVEN:
            total -= sizes[by_size.pop()]
        return sorted(by_size[: len(by_size) // crew.width * crew.width], key=lambda n: -sizes[n])


def _write_alone(worker: Worker, shard: Shard) -> Outcome:
    def convert(samples: Iterable[Sample]) -> Iterator[tuple[Sample, Outcome]]:
        for chunk in chunked(samples, worker.request, worker.device, workers=None):
            yield from zip(chunk, worker.convert(chunk), strict=True)

    outcome = _write(shard, convert, worker.committer, worker.request.settings.fail_fast)
    return Outcome(outcome.records)


def _write(shard: Shard, convert: Convert, committer: Committer, fail_fast: bool) -> Outcome:
    try:
        with committer.streaming((0, shard.name), shard.doubted) as stream:
            outcome = pack(shard, convert(shard.samples), stream.write, fail_fast=fail_fast)
            # Without a stamp it never counts as done, so what could not be read is tried again.
            stream.publish(shard.name, "" if outcome.transient else shard.stamp, outcome)
    except SampleError as error:
        if (outcome := failed(shard, error)).records:
            committer.append([committer.line(shard.name, shard.stamp, (), outcome)])
    return outcome
