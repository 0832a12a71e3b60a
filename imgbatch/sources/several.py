"""Several files or folders as IN, as a shell's glob gives them."""

import itertools
import os
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from imgbatch.errors import UsageError
from imgbatch.storage.locations import open_store, shown
from imgbatch.storage.store import Entry, Store
from imgbatch.storage.urls import scheme_of, split_query


class Several(NamedTuple):
    store: Store  # the nearest folder that holds them all, so that no two get one name
    entries: list[Entry]  # in the order of a walk
    beside: list[Entry]  # the files next to those that are named, which may be their labels


def gather(locations: Sequence[str], closed: Sequence[Store]) -> Several:
    if "-" in locations:
        raise UsageError("standard input cannot be one of several inputs", "save it as a file")
    locations = [location.removeprefix("file://") for location in locations]
    folder, names = (_split_urls if any(map(scheme_of, locations)) else _split_paths)(locations)
    store, files = open_store(folder), list[str]()
    entries: dict[str, Entry] = {}
    passed_over = {each.resolved for each in closed}  # `*` matches OUT too, once it exists
    for location, name in zip(locations, names, strict=True):
        own = open_store(location)
        if (kind := own.kind()) == "absent" and not os.path.islink(location):  # which fails alone
            raise UsageError(f"'{shown(location)}' does not exist")
        if kind != "folder":
            files.append(name)
        elif own.resolved not in passed_over:
            prefix = "" if name == "." else f"{name}/"
            entries |= {prefix + e.name: e._replace(name=prefix + e.name) for e in own.walk(closed)}
    entries |= {entry.name: entry for entry in store.entries(files) if entry}
    beside = [] if store.remote else [e for e in _beside(store, files) if e.name not in entries]
    return Several(store, sorted(entries.values(), key=lambda e: e.name.split("/")), beside)


def _split_paths(paths: Sequence[str]) -> tuple[str, list[str]]:
    whole = [os.path.abspath(path) for path in paths]
    try:
        folder = os.path.commonpath([p if os.path.isdir(p) else os.path.dirname(p) for p in whole])
    except ValueError:
        raise UsageError("the inputs are on several drives", "give each drive's apart") from None
    names = [Path(os.path.relpath(path, folder)).as_posix() for path in whole]
    for path, name in zip(paths, names, strict=True):
        if os.path.realpath(path) != os.path.realpath(os.path.join(folder, name)):
            raise UsageError(f"'{path}' has .. after a link", "give its real path")
    return folder if any(map(os.path.isabs, paths)) else os.path.relpath(folder), names


def _split_urls(urls: Sequence[str]) -> tuple[str, list[str]]:
    bare, queries = zip(*map(split_query, urls), strict=True)
    levels = zip(*(url.rstrip("/").split("/")[:-1] for url in bare), strict=False)
    shared = [level[0] for level in itertools.takewhile(lambda each: len(set(each)) == 1, levels)]
    has_host = len(shared) > 2 and shared[0] != "zip:"
    if not has_host or len(set(queries)) > 1:
        raise UsageError("the inputs share no folder", "give each place to a run of its own")
    folder = "/".join(shared)
    return folder + queries[0], [url.removeprefix(folder).strip("/") for url in bare]


def _beside(store: Store, files: Sequence[str]) -> Iterator[Entry]:
    """Not those in folders below: two photos may lie in a home folder."""
    for folder in sorted({posixpath.dirname(name) for name in files}):
        with os.scandir(os.path.join(store.location, folder)) as found:
            names = sorted(each.name for each in found if each.name[0] != "." and not each.is_dir())
        yield from filter(None, store.entries([posixpath.join(folder, name) for name in names]))
