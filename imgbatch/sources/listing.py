"""List the files that IN names: those of a folder, of a list or of a pattern, or just one."""

import contextlib
import logging
import posixpath
import sys
from collections.abc import Iterable

from imgbatch.errors import ImgbatchError, UsageError
from imgbatch.journal.lines import DAMAGE, Line, fields_of
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.yolo_configs import dataset_root
from imgbatch.options.settings import Settings
from imgbatch.request import digest
from imgbatch.sources.lone_image import files_of
from imgbatch.storage.containers import container_kind, is_shard_name
from imgbatch.storage.lists import MISSING, lines_of, listed_entries
from imgbatch.storage.locations import (
    expand_braces,
    name_of,
    open_parent,
    open_store,
    open_zip,
    read_file,
    shown,
)
from imgbatch.storage.store import Entry, Store, is_journal

log = logging.getLogger(__name__)
_FIRST_LINES, _FIRST_LINES_BYTES = 8, 8 << 20


def list_files(location: str | tuple[str, ...], target: str | None, settings: Settings) -> Listing:
    named = [folder for _, *pair in settings.label_folders() for folder in pair]
    closed = [open_store(folder) for folder in (target, *named) if folder and folder != "-"]
    if isinstance(location, tuple):
        return _of_several(location, closed, settings)
    store, names = _locate(location)
    if names and names[0].lower().endswith((".yaml", ".yml")):
        settings.refuse(["images_only", "files_from"], "when IN is a YAML file")
        root = store if store.remote else open_store(dataset_root(location))
        return Listing(root, _walk(root, closed), closed, config=location)
    lines = listed_names(settings)
    if names is not None:
        if not (are_shards := is_shard_name(names[0])):
            settings.refuse(["files_from"], "when IN is an image")
        found = store.entries(names)
        entries = [e or Entry(name, error=MISSING) for name, e in zip(names, found, strict=True)]
        around = _walk(store, closed) if settings.sidecars and not are_shards else []
        if not around and (own := files_of(names[0], store, target, settings)):
            return Listing(store, entries, closed, is_listed=True, around=own)
        return Listing(store, entries, closed, is_named=True, around=around, picks=lines)
    if lines is None:
        return Listing(store, _walk(store, closed), closed)
    entries, around = listed_entries(lines, store), []
    may_pick = all(entry.error == MISSING and not is_shard_name(entry.name) for entry in entries)
    try:
        around = (
            _walk(store, closed)
            if may_pick or settings.sidecars or not settings.images_only
            else []
        )
    except ImgbatchError as error:
        if settings.sidecars:
            raise
        log.warning(f"looking for no labels: {error}")  # a bucket may allow only reading
    if lines and may_pick and any(is_shard_name(entry.name) for entry in around):
        return Listing(store, around, closed, picks=lines)
    return Listing(store, entries, closed, is_listed=True, around=around)


def _of_several(locations: tuple[str, ...], closed: list[Store], settings: Settings) -> Listing:
    from imgbatch.sources.several import gather

    settings.refuse(["files_from"], "with several inputs")
    store, found, beside = gather(locations, closed)
    entries = _without_outputs(store, found)
    if entries and all(is_shard_name(entry.name) for entry in entries):
        return Listing(store, entries, closed, is_named=True)  # as a pattern with braces
    return Listing(store, entries, closed, is_listed=True, around=beside)


def listed_names(settings: Settings) -> list[str] | None:
    """By --files-from."""
    if (location := settings.files_from) is None:
        return None
    data = sys.stdin.buffer.read() if location == "-" else read_file(location)
    return lines_of(data, null=settings.null)


def _locate(location: str) -> tuple[Store, list[str] | None]:
    """A folder, and the files in it that are meant, if not all."""
    store = open_store(location)
    if (kind := store.kind()) == "folder":
        return store, None
    if kind == "file" and container_kind(name_of(location)) == "zip":
        return open_zip(location), None
    if kind != "absent":
        parent, name = open_parent(location)
        return parent, [name]
    if "{" in location and is_shard_name(name_of(location).removesuffix("}")):
        return expand_braces(location)
    raise UsageError(f"'{shown(location)}' does not exist")


def _walk(store: Store, closed: list[Store]) -> list[Entry]:
    log.info(f"listing '{store.location}'")
    return _without_outputs(store, store.walk(closed))


def _without_outputs(store: Store, found: Iterable[Entry]) -> list[Entry]:
    """Leaves out journals, and the folders that earlier runs made from this one."""
    entries, journals = list[Entry](), list[Entry]()
    for entry in found:
        (journals if is_journal(entry.name) else entries).append(entry)
    made: tuple[str, ...] = ()
    for journal in journals:
        folder = posixpath.dirname(journal.name) + "/"
        if folder != "/" and folder not in made and _is_made_from(store, journal):
            made += (folder,)
            log.warning(f"passing over '{store.describe(folder)}', which was made from this folder")
    return [entry for entry in entries if not entry.name.startswith(made)] if made else entries


def _is_made_from(store: Store, journal: Entry) -> bool:
    """By where its IN was or, if that has moved, by the size and time of an input."""
    try:
        texts = store.read_range(journal.name, 0, _FIRST_LINES_BYTES).splitlines()
    except OSError:
        return False
    for text in texts[:_FIRST_LINES]:
        with contextlib.suppress(*DAMAGE):
            line = Line.from_fields(fields_of(text))
            if line.origin == digest(store.resolved):
                return True
            image = store.entry(line.key) if line.stamp.startswith("image:") else None
            if image and line.stamp.startswith(f"image:{image.size}:{image.version}"):
                return True
    return False
