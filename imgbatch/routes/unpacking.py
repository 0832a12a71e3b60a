"""From tars to a folder. A stream cannot be checked beforehand, so each sample is as it comes."""

from collections import deque
from collections.abc import Iterator

from isal.isal_zlib import crc32

from imgbatch.errors import SampleError
from imgbatch.jobs.dataset import Dataset
from imgbatch.jobs.ledger import InTheWay
from imgbatch.jobs.out_folder import OutFolder
from imgbatch.jobs.previewing import Preview
from imgbatch.jobs.session import Session
from imgbatch.jobs.shards import Shard
from imgbatch.routes.tars import readable_samples
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Outcome, Sample, failure


def unpack(session: Session, shards: list[Shard], dataset: Dataset | None) -> Iterator[Record]:
    out = OutFolder(session, dataset)
    ledger = out.ledger
    # What needs no worker. A resumed run may have little else, so done work waits as its key.
    settled: deque[str | Outcome] = deque()
    places = {name: 0 for _, name in out.reserved[1]}

    def judged(sample: Sample) -> Iterator[Sample]:
        # The times in a tar are often all the same, so content tells what has changed.
        parts = tuple(part._replace(version=crc32(part.data or b"")) for part in sample.parts)
        sample = sample._replace(parts=parts)
        try:
            if not sample.error and ledger.is_done(sample.key, sample.stamp, sample.outputs):
                session.on_progress(1)
                settled.append(sample.key)
                return
        except InTheWay as error:
            sample = sample._replace(error=str(error))
        out.will_write(() if sample.error else sample.outputs)
        yield sample

    def pending() -> Iterator[Sample]:
        for shard in shards:
            names: set[str] = set()
            try:
                for sample in shard.samples(session.job, places):
                    if sample.name in names:  # in the journal it would hide its namesake
                        settled.append(failure(sample, sample.error))
                    else:
                        names.add(sample.name)
                        yield from judged(sample)
            except SampleError as error:
                settled.append(shard.failure(error))

    def settled_records() -> Iterator[Record]:
        while settled:
            each = settled.popleft()
            yield from ledger.skipped(each) if isinstance(each, str) else each.records

    def work() -> Iterator[Record]:
        for shard in shards[:1]:
            preview.draw(readable_samples(session, shard))
        for outcome in session.outcomes("write", pending(), fail=ledger.committer.fail):
            yield from settled_records()
            yield from outcome.records
        yield from settled_records()

    preview = Preview(session, dataset.identities if dataset else set)
    session.open_pool(sum(shard.size for shard in shards))
    out.claim(lambda: None)
    return out.written(work())
