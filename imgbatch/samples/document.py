"""A file that describes the whole dataset, and so is written last."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from imgbatch.samples.record import Record
from imgbatch.samples.sample import Address, Outcome
from imgbatch.storage.span import Span


class Made(NamedTuple):
    """One output of an image, for the files that list them."""

    name: str
    width: int
    height: int
    input_width: int
    input_height: int


def made_by(outcomes: Iterable[Outcome]) -> Iterator[tuple[Record, Made]]:
    for outcome in outcomes:
        for record in outcome.records:
            if record.output:
                now = record.output_width or 0, record.output_height or 0
                before = record.input_width or 0, record.input_height or 0
                yield record, Made(record.output, *now, *before)


class Results(NamedTuple):
    outcomes: Callable[[], Iterable[Outcome]]  # of every finished sample, without their files
    outcomes_of: Callable[[str], Iterable[Outcome]]  # the same, but perhaps only those of one tar
    out: str | None  # the absolute path or URL of OUT, if it is a folder of files


class Document(NamedTuple):
    address: Address
    make: Callable[[Results], Iterable[bytes] | Span]
    stamp: str = ""  # of its input, if nothing else decides its content
