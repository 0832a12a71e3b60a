"""A YOLO dataset's YAML file, rewritten so that it leads to the copy and never to the original."""

import contextlib
import functools
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.labels.statements import is_absolute, with_slashes
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.lists import not_in_in, paths_listed, rows_of
from imgbatch.layouts.mentions import Mentions
from imgbatch.layouts.pairing import endings
from imgbatch.samples.document import Document, Results
from imgbatch.samples.naming import ANY_SPLIT, split_of
from imgbatch.storage.locations import name_of, open_store, read_file
from imgbatch.storage.store import Entry
from imgbatch.system import paths

_SPLIT_KEY = rf"(?:mini)?(?:{ANY_SPLIT})\d*"
# ultralytics takes a relative `path` from the working directory, and with none, the file's folder.
# `download` fetches the originals.
_DROPPED = ("path", "download")
_TELLING = re.compile(rb"""^\W*(names|nc|kpt_shape|classes)["']?\s*:""", re.MULTILINE)
_HAS_SPLIT = re.compile(rf"""\b{_SPLIT_KEY}["']?\s*:""".encode())


def is_config(text: bytes) -> bool:
    return bool(_TELLING.search(text))


def paths_in(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield with_slashes(value)
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from paths_in(each)


def _splits_of(config: dict[Any, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if re.fullmatch(_SPLIT_KEY, str(key))}


def split_paths(config: dict[Any, Any]) -> list[str]:
    return list(paths_in(_splits_of(config)))


def _root_of(config: dict[Any, Any]) -> str:
    return with_slashes(str(config.get("path") or ""))


def _start_of(home: str, root: str, path: str) -> str | None:
    """Where a split is found from: as ultralytics reads it, or else from the file's own folder."""
    starts = [os.path.join(home, root), root if root.strip("./") else home, home]
    return next((start for start in starts if os.path.exists(os.path.join(start, path))), None)


def dataset_root(location: str) -> str:
    """The folder that holds the splits of a local YAML file, and their labels."""
    from imgbatch.labels.yolo_config import read_config

    config, home = read_config(read_file(location), location), os.path.dirname(location) or "."
    if not (splits := split_paths(config)):
        raise UsageError(f"'{location}' names no train, val or test images", "give a folder as IN")
    folders = set[str]()
    for path in splits:
        if (start := _start_of(home, _root_of(config), path)) is None:
            continue
        whole = paths.absolute(os.path.join(start, path))
        if not os.path.isabs(path):
            folders.add(paths.absolute(start))
        if os.path.isabs(path) or path.startswith(".."):
            folders.add(_above_images(whole))
        folders.update(map(_above_images, _folders_listed(whole)))
    if folders <= {paths.absolute(home)}:
        return home
    if (common := paths.shared_folder(folders)) is None:
        raise UsageError(f"the splits of '{location}' share no folder", "give each split as IN")
    return home if common == paths.absolute(home) else common


def _folders_listed(split: str) -> set[str]:
    """Of the images that a list names outside its own folder, if the split is a list."""
    if not (os.path.isfile(split) and split.lower().endswith(".txt")):
        return set()
    home = os.path.dirname(split)
    images = (paths.normal(os.path.join(home, p)) for p in paths_listed(read_file(split)))
    outside = (image for image in images if not paths.inside(image, home))
    return {os.path.dirname(image) for image in outside if os.path.isfile(image)}


def _above_images(path: str) -> str:
    """The folder that holds their labels too."""
    return path.rpartition("/images/")[0] if "/images/" in path else os.path.dirname(path)


def for_shards(text: bytes, shown: str) -> bytes:
    """What the shards hold is not known yet, so a split that leads elsewhere keeps only its end."""
    from imgbatch.labels.yolo_config import read_config

    def respelled(path: str) -> list[str]:
        if not (is_absolute(path) or path.startswith("..")):
            return [path]
        *above, last = path.rstrip("/").split("/")
        telling = [each for each in above[-1:] if words.says_image(each) or split_of(each)]
        return ["/".join([*telling, last])]

    return _rewritten(text, read_config(text, shown), respelled)


class YoloConfigs(Layout):
    def recognise(self) -> None:
        dataset = self.dataset
        if given := dataset.listing.config:
            inside = paths.inside(paths.real(given), dataset.stores[0].resolved) or ""
            entry = dataset.others.get(
                name_of(given) if dataset.stores[0].remote else inside
            ) or Entry(name_of(given))
            self._keep_only(self._take(entry, read_file(given), entry.name))
            return
        parts = (part for parts in dataset.labels.values() for part in parts)
        has_labels = any(part.role == "yolo" for part in parts)
        for entry in dataset.with_extension(".yaml", ".yml"):
            for _, text in dataset.peek([entry], 1):
                if is_config(text) and (has_labels or _HAS_SPLIT.search(text)):
                    self._take(entry, text, dataset.shown(entry))

    def _take(self, entry: Entry, text: bytes, shown: str) -> list[str]:
        """Gives what its splits are, from IN."""
        from imgbatch.labels.yolo_config import read_config

        config, folder = read_config(text, shown), posixpath.dirname(entry.name)
        root = _root_of(config)
        found = {path: self._find(folder, root, path) for path in split_paths(config)}
        names = [name for name in found.values() if name is not None]
        if found and not names:
            return []  # another dataset's
        for path, name in found.items():
            whole = self._on_this_machine(folder, root, path)
            is_outside = whole and not paths.inside(whole, self.dataset.stores[0].resolved)
            if whole and is_outside and not (name and self._holds_copy(name, whole)):
                raise not_in_in(shown, whole)

        def make(results: Results) -> list[bytes]:
            def respelled(path: str) -> list[str]:
                if (name := found[path]) is None:
                    return [path]
                is_image = name in self.dataset.images
                outputs = [each.name for each in self.dataset.made(results).get(name, ())]
                return [
                    posixpath.relpath(n, folder or ".") for n in (outputs if is_image else [name])
                ]

            return [_rewritten(text, config, respelled)]

        self.dataset.claim(entry)
        self.dataset.list_files.update(name for name in names if name in self.dataset.others)
        self.dataset.documents.append(Document((0, entry.name), make))
        self.dataset.report("YOLO", entry.name)
        return names

    def _find(self, folder: str, root: str, path: str) -> str | None:
        """Such files are copied about, and their paths are often another machine's."""
        whole = path if is_absolute(path) else posixpath.join(root, path)
        readings = [posixpath.join(folder, whole), posixpath.join(folder, path)]
        for each in (posixpath.normpath(whole), self._on_this_machine(folder, root, path)):
            if each and (name := paths.inside(each, self.dataset.stores[0].resolved)):
                readings.insert(0, name)
        # An absent `test/images` is not `images`.
        ends = [end for end in endings(whole) if _splits_named(path) <= _splits_named(end)]
        readings += [posixpath.join(start, end) for end in ends for start in (folder, "")]
        return next(
            (name for name in map(posixpath.normpath, readings) if name in self._known), None
        )

    def _on_this_machine(self, folder: str, root: str, path: str) -> str | None:
        store, given = self.dataset.stores[0], self.dataset.listing.config
        if store.remote:
            return None
        home = os.path.dirname(given) if given else os.path.join(store.resolved, folder)
        start = _start_of(home or ".", root, path)
        return None if start is None else paths.real(os.path.join(start, path))

    def _holds_copy(self, name: str, whole: str) -> bool:
        """Whether `name` in IN is that very split, or has all its pictures by name and size."""
        if paths.real(os.path.join(self.dataset.stores[0].resolved, name)) == whole:
            return True
        listing = self.dataset.listing
        ours = {(entry.name, entry.size) for entry in (*listing.entries, *listing.around)}
        if os.path.isfile(whole):
            return (name, os.path.getsize(whole)) in ours
        pictures = (entry for entry in open_store(whole).walk() if format_of_name(entry.name))
        return all((posixpath.normpath(f"{name}/{e.name}"), e.size) in ours for e in pictures)

    @functools.cached_property
    def _known(self) -> set[str]:
        names = {
            entry.name for entry in (*self.dataset.listing.entries, *self.dataset.listing.around)
        }
        folders = names
        while folders := {posixpath.dirname(name) for name in folders} - {""}:
            names |= folders
        return names | {"."}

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
        rows = rows_of(Mentions(self.dataset), name, self.dataset.read(self.dataset.others[name]))
        return (row.image for row in rows if row.image)


def _splits_named(path: str) -> frozenset[str]:
    """Those that its last two parts name."""
    return words.splits_in("/".join(path.split("/")[-2:]))


def _with_paths(value: Any, respelled: Callable[[str], list[str]]) -> Any:
    """A split's value, each of whose paths may become several."""
    if isinstance(value, dict):
        return {key: _with_paths(each, respelled) for key, each in value.items()}
    if isinstance(value, list):
        items = (_with_paths(each, respelled) for each in value)
        return [path for item in items for path in (item if isinstance(item, list) else [item])]
    if not (value and isinstance(value, str)):
        return value
    new = respelled(with_slashes(value))
    if new == [posixpath.normpath(value)]:
        return value
    return new[0] if len(new) == 1 else new


def _rewritten(text: bytes, config: dict[Any, Any], respelled: Callable[[str], list[str]]) -> bytes:
    """Every line that need not change stays as it is, with its comments."""
    import yaml

    def dumped(fields: dict[Any, Any]) -> str:
        return yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=1 << 30)

    splits = _with_paths(_splits_of(config), respelled)
    changes = {key: value for key, value in splits.items() if value != config[key]}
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
