"""One output file on its way, and how it compares with the file in its place."""

import contextlib
from collections.abc import Iterator

from isal.isal_zlib import crc32

from imgbatch.errors import SampleError, UsageError
from imgbatch.journal.lines import Written
from imgbatch.samples.sample import Address
from imgbatch.storage.store import Store, reason


class InTheWay(UsageError):
    """Something is where an output would go."""


def foreign_file(store: Store, name: str) -> InTheWay:
    return InTheWay(
        f"'{store.describe(name)}' exists, and is not what these options make of this input",
        "choose another OUT, or add --overwrite",
    )


class Mismatch(SampleError):
    """A file proved foreign only once the output was made."""


class Writing:
    """A draft that keeps count of what is written to it.

    If it is `compared`, it may replace only its own bytes, or what a power cut leaves of them.
    """

    def __init__(
        self, store: Store, address: Address, owner: str, *, compared: bool, brief: bool = False
    ) -> None:
        self.is_same = compared  # as the file in its place
        self._store = store
        self._address = address
        self._size = self._checksum = 0
        self._existing = None
        if compared:
            with self._reading():
                self._existing = store.open(address[1])
        self.draft = (store.brief_draft if brief else store.draft)(address[1], owner)

    def write(self, data: bytes) -> None:
        if self._existing:
            with self._reading():
                old = self._existing.read(len(data))
            self.is_same &= old == data
            if not data.startswith(old.rstrip(b"\0")):
                raise Mismatch(*foreign_file(self._store, self._address[1]).args)
        self.draft.write(data)
        self._size += len(data)
        self._checksum = crc32(data, self._checksum)

    def seal(self) -> Written:
        if self._existing:
            with self._reading():
                if self._existing.read(1):
                    raise Mismatch(*foreign_file(self._store, self._address[1]).args)
            self._existing.close()  # a sample may have thousands of files
        return Written(*self._address, self._size, self.draft.seal(), self._checksum)

    def close(self) -> None:
        """Discards the draft, unless it was committed."""
        self.draft.discard()
        if self._existing:
            self._existing.close()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            shown = self._store.describe(self._address[1])
            raise SampleError(f"cannot read '{shown}': {reason(error)}") from None
