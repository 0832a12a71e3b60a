"""COCO and LVIS files. There may be several, for one split or for many."""

import functools
import hashlib
import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from imgbatch.errors import Unmatched, UsageError
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.mirrors import refuse_mirror
from imgbatch.layouts.pairing import upwards
from imgbatch.request import digest
from imgbatch.samples.document import Document, Results
from imgbatch.samples.handfuls import spread
from imgbatch.samples.sample import Address, Part
from imgbatch.storage.locations import open_parent, read_file
from imgbatch.system import paths
from imgbatch.wording import counted

if TYPE_CHECKING:
    from imgbatch.labels.coco_file import CocoFile

_NAMES_TRIED = 1000


class Coco(Layout):
    def take_named(self) -> None:
        if not self.settings.coco:
            return
        from imgbatch.labels.coco_file import CocoFile

        dataset, (location, target) = self.dataset, self.settings.coco
        store, name = open_parent(location)
        data, location = read_file(location), store.describe(name)
        file = CocoFile(data, location, self.settings.flip_idx)
        inside = paths.inside(posixpath.join(store.resolved, name), dataset.stores[0].resolved)
        if entry := store.entry(name):
            dataset.elsewhere.append(entry)
            dataset.claim(entry._replace(name=inside or ""))
        address = len(dataset.stores), open_parent(target)[1]
        if not self._take(file, location, inside or name, address) and dataset.images:
            raise Unmatched(
                f"'{location}' names none of the images in '{dataset.stores[0].location}'"
            )

    def recognise(self) -> None:
        dataset = self.dataset
        for entry in dataset.documents_among(".json"):
            shown = dataset.shown(entry)
            try:
                file = _as_coco(dataset.read(entry), shown, self.settings.flip_idx)
                is_taken = file and self._take(file, shown, entry.name, (0, entry.name))
            except UsageError:
                if not self.settings.coco:
                    raise
                continue  # the file that matters has been named, and this one is left behind
            if is_taken:
                dataset.claim(entry)

    def _take(self, file: CocoFile, shown: str, path: str, address: Address) -> bool:
        """`path` is the file's, from IN. Gives whether any of its images are there."""
        dataset, paired, orphans = self.dataset, dict[str, bytes](), list(file.strays)
        find = self._finder([name for name, _ in file.images], path)
        for file_name, data in file.images:
            if not (found := find(file_name)):
                orphans.append(f"{shown}: {file_name}")
            elif len(found) > 1 or found[0] in paired:
                raise UsageError(
                    f"'{shown}' does not say which image '{file_name}' is",
                    "give as IN the folder that its file names start from, and list each once",
                )
            else:
                paired[found[0]] = data
        if not paired:
            return False
        if file.lacks_swaps:
            refuse_mirror(dataset.steps, shown)
        document = f"{address[0]}/{address[1]}"
        dataset.categories[document] = file.classes
        classes = file.classes if dataset.crops_objects else None
        salt = (document + (digest(classes) if classes else "")).encode()
        for image, data in paired.items():
            version = hashlib.blake2b(salt + data, digest_size=8).hexdigest()
            part = Part("coco", 0, shown, len(data), version, data=data)
            dataset.add(image, part._replace(about=document, classes=classes))

        def make(results: Results) -> Iterator[bytes]:
            def own() -> Iterator[dict[str, object]]:
                entries = (entry for outcome in results.outcomes() for entry in outcome.entries)
                return (entry for entry in entries if entry.get("document", document) == document)

            return file.assemble(own)

        dataset.orphans += orphans
        dataset.documents.append(Document(address, make))
        dataset.report(file.title, f"{path} ({counted(len(paired), 'image')})")
        return True

    def _finder(self, file_names: list[str], path: str) -> Callable[[str], list[str]]:
        """All of a file's names are read in one way, so an absent image takes no other's place."""
        images, index = self.dataset.images, self.dataset.index

        def from_folder(folder: str, file_name: str) -> list[str]:
            name = posixpath.normpath(posixpath.join(folder, file_name))
            return [name] if name in images else []

        def from_folder_or_its_images(folder: str, file_name: str) -> list[str]:
            below = posixpath.join(folder, "images")
            return from_folder(folder, file_name) or from_folder(below, file_name)

        def by_ending(file_name: str) -> list[str]:
            return index.named_in(path, file_name)

        def by_base_name(file_name: str) -> list[str]:
            folder, base = posixpath.split(file_name)
            last = posixpath.basename(folder)
            found = index.named_in(path, base)
            return [name for name in found if not words.are_rivals(last, posixpath.dirname(name))]

        def count(find: Callable[[str], list[str]]) -> int:
            return sum(bool(find(name)) for name in spread(file_names, _NAMES_TRIED))

        anywhere = by_ending if count(by_ending) else by_base_name
        for folder in upwards(posixpath.dirname(path)):
            find = functools.partial(from_folder, folder)
            # A stray picture with the name of one does not make it so.
            if count(find) and 2 * count(find) >= count(anywhere):
                return functools.partial(from_folder_or_its_images, folder)
        return anywhere


def _as_coco(data: bytes, shown: str, swaps: Sequence[int] | None) -> CocoFile | None:
    """One that has the words of a COCO file, but is broken, refuses the run."""
    has_labels = b'"annotations"' in data or b'"categories"' in data
    names_files = b'"file_name"' in data or b'"coco_url"' in data
    if not (
        b'"images"' in data
        and has_labels
        and names_files
        and data.lstrip(b"\xef\xbb\xbf \r\n\t")[:1] == b"{"
    ):
        return None
    from imgbatch.labels.coco_file import CocoFile

    try:
        return CocoFile(data, shown, swaps)
    except UsageError as error:
        raise UsageError(
            error.cause, "mend it, copy it with --as-is, or add --images-only"
        ) from None
