"""YOLO labels: ultralytics' `labels/`, or darknet's `a.txt` beside `a.jpg`."""

import functools
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from imgbatch.errors import UsageError
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.copies import copy_file, is_class_list
from imgbatch.layouts.mirrors import refuse_mirror
from imgbatch.layouts.named import named_folders, pair_named
from imgbatch.layouts.pairing import folder_and_stem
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
_LEAST_TO_DOUBT = 3  # captions that all read as labels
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
        configs: dict[str, dict[str, bytes]] = defaultdict(dict)  # by folder, and then by name
        for name, text in dataset.peek(dataset.with_extension(".yaml", ".yml"), _SAMPLED * 32):
            if is_config(text):
                configs[posixpath.dirname(name)][dataset.stores[0].describe(name)] = text
        if dataset.listing.config:
            configs = {"": {shown(dataset.listing.config): read_file(dataset.listing.config)}}
        listed = {posixpath.dirname(name) for name in dataset.others if is_class_list(name)}
        groups: dict[tuple[str | None, bool], list[Entry]] = defaultdict(list)
        for entry in texts:
            folder, stem = folder_and_stem(entry.name)
            if dataset.index.beside(folder, stem):
                groups[_nearest(folder, {*configs, *listed}), True].append(entry)
            elif words.mask_folder(folder) and not is_class_list(entry.name):
                groups[_nearest(folder, {*configs}), False].append(entry)
        count = sum(
            self._take(entries, configs.get(home or "", {}), home is not None, are_beside)
            for (home, are_beside), entries in groups.items()
        )
        if count:
            dataset.report("YOLO", counted(count, "label"))

    def _take(
        self, entries: list[Entry], configs: dict[str, bytes], has_classes: bool, are_beside: bool
    ) -> int:
        from imgbatch.labels.yolo import reads_as_yolo

        dataset, index = self.dataset, self.dataset.index
        matches = [(entry, index.anywhere(*folder_and_stem(entry.name))) for entry in entries]
        labels = [entry for entry, found in matches if found]
        verdicts = [
            reads_as_yolo(data) for _, data in dataset.peek(labels, _SAMPLED) if data.strip()
        ]
        has_classes = has_classes or bool(self.settings.yolo_config)
        if are_beside and "txt" in (self.settings.sidecars or ()):
            return 0
        if are_beside and not has_classes:
            if len(verdicts) >= _LEAST_TO_DOUBT and 2 * sum(verdicts) > len(verdicts):
                raise UsageError(
                    f"{dataset.shown(labels[0])} and its like may be captions or YOLO labels",
                    "for labels, add a classes.txt or give --yolo; for captions, --sidecars txt",
                )
            return 0
        if are_beside and verdicts and 2 * sum(verdicts) <= len(verdicts):
            return 0  # captions
        if not labels or (verdicts and not any(verdicts) and not configs):
            return 0  # another format, such as KITTI's
        above = configs or configs_above(dataset.stores[0].resolved)
        dialect = self._dialect(above, labels)
        in_use = {posixpath.dirname(entry.name) for entry in labels}
        for entry, found in matches:
            if match := index.one(entry.name, found):
                dataset.suffixes.update([match] if match.suffix else [])
                self._attach(match.image, entry, dialect)
            elif posixpath.dirname(entry.name) in in_use:
                dataset.orphans.append(entry.name)
            else:
                continue
            dataset.claim(entry)
        return len(labels)

    def _attach(self, image: str, entry: Entry, dialect: "Dialect", root: int = 0) -> None:
        if any(dialect):  # the same numbers then mean something else
            entry = entry._replace(version=f"{entry.version}+{_digest(dialect)}")
        self.dataset.attach(image, "yolo", entry, root=root, about=dialect)

    def _dialect(self, configs: dict[str, bytes], labels: list[Entry], root: int = 0) -> "Dialect":
        dialect = dialect_from(configs, self.dataset.peek(labels, _SAMPLED, root), self.settings)
        if labels and dialect.lacks_swaps:
            refuse_mirror(self.dataset.steps, labels[0].name)
        return dialect


_digest = functools.cache(digest)


def dialect_from(
    configs: dict[str, bytes], labels: Iterable[tuple[str, bytes]], settings: Settings
) -> "Dialect":
    """`configs` are the YAML files that may speak for the labels, by where they are."""
    from imgbatch.labels.yolo_config import dialect_of

    if settings.yolo_config:
        configs = {shown(settings.yolo_config): read_file(settings.yolo_config)}
    configs = {where: text for where, text in configs.items() if b"kpt_shape" in text} or configs
    if len({dialect_of(text, where, None, ())[:2] for where, text in configs.items()}) > 1:
        raise UsageError(f"{' and '.join(configs)} disagree", "name one with --yolo-config")
    where, text = next(iter(configs.items()), ("", None))
    return dialect_of(text, where, settings.flip_idx, labels)


def _nearest(folder: str, homes: set[str]) -> str | None:
    while folder not in homes and folder:
        folder = posixpath.dirname(folder)
    return folder if folder in homes else None


def configs_above(folder: str, word: bytes = b"kpt_shape") -> dict[str, bytes]:
    """The nearest YAML files that hold `word`, in a local folder or just above it."""
    for each in (Path(folder), *Path(folder).parents[:_LEVELS_UP]):
        paths = sorted(p for p in each.glob("*.y*ml") if p.is_file() and os.access(p, os.R_OK))
        if found := {str(p): text for p in paths if word in (text := p.read_bytes())}:
            return found
    return {}
