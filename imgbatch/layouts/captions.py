"""Files with an image's name, which are copied once for each of its outputs."""

from collections import defaultdict

from imgbatch.errors import UsageError
from imgbatch.labels.bare_numbers import lists_boxes
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.darknet import some_texts
from imgbatch.layouts.pairing import folder_and_stem
from imgbatch.samples.naming import image_extension, is_copied_as_is, split_extension
from imgbatch.samples.sample import Part, Role
from imgbatch.storage.store import Entry
from imgbatch.wording import counted

EXTENSIONS = (".txt", ".caption", ".cls", ".json")


class Captions(Layout):
    def take_named(self) -> None:
        """Those of `--sidecars` may be images too."""
        dataset = self.dataset
        if extensions := tuple(f".{each}" for each in self.settings.sidecars or ()):
            files = [*dataset.images.values(), *dataset.others.values()]
            sidecars = [entry for entry in files if entry.name.lower().endswith(extensions)]
            for entry in sidecars:
                dataset.claim(entry)
            dataset.orphans += [entry.name for entry in sidecars if not self._take(entry)]

    def recognise(self) -> None:
        self._refuse_coordinates()
        count = sum(map(self._take, self.dataset.with_extension(*EXTENSIONS)))
        if count:
            self.dataset.report("captions", counted(count, "file"))

    def _refuse_coordinates(self) -> None:
        """Such as ICDAR's quadrangles, which a copy would leave in the old frame."""
        dataset = self.dataset
        by_folder: dict[str, list[Entry]] = defaultdict(list)
        for entry in filter(dataset.has_namesake, dataset.with_extension(".txt")):
            by_folder[folder_and_stem(entry.name)[0]].append(entry)
        for entries in by_folder.values():
            texts = some_texts(dataset, entries, len(by_folder))
            boxes = [name for name, text in texts.items() if lists_boxes(text.decode("latin-1"))]
            if 2 * len(boxes) > len(texts):
                raise UsageError(
                    f"'{dataset.stores[0].describe(boxes[0])}' and its like may be captions, "
                    "or coordinates that cannot be moved",
                    "for captions, add --sidecars txt; to leave them out, --exclude '*.txt'",
                )

    def _take(self, entry: Entry) -> bool:
        dataset, (folder, stem) = self.dataset, folder_and_stem(entry.name)
        named, extension = split_extension(entry.name)
        is_moved = extension.lower() == ".json" and not is_copied_as_is(entry.name, self.settings)
        role: Role = "json" if is_moved and not self.settings.images_only else "sidecar"
        if named in dataset.images:  # a.jpg.txt
            suffix, (bare, own) = dataset.suffix_of(named), split_extension(named)
            tail = suffix + image_extension(own, self.settings.format) + extension
            size, version = entry.size, entry.version
            dataset.add(
                named, Part(role, 0, entry.name, size, version, bare.removesuffix(suffix), tail)
            )
            dataset.claim(entry)
            return True
        matches = dataset.index.beside(folder, stem)
        if not matches and "captions" in words.words_of(folder):
            matches = dataset.index.anywhere(folder, stem)
        if len(matches) > 1 and role == "json" and not self._states_sizes(entry):
            role = "sidecar"  # which two images may share
        for match in matches:
            dataset.attach(match.image, role, entry)
            dataset.claim(entry)
        return bool(matches)

    def _states_sizes(self, entry: Entry) -> bool:
        return any(b"idth" in data or b"[" in data for _, data in self.dataset.peek([entry], 1))
