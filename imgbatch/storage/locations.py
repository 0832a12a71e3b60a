"""From what the user typed to a store."""

import re

from imgbatch.errors import UsageError
from imgbatch.storage.local import LocalStore
from imgbatch.storage.store import Store, reason

_URL = re.compile(r"[a-z][a-z0-9+.-]*://")


def open_store(location: str) -> Store:
    location = location.removeprefix("file://")
    if not _URL.match(location):
        return LocalStore(location)
    from imgbatch.storage.remote import RemoteStore

    return RemoteStore(location)


def open_parent(location: str) -> tuple[Store, str]:
    """The folder that holds a file, and the file's name in it."""
    folder, slash, name = location.rpartition("/")
    return open_store(folder or slash), name


def expand_braces(pattern: str) -> tuple[Store, list[str]]:
    """`in/{00..99}.tar` as a folder and the names in it."""
    from braceexpand import braceexpand

    store, _ = open_parent(pattern[: pattern.index("{")])
    start = pattern.rfind("/", 0, pattern.index("{")) + 1
    try:
        names = list(dict.fromkeys(braceexpand(pattern[start:])))
    except ValueError:
        raise UsageError(f"the braces in {pattern} do not match") from None
    if any(".." in name.split("/") for name in names):
        raise UsageError(f"{pattern} would lead outside OUT")
    return store, names


def read_file(location: str) -> bytes:
    """A file that the whole run depends on."""
    store, name = open_parent(location)
    try:
        return store.read(name)
    except OSError as error:
        raise UsageError(f"cannot read {location}: {reason(error)}") from None
