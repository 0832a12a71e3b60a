"""After a run: remove the files that a fresh run would not write, and lines that say nothing."""

import itertools
import posixpath
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.journal.holdings import Holdings
from imgbatch.journal.ledger import Ledger
from imgbatch.journal.lines import Line, Written
from imgbatch.journal.names import Names
from imgbatch.journal.reading import Journal, writer_of
from imgbatch.request import Request
from imgbatch.samples.naming import matches
from imgbatch.samples.sample import Address
from imgbatch.samples.series import is_numbered
from imgbatch.storage.store import Entry

_MOST_FILES = 32  # of one writer; Ray's workers and object stores make many
_MOST_DEAD_SHARE = 0.25
_PIECE_BYTES = 8 << 20


class Leftovers(NamedTuple):
    stale: set[Address]  # ours, unedited, and replaced by this run's outputs
    of_other_options: set[Address]  # which stay


class AbsentWork(NamedTuple):
    gone: dict[str, list[str]]  # with its input; the outputs stay, and are listed
    retired: set[str]  # its outputs are to be removed
    of_other_inputs: int  # images that another IN gave, which stay


def absent_work(
    ledger: Ledger, request: Request, keys: Iterable[str] | None, is_surplus: Callable[[str], bool]
) -> AbsentWork:
    """Earlier work that is not among `keys`."""
    gone: list[Line] = []
    retired, of_other_inputs = set[str](), 0

    def still_there(line: Line) -> list[str]:
        return [f.name for f in line.files if f.root == 0 and ledger.holdings.entry(f.address)]

    for line, *_ in () if keys is None else ledger.journal.histories(but_for=keys):
        in_out = [file for file in line.files if file.root == 0]
        is_wanted = in_out and not matches(in_out[0].name, request.settings.exclude)
        is_like_ours = line.fingerprint == request.fingerprint and line.records
        if is_surplus(line.key):
            retired.add(line.key)
        elif line.origin not in ledger.origins:
            of_other_inputs += bool(is_like_ours and still_there(line))
        elif line.key.startswith("/") and is_wanted:  # a document that IN no longer has
            retired.add(line.key)
        elif is_like_ours:
            gone.append(line)
    outputs = {line.key: still_there(line) for line in gone}
    moved = _moved([line for line in gone if outputs[line.key]], ledger.holdings, request)
    staying = {key: names for key, names in outputs.items() if key not in moved}
    return AbsentWork(staying, retired | moved, of_other_inputs)


def _moved(gone: list[Line], holdings: Holdings, request: Request) -> set[str]:
    """Keys whose image has since been written again in another folder, such as another split's."""

    def image_of(line: Line) -> tuple[str, int, int]:
        image = line.files[0]
        return posixpath.basename(image.name), image.size, image.checksum

    if not (by_image := {image_of(line): line for line in gone}):
        return set()
    moved, now = set(), Holdings(request.outputs, holdings.inputs)
    for line, *_ in Journal.of(request.outputs[0]).histories(but_for=(each.key for each in gone)):
        earlier = by_image.get(image_of(line)) if line.files else None
        if earlier and earlier.time < line.time and all(map(now.is_intact, line.files)):
            moved.add(earlier.key)
    return moved


def tidy(ledger: Ledger, request: Request, retired: set[str], *, loose: bool) -> tuple[int, int]:
    """Gives how many files were removed, and how many of other options stay."""
    out, journal, holdings = request.outputs[0], ledger.journal, ledger.holdings
    if not journal.fingerprints and len(_own_files(out.journals(), request)) <= _MOST_FILES:
        return 0, 0  # a first run
    if ledger.is_stale(own=True):
        journal, holdings = Journal.of(out), Holdings(request.outputs, holdings.inputs)
    left = Leftovers(set(), set())
    if retired or journal.repeats_keys or journal.fingerprints != {request.fingerprint}:
        left = _leftovers(journal, holdings, request, retired, loose)
    for root, store in enumerate(request.outputs):
        list(store.each(store.remove, [name for each, name in left.stale if each == root]))
    if left.stale or journal.repeats_keys or len(_own_files(journal.files, request)) > _MOST_FILES:
        _compact(journal, holdings, request, left.stale)
    return len(left.stale), len(left.of_other_options)


def _leftovers(
    journal: Journal, holdings: Holdings, request: Request, retired: set[str], loose: bool
) -> Leftovers:
    """Only `loose` inputs, which are in no tar, are told apart by their names alone."""

    def inputs_of(line: Line) -> set[int]:
        records = [record for record in line.outcome.records if record.status != "failed"]
        return {hash((record.input, None if loose else record.tar)) for record in records}

    current, finished = Names(request.outputs), set[int]()
    earlier: list[tuple[Line, list[Written], Line | None]] = []  # with the line that follows it
    for lines in journal.histories():
        is_current = lines[0].fingerprint == request.fingerprint and lines[0].key not in retired
        newest = lines.pop(0) if is_current else None
        kept = {file.address for file in newest.files} if newest else set()
        current.take(kept)
        if newest and len(journal.fingerprints) > 1:
            finished |= inputs_of(newest)
        for line in lines:
            reachable = [file for file in line.files if file.root < len(request.outputs)]
            if files := [file for file in reachable if file.address not in kept]:
                earlier.append((line, files, newest))
    found = Leftovers(set(), set())
    for line, files, newest in earlier:
        is_ours = line.origin == request.origin or (newest and line.is_of_input(newest.stamp))
        if newest:
            is_redone = not newest.failed
        else:
            is_redone = line.key in retired or (bool(line.records) and inputs_of(line) <= finished)
        is_other = line.fingerprint != request.fingerprint
        left = {f.address for f in files if holdings.is_intact(f) and not current.holds(f.address)}
        if is_ours and is_redone and (request.settings.overwrite or not is_other):
            passed_over = () if newest and not newest.files else left  # or else it was dropped
            spared = {each for each in passed_over if _is_label_still_in_input(each, request)}
            found.stale.update(left - spared)
            found.of_other_options.update(spared)
        elif is_other:
            found.of_other_options.update(left)
    return Leftovers(found.stale, found.of_other_options - found.stale)


def _is_label_still_in_input(address: Address, request: Request) -> bool:
    """Then this run has only passed it over: it is excluded, say, or damaged."""
    root, name = address
    is_shard = name.endswith(".tar") or is_numbered(name)
    if request.settings.overwrite or format_of_name(name) or is_shard:
        return False
    return root < len(request.inputs) and request.inputs[root].entry(name) is not None


def _own_files(files: list[Entry], request: Request) -> list[str]:
    return [file.name for file in files if writer_of(file) == request.writer]


def _compact(journal: Journal, holdings: Holdings, request: Request, removed: set[Address]) -> None:
    """Rewrite this writer's journal, if enough of it describes nothing."""

    def is_there(file: Written, renewed: set[Address]) -> bool:
        if file.root >= len(request.outputs):
            return file.address not in renewed  # in a label folder that this run does not name
        entry = holdings.entry(file.address)
        if entry is None or file.address in removed:
            return False
        return entry.version == file.version or file.address not in renewed

    def is_needed(line: Line) -> bool:
        if line == (newest := journal.lines(line.key)[0]):
            return not (line.files and removed.issuperset(file.address for file in line.files))
        renewed = {file.address for file in newest.files}
        return any(is_there(file, renewed) for file in line.files)

    def pieces() -> Iterator[bytes]:
        piece = bytearray(journal.stated_options.encode() if journal.stated_options else b"")
        for line in itertools.compress(journal.lines_of(request.writer), needed):
            piece += line.encode()
            if len(piece) > _PIECE_BYTES:
                yield bytes(piece)
                piece.clear()
        yield bytes(piece)

    names = _own_files(journal.files, request)
    needed = list(map(is_needed, journal.lines_of(request.writer)))
    if len(names) > _MOST_FILES or needed.count(False) > _MOST_DEAD_SHARE * len(needed):
        request.outputs[0].replace_journals(request.writer, names, pieces())
