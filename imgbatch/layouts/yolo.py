"""YOLO labels: ultralytics' `labels/`, or darknet's `a.txt` beside `a.jpg`."""

import functools
import os
import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from imgbatch.errors import UsageError
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.copies import copy_file, is_class_list
from imgbatch.layouts.darknet import DOUBT, DOUBT_REMEDY, is_yolo, judge_texts, some_texts
from imgbatch.layouts.mirrors import refuse_mirror
from imgbatch.layouts.named import named_folders, pair_named
from imgbatch.layouts.pairing import Match, folder_and_stem, upwards
from imgbatch.layouts.webdataset import YOLO_TAIL
from imgbatch.layouts.yolo_configs import is_config
from imgbatch.options.settings import Settings
from imgbatch.request import digest
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import Part
from imgbatch.storage.locations import read_file, shown
from imgbatch.storage.store import Entry
from imgbatch.wording import counted

if TYPE_CHECKING:
    from imgbatch.labels.yolo import Dialect

_SAMPLED = 32
_LEVELS_UP = 2  # from dataset/labels/train or dataset/train/labels


class Yolo(Layout):
    def take_named(self) -> None:
        dataset = self.dataset
        for folder in named_folders(dataset, "yolo"):
            texts = [entry for entry in folder.entries if entry.name.lower().endswith(".txt")]
            lists = [e for e in texts if e.name.rpartition("/")[2].lower() == "classes.txt"]
            for entry in lists:
                copy_file(dataset, entry, folder.root)
            labels = [entry for entry in texts if entry not in lists]
            found, by_path = pair_named(dataset, folder._replace(entries=labels))
            configs = configs_above(dataset.stores[folder.root].resolved)
            dialect = self._dialect(configs, list(found.values()), folder.root)
            said = self._dialect(configs, [], folder.root)
            dataset.keypoints = said[:3]
            for image in dataset.images:
                if image in found:
                    self._attach(image, found[image], dialect, folder.root)
                elif by_path:  # a background image
                    stem = split_extension(image)[0].removesuffix(dataset.suffix_of(image))
                    empty = Part(
                        "yolo", folder.root, f"{stem}.txt", 0, None, stem, ".txt", b"", dialect
                    )
                    dataset.add(image, empty)

    def recognise(self) -> None:
        dataset = self.dataset
        if self.settings.yolo or not (texts := dataset.with_extension(".txt")):
            return
        configs = self._configs()
        homes = {*configs, *(posixpath.dirname(n) for n in dataset.others if is_class_list(n))}
        beside: dict[str, list[Entry]] = defaultdict(list)  # by folder
        apart: dict[str | None, list[Entry]] = defaultdict(list)  # by the folder of their YAML
        labels: dict[str | None, list[Entry]] = defaultdict(list)  # the same
        for entry in texts:
            folder = posixpath.dirname(entry.name)
            if dataset.has_namesake(entry):
                beside[folder].append(entry)
            elif entry.name.endswith(YOLO_TAIL):
                labels[_nearest(folder, configs)].append(entry)
            elif words.mask_folder(folder) and not is_class_list(entry.name):
                apart[_nearest(folder, configs)].append(entry)
        for folder, entries in beside.items():
            if self._are_darknets(entries, _nearest(folder, homes) is not None, len(beside)):
                labels[_nearest(folder, configs)] += entries
        for home, entries in apart.items():
            if home is not None or not self._are_of_another_format(entries):
                labels[home] += entries
        if count := sum(self._take(each, configs.get(home, {})) for home, each in labels.items()):
            dataset.report("YOLO", counted(count, "label"))

    def _configs(self) -> dict[str | None, dict[str, bytes]]:
        """By folder, and then by where they are."""
        dataset = self.dataset
        if given := dataset.listing.config:
            return {"": {shown(given): read_file(given)}}
        configs: dict[str | None, dict[str, bytes]] = {}
        for name, text in dataset.peek(dataset.with_extension(".yaml", ".yml"), _SAMPLED * 32):
            if is_config(text):
                where = dataset.stores[0].describe(name)
                configs.setdefault(posixpath.dirname(name), {})[where] = text
        return configs

    def _are_darknets(self, entries: list[Entry], has_classes: bool, folders: int) -> bool:
        """These lie in one of `folders` folders, each of which is judged by itself."""
        if "txt" in (self.settings.sidecars or ()):
            return False
        texts = some_texts(self.dataset, entries, folders)
        has_classes = has_classes or bool(self.settings.yolo_config)
        verdict = judge_texts(texts.values() or [b""], has_classes=has_classes)
        if verdict == "either":
            example = next(name for name, text in texts.items() if is_yolo(text))
            shown = self.dataset.stores[0].describe(example)
            raise UsageError(f"'{shown}' and its like {DOUBT}", DOUBT_REMEDY)
        return verdict == "labels"

    def _are_of_another_format(self, entries: list[Entry]) -> bool:
        """Such as KITTI's."""
        texts = some_texts(self.dataset, [entry for entry in entries if self._find(entry)])
        return bool(texts) and not any(map(is_yolo, texts.values()))

    def _find(self, entry: Entry) -> list[Match]:
        folder, stem = folder_and_stem(entry.name)
        return self.dataset.index.anywhere(folder, stem.removesuffix(_suffix_of(entry)))

    def _take(self, entries: list[Entry], configs: dict[str, bytes]) -> int:
        """Gives the number that have an image. The others in their folders are orphans."""
        dataset = self.dataset
        image_of: dict[Entry, str] = {}
        for entry in entries:
            if image := dataset.image_among(entry, self._find(entry)):
                image_of[entry] = image
        if not image_of:
            return 0
        dialect = self._dialect(configs or configs_above(dataset.stores[0].resolved), [*image_of])
        for entry, image in image_of.items():
            self._attach(image, entry, dialect)
            dataset.claim(entry)
        label_folders = {posixpath.dirname(entry.name) for entry in image_of}
        for entry in entries:
            if entry not in image_of and posixpath.dirname(entry.name) in label_folders:
                dataset.orphans.append(entry.name)
                dataset.claim(entry)
        return len(image_of)

    def _attach(self, image: str, entry: Entry, dialect: Dialect, root: int = 0) -> None:
        if any(dialect):  # the same numbers then mean something else
            entry = entry._replace(version=f"{entry.version}+{_digest(dialect)}")
        self.dataset.attach(
            image, "yolo", entry, root=root, suffix=_suffix_of(entry), about=dialect
        )

    def _dialect(self, configs: dict[str, bytes], labels: list[Entry], root: int = 0) -> Dialect:
        dialect = dialect_from(configs, self.dataset.peek(labels, _SAMPLED, root), self.settings)
        if labels and dialect.lacks_swaps:
            refuse_mirror(self.dataset.steps, labels[0].name)
        return dialect


_digest = functools.cache(digest)


def dialect_from(
    configs: dict[str, bytes], labels: Iterable[tuple[str, bytes]], settings: Settings
) -> Dialect:
    """`configs` are the YAML files that may speak for the labels, by where they are."""
    from imgbatch.labels.yolo_config import dialect_of

    if settings.yolo_config:
        configs = {shown(settings.yolo_config): read_file(settings.yolo_config)}
    configs = {where: text for where, text in configs.items() if b"kpt_shape" in text} or configs
    if len({dialect_of(text, where, None, ())[:2] for where, text in configs.items()}) > 1:
        raise UsageError(
            f"{' and '.join(map(repr, configs))} disagree", "name one with --yolo-config"
        )
    where, text = next(iter(configs.items()), ("", None))
    return dialect_of(text, where, settings.flip_idx, labels)


def _suffix_of(label: Entry) -> str:
    """One that has been extracted from a shard says what it is."""
    return split_extension(YOLO_TAIL)[0] if label.name.endswith(YOLO_TAIL) else ""


def _nearest(folder: str, homes: Container[str | None]) -> str | None:
    return next((each for each in upwards(folder) if each in homes), None)


def configs_above(folder: str, word: bytes = b"kpt_shape") -> dict[str, bytes]:
    """The nearest YAML files that hold `word`, in a local folder or just above it."""
    for each in (Path(folder), *Path(folder).parents[:_LEVELS_UP]):
        paths = sorted(p for p in each.glob("*.y*ml") if p.is_file() and os.access(p, os.R_OK))
        if found := {str(p): text for p in paths if word in (text := p.read_bytes())}:
            return found
    return {}
