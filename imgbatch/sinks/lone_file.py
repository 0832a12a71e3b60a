"""An output that is not in a folder of ours: one file, or standard output.

It has no journal. A file that is already there is fine if it has the very same bytes.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator

from imgbatch.errors import RunError, UsageError
from imgbatch.journal.holdings import Identities, refuse_input
from imgbatch.journal.writing import Mismatch, Writing, foreign_file
from imgbatch.request import digest
from imgbatch.storage.locations import open_parent, open_store, shown
from imgbatch.storage.store import reason

Write = Callable[[bytes], object]


class LoneFile:
    def __init__(
        self, location: str, inputs: Identities, *, overwrite: bool, dry_run: bool = False
    ) -> None:
        self._store, self._name = open_parent(location)
        self._is_piped = location == "-"
        self._overwrite = overwrite
        self._dry_run = dry_run
        self.was_there = False  # with the same bytes
        self.existing = None if self._is_piped else self._store.entry(self._name)
        if self._is_piped and not dry_run and sys.stdout.isatty():
            raise UsageError(
                "the output would go to the terminal", "name an OUT, or redirect with >"
            )
        if self.existing:
            refuse_input(self._store, self.existing, inputs)
            if open_store(location).kind() in ("folder", "other"):
                raise UsageError(
                    f"'{shown(location)}' is not a regular file", "use - for standard output"
                )

    @contextlib.contextmanager
    def writing(self) -> Iterator[Write]:
        if self._dry_run or self._is_piped:
            yield len if self._dry_run else _write_standard_output
            return
        owner, compared = digest(self._name), bool(self.existing and not self._overwrite)
        self._store.remove_drafts([""], owner)
        writing = Writing(self._store, (0, self._name), owner, compared=compared)
        with contextlib.closing(writing):
            try:
                yield writing.write
                writing.seal()
            except Mismatch:
                raise foreign_file(self._store, self._name) from None
            self.was_there = writing.is_same
            if not compared:
                writing.draft.commit()
            elif not writing.is_same:
                raise foreign_file(self._store, self._name)


def _write_standard_output(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RunError(f"cannot write to standard output: {reason(error)}") from None
