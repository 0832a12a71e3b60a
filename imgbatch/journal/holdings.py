"""What the output folders hold, and whether a file there is one that a line describes."""

import functools
from collections.abc import Callable, Sequence

from isal.isal_zlib import crc32

from imgbatch.journal.lines import Written
from imgbatch.journal.writing import InTheWay
from imgbatch.samples.sample import Address
from imgbatch.storage.store import Entry, Store

_PIECE_BYTES = 4 << 20
Identities = Callable[[], set[int]]  # of all input files


def refuse_input(store: Store, entry: Entry, inputs: Identities) -> None:
    if entry.identity and entry.identity in inputs():
        raise InTheWay(f"'{store.describe(entry.name)}' is an input", "write somewhere else")


class Holdings:
    def __init__(self, stores: Sequence[Store], inputs: Identities) -> None:
        self.stores = stores
        self.inputs = functools.cache(inputs)
        self._lookups = {
            root: store.lookup() for root, store in enumerate(stores) if store.kind() != "absent"
        }

    def entry(self, address: Address) -> Entry | None:
        lookup = self._lookups.get(address[0])
        return lookup(address[1]) if lookup else None

    def is_intact(self, file: Written) -> bool:
        entry = self.entry(file.address)
        if entry is None or entry.size != file.size or entry.error:
            return False
        if entry.identity and entry.identity in self.inputs():
            return False
        # A copy of OUT has other times, but the same content.
        return self.stores[file.root].has_version(entry, file.version) or self.has_checksum(file)

    def has_checksum(self, file: Written) -> bool:
        checksum = 0
        try:
            with self.stores[file.root].open(file.name) as stream:
                while piece := stream.read(_PIECE_BYTES):
                    checksum = crc32(piece, checksum)
        except OSError:
            return False
        return checksum == file.checksum
