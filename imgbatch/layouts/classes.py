"""For a step that cuts out objects: the names of their classes, and of the crops."""

import posixpath
from collections import Counter

from imgbatch.errors import UsageError
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.copies import COPIED, is_class_list
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.lists import rows_of
from imgbatch.layouts.mentions import Mentions
from imgbatch.layouts.pairing import folder_and_stem
from imgbatch.layouts.yolo import configs_above
from imgbatch.layouts.yolo_configs import is_config
from imgbatch.request import digest
from imgbatch.samples.naming import SPLITS, is_copied_as_is, split_folder, split_of
from imgbatch.samples.sample import Part
from imgbatch.storage.locations import read_file, shown
from imgbatch.storage.store import Entry

_WITH_SHAPES = ("yolo", "voc", "coco", "json", "boxes")
Names = dict[str, str]  # by a class's number


class Classes(Layout):
    """It comes last, and leaves of the dataset only its images and their shapes."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._by_folder: dict[tuple[int, str], tuple[Names, str]] = {}

    def names_for(self, label: Part) -> Names:
        if label.role == "yolo":
            return self._yolo_names(label.root, posixpath.dirname(label.name))[0]
        return self.dataset.categories[label.about] if label.role == "coco" else {}

    def take_named(self) -> None:
        dataset = self.dataset
        if not dataset.crops_objects:
            return
        for image, parts in dataset.labels.items():
            dataset.labels[image] = [
                self._named(part) for part in parts if part.role in _WITH_SHAPES
            ]
        if not any(dataset.labels.values()):
            remedy = "give a dataset with YOLO, COCO, VOC or labelme labels, or a table of boxes"
            raise UsageError(f"found no objects to crop in '{dataset.stores[0].location}'", remedy)
        self._leave_documents_behind()
        listed = self.listed_splits()
        for image, split in listed.items():
            dataset.stems[image] = posixpath.join(split, folder_and_stem(image)[1])
        # The frames of two films may have one name, and would meet in a class's folder.
        names = {
            image: (listed.get(image) or split_folder(image), folder_and_stem(image)[1])
            for image in dataset.images
        }
        counts = Counter(names[image] for image in names if dataset.labels.get(image))
        for image in (image for image, name in names.items() if counts[name] > 1):
            folder, stem = folder_and_stem(image)
            own = [
                each
                for each in folder.split("/")
                if each != names[image][0] and words.common_words(each)
            ]
            dataset.stems[image] = posixpath.join(listed.get(image, folder), "_".join([*own, stem]))

    def _leave_documents_behind(self) -> None:
        """A loader would take their folders for classes. Those of --as-is are asked for."""
        dataset, asked = self.dataset, []
        for document in dataset.documents:
            root, name = document.address
            if is_copied_as_is(name, self.settings):
                asked.append(document)
            elif document.stamp and not root:  # a copy; labels have served their purpose
                dataset.others[name] = Entry(name)
        dataset.documents[:] = asked
        dataset.retract(COPIED)

    def listed_splits(self) -> dict[str, str]:
        """Of the images whose split is told by a list, as VOC's is, and not by their folder."""
        dataset, mentions, splits = self.dataset, Mentions(self.dataset), dict[str, str]()
        lists = [
            e
            for e in dataset.listing.entries
            if e.name in dataset.claimed and e.name.endswith(".txt")
        ]
        for split in SPLITS:
            named = [e for e in lists if split_of(folder_and_stem(e.name)[1]) == split]
            # VOC's other tasks split the same images in other ways.
            for entry in [e for e in named if "/Main/" in e.name] or named:
                for row in rows_of(mentions, entry.name, dataset.read(entry)):
                    if row.image and not split_folder(row.image):
                        splits.setdefault(row.image, folder_and_stem(entry.name)[1])
        return splits

    def _named(self, part: Part) -> Part:
        if part.role != "yolo":
            return part._replace(stem="")
        names, version = self._yolo_names(part.root, posixpath.dirname(part.name))
        return part._replace(stem="", classes=names, version=f"{part.version}+{version}")

    def _yolo_names(self, root: int, folder: str) -> tuple[Names, str]:
        """From the nearest YAML file or class list. Also their digest."""
        if (root, folder) not in self._by_folder:
            if given := self.settings.yolo_config or self.dataset.listing.config:
                names = names_in(shown(given), read_file(given))
            else:
                names = self._names_in_folder(root, folder)
            if not (names or folder):
                above = configs_above(self.dataset.stores[root].resolved, b"names")
                names = next(filter(None, map(names_in, above, above.values(), strict=True)), {})
            found = (names, digest(names)) if names or not folder else None
            self._by_folder[root, folder] = found or self._yolo_names(
                root, posixpath.dirname(folder)
            )
        return self._by_folder[root, folder]

    def _names_in_folder(self, root: int, folder: str) -> Names:
        listing = self.dataset.listing
        entries = self.dataset.elsewhere if root else (*listing.entries, *listing.around)
        here = [entry for entry in entries if entry.name.rpartition("/")[0] == folder]
        configs = [entry for entry in here if entry.name.endswith((".yaml", ".yml"))]
        lists = [
            e
            for e in here
            if is_class_list(e.name) and e.name.endswith((".txt", ".names", ".labels"))
        ]
        files = self.dataset.peek([*configs, *lists], len(here), root)
        return next(filter(None, (names_in(name, data) for name, data in files)), {})


def names_in(name: str, data: bytes) -> Names:
    """Of a YOLO dataset's YAML file, or of a list with a class on each line."""
    if is_class_list(name):
        names: object = [line.strip() for line in data.decode("utf-8-sig", "replace").splitlines()]
    elif is_config(data):
        import yaml

        from imgbatch.labels.yolo_config import read_config

        read_config(data, name)  # refuses what is too deep or too large
        names = yaml.load(data, yaml.BaseLoader).get("names")  # in which `no` and 01 stay text
    else:
        return {}
    pairs = (
        names.items()
        if isinstance(names, dict)
        else enumerate(names if isinstance(names, list) else ())
    )
    return {str(number): each for number, each in pairs if each and isinstance(each, str)}
