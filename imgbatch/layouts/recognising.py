"""Let each layout in turn claim its files."""

from collections.abc import Sequence

from imgbatch.layouts.captions import Captions
from imgbatch.layouts.classes import Classes
from imgbatch.layouts.coco import Coco
from imgbatch.layouts.copies import AsIs, Copies
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.lists import Lists
from imgbatch.layouts.maps import Maps
from imgbatch.layouts.masks import Masks
from imgbatch.layouts.next_door import warn_of_labels_next_door
from imgbatch.layouts.per_image import CityscapesPolygons, Labelme, Voc
from imgbatch.layouts.table_rows import TableRows
from imgbatch.layouts.tables import Tables
from imgbatch.layouts.yolo import Yolo
from imgbatch.layouts.yolo_configs import YoloConfigs
from imgbatch.options.drop_rules import UNLABELLED, no_labels
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import LOSSY, is_lossy
from imgbatch.samples.sample import Clues, Part
from imgbatch.steps.base import Step
from imgbatch.steps.planner import may_draw

# Masks come early, since they are no images; and captions late, since any label could be one.
LAYOUTS = (
    *(AsIs, Masks, Maps, Yolo, YoloConfigs, Voc, Coco),
    *(Labelme, CityscapesPolygons, TableRows, Tables, Lists, Copies, Captions, Classes),
)


def recognise(listing: Listing, steps: Sequence[Step], settings: Settings) -> Dataset:
    dataset = Dataset(listing, steps, settings)
    for layout in [kind(dataset) for kind in LAYOUTS]:
        layout.take_named()
        if not (settings.images_only or listing.is_named):
            layout.recognise()
    parts = (part for own in dataset.labels.values() for part in own)
    if UNLABELLED in settings.drop and not any(map(_may_label, parts)):
        raise no_labels(listing.store.location)
    if not settings.images_only:
        warn_of_labels_next_door(dataset)
        dataset.clues = Clues(has_photos_apart=_has_photos(dataset))
    return dataset


def _may_label(part: Part) -> bool:
    return bool(part.about) if part.role == "row" else part.role not in ("sidecar", "fields", "map")


def _has_photos(dataset: Dataset) -> bool:
    if len(dataset.images) < 2 or not _matters(dataset):
        return False
    unnamed = [entry for name, entry in dataset.images.items() if name not in dataset.lone_masks]
    if any(is_lossy(entry.name) for entry in unnamed):
        return True
    from imgbatch.layouts.evidence import Evidence

    return Evidence(dataset).has_photo(unnamed)


def _matters(dataset: Dataset) -> bool:
    """Whether a class map's fate depends on there being photos, which takes a while to find out."""
    has_fill = any("fill" in step.changed() for step in dataset.steps)
    converts = dataset.settings.given("color", "dtype") or dataset.settings.format in LOSSY
    return has_fill or bool(converts) or may_draw(dataset.steps)
