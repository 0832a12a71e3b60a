"""The files that layouts are given."""

from collections.abc import Sequence
from typing import NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.storage.containers import is_shard_name
from imgbatch.storage.lists import MISSING
from imgbatch.storage.store import Entry, Store


class Listing(NamedTuple):
    store: Store
    entries: list[Entry]  # in the order of a walk
    closed: Sequence[Store] = ()  # folders that a walk must not enter, such as OUT
    is_named: bool = False  # IN is these files, rather than their folder
    is_listed: bool = False  # by --files-from
    around: Sequence[Entry] = ()  # the rest of the folder, if the files may have labels there
    config: str | None = None  # the location of the YAML file that was given as IN
    picks: Sequence[str] | None = None  # the lines of --files-from, if they name samples in shards
    into_parquet: bool = False  # so that a table's rows go with their images

    @property
    def is_whole(self) -> bool:
        return not (self.is_named or self.is_listed)


def may_hold_images(entry: Entry) -> bool:
    """An image, or something that might hide some, and so must not be passed over in silence."""
    if format_of_name(entry.name):
        return True
    return (entry.name.endswith("/") or entry.error == MISSING) and not is_shard_name(entry.name)
