"""Put samples into one container."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from imgbatch.errors import SampleError
from imgbatch.samples.document import Document, Results
from imgbatch.samples.record import Record
from imgbatch.samples.sample import File, Outcome, Sample, failure
from imgbatch.sinks.lone_file import Write
from imgbatch.sinks.packers import OpenPacker, Unfit
from imgbatch.storage.span import Span


@dataclasses.dataclass
class Shard:
    """A container to write."""

    name: str
    open: OpenPacker
    samples: Iterable[Sample]
    stamp: str = ""
    size: int = 0  # of its input
    documents: Sequence[Document] = ()  # that go inside it
    is_copy: bool = False  # of whole containers, so that damage to one leaves none
    doubted: bool = False  # a file is in its place that may be ours
    may_be_empty: bool = True  # of images, if none was chosen for it


class Abandoned(SampleError):
    """The container would not be whole, or would hold nothing."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__("abandoned")
        self.outcome = outcome


def pack(
    shard: Shard, made: Iterable[tuple[Sample, Outcome]], write: Write, *, fail_fast: bool
) -> Outcome:
    """`made` is its samples with their outcomes. Raises SampleError, which `failed` takes."""
    packer, has_files, outcomes = shard.open(write, shard.name), False, list[Outcome]()
    records, entries, transient = list[Record](), list[dict[str, Any]](), False
    for sample, outcome in made:
        if shard.is_copy and not sample.parts:
            raise Abandoned(outcome)
        try:
            packer.add(sample, outcome.files)
        except Unfit as error:
            outcome = failure(sample, error)
        if outcome.error and fail_fast:
            raise SampleError(f"{sample.name}: {outcome.error}")
        has_files |= bool(outcome.files)
        records += outcome.records
        entries += outcome.entries
        transient |= outcome.transient
        if shard.documents:
            outcomes.append(outcome._replace(files=()))
    whole = Outcome(records, entries=entries, transient=transient)
    has_failed = any(record.status == "failed" for record in records)
    if (has_failed and not has_files) or not (any_done(records) or shard.may_be_empty):
        raise Abandoned(whole)
    results = Results(lambda: outcomes, lambda tar: outcomes, None)
    for document in shard.documents:
        data = document.make(results)
        file = File(*document.address, data if isinstance(data, Span) else b"".join(data))
        packer.add(Sample(file.name, ()), [file])
    packer.finish()
    return whole


def any_done(records: Iterable[Record]) -> bool:
    return any(record.status != "failed" for record in records)


def failed(shard: Shard, error: SampleError) -> Outcome:
    return error.outcome if isinstance(error, Abandoned) else failure(Sample(shard.name, ()), error)
