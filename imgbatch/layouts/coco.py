"""COCO and LVIS files. There may be several, for one split or for many."""

import hashlib
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from imgbatch.errors import Unmatched, UsageError
from imgbatch.layouts.base import Layout
from imgbatch.layouts.mirrors import refuse_mirror
from imgbatch.request import digest
from imgbatch.samples.document import Document, Results
from imgbatch.samples.handfuls import spread
from imgbatch.samples.sample import Address, Part
from imgbatch.storage.locations import open_parent, read_file
from imgbatch.wording import counted

if TYPE_CHECKING:
    from imgbatch.labels.coco_file import CocoFile

_NAMES_TRIED = 1000
_MOST_IN_A_FOLDER = 256  # more JSON files than this are of one image each


class Coco(Layout):
    def take_named(self) -> None:
        if not self.settings.coco:
            return
        from imgbatch.labels.coco_file import CocoFile

        dataset, (location, target) = self.dataset, self.settings.coco
        store, name = open_parent(location)
        data, location = read_file(location), store.describe(name)
        file = CocoFile(data, location, self.settings.flip_idx)
        inside = f"{store.resolved}/{name}".removeprefix(dataset.stores[0].resolved + "/")
        if entry := store.entry(name):
            dataset.elsewhere.append(entry)
            dataset.claim(entry._replace(name=inside))
        address = len(dataset.stores), open_parent(target)[1]
        path = name if inside.startswith("/") else inside
        if not self._take(file, location, path, address) and dataset.images:
            raise Unmatched(f"{location} names none of the images in {dataset.stores[0].location}")

    def recognise(self) -> None:
        dataset = self.dataset
        files = dataset.with_extension(".json")
        files = [e for e in files if not (e.error or dataset.has_namesake(e))]
        crowds = Counter(posixpath.dirname(entry.name) for entry in files)
        for entry in files:
            if crowds[posixpath.dirname(entry.name)] > _MOST_IN_A_FOLDER:
                continue
            shown = dataset.shown(entry)
            file = _as_coco(dataset.read(entry), shown, self.settings.flip_idx)
            if file and (count := self._take(file, shown, entry.name, (0, entry.name))):
                dataset.claim(entry)
                dataset.report(file.title, f"{entry.name} ({counted(count, 'image')})")

    def _take(self, file: "CocoFile", shown: str, path: str, address: Address) -> int:
        """`path` is the file's, from IN. Gives the number of its images that are there."""
        dataset, paired, orphans = self.dataset, set[str](), list(file.strays)
        home = self._home([name for name, _ in file.images], path)
        document = f"{address[0]}/{address[1]}"
        classes = file.classes if dataset.crops_objects else None
        salt = (document + (digest(classes) if classes else "")).encode()
        for file_name, data in file.images:
            if home is None:
                found = self._find(file_name, path)
            else:
                found = [name for name in [_joined(home, file_name)] if name in dataset.images]
            if not found:
                orphans.append(f"{shown}: {file_name}")
                continue
            if len(found) > 1 or found[0] in paired:
                raise UsageError(
                    f"{shown} does not say which image {file_name} is",
                    "give as IN the folder that its file names start from, and list each once",
                )
            paired.add(found[0])
            version = hashlib.blake2b(salt + data, digest_size=8).hexdigest()
            dataset.add(
                found[0],
                Part(
                    "coco", 0, shown, len(data), version, data=data, about=document, classes=classes
                ),
            )
        if not paired:
            return 0
        if file.lacks_swaps:
            refuse_mirror(dataset.steps, shown)

        def make(results: Results) -> Iterator[bytes]:
            def own() -> Iterator[dict[str, object]]:
                entries = (entry for outcome in results.outcomes() for entry in outcome.entries)
                return (entry for entry in entries if entry.get("document", document) == document)

            return file.assemble(own)

        dataset.orphans += orphans
        dataset.documents.append(Document(address, make))
        return len(paired)

    def _home(self, file_names: list[str], path: str) -> str | None:
        """The nearest folder, from the file's own upwards, that its names start from."""
        folder, tried = path, spread(file_names, _NAMES_TRIED)
        while folder:
            folder = posixpath.dirname(folder)
            here = sum(_joined(folder, name) in self.dataset.images for name in tried)
            # A stray picture with the name of one does not make it so.
            if here and 2 * here >= sum(bool(self._find(name, path)) for name in tried):
                return folder
        return None

    def _find(self, file_name: str, path: str) -> list[str]:
        index = self.dataset.index
        found = index.ending_with(file_name) or index.ending_with(posixpath.basename(file_name))
        return index.likeliest(path, found)


def _joined(folder: str, file_name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, file_name))


def _as_coco(data: bytes, shown: str, swaps: Sequence[int] | None) -> "CocoFile | None":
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
