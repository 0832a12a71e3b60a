"""Read the list that `--files-from` names."""

import codecs
import os
import posixpath
from collections.abc import Callable

from imgbatch.errors import UsageError
from imgbatch.storage.store import Entry, Store


def listed_entries(listing: bytes, store: Store, *, null: bool) -> list[Entry]:
    """Each file once, in the order of a walk. One that is missing comes back with an error."""
    if b"\0" in listing and not null:
        raise UsageError("the list holds NULs", "add -0, or save it as UTF-8")
    listing = listing.removeprefix(codecs.BOM_UTF8)
    lines = listing.split(b"\0") if null else map(bytes.rstrip, listing.splitlines())
    lookup = store.lookup()
    names = {_name_of(os.fsdecode(line), store, lookup) for line in lines if line.strip()}
    ordered = sorted(names, key=lambda name: name.split("/"))
    return [lookup(name) or Entry(name, error=MISSING) for name in ordered]


MISSING = "is listed, but does not exist"


def _name_of(line: str, store: Store, lookup: Callable[[str], Entry | None]) -> str:
    """A line is a path as the shell would take it, or else a path from IN."""
    if store.remote:
        readings = [line.removeprefix(store.resolved + "/")]
    else:
        roots = (os.path.abspath(store.location), store.resolved)
        readings = [*(os.path.relpath(line, root) for root in roots), line]
    inside = [n for n in dict.fromkeys(map(posixpath.normpath, readings)) if not leads_outside(n)]
    found = [name for name in inside if lookup(name)]
    if len(found) > 1:
        raise UsageError(
            f"the listed {line} may be {' or '.join(found)} in IN", "list absolute paths"
        )
    if not found and (
        not inside or (os.path.lexists(line) and inside == [posixpath.normpath(line)])
    ):
        raise UsageError(
            f"the listed {line} is outside {store.location}", "give a folder that holds it"
        )
    return (found or inside)[0]


def leads_outside(name: str) -> bool:
    """For a normalised name."""
    return name.partition("/")[0] in ("", "..")
