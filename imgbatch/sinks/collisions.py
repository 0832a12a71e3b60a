"""Say which two inputs would give one output."""

import itertools
from collections.abc import Iterable, Sequence

from imgbatch.errors import UsageError
from imgbatch.journal.names import Names
from imgbatch.layouts.webdataset import packable
from imgbatch.request import Request
from imgbatch.samples.document import Document
from imgbatch.samples.naming import split_key
from imgbatch.samples.sample import Address, Sample


def refuse_collision(
    address: Address, outputs: Iterable[tuple[str, Sequence[Address]]], names: Names
) -> None:
    """`outputs` has each input's name and addresses; `names` has only their hashes."""
    givers = ((name, a) for name, all in outputs for a in all if names.are_one(a, address))
    if len(rivals := list(itertools.islice(givers, 2))) == 2:
        (first, one), (second, other) = rivals
        folding = "" if one[1] == other[1] else ", since its file system takes their names for one"
        raise UsageError(
            f"'{first}' and '{second}' would both give '{names.describe(address)}'{folding}",
            f"rename one, or leave '{second}' out with --exclude",
        )


def refuse_shared_keys(samples: Sequence[Sample], request: Request) -> None:
    def keys(sample: Sample) -> list[Address]:
        image = packable(sample, "").parts[0]
        return [(0, split_key(image.stem + tag + image.tail)[0] + ".*") for tag in request.tags]

    names = Names()
    for sample in samples:
        for address in names.take(keys(sample)):
            refuse_collision(address, ((s.name, keys(s)) for s in samples), names)


def refuse_shared_documents(documents: Sequence[Document]) -> None:
    if twice := Names().take((0, f"{d.address[0]}/{d.address[1]}") for d in documents):
        name = twice[0][1].partition("/")[2]
        raise UsageError(f"two tars each have their own '{name}'", "give each as IN by itself")
