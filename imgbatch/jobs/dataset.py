"""List what IN and the label folders hold, and pair it up."""

import sys
from collections.abc import Iterator

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.labels.coco_file import CocoFile
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import is_wanted, split_extension
from imgbatch.samples.pairing import Companions, Pairing, companions
from imgbatch.samples.sample import Part, Role
from imgbatch.storage.lists import MISSING, listed_entries
from imgbatch.storage.locations import open_parent, open_store, read_file
from imgbatch.storage.store import Entry, Store
from imgbatch.storage.tars import is_tar_name

_CLASS_LIST = "classes.txt"
_LABEL_EXTENSIONS = {"mask": (), "yolo": ("txt",), "voc": ("xml",)}


def label_folders(settings: Settings) -> list[tuple[Role, str, str]]:
    folders: list[tuple[Role, str, str]] = [("mask", *pair) for pair in settings.masks]
    if settings.yolo:
        folders.append(("yolo", *settings.yolo))
    if settings.voc:
        folders.append(("voc", *settings.voc))
    return folders


class Dataset:
    """Holds the images of every shard; or the tars, if there are tars and no images."""

    def __init__(
        self, source: Store, names: list[str] | None, outputs: list[Store], settings: Settings
    ) -> None:
        """`names` are the files of `source` to take, or None to walk it."""
        self._settings = settings
        self.inputs = [source, *(open_store(folder) for _, folder, _ in label_folders(settings))]
        self._closed = [*self.inputs, *outputs]
        self.is_whole = names is None and not settings.files_from
        self._single_files: list[Entry] = []
        self.class_lists: list[tuple[int, str]] = []
        entries = self._entries(names)
        kinds = self._labels()
        kinds += self._sidecars(entries, self._taken_as_labels(kinds))
        taken = self._taken_as_labels(kinds)
        entries = [entry for entry in entries if entry.name not in taken] if taken else entries
        self.present = [entry for entry in entries if names or _is_image(entry)]
        if all(is_tar_name(entry.name) for entry in self.present):
            self.tars, self.present = [e for e in entries if is_tar_name(e.name)], []
        else:
            self.tars = []
        self.images = [entry for entry in self.present if is_wanted(entry.name, settings)]
        self.others = len(entries) - len(self.present) - len(self.tars)
        self.coco, self.orphans = None, list[str]()
        coco_parts: dict[str, Part] = {}
        if settings.coco:
            self.coco = CocoFile(self._read(settings.coco[0]), settings.coco[0], settings.flip_idx)
            coco_parts, self.orphans = self.coco.match(entry.name for entry in self.present)
            if self.present and not coco_parts:
                raise UsageError(
                    f"{settings.coco[0]} names none of the images in {source.location}"
                )
        self.pairing = Pairing(settings, kinds, coco_parts)
        self.orphans = self.orphans + self.pairing.orphans(self.present) if self.is_whole else []
        if not (self.images or self.tars):
            remedy = "check --include and --exclude" if self.present else None
            raise UsageError(f"found no image in {settings.files_from or source.location}", remedy)

    def identities(self) -> set[int]:
        labels = (entry for kind in self.pairing.kinds for entry in kind.entries)
        everything = (self.present, self.tars, self._single_files, labels)
        return {entry.identity for entries in everything for entry in entries}

    def _entries(self, names: list[str] | None) -> list[Entry]:
        source, listing = self.inputs[0], self._settings.files_from
        if names is not None:
            found = source.each(source.entry, names)
            return [e or Entry(n, error=MISSING) for n, e in zip(names, found, strict=True)]
        if listing is None:
            return [e for e in source.walk(self._closed) if "/." not in f"/{e.name}"]
        data = sys.stdin.buffer.read() if listing == "-" else self._read(listing)
        return listed_entries(data, source, null=self._settings.null)

    def _read(self, location: str) -> bytes:
        store, name = open_parent(location)
        self._single_files += filter(None, [store.entry(name)])
        return read_file(location)

    def _labels(self) -> list[Companions]:
        suffixes = self._settings.mask_suffix
        kinds = []
        for root, (role, location, _) in enumerate(label_folders(self._settings), 1):
            store = self.inputs[root]
            if store.kind() != "folder":
                raise UsageError(f"{location} is not a folder of {role} files")
            suffix = suffixes[(root - 1) % len(suffixes)] if suffixes and role == "mask" else ""
            entries = list(store.walk(self._closed))
            if unlisted := [entry for entry in entries if entry.name.endswith("/")]:
                raise UsageError(f"{store.describe(unlisted[0].name)} {unlisted[0].error}")
            if role == "mask" and not suffix and self._shares_in(root):
                entries = list(_masks_among_images(entries, self._settings.image_suffix))
            if role == "yolo":
                lists = [e for e in entries if e.name.rpartition("/")[2].lower() == _CLASS_LIST]
                self._single_files += lists
                self.class_lists += [(root, entry.name) for entry in lists]
                entries = [entry for entry in entries if entry not in lists]
            kinds.append(companions(role, root, entries, _LABEL_EXTENSIONS[role], suffix))
        return kinds

    def _sidecars(self, entries: list[Entry], taken: set[str]) -> list[Companions]:
        if not self._settings.sidecars:
            return []
        beside = entries if self.is_whole else self.inputs[0].walk(self._closed)
        # A label that was copied as a sidecar would no longer fit its image.
        free = (entry for entry in beside if entry.name not in taken)
        return [companions("sidecar", 0, free, self._settings.sidecars)]

    def _shares_in(self, root: int) -> bool:
        return self.inputs[root].resolved == self.inputs[0].resolved

    def _taken_as_labels(self, kinds: list[Companions]) -> set[str]:
        """The names, from IN, of label files that lie in it."""
        inside = self.inputs[0].resolved + "/"
        folders = [(self.inputs[kind.root].resolved + "/", kind) for kind in kinds]
        paths = [folder + entry.name for folder, kind in folders for entry in kind.entries]
        paths += [f"{self.inputs[root].resolved}/{name}" for root, name in self.class_lists]
        if self._settings.coco:
            store, name = open_parent(self._settings.coco[0])
            paths.append(f"{store.resolved}/{name}")
        return {path.removeprefix(inside) for path in paths if path.startswith(inside)}


def _is_image(entry: Entry) -> bool:
    """Or something that might hide images, and so must not be passed over in silence."""
    if format_of_name(entry.name):
        return True
    return (entry.name.endswith("/") or entry.error == MISSING) and not is_tar_name(entry.name)


def _masks_among_images(entries: list[Entry], image_suffix: str | None) -> Iterator[Entry]:
    """For masks with no suffix: those that lack the images', or else `a.png` beside `a.jpg`."""
    named = [(e, *split_extension(e.name)) for e in entries if format_of_name(e.name)]
    if image_suffix:
        return (entry for entry, stem, _ in named if not stem.endswith(image_suffix))
    photos = {stem for _, stem, extension in named if extension.lower() != ".png"}
    return (e for e, stem, extension in named if extension.lower() == ".png" and stem in photos)
