"""Label files that their content gives away, and that have their image's name: VOC and labelme."""

import posixpath
from collections import defaultdict

from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.named import named_folders, pair_named
from imgbatch.layouts.pairing import Match, folder_and_stem
from imgbatch.samples.sample import Role
from imgbatch.storage.store import Entry
from imgbatch.wording import counted

_SAMPLED = 4  # in each folder


def is_voc(data: bytes) -> bool:
    """MIT's LabelMe has the same root, and an <imagesize>."""
    text = data.replace(b"\0", b"")  # it may be UTF-16
    return b"<annotation" in text and b"<annotations" not in text and b"<imagesize" not in text


def is_labelme(data: bytes) -> bool:
    return b'"shapes"' in data and b'"imagePath"' in data


def is_cityscapes(data: bytes) -> bool:
    return b'"imgWidth"' in data and b'"objects"' in data


def is_coco(data: bytes) -> bool:
    return b'"annotations"' in data and b'"images"' in data


class _PerImage(Layout):
    title: str
    role: Role
    extension: str

    @staticmethod
    def fits(data: bytes) -> bool:
        raise NotImplementedError

    def recognise(self) -> None:
        dataset, count = self.dataset, 0
        folders: dict[str, list[Entry]] = defaultdict(list)
        for entry in dataset.with_extension(self.extension):
            folders[posixpath.dirname(entry.name)].append(entry)
        for entries in folders.values():
            matches = [(entry, *self._find(entry)) for entry in entries]
            paired = [entry for entry, _, found in matches if found]
            if not any(self.fits(data) for _, data in dataset.peek(paired, _SAMPLED)):
                continue
            for entry, suffix, found in matches:
                if image := dataset.image_among(entry, found):
                    dataset.attach(image, self.role, entry, suffix=suffix)
                    dataset.claim(entry)
                    count += 1
                elif any(self.fits(data) for _, data in dataset.peek([entry], 1)):
                    dataset.orphans.append(entry.name)
                    dataset.claim(entry)
        if count:
            dataset.report(self.title, counted(count, "file"))

    def _find(self, entry: Entry) -> tuple[str, list[Match]]:
        folder, stem = folder_and_stem(entry.name)
        if (found := self.dataset.index.anywhere(folder, stem)) or not words.mask_suffix(stem):
            return "", found
        suffix = words.mask_suffix(stem)
        return suffix, self.dataset.index.anywhere(folder, stem.removesuffix(suffix))


class Voc(_PerImage):
    title, role, extension = "VOC", "voc", ".xml"
    fits = staticmethod(is_voc)

    def take_named(self) -> None:
        for folder in named_folders(self.dataset, "voc"):
            files = [entry for entry in folder.entries if entry.name.lower().endswith(".xml")]
            found, _ = pair_named(self.dataset, folder._replace(entries=files))
            for image, entry in found.items():
                self.dataset.attach(image, "voc", entry, root=folder.root)


class Labelme(_PerImage):
    title, role, extension = "labelme", "json", ".json"
    fits = staticmethod(is_labelme)


class CityscapesPolygons(_PerImage):
    title, role, extension = "Cityscapes polygons", "json", ".json"
    fits = staticmethod(is_cityscapes)
