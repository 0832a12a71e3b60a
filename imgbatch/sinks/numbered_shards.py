"""Shards of `--shard-size` samples each. Splits are numbered apart, and so never mix."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from imgbatch.layouts.webdataset import packable
from imgbatch.request import digest
from imgbatch.samples.mapped import Mapped
from imgbatch.samples.naming import split_folder, split_of
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Sample
from imgbatch.samples.series import is_numbered, series_of, shard_name
from imgbatch.sinks.base import Records
from imgbatch.sinks.collisions import refuse_shared_keys
from imgbatch.sinks.packing import Shard, any_done
from imgbatch.sinks.shards import PlannedShards, ShardFolder
from imgbatch.sources.base import Container
from imgbatch.workers.crew import Crew

_USUAL_SIZE = 10_000  # as img2dataset's


class PackedShards(PlannedShards):
    """From samples that are known beforehand."""

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        """Of each shard's samples."""
        listed, found = self.source.listed or (), {}
        size = self.settings.shard_size or _USUAL_SIZE
        all_series = _apart(range(len(listed)), lambda at: self._series_of(listed[at]), self.kind)
        for series, positions in all_series.items():
            if self.kind == "tar":
                refuse_shared_keys(Mapped(listed.__getitem__, positions), self.request)
            # A folder's splits share one series of tars, but each starts a tar of its own.
            numbers = itertools.count()
            for own in _apart(positions, lambda at: _split(listed[at]), self.kind).values():
                for _, cut in _cut(own, size, lambda at: not listed[at].left_out):
                    found[shard_name(series, next(numbers), self.kind)] = list(cut)
        return found

    def claim(self, cleanup: contextlib.ExitStack) -> None:
        super().claim(cleanup)
        listed, names = self.source.listed or (), self._positions
        by_split = _apart(names, lambda name: _split(listed[names[name][0]]), self.kind)
        if self.kind == "tar" and len(by_split) > 1:  # which their names do not tell
            spans = (
                f"{split or 'no split'} in {' to '.join(dict.fromkeys([own[0], own[-1]]))}"
                for split, own in by_split.items()
            )
            self.source.survey.recognised.insert(0, f"splits: {', '.join(spans)}")

    def _series_of(self, sample: Sample) -> str:
        """A member of a tar keeps its folder in its key, and needs none."""
        split = split_folder(sample.name) if self.kind == "parquet" else ""
        return series_of(sample.tar or "") or (split and f"{split}-")

    def keys(self) -> Collection[str] | None:
        return self._positions

    def is_surplus(self, key: str) -> bool:
        return is_numbered(key)

    def own_names(self) -> list[str]:
        # Split by shard, so that the shares' shards together are those of one whole run.
        index, shares = self.settings.shard or (0, 1)
        own = list(self._positions)[index::shares]
        self.source.survey.total = sum(len(self._positions[name]) for name in own)
        return own

    def shard(self, name: str) -> Shard:
        listed, open_packer = self.source.listed or (), self.packers.for_samples_of(())
        samples = [packable(listed[position], name) for position in self._positions[name]]
        stamp = self.stamp([(sample.name, sample.stamp) for sample in samples])
        return Shard(name, open_packer, samples, stamp, sum(sample.size for sample in samples))


class RecutShards(ShardFolder):
    """From streams, whose length is known only at their end."""

    def survey(self) -> None:
        containers = self.source.containers
        self._names: list[str] | None = None
        self._series = _apart(containers, lambda each: series_of(each.name), self.kind)
        self._inputs = digest([(each.name, each.stamp) for each in containers])
        self._open = {s: self.packers.for_samples_of(each) for s, each in self._series.items()}
        for series in self._series:
            for number in itertools.count():
                name = shard_name(series, number, self.kind)
                if not self.ledger.holdings.entry((0, name)):
                    break
                self.ledger.clear_way([name], self._inputs, [(0, name)])

    def keys(self) -> Collection[str] | None:
        return self._names

    def is_surplus(self, key: str) -> bool:
        return is_numbered(key)

    def work(self, crew: Crew) -> Records:
        names, is_whole, has_samples = [], True, False
        index, shares = self.settings.shard or (0, 1)
        shards = (shard for each in self._series.items() for shard in self._shards(*each))
        for number, shard in enumerate(shards):
            names.append(shard.name)
            if number % shares != index:
                has_samples |= any(sample.has_image for sample in shard.samples)
                continue
            records = self._records_of(shard, crew)
            is_whole &= all(record.tar for record in records)  # or else a whole shard has failed
            has_samples |= any_done(records)
            yield from records
        # A mistyped --include must not empty OUT.
        self._names = names if is_whole and has_samples else None

    def _records_of(self, shard: Shard, crew: Crew) -> Sequence[Record]:
        if self.is_finished(shard):
            records = self.ledger.skipped(shard.name)
            crew.advance(len({record.input for record in records}))
            return records
        # Only its bytes can tell whether a pipe brings what it brought before.
        is_there = self.source.is_pipe and self.ledger.holdings.entry((0, shard.name))
        doubted = (0, shard.name) in self.ledger.doubted
        shard.doubted = doubted or bool(is_there and not self.settings.overwrite)
        return self.shared_out(shard, crew)

    def _shards(self, series: str, containers: Sequence[Container]) -> Iterator[Shard]:
        samples = itertools.chain.from_iterable(each.samples for each in containers)
        reading = digest([each.reading for each in containers])
        for number, cut in _cut(samples, self.settings.shard_size or 1, self._counts):
            first = next(cut)
            # An unreadable shard shifts the samples after it.
            stamp = f"{self._inputs}+{self.stamp([first.key, reading])}"
            name, own = shard_name(series, number, self.kind), itertools.chain([first], cut)
            stamp = "" if self.source.is_pipe else stamp
            yield Shard(name, self._open[series], own, stamp, may_be_empty=self.may_be_empty(name))

    def _counts(self, sample: Sample) -> bool:
        is_row = self.source.kind == "parquet" and bool(sample.parts)
        return (sample.has_image or is_row) and not (sample.left_out or sample.error)


def _split(sample: Sample) -> str:
    return split_of(split_folder(sample.name))


def _apart[T](items: Iterable[T], series: Callable[[T], str], kind: str) -> dict[str, list[T]]:
    """A loader tells the split of Parquet by its name; tars need one only if there are several."""
    found: dict[str, list[T]] = {}
    for item in items:
        found.setdefault(series(item), []).append(item)
    return {"": found.popitem()[1]} if len(found) == 1 and kind == "tar" else found


def _cut[T](
    items: Iterable[T], size: int, counts: Callable[[T], bool]
) -> Iterator[tuple[int, Iterator[T]]]:
    """One that does not count stays with the one before it."""
    count = 0

    def number(item: T) -> int:
        nonlocal count
        count += counts(item)
        return max(count - 1, 0) // size

    return itertools.groupby(items, number)
