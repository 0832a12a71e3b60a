"""Make one output tar, from an input tar or from a folder's samples."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from imgbatch.errors import SampleError
from imgbatch.jobs.committing import Committer
from imgbatch.jobs.job import Job
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Outcome, Sample, failure
from imgbatch.samples.webdataset import Places, samples_of, take_places
from imgbatch.storage.store import reason
from imgbatch.storage.tars import TarWriter, read_members

Convert = Callable[[Iterable[Sample]], Iterator[Outcome]]


class Shard(NamedTuple):
    name: str  # of the output
    stamp: str
    size: int  # of its input
    tar: str | None = None  # in IN; "-" is standard input
    start: bytes = b""  # what has been read of standard input
    packed: Sequence[Sample] = ()
    error: str | None = None  # why `tar` cannot be read

    def samples(self, job: Job, places: Places) -> Iterator[Sample]:
        """Raises SampleError on reaching damage."""
        if self.tar is None:
            for sample in self.packed:
                take_places(sample.parts, places)
                yield sample
            return
        if self.error:
            raise SampleError(self.error)
        try:
            stream = sys.stdin.buffer if self.tar == "-" else job.inputs[0].open(self.tar)
        except OSError as error:
            raise SampleError(f"cannot be read: {reason(error)}") from None
        with stream:
            yield from samples_of(read_members(stream, self.start), self.tar, job.settings, places)

    def failure(self, cause: object) -> Outcome:
        return failure(Sample(self.tar or self.name, ()), cause)


def fill_tar(shard: Shard, job: Job, convert: Convert, write: Callable[[bytes], object]) -> Outcome:
    """Raises SampleError if the input is damaged, or if --fail-fast stops it: it is not whole."""
    writer = TarWriter(write, shard.name)
    records: list[Record] = []
    transient = False
    places: Places = {}
    for outcome in convert(shard.samples(job, places)):
        if outcome.failed and job.settings.fail_fast:
            raise SampleError(f"{outcome.records[0].input}: {outcome.records[0].error}")
        for file in sorted(outcome.files, key=lambda file: places[file.name]):
            writer.add(file.name, file.data)
        records += outcome.records
        transient |= outcome.transient
    writer.finish()
    return Outcome(records, transient=transient)


def write_shard(shard: Shard, job: Job, convert: Convert, committer: Committer) -> Outcome:
    try:
        with committer.streaming(0, shard.name) as output:
            outcome = fill_tar(shard, job, convert, output.write)
            # Without a stamp it never counts as done, so what could not be read is tried again.
            committer.publish(shard.name, "" if outcome.transient else shard.stamp, output, outcome)
    except SampleError as error:
        outcome = shard.failure(error)
        committer.append([committer.line(shard.name, shard.stamp, (), outcome)])
    return outcome
