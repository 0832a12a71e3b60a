"""Pair the files of a folder that `--masks`, `--yolo` or `--voc` names."""

import posixpath
from collections.abc import Callable, Iterator
from typing import NamedTuple

from imgbatch.errors import Unmatched, UsageError
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.pairing import folder_and_stem, shared_depth
from imgbatch.storage.store import Entry, is_journal

_TITLES = {"masks": "masks", "yolo": "YOLO", "voc": "VOC"}


class NamedFolder(NamedTuple):
    option: str
    root: int
    entries: list[Entry]


def named_folders(dataset: Dataset, option: str) -> Iterator[NamedFolder]:
    for root, (each, _, _) in enumerate(dataset.settings.label_folders(), 1):
        if each != option:
            continue
        store = dataset.stores[root]
        if store.kind() != "folder":
            raise UsageError(
                f"'{store.location}' is not a folder of {option.removesuffix('s')} files"
            )
        closed = [dataset.stores[0], *dataset.listing.closed]
        entries = [entry for entry in store.walk(closed) if not is_journal(entry.name)]
        if unlisted := [entry for entry in entries if entry.name.endswith("/")]:
            raise UsageError(f"'{store.describe(unlisted[0].name)}' {unlisted[0].error}")
        yield NamedFolder(option, root, entries)


def pair_named(
    dataset: Dataset, folder: NamedFolder, suffix: str = ""
) -> tuple[dict[str, Entry], bool]:
    """Each image's file, and whether they pair by the same relative path. Claims what it pairs."""

    def found_by(find: Callable[[Entry, str, str], list[str]]) -> dict[str, list[Entry]]:
        by_image: dict[str, list[Entry]] = {}
        for entry in folder.entries:
            parent, stem = folder_and_stem(entry.name)
            for image in find(entry, parent, stem.removesuffix(suffix)):
                by_image.setdefault(image, []).append(entry)
        return by_image

    def by_words(entry: Entry, parent: str, stem: str) -> list[str]:
        found = index.anywhere(posixpath.join(home, parent).strip("/"), stem)
        return [image] if (image := dataset.image_among(entry, found)) else []

    store = dataset.stores[folder.root]
    home = _own_path(store.resolved, dataset.stores[0].resolved)
    index = dataset.index
    same_path = found_by(lambda _, parent, stem: [m.image for m in index.beside(parent, stem)])
    by_image = same_path or (found_by(by_words) if not dataset.listing.is_named else {})
    # With only a class list, it is a label folder all the same, and every image is a background.
    is_known = not folder.entries and any(
        each.address[0] == folder.root for each in dataset.documents
    )
    if not (by_image or is_known or dataset.listing.is_named) and dataset.images:
        raise Unmatched(
            f"no file in '{store.location}' has the name of an image "
            f"in '{dataset.stores[0].location}'",
            f"check the folder that --{folder.option} names, and any suffix",
        )
    paired = {entry.name for entries in by_image.values() for entry in entries}
    in_use = {name.rpartition("/")[0] for name in paired}
    for entry in folder.entries:
        # A folder that is given from far above may hold files of other kinds.
        if entry.name in paired or same_path or entry.name.rpartition("/")[0] in in_use:
            dataset.claim(entry, folder.root)
            dataset.orphans += [] if entry.name in paired else [entry.name]
    for image, entries in by_image.items():
        if len(entries) > 1:
            kind, names = folder.option.removesuffix("s"), ", ".join(e.name for e in entries)
            dataset.faults.setdefault(image, f"has several {kind} files: {names}")
    if by_image:
        dataset.report(_TITLES[folder.option], f"{len(by_image):,} from {store.location}")
    found = {image: entries[0] for image, entries in by_image.items()}
    return found, bool(same_path or not by_image)


def _own_path(folder: str, inside: str) -> str:
    """Its last two folders, such as `labels/val`, if IN's path does not have them too."""
    return "/".join(folder.split("/")[shared_depth(folder, inside) :][-2:])
