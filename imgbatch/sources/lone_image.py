"""One image as IN. Into a folder or a container, it brings the files that have its name."""

import os

from imgbatch.codecs.formats import format_of_name
from imgbatch.layouts import words
from imgbatch.layouts.copies import is_class_list
from imgbatch.options.settings import LABEL_OPTIONS, Settings
from imgbatch.samples.naming import is_lossy, split_extension
from imgbatch.storage.containers import container_kind
from imgbatch.storage.locations import name_of, open_store
from imgbatch.storage.store import Entry, Store


def is_one_image_file(target: str) -> bool:
    """Whether this OUT is, if IN is one image."""
    if target == "-":
        return True
    if not name_of(target) or container_kind(name_of(target)):
        return False
    kind = open_store(target).kind()
    return bool(split_extension(name_of(target))[1]) if kind == "absent" else kind != "folder"


def files_of(image: str, store: Store, target: str | None, settings: Settings) -> list[Entry]:
    """Not the rest of its folder, which may be anything from a dataset to all of Downloads."""
    if store.remote or not (target and format_of_name(image) and os.path.isdir(store.resolved)):
        return []
    if settings.given(*LABEL_OPTIONS, "images_only") or is_one_image_file(target):
        return []
    if open_store(target).resolved == store.resolved:
        return []  # they are there already
    names = [name for name in os.listdir(store.resolved) if not name.startswith(".")]
    own = [name for name in names if _may_belong(name, image)]
    if any(name.lower().endswith(".txt") for name in own):  # which these tell from a caption
        own += (n for n in names if is_class_list(n) or n.lower().endswith((".yaml", ".yml")))
    return [entry for entry in store.entries(sorted(set(own))) if entry and not entry.error]


def _may_belong(name: str, image: str) -> bool:
    stem = split_extension(image)[0]
    if name == image or not name.startswith(stem):
        return False
    ending = split_extension(name)[0].removeprefix(stem)
    if ending and ending == words.mask_suffix(stem + ending):
        return True
    if format_of_name(name):
        return not ending and is_lossy(image) and not is_lossy(name)
    return name.startswith(f"{stem}.")
