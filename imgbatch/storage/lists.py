"""Read the list that `--files-from` names."""

import codecs
import os
import posixpath
import sys

from imgbatch.errors import UsageError
from imgbatch.storage.store import Entry, Store
from imgbatch.storage.urls import scheme_of, split_query, without_secrets
from imgbatch.system import paths

MISSING = "is listed, but does not exist"


def lines_of(listing: bytes, *, null: bool) -> list[str]:
    if b"\0" in listing and not null:
        raise UsageError("the list holds NULs", "add -0, or save it as UTF-8")
    listing = listing.removeprefix(codecs.BOM_UTF8)
    lines = listing.split(b"\0") if null else map(bytes.rstrip, listing.splitlines())
    encoding = sys.getfilesystemencoding()
    return [
        paths.slashed(line.decode(encoding, "surrogateescape")) for line in lines if line.strip()
    ]


def listed_entries(lines: list[str], store: Store) -> list[Entry]:
    """Each file once, in the order of a walk. One that is missing comes back with an error."""
    name_of = _remote_name if store.remote else _local_name
    names = {name_of(line, store) for line in lines}
    ordered = sorted(names, key=lambda name: name.split("/"))
    found = zip(ordered, store.entries(ordered), strict=True)
    return [entry or Entry(name, error=MISSING) for name, entry in found]


def _remote_name(line: str, store: Store) -> str:
    """A line is a URL inside IN, or a path from IN."""
    if split_query(line)[1]:
        raise UsageError(
            f"the listed '{without_secrets(line)}' has a query of its own",
            "list plain names, and give IN a query that serves them all",
        )
    relative = line.removeprefix(store.resolved + "/").removeprefix(store.describe(""))
    name = posixpath.normpath(relative)
    if scheme_of(relative) or leads_outside(name):
        raise _outside(line, store)
    return name


def _local_name(line: str, store: Store) -> str:
    """A line is a path as the shell would take it, or else a path from IN."""
    folders = (os.path.abspath(store.location), store.resolved)
    readings = [*(paths.relative(line, folder) for folder in folders), line]
    inside = [n for n in dict.fromkeys(map(posixpath.normpath, readings)) if not leads_outside(n)]
    found = [name for name in inside if store.entry(name)]
    if len(found) > 1:
        raise UsageError(
            f"the listed '{line}' may be {' or '.join(map(repr, found))} in IN",
            "list absolute paths",
        )
    if not found and (
        not inside or (os.path.lexists(line) and inside == [posixpath.normpath(line)])
    ):
        raise _outside(line, store)
    return (found or inside)[0]


def _outside(line: str, store: Store) -> UsageError:
    return UsageError(
        f"the listed '{without_secrets(line)}' is outside '{store.location}'",
        "give a folder that holds it",
    )


def leads_outside(name: str) -> bool:
    """For a normalised name."""
    return name.partition("/")[0] in ("", "..") or (name[2:3] == "/" and paths.has_drive(name))
