"""Decide, from the journal and from OUT, what is done, what is to do and what is in the way."""

import time
from collections.abc import Iterable, Sequence

from imgbatch.codecs.formats import format_of_name
from imgbatch.journal.holdings import Holdings, Identities, refuse_input
from imgbatch.journal.lines import Line
from imgbatch.journal.reading import Journal, writer_of
from imgbatch.journal.recovery import damaged_files, unfinished_writers
from imgbatch.journal.releases import is_outdated
from imgbatch.journal.writing import foreign_file
from imgbatch.request import Request
from imgbatch.samples.map_files import is_map_file
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Address, Sample
from imgbatch.storage.containers import is_shard_name
from imgbatch.storage.store import Entry


class Ledger:
    """OUT as it was when this was made."""

    def __init__(self, request: Request, inputs: Identities) -> None:
        self._request = request
        self.journal = Journal.of(request.outputs[0])
        self.holdings = Holdings(request.outputs, inputs)
        self.unfinished = unfinished_writers(self.journal, request.writer)
        self.damaged = damaged_files(self.journal, self.unfinished, self.holdings)
        self.doubted: set[Address] = set()  # in the way, but their lines may have been lost
        self._revived: dict[
            str, Line
        ] = {}  # finished work that a later line hides, or of a moved IN
        self.origins = {request.origin}  # where this IN is, and has been

    def is_stale(self, *, own: bool) -> bool:
        """Whether this writer's journals, or else the others', have changed since."""
        return has_changed(self.journal, self._request, own=own)

    def finished(self, key: str, stamp: str, foreseen: Sequence[Address]) -> Line | None:
        """The line that shows this work to be done. Work with no stamp never is."""
        lines = self.journal.lines(key) if stamp else []
        for line in lines:
            if (line.stamp, line.fingerprint) != (stamp, self._request.fingerprint):
                continue
            addresses = [file.address for file in line.files]
            if addresses != foreseen and _names_other_labels(addresses, foreseen):
                continue
            if line.failed or is_outdated(line) or not self.damaged.isdisjoint(addresses):
                continue
            if all(map(self.holdings.is_intact, line.files)):
                if line is not lines[0] or line.origin != self._request.origin:
                    self._revived[key] = line
                self.origins.add(line.origin)
                return line
        return None

    def clear_way(self, keys: Iterable[str], stamp: str, addresses: Sequence[Address]) -> None:
        """Raises InTheWay if writing there would lose a file. `keys` are of work that it redoes."""
        lines = None
        for address in addresses:
            if (entry := self.holdings.entry(address)) is None:
                continue
            store = self._request.outputs[address[0]]
            refuse_input(store, entry, self.holdings.inputs)
            if self._request.settings.overwrite:
                continue
            lines = lines or [line for key in keys for line in self.journal.lines(key)]
            if self._describe(
                [line for line in lines if self._is_ours(line, stamp)], address, entry
            ):
                continue
            if not self.unfinished or entry.error or self._describe(lines, address, entry):
                raise foreign_file(store, entry.name)
            if stamp and any(self._wrote(line, stamp, address) for line in lines):
                raise foreign_file(store, entry.name)  # its line is not lost, so it was edited
            self.doubted.add(address)

    def refuse_other_input(
        self, key: str, address: Address, listed: Sequence[Sample] | None
    ) -> None:
        """A document has no stamp, so only finished work can show that IN was merely moved."""
        lines, settings = self.journal.lines(key), self._request.settings
        if settings.overwrite or not lines or not self.holdings.entry(address):
            return
        origin = lines[0].origin
        if origin in self.origins:
            return
        if settings.shard:  # that work is another part's, whose machine may mount IN elsewhere
            done = (line for sample in listed or () for line in self.journal.lines(sample.key))
            if listed is None or any(line.origin == origin for line in done):
                return
        raise foreign_file(self._request.outputs[address[0]], address[1])

    def owns(self, key: str, address: Address) -> bool:
        """Whether a document is there, from these options or from some that they replace."""
        replacing, ours = self._request.settings.overwrite, self._request.fingerprint
        lines = [line for line in self.journal.lines(key) if replacing or line.fingerprint == ours]
        entry = self.holdings.entry(address) if lines else None
        return entry is not None and self._describe(lines, address, entry)

    def skipped(self, key: str) -> list[Record]:
        """The records of work that was found finished."""
        line = self._revived.get(key) or self.journal.lines(key)[0]
        return [Record.from_fields(fields).skipped() for fields in line.records]

    def revived(self) -> list[Line]:
        """To append, so that each line that was found finished is the newest of its key."""
        origin = self._request.origin
        return [
            line._replace(time=time.time_ns(), origin=origin) for line in self._revived.values()
        ]

    def _is_ours(self, line: Line, stamp: str) -> bool:
        # The same name in another IN is another picture, unless IN has only been moved.
        is_same_input = line.is_of_input(stamp) or line.origin == self._request.origin
        return is_same_input and line.fingerprint == self._request.fingerprint

    def _wrote(self, line: Line, stamp: str, address: Address) -> bool:
        is_same_work = (line.stamp, line.fingerprint) == (stamp, self._request.fingerprint)
        return is_same_work and any(file.address == address for file in line.files)

    def _describe(self, lines: list[Line], address: Address, entry: Entry) -> bool:
        root, name = address
        files = [f._replace(root=root) for line in lines for f in line.files if f.name == name]
        # An empty picture is nobody's work, but a label may have been emptied on purpose.
        if entry.size == 0 and (self.unfinished or format_of_name(name) or is_shard_name(name)):
            return bool(files)
        # A power cut can leave a file of ours empty or short, but still with its time.
        cut_short = any(entry.version == file.version for file in files)
        return cut_short or any(map(self.holdings.is_intact, files))


def _names_other_labels(written: Sequence[Address], foreseen: Sequence[Address]) -> bool:
    """A renamed label has the same stamp. Names that a plan or a map chose cannot be foreseen."""
    differing = (name for _, name in {*written} ^ {*foreseen})
    return bool(written) and written[0] in foreseen and not all(map(is_map_file, differing))


def has_changed(journal: Journal, request: Request, *, own: bool) -> bool:
    def sizes(files: list[Entry]) -> list[tuple[str, int]]:
        return [
            (f.name, f.size) for f in files if f.size and own == (writer_of(f) == request.writer)
        ]

    return sizes(request.outputs[0].journals()) != sizes(journal.files)
