"""Say which two inputs would give one output."""

import itertools
from collections.abc import Iterable, Sequence

from imgbatch.errors import UsageError
from imgbatch.journal.names import Names
from imgbatch.samples.sample import Address


def refuse_collision(
    address: Address, outputs: Iterable[tuple[str, Sequence[Address]]], names: Names
) -> None:
    """`outputs` has each input's name and addresses; `names` has only their hashes."""
    givers = ((name, a) for name, all in outputs for a in all if names.are_one(a, address))
    if len(rivals := list(itertools.islice(givers, 2))) == 2:
        (first, one), (second, other) = rivals
        folding = "" if one[1] == other[1] else ", since its file system takes their names for one"
        raise UsageError(
            f"{first} and {second} would both give {names.describe(address)}{folding}",
            f"rename one, or leave {second} out with --exclude",
        )
