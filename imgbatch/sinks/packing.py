"""Put samples into one tar."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from imgbatch.errors import SampleError
from imgbatch.journal.names import Names
from imgbatch.layouts.webdataset import packable
from imgbatch.request import Request
from imgbatch.samples.document import Document, Results
from imgbatch.samples.naming import split_key
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Address, Outcome, Sample, failure
from imgbatch.sinks.collisions import refuse_collision
from imgbatch.sinks.lone_file import Write
from imgbatch.storage.span import Span
from imgbatch.storage.tars import TarWriter


@dataclasses.dataclass
class Shard:
    """A tar to write."""

    name: str
    samples: Iterable[Sample]
    stamp: str = ""
    size: int = 0  # of its input
    documents: Sequence[Document] = ()  # that go inside it
    is_copy: bool = False  # of whole tars, so that damage to one leaves none
    doubted: bool = False  # a file is in its place that may be ours


class Abandoned(SampleError):
    """The tar would not be whole, or would hold nothing."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__("abandoned")
        self.outcome = outcome


def pack(
    shard: Shard, made: Iterable[tuple[Sample, Outcome]], write: Write, *, fail_fast: bool
) -> Outcome:
    """`made` is its samples with their outcomes. Raises SampleError, which `failed` takes."""
    writer, taken = TarWriter(write, shard.name), set[str]()
    records, entries, transient = list[Record](), list[dict[str, Any]](), False
    for sample, outcome in made:
        names = [file.name for file in outcome.files]
        if len(set(names)) < len(names) or not taken.isdisjoint(names):
            name = next(name for name in names if name in taken or names.count(name) > 1)
            outcome = failure(sample, f"would give {name}, as an earlier member does")
        if shard.is_copy and not sample.parts:
            raise Abandoned(outcome)
        if outcome.error and fail_fast:
            raise SampleError(f"{sample.name}: {outcome.error}")
        for file in sorted(outcome.files, key=lambda file: file.rank):
            writer.add(file.name, file.data)
            taken.add(file.name)
        records += outcome.records
        entries += outcome.entries
        transient |= outcome.transient
    whole = Outcome(records, entries=entries, transient=transient)
    if records and not taken and any(record.status == "failed" for record in records):
        raise Abandoned(whole)
    results = Results(lambda: [whole], lambda tar: [whole], None)
    for document in shard.documents:
        data = document.make(results)
        writer.add(document.address[1], data if isinstance(data, Span) else b"".join(data))
    writer.finish()
    return whole


def failed(shard: Shard, error: SampleError) -> Outcome:
    return error.outcome if isinstance(error, Abandoned) else failure(Sample(shard.name, ()), error)


def refuse_shared_keys(samples: Sequence[Sample], request: Request) -> None:
    def keys(sample: Sample) -> list[Address]:
        image = packable(sample, "").parts[0]
        return [(0, split_key(image.stem + tag + image.tail)[0] + ".*") for tag in request.tags]

    names = Names()
    for sample in samples:
        for address in names.take(keys(sample)):
            refuse_collision(address, ((s.name, keys(s)) for s in samples), names)
