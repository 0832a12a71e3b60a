"""Pair the images of a folder with their masks, labels and sidecars."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import image_extension, mask_extension, numbered, split_extension
from imgbatch.samples.sample import Part, Role, Sample
from imgbatch.storage.store import Entry


class Companions(NamedTuple):
    """Files of one kind, by the stem that they share with their image."""

    role: Role
    root: int
    suffix: str
    by_stem: dict[str, list[Entry]]

    @property
    def entries(self) -> Iterator[Entry]:
        return (entry for entries in self.by_stem.values() for entry in entries)


def companions(
    role: Role, root: int, entries: Iterable[Entry], extensions: Sequence[str], suffix: str = ""
) -> Companions:
    """Those `entries` with one of `extensions` (if none, any image's) that end in `suffix`."""
    by_stem: dict[str, list[Entry]] = {}
    for entry in entries:
        stem, extension = split_extension(entry.name)
        fits = extension[1:].lower() in extensions if extensions else format_of_name(extension)
        if fits and stem.endswith(suffix):
            by_stem.setdefault(stem.removesuffix(suffix), []).append(entry)
    return Companions(role, root, suffix, by_stem)


class Pairing:
    def __init__(self, settings: Settings, kinds: list[Companions], coco: dict[str, Part]) -> None:
        self._settings = settings
        self._image_suffix = settings.image_suffix or ""
        self.kinds = kinds
        self._coco = coco

    def sample(self, image: Entry) -> Sample:
        named, extension = split_extension(image.name)
        stem = named.removesuffix(self._image_suffix)
        tail = named[len(stem) :] + image_extension(extension, self._settings.format)
        parts, error = [self._part("image", 0, image, stem, tail)], image.error
        for kind in self.kinds:
            # A YOLO or VOC file is often named after the whole of the image's stem.
            found = kind.by_stem.get(stem) or kind.by_stem.get(named, [])
            if kind.role == "mask" and not found:
                error = error or f"has no mask named {stem}{kind.suffix}.*"
            elif kind.role != "sidecar" and len(found) > 1:
                error = (
                    error or f"has several {kind.role} files: {', '.join(e.name for e in found)}"
                )
            elif kind.role == "yolo" and not found:
                outputs = numbered(stem, ".txt", self._settings.copies)
                parts.append(Part("yolo", kind.root, f"{stem}.txt", outputs, 0, None, b""))
            for entry in found:
                named_too, extension = split_extension(entry.name)
                extension = mask_extension(extension) if kind.role == "mask" else extension
                tail = named_too[len(stem) :] + extension
                parts.append(self._part(kind.role, kind.root, entry, stem, tail))
                error = error or (entry.error and f"{entry.name}: {entry.error}")
        if image.name in self._coco:
            parts.append(self._coco[image.name])
        return Sample(image.name, tuple(parts), error)

    def orphans(self, images: Iterable[Entry]) -> list[str]:
        if not self.kinds:
            return []
        stems = {split_extension(image.name)[0] for image in images}
        stems |= {stem.removesuffix(self._image_suffix) for stem in stems}
        return [
            entry.name
            for kind in self.kinds
            for stem, entries in kind.by_stem.items()
            if stem not in stems
            for entry in entries
        ]

    def _part(self, role: Role, root: int, entry: Entry, stem: str, tail: str) -> Part:
        outputs = numbered(stem, tail, self._settings.copies)
        return Part(role, root, entry.name, outputs, entry.size, entry.version)
