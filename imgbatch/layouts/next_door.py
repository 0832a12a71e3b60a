"""A dataset's `images/` is often given as IN, where the whole dataset is meant."""

import contextlib
import logging
import os
from pathlib import Path

from imgbatch.layouts import words
from imgbatch.layouts.dataset import Dataset
from imgbatch.options.settings import LABEL_OPTIONS
from imgbatch.samples.naming import split_of
from imgbatch.system import paths

log = logging.getLogger(__name__)


def warn_of_labels_next_door(dataset: Dataset) -> None:
    store, listing = dataset.stores[0], dataset.listing
    if store.remote or listing.is_named or listing.config or dataset.labels:
        return
    if dataset.settings.given(*LABEL_OPTIONS):
        return
    inside = Path(os.path.abspath(store.location))
    for images in (inside, inside.parent):  # or images/train
        if _may_have_labels(images.name) and (found := _labels_beside(images)):
            shown = paths.absolute if os.path.isabs(store.location) else paths.relative
            log.warning(
                f"the labels in '{shown(str(found[0]))}' are not in IN, and stay behind; "
                f"to move them too, give '{shown(str(images.parent))}' as IN"
            )
            return


def _may_have_labels(folder: str) -> bool:
    """Such as `JPEGImages`, or COCO's `train2017`."""
    return words.says_image(folder) or bool(split_of(folder))


def _labels_beside(images: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(
            path
            for path in images.parent.iterdir()
            if path != images and words.mask_word(path.name) and _may_describe(path, images)
        )
    return []


def _may_describe(labels: Path, images: Path) -> bool:
    """`instances_val.json` may describe `images/` or `val/`, but not `train/`."""
    own, theirs = words.common_words(labels.stem), words.common_words(images.name)
    return own in ((), theirs) or (labels.suffix == ".json" and not theirs)
