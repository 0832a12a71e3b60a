"""A YOLO dataset's YAML file, rewritten so that it leads to the copy and never to the original."""

import contextlib
import functools
import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from imgbatch.errors import UsageError
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.lists import rows_of
from imgbatch.layouts.pairing import endings
from imgbatch.samples.document import Document, Results
from imgbatch.storage.locations import name_of, read_file
from imgbatch.storage.store import Entry

SPLITS = ("train", "val", "validation", "test", "minival")
# ultralytics takes a relative `path` from the working directory, and with none, the file's folder.
# `download` fetches the originals.
_DROPPED = ("path", "download")
_TELLING = re.compile(rb"""^\W*(names|nc|kpt_shape|classes)["']?\s*:""", re.MULTILINE)
_SPLIT_KEY = re.compile(rf"""\b({"|".join(SPLITS)})["']?\s*:""".encode())


def is_config(text: bytes) -> bool:
    return bool(_TELLING.search(text))


def paths_in(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value.replace("\\", "/")
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from paths_in(each)


def dataset_root(location: str) -> str:
    """The folder that holds the splits of a local YAML file, and their labels."""
    from imgbatch.labels.yolo_config import read_config

    config, home = read_config(read_file(location), location), os.path.dirname(location) or "."
    root = str(config.get("path") or "").replace("\\", "/")
    if not (paths := [path for split in SPLITS for path in paths_in(config.get(split))]):
        raise UsageError(f"{location} names no train, val or test images", "give a folder as IN")
    # As ultralytics reads it; or else as people mean it, from the file's own folder.
    starts = [os.path.join(home, root), root if root.strip("./") else home, home]
    folders = []
    for path in paths:
        found = [
            (s, os.path.join(s, path)) for s in starts if os.path.exists(os.path.join(s, path))
        ]
        for start, whole in found[:1]:
            whole = os.path.abspath(whole)
            above = (
                whole.rpartition("/images/")[0] if "/images/" in whole else os.path.dirname(whole)
            )
            folders += [] if os.path.isabs(path) else [os.path.abspath(start)]
            folders += [above] if os.path.isabs(path) or path.startswith("..") else []
    common = os.path.commonpath(folders or [os.path.abspath(home)])
    if common == os.sep:
        raise UsageError(f"the splits of {location} share no folder", "give each split as IN")
    return home if common == os.path.abspath(home) else common


class YoloConfigs(Layout):
    def recognise(self) -> None:
        dataset = self.dataset
        if given := dataset.listing.config:
            inside = os.path.realpath(given).removeprefix(dataset.stores[0].resolved + "/")
            entry = dataset.others.get(
                name_of(given) if dataset.stores[0].remote else inside
            ) or Entry(name_of(given))
            self._keep_only(self._take(entry, read_file(given), entry.name))
            return
        parts = (part for parts in dataset.labels.values() for part in parts)
        has_labels = any(part.role == "yolo" for part in parts)
        for entry in dataset.with_extension(".yaml", ".yml"):
            for _, text in dataset.peek([entry], 1):
                if is_config(text) and (has_labels or _SPLIT_KEY.search(text)):
                    self._take(entry, text, dataset.shown(entry))

    def _take(self, entry: Entry, text: bytes, shown: str) -> list[str]:
        """Gives what its splits are, from IN."""
        from imgbatch.labels.yolo_config import read_config

        config, folder = read_config(text, shown), posixpath.dirname(entry.name)
        root = str(config.get("path") or "").replace("\\", "/")
        paths = [path for split in SPLITS for path in paths_in(config.get(split))]
        found = {path: self._find(folder, root, path) for path in paths}
        names = [name for name in found.values() if name is not None]
        if paths and not names:
            return []  # another dataset's
        for path in (path for path, name in found.items() if name is None):
            if os.path.isabs(whole := os.path.join(root, path)) and os.path.exists(whole):
                remedy = "give the YAML file as IN, or add --images-only"
                raise UsageError(f"{shown} leads to {whole}, which is not in IN", remedy)

        def make(results: Results) -> list[bytes]:
            changes = {
                split: self._respelled(config[split], found, folder, results)
                for split in SPLITS
                if config.get(split)
            }
            return [_rewritten(text, config, changes)]

        self.dataset.claim(entry)
        self.dataset.list_files.update(name for name in names if name in self.dataset.others)
        self.dataset.documents.append(Document((0, entry.name), make))
        self.dataset.report("YOLO", entry.name)
        return names

    def _find(self, folder: str, root: str, path: str) -> str | None:
        """Such files are copied about, and their paths are often another machine's."""
        whole, inside = posixpath.join(root, path), self.dataset.stores[0].resolved
        if self.dataset.listing.config and not self.dataset.stores[0].remote:
            from_in = os.path.realpath(whole).removeprefix(inside + "/")
        else:
            from_in = posixpath.normpath(whole).removeprefix(inside + "/")
        readings = [posixpath.join(folder, whole), posixpath.join(folder, path), from_in]
        # An absent `test/images` is not `images`.
        ends = [end for end in endings(whole) if _splits(path) <= _splits(end)]
        readings += [posixpath.join(start, end) for end in ends for start in (folder, "")]
        if posixpath.normpath(whole) == inside:
            readings.insert(0, ".")
        return next(
            (name for name in map(posixpath.normpath, readings) if name in self._known), None
        )

    @functools.cached_property
    def _known(self) -> set[str]:
        names = {
            entry.name for entry in (*self.dataset.listing.entries, *self.dataset.listing.around)
        }
        folders = names
        while folders := {posixpath.dirname(name) for name in folders} - {""}:
            names |= folders
        return names | {"."}

    def _respelled(
        self, value: Any, found: dict[str, str | None], folder: str, results: Results
    ) -> Any:
        if isinstance(value, dict):
            return {k: self._respelled(each, found, folder, results) for k, each in value.items()}
        if isinstance(value, list):
            items = (self._respelled(each, found, folder, results) for each in value)
            return [path for item in items for path in (item if isinstance(item, list) else [item])]
        if not isinstance(value, str) or (name := found.get(value.replace("\\", "/"))) is None:
            return value
        if name in self.dataset.images:
            outputs = self.dataset.made(results).get(name, [])
            return [posixpath.relpath(output.name, folder or ".") for output in outputs]
        path = posixpath.relpath(name, folder or ".")
        return value if posixpath.normpath(value) == path else path

    def _keep_only(self, names: list[str]) -> None:
        """A YAML file that is given as IN stands for its splits, whatever else lies around them."""
        dataset = self.dataset
        listed = {name for each in names if each in dataset.others for name in self._listed(each)}
        folders = tuple("" if name == "." else f"{name}/" for name in names)
        for image in [
            n for n in dataset.images if not (n.startswith(folders) or n in listed or n in names)
        ]:
            dataset.leave_out(image)

    def _listed(self, name: str) -> Iterator[str]:
        return (row.image for row in rows_of(self.dataset, self.dataset.others[name]) if row.image)


def _splits(path: str) -> set[str]:
    """Those that its last two parts name."""
    return words.splits_of(words.common_words("/".join(path.split("/")[-2:])))


def _rewritten(text: bytes, config: dict[Any, Any], changes: dict[str, Any]) -> bytes:
    """Every line that need not change stays as it is, with its comments."""
    import yaml

    def dumped(fields: dict[Any, Any]) -> str:
        return yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=1 << 30)

    changes = {key: value for key, value in changes.items() if value != config[key]}
    if not changes and config.keys().isdisjoint(_DROPPED):
        return text
    expected = {key: value for key, value in (config | changes).items() if key not in _DROPPED}
    source = text.decode("utf-8-sig", "replace")
    lines = source.splitlines(keepends=True)
    mapping: Any = yaml.compose(source, yaml.SafeLoader)
    for key, value in reversed(mapping.value):
        if key.value in changes or key.value in _DROPPED:
            end = value.end_mark.line + bool(value.end_mark.column)
            new = dumped({key.value: changes[key.value]}) if key.value in changes else ""
            lines[key.start_mark.line : end] = [new]
    with contextlib.suppress(yaml.YAMLError):
        if yaml.safe_load(edited := "".join(lines)) == expected:
            return edited.encode()
    return dumped(expected).encode()  # its fields share lines, or refer to each other
