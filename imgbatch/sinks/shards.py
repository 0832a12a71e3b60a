"""A folder of tars: one for each of IN's, or each with `--shard-size` samples."""

import functools
import itertools
import posixpath
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from imgbatch.errors import SampleError, UsageError
from imgbatch.journal.committing import Committer
from imgbatch.journal.names import Names
from imgbatch.layouts.webdataset import packable
from imgbatch.request import digest
from imgbatch.samples.document import Document
from imgbatch.samples.naming import is_in_share
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Outcome, Sample
from imgbatch.sinks.base import Records
from imgbatch.sinks.out_folder import OutFolder
from imgbatch.sinks.packing import Shard, failed, pack, refuse_shared_keys
from imgbatch.sources.base import Container
from imgbatch.workers.chunks import chunked
from imgbatch.workers.crew import Crew
from imgbatch.workers.pool import WorkerLost
from imgbatch.workers.worker import Worker

_AHEAD = 4  # tars in flight a worker
_UNEVEN = 1.2  # how far one tar may exceed a worker's fair share
Convert = Callable[[Iterable[Sample]], Iterable[tuple[Sample, Outcome]]]


class _Shards(OutFolder):
    def stamp(self, inputs: object) -> str:
        """Options that merely pick files from a folder change what a tar holds."""
        settings = self.settings
        picking = [settings.include, settings.exclude, settings.max_pixels, settings.sidecars]
        if settings.images_only or settings.as_is:
            picking += [settings.images_only, settings.as_is]
        return digest([inputs, picking])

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


class _Planned(_Shards):
    """Tars whose names and inputs are known beforehand, so that a worker can take a whole one."""

    @abstractmethod
    def own_names(self) -> list[str]:
        """Of the tars in this run's share."""

    @abstractmethod
    def shard(self, name: str) -> Shard: ...

    def survey(self) -> None:
        self._finished, self._pending = list[str](), dict[str, int]()
        for shard in map(self.shard, self.own_names()):
            if self.is_finished(shard):
                self._finished.append(shard.name)
            else:
                self._pending[shard.name] = shard.size

    def work(self, crew: Crew) -> Records:
        def counted(records: Sequence[Record]) -> Sequence[Record]:
            crew.advance(len({record.input for record in records}))
            return records

        def shard(name: str) -> Shard:
            made = self.shard(name)
            made.doubted = (0, name) in self.ledger.doubted
            return made

        for name in self._finished:
            yield from counted(self.ledger.skipped(name))
        whole = [] if self.source.listed and self.source.containers else self._for_workers(crew)
        lost = []
        for each, outcome in crew.results(_write_alone, map(shard, whole), _AHEAD):
            if isinstance(outcome, WorkerLost):
                lost.append(each.name)  # to be shared out, so that only the sample at fault fails
            else:
                yield from counted(outcome.records)
        for name in [*lost, *sorted(self._pending.keys() - set(whole))]:
            yield from self.shared_out(shard(name), crew)
        if lost:
            self.request.outputs[0].remove_drafts(map(posixpath.dirname, lost), self.request.writer)

    def _for_workers(self, crew: Crew) -> list[str]:
        """All but the tars that would leave workers idle. The largest go first."""
        sizes = self._pending
        by_size = sorted(sizes, key=sizes.__getitem__)
        if self.settings.ray and len(sizes) > 1:
            return list(sizes)  # one machine cannot feed a cluster
        total = sum(sizes.values())
        while by_size and sizes[by_size[-1]] * crew.width > total * _UNEVEN:
            total -= sizes[by_size.pop()]
        return sorted(by_size[: len(by_size) // crew.width * crew.width], key=lambda n: -sizes[n])


class MirroredShards(_Planned):
    @functools.cached_property
    def _containers(self) -> dict[str, Container]:
        return {each.name: each for each in self.source.containers}

    def documents(self) -> Sequence[Document]:
        """Those of a dataset that came in one tar go back into it."""
        return () if self.source.listed else self.source.documents

    def keys(self) -> Collection[str] | None:
        return None if self.source.listed else self.source.keys()

    def own_names(self) -> list[str]:
        if taken := Names(self.request.outputs).take((0, name) for name in self._containers):
            raise UsageError(f"OUT takes {taken[0][1]} and another tar for one file", "rename one")
        return [name for name in self._containers if is_in_share(name, self.settings.shard)]

    def shard(self, name: str) -> Shard:
        _, size, stamp, samples, reading = self._containers[name]
        inside = self.source.documents if self.source.listed else ()
        return Shard(name, samples, self.stamp(stamp) + reading, size, inside, is_copy=True)


class PackedShards(_Planned):
    @functools.cached_property
    def _starts(self) -> dict[str, int]:
        starts = range(0, len(self.source.listed or ()), self.settings.shard_size or 1)
        return {_numbered(number): start for number, start in enumerate(starts)}

    def keys(self) -> Collection[str] | None:
        return self._starts

    def is_surplus(self, key: str) -> bool:
        return _is_numbered(key)

    def own_names(self) -> list[str]:
        refuse_shared_keys(self.source.listed or (), self.request)
        # Split by tar, so that the shares' tars together are those of one whole run.
        index, shares = self.settings.shard or (0, 1)
        own, size = list(self._starts)[index::shares], self.settings.shard_size or 1
        count = len(self.source.listed or ())
        self.source.survey.total = sum(min(size, count - self._starts[name]) for name in own)
        return own

    def shard(self, name: str) -> Shard:
        start, listed = self._starts[name], self.source.listed or ()
        samples = [
            packable(s, name) for s in listed[start : start + (self.settings.shard_size or 1)]
        ]
        stamp = self.stamp([(sample.name, sample.stamp) for sample in samples])
        return Shard(name, samples, stamp, sum(sample.size for sample in samples))


class RecutShards(_Shards):
    """From streams, whose length is known only at their end."""

    def survey(self) -> None:
        self._names: list[str] | None = None
        self._inputs = digest([(each.name, each.stamp) for each in self.source.containers])
        for name in map(_numbered, itertools.count()):
            if not self.ledger.holdings.entry((0, name)):
                break
            self.ledger.clear_way([name], self._inputs, [(0, name)])

    def keys(self) -> Collection[str] | None:
        return self._names

    def is_surplus(self, key: str) -> bool:
        return _is_numbered(key)

    def work(self, crew: Crew) -> Records:
        names, is_whole, reading = [], True, self.source.containers[0].reading
        index, shares = self.settings.shard or (0, 1)
        for number, samples in _cut(self.source, self.settings.shard_size or 1):
            first = next(samples)
            names.append(name := _numbered(number))
            # An unreadable tar shifts the samples after it.
            stamp = (
                "" if self.source.is_pipe else f"{self._inputs}+{self.stamp([first.key, reading])}"
            )
            shard = Shard(name, itertools.chain([first], samples), stamp)
            if number % shares != index:
                continue
            if self.is_finished(shard):
                yield from self.ledger.skipped(name)
                continue
            # Only its bytes can tell whether a pipe brings what it brought before.
            is_there = self.source.is_pipe and self.ledger.holdings.entry((0, name))
            doubted = (0, name) in self.ledger.doubted
            shard.doubted = doubted or bool(is_there and not self.settings.overwrite)
            records = self.shared_out(shard, crew)
            is_whole &= all(record.tar for record in records)  # or else a whole tar has failed
            yield from records
        # A mistyped --include must not empty OUT.
        may_retire = self.settings.overwrite or not self.settings.given("include", "exclude")
        self._names = names if is_whole and names and may_retire else None


def _cut(samples: Iterable[Sample], size: int) -> Iterator[tuple[int, Iterator[Sample]]]:
    """Only samples with images count; any other stays with the one before it."""
    count = 0

    def number(sample: Sample) -> int:
        nonlocal count
        count += sample.has_image
        return max(count - 1, 0) // size

    return itertools.groupby(samples, number)


def _numbered(number: int) -> str:
    return f"{number:05}.tar"


def _is_numbered(name: str) -> bool:
    return name.endswith(".tar") and name.removesuffix(".tar").isdigit()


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
        outcome = failed(shard, error)
        committer.append([committer.line(shard.name, shard.stamp, (), outcome)])
    return outcome
