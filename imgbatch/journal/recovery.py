"""What cannot be trusted after a run that did not finish, since the power may have been cut."""

from imgbatch.journal.holdings import Holdings
from imgbatch.journal.lines import Written
from imgbatch.journal.reading import Journal
from imgbatch.samples.sample import Address

_UNFLUSHED_NANOSECONDS = 60 * 10**9  # Linux writes a page to the disk within 35 s


def unfinished_writers(journal: Journal, own: str) -> list[str]:
    """Leaves out the other parts of one `--shard` split, which may be at work now."""
    whole = journal.writers["all"].finished if "all" in journal.writers else 0
    return [
        name
        for name, writer in journal.writers.items()
        if writer.worked > max(writer.finished, whole)
        and (name == own or name.partition("of")[2] != own.partition("of")[2])
    ]


def damaged_files(journal: Journal, writers: list[str], holdings: Holdings) -> set[Address]:
    """Those of the last outputs that still have their time, but not their content."""
    damaged = set()
    for name in writers:
        writer = journal.writers[name]
        newest = max((line.time for line in journal.lines_of(name)), default=0)
        since = max(writer.finished, newest - _UNFLUSHED_NANOSECONDS)
        for line in journal.lines_of(name):
            # Where times are coarse, a file that was replaced may have the time of its forerunner.
            if line.time > since and line == journal.lines(line.key)[0]:
                damaged |= {file.address for file in line.files if _is_damaged(file, holdings)}
    return damaged


def _is_damaged(file: Written, holdings: Holdings) -> bool:
    entry = holdings.entry(file.address)
    if entry is None or entry.version != file.version or holdings.stores[file.root].remote:
        return False
    return not holdings.has_checksum(file)
