"""A folder with a file for each output."""

import contextlib
import itertools
import sys
from collections import deque
from collections.abc import Collection, Iterator, Sequence

from isal.isal_zlib import crc32

from imgbatch.errors import UsageError
from imgbatch.journal.names import Names
from imgbatch.journal.writing import InTheWay
from imgbatch.options.settings import SUBSET_OPTIONS
from imgbatch.request import digest
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Address, Outcome, Part, Sample, failure
from imgbatch.sinks.arrivals import Arrivals
from imgbatch.sinks.base import Records
from imgbatch.sinks.collisions import refuse_collision
from imgbatch.sinks.out_folder import OutFolder
from imgbatch.storage.lists import leads_outside
from imgbatch.storage.span import pieces_of
from imgbatch.workers.crew import Crew
from imgbatch.workers.worker import Worker


class Folder(OutFolder):
    def claim(self, cleanup: contextlib.ExitStack) -> None:
        if sys.platform == "win32" and not self.request.outputs[0].remote:
            self.source.escape_names()
        super().claim(cleanup)

    def survey(self) -> None:
        """A list is judged now, and may refuse the run. A stream is judged as it comes."""
        self._names = Names(self.request.outputs)
        self._names.take(self.document_addresses)
        # Where the plan names the outputs, the inputs' names are only compared with each other.
        self._splits = self.request.plan_names_outputs
        self._foreseen = Names(self.request.outputs) if self._splits else self._names
        # What needs no worker. A resumed run may have little else, so finished work is just a key.
        self._settled: deque[str | Outcome] = deque()
        self._pending: list[int] = []
        self._came = Arrivals(self.source)
        for position, sample in enumerate(listed := self.source.listed or ()):
            if self.source.containers:
                self._came.add(sample)
            is_astray = sample.error and leads_outside(sample.name)
            addresses = [] if is_astray else sample.addresses(self._tags)
            for address in self._foreseen.take(addresses):
                self._refuse_collision(address, sample, listed)
            if not self.settings.shard or self.takes(sample):
                if self._is_finished(sample, addresses):
                    self._settled.append(sample.key)
                else:
                    self._pending.append(position)
        if listed:
            self.source.survey.total = len(self._settled) + len(self._pending)

    def keys(self) -> Collection[str] | None:
        if not self.source.containers:
            return self.source.keys()
        is_subset = self.settings.given(*SUBSET_OPTIONS, "shard")
        if is_subset or self.source.is_pipe or (self.ledger.damaged and self.source.keys() is None):
            return None
        newest = (lines[0] for lines in self.ledger.journal.histories())
        return [line.key for line in newest if not self._came.lack(line)]

    def work(self, crew: Crew) -> Records:
        granted: deque[Sample] = deque()

        def with_granted(samples: Iterator[Sample]) -> Iterator[Sample]:
            for sample in itertools.chain(samples, [None]):
                while granted:
                    yield self._with_doubts(granted.popleft())
                if sample:
                    yield self._with_doubts(sample)

        listed, pending = self.source.listed, self._pending
        samples = (listed[position] for position in pending) if listed else self._judged()
        count = len(pending) if listed else None
        yield from self._settled_records(crew)
        while True:
            made = crew.outcomes(Worker.write, with_granted(samples), count, self.committer.fail)
            for sample, outcome in made:
                if outcome.asks:
                    granted += self._granted(sample, outcome.asks)
                if self._settled:
                    yield from self._settled_records(crew)
                yield from outcome.records
            yield from self._settled_records(crew)
            if not (count := len(granted)):
                return

    def _is_finished(self, sample: Sample, addresses: list[Address]) -> bool:
        """Raises InTheWay if doing it would lose a file."""
        foreseen = [] if self._splits and sample.has_image else addresses
        line = self.ledger.finished(sample.key, "" if sample.error else sample.stamp, foreseen)
        if line is None:
            self.ledger.clear_way(_keys(sample), sample.stamp, foreseen)
        else:
            chosen = [file.address for file in line.files if file.address not in foreseen]
            if chosen and self._names.take(chosen):
                return False
        self.will_write(addresses)
        return line is not None

    def _judged(self) -> Iterator[Sample]:
        reading = [self.settings.images_only, self.settings.as_is]
        stamp = f"+{digest(reading)}" if any(reading) else ""
        for sample in self.share():
            is_first = self._came.add(sample)
            # The times in a tar are often all the same, so content tells what has changed.
            sample = sample._replace(parts=tuple(_with_checksum(p, stamp) for p in sample.parts))
            addresses = [] if sample.error else sample.addresses(self._tags)
            try:
                if taken := self._foreseen.take(addresses):
                    raise InTheWay(f"would give '{taken[0][1]}', as an earlier member does")
                if self._is_finished(sample, addresses):
                    self._settled.append(sample.key)
                    sample = sample._replace(parts=())
            except InTheWay as error:
                sample = sample._replace(error=str(error))
            if sample.error and not (sample.parts and is_first):
                # In the journal it would hide its namesake, or outlast the damage to its tar.
                self._settled.append(failure(sample, sample.error))
            elif sample.parts:
                yield sample

    def _granted(self, sample: Sample, asked: Sequence[Address]) -> list[Sample]:
        """Samples ask in their order, so of two that want one name the later fails."""
        held = sample.granted if self._splits else {*sample.granted, *sample.addresses(self._tags)}
        try:
            if taken := self._names.take(a for a in asked if a not in held):
                raise InTheWay(f"would give '{taken[0][1]}', as another input does")
            self.ledger.clear_way(_keys(sample), sample.stamp, asked)
            self.will_write(asked)
        except InTheWay as error:
            self._settled.append(self.committer.fail(sample, error))
            return []
        return [sample._replace(granted=sample.granted.union(asked))]

    def _with_doubts(self, sample: Sample) -> Sample:
        if not self.ledger.doubted:
            return sample
        addresses = sample.granted.union(sample.addresses(self._tags))
        return sample._replace(doubted=addresses & self.ledger.doubted)

    def _settled_records(self, crew: Crew) -> Iterator[Record]:
        while self._settled:
            each = self._settled.popleft()
            crew.advance(1)
            yield from self.ledger.skipped(each) if isinstance(each, str) else each.records

    def _refuse_collision(self, address: Address, sample: Sample, listed: Sequence[Sample]) -> None:
        givers = [
            p for p in sample.parts if address in sample._replace(parts=(p,)).addresses(self._tags)
        ]
        if len(givers) > 1 and (givers[0].role, givers[1].role) == ("image", "mask"):
            raise UsageError(
                f"'{givers[0].name}' and its mask '{givers[1].name}' would both give "
                f"'{self._foreseen.describe(address)}'",
                "choose another --format, or give the masks a folder of their own with --masks",
            )
        own = ("the dataset's own file", self.document_addresses)
        outputs = ((each.name, each.addresses(self._tags)) for each in listed)
        copied = (p for p in sample.parts if p.role == "sidecar" or p.tail.lower().endswith(".prj"))
        shared = sample._replace(parts=tuple(copied))
        # Two images may share a caption: each copies the same bytes.
        is_twice = sample.addresses(self._tags).count(address) > 1 or address in own[1]
        is_shared = address in shared.addresses(self._tags)
        if is_twice or not (is_shared and self._foreseen.holds_as_spelt(address)):
            refuse_collision(address, itertools.chain([own], outputs), self._foreseen)


def _keys(sample: Sample) -> Iterator[str]:
    """An earlier run may have taken any of its files for a sample of its own."""
    return (sample._replace(name=part.name).key for part in sample.parts if part.root == 0)


def _with_checksum(part: Part, reading: str) -> Part:
    checksum = 0
    for piece in pieces_of(part.data or b""):
        checksum = crc32(piece, checksum)
    own = "" if part.version is None else f"+{part.version}"
    return part._replace(version=f"{checksum}{own}{reading}")
