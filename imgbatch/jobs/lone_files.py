"""Outputs that are not in a folder of ours: one file, or standard output.

They have no journal. A file that is already there is fine if it has the very same bytes.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator

from imgbatch.errors import RunError, UsageError
from imgbatch.jobs.committing import Output, checksum_of
from imgbatch.jobs.job import digest
from imgbatch.jobs.ledger import refuse_foreign, refuse_input
from imgbatch.storage.locations import open_parent, open_store
from imgbatch.storage.store import reason


def write_standard_output(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RunError(f"cannot write to standard output: {reason(error)}") from None


class LoneFile:
    def __init__(self, location: str, inputs: Callable[[], set[int]], overwrite: bool) -> None:
        self._store, self._name = open_parent(location)
        self._overwrite = overwrite
        self.was_there = False  # with the same bytes
        self.existing = self._store.entry(self._name)
        if self.existing:
            refuse_input(self._store, self.existing, inputs)
            if open_store(location).kind() in ("folder", "other"):
                raise UsageError(f"{location} is not a regular file", "use - for standard output")

    @contextlib.contextmanager
    def writing(self) -> Iterator[Callable[[bytes], None]]:
        owner = digest(self._name)
        self._store.remove_drafts([""], owner)
        output = Output(self._store, 0, self._name, owner)
        try:
            yield output.write
            written = output.seal()
            if self.existing and not self._overwrite:
                same_size = self.existing.size == written.size
                if not (same_size and checksum_of(self._store, self._name) == written.checksum):
                    raise refuse_foreign(self._store, self._name)
                self.was_there = True
            else:
                output.draft.commit()
        finally:
            output.draft.discard()
