"""Decide, from the journal and from OUT, what is done, what is to do and what is in the way."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from imgbatch.errors import UsageError
from imgbatch.jobs.committing import Committer, checksum_of
from imgbatch.jobs.job import Job
from imgbatch.samples.record import Record
from imgbatch.storage.journal import Journal, Line, Written
from imgbatch.storage.store import JOURNAL_PREFIX, Entry, Store

T = TypeVar("T")
Place = tuple[int, str]  # a root and a name


class InTheWay(UsageError):
    """Something is where an output would go."""


def refuse_input(store: Store, entry: Entry, inputs: Callable[[], set[int]]) -> None:
    if entry.identity and entry.identity in inputs():
        raise InTheWay(f"{store.describe(entry.name)} is an input", "write somewhere else")


def refuse_foreign(store: Store, name: str) -> InTheWay:
    return InTheWay(
        f"{store.describe(name)} exists, and is not what these options make of this input",
        "choose another OUT, or add --overwrite",
    )


def refuse_collisions(
    stores: Sequence[Store], units: Callable[[], Iterable[tuple[str, list[Place]]]]
) -> None:
    """`units` gives each input's name and its outputs. Hashes keep this small."""
    roots = [store.resolved + "/" for store in stores]
    seen: set[int] = set()
    for name, places in units():
        for root, output in places:
            path = roots[root] + output
            if hash(path) in seen:
                rivals = [n for n, others in units() for r, o in others if roots[r] + o == path]
                if len(rivals) > 1:
                    shown = stores[root].describe(output)
                    raise UsageError(
                        f"{' and '.join(rivals[:2])} would both give {shown}",
                        f"rename one, or leave {name} out with --exclude",
                    )
            seen.add(hash(path))


class Ledger:
    def __init__(
        self, job: Job, inputs: Callable[[], set[int]], cleanup: contextlib.ExitStack
    ) -> None:
        """`inputs` gives the identities of all input files."""
        self._job = job
        self._recipe, self._source = job.recipe, job.source
        self._inputs = functools.cache(inputs)
        self._cleanup = cleanup
        self._revived: dict[str, Line] = {}  # finished work that a later line hides
        self.committer = Committer(job, job.writer)
        self.journal = Journal(job.outputs[0])
        cleanup.callback(lambda: self.journal.close())
        self._look()

    def claim(self, survey: Callable[[], T]) -> T:
        """Survey OUT, which may refuse the run, and then become its writer.

        The lock comes second, since taking it writes to OUT. If another run has been at work
        meanwhile, the survey is made again.
        """
        if self._job.settings.dry_run:
            return survey()
        try:
            surveyed = [survey()]
        except InTheWay:
            if not (self.is_stale(own=True) or self.is_stale(own=False)):
                raise
            surveyed = []
        self._cleanup.enter_context(self._job.outputs[0].locked(self._job.writer))
        if not surveyed or self.is_stale(own=True):
            self.refresh()
            self._look()
            surveyed = [survey()]
        return surveyed[0]

    def is_stale(self, *, own: bool) -> bool:
        """Whether this writer's journals, or else the others', have grown since they were read."""
        prefix = f"{JOURNAL_PREFIX}{self._job.writer}-"

        def sizes(files: list[Entry]) -> list[tuple[str, int]]:
            return [f[:2] for f in files if f.size and f"{f.name}-".startswith(prefix) == own]

        return sizes(self._job.outputs[0].journals()) != sizes(self.journal.files)

    def refresh(self) -> None:
        self.journal.close()
        self.journal = Journal(self._job.outputs[0])

    def settle(self) -> None:
        """Make every line that was found to be done the newest of its key."""
        self.committer.append(self._revived.values())

    def skipped(self, key: str) -> list[Record]:
        """The records of work judged to be done."""
        line = self._revived.get(key) or self.journal.lines(key)[0]
        return [Record.from_fields(fields).skipped() for fields in line.records]

    def is_done(self, key: str, stamp: str, places: list[Place]) -> bool:
        """Work with no stamp never is. Raises InTheWay if doing it would lose a file."""
        present = self._present(places)
        if not present:
            return False
        lines = self.journal.lines(key)
        # The same name in another IN is another picture, unless IN has only been moved.
        ours = [
            line
            for line in lines
            if line.recipe == self._recipe and (line.stamp == stamp or line.source == self._source)
        ]
        for line in ours:
            same = stamp and line.stamp == stamp and len(line.files) == len(present) == len(places)
            if same and all(self._is_intact(root, entry, line) for root, entry in present):
                if line is not lines[0]:
                    self._revived[key] = line
                return True
        if not self._job.settings.overwrite:
            for root, entry in present:
                if not self._is_ours(root, entry, ours):
                    raise refuse_foreign(self._job.outputs[root], entry.name)
        return False

    def owns(self, key: str, place: Place) -> bool:
        """Whether a dataset-wide file is there, from this recipe or one that it replaces."""
        replacing = self._job.settings.overwrite
        lines = [
            line for line in self.journal.lines(key) if replacing or line.recipe == self._recipe
        ]
        return any(self._is_ours(root, entry, lines) for root, entry in self._present([place]))

    def judge_whole(self, key: str, place: Place) -> None:
        for root, entry in self._present([place]):
            if not (self._job.settings.overwrite or self.owns(key, place)):
                raise refuse_foreign(self._job.outputs[root], entry.name)

    def current(self, leaving_out: set[str]) -> Iterator[Line]:
        """The newest line of each piece of work that this recipe did, in the order of a walk."""
        lines = self.journal.newest_of_others(leaving_out)
        keys = [line.key for line in lines if line.recipe == self._recipe]
        keys.sort(key=lambda key: key.replace("/", "\0"))
        return (self.journal.lines(key)[0] for key in keys)

    def gone(self, keys: Iterable[str]) -> dict[str, list[str]]:
        """Work from this IN that is not among `keys`, with its outputs that are still there."""
        return {
            line.key: [
                name for root, name, *_ in line.files if root == 0 and self._lookups[0](name)
            ]
            for line in self.journal.newest_of_others(keys)
            if (line.recipe, line.source) == (self._recipe, self._source) and line.records
        }

    def _look(self) -> None:
        stores = self._job.outputs
        self._lookups = [s.lookup() if s.kind() != "absent" else _nothing for s in stores]

    def _present(self, places: list[Place]) -> list[tuple[int, Entry]]:
        present = []
        for root, name in places:
            if entry := self._lookups[root](name):
                refuse_input(self._job.outputs[root], entry, self._inputs)
                present.append((root, entry))
        return present

    def _is_ours(self, root: int, entry: Entry, lines: list[Line]) -> bool:
        files = [Written(*file) for line in lines for file in line.files if file[1] == entry.name]
        # A power cut can leave a file of ours empty or short, but still with its time.
        cut_short = any(entry.size == 0 or entry.version == file.version for file in files)
        return cut_short or any(self._matches(root, entry, file) for file in files)

    def _is_intact(self, root: int, entry: Entry, line: Line) -> bool:
        return any(
            self._matches(root, entry, Written(*f)) for f in line.files if f[1] == entry.name
        )

    def _matches(self, root: int, entry: Entry, file: Written) -> bool:
        store = self._job.outputs[root]
        if entry.size != file.size or entry.error:
            return False
        # A copy of OUT has other times, but the same content.
        return (
            store.has_version(entry, file.version)
            or checksum_of(store, entry.name) == file.checksum
        )


def _nothing(_name: str) -> None:
    return None
