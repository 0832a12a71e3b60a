"""Find where labels disagree with their pictures, and where OUT disagrees with IN."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from .found import Mask, Sample, counts
from .scenes import pixels_of

# Room for JPEG, filtering and the consumers' ways of filling a polygon. Padding shifts by over 50.
BOX_TOLERANCE = 4
LEAST_OVERLAP = 0.9


def in_labels(samples: list[Sample]) -> Iterator[str]:
    for sample in samples:
        for fault in _misplaced(sample):
            yield f"{sample.name}: {fault}"


def in_copy(
    originals: list[Sample], copies: list[Sample], image_format: str | None
) -> Iterator[str]:
    expected = counts(originals)
    for kind, count in counts(copies).items():
        if count != expected[kind]:
            yield f"{count} {kind}, not {expected[kind]}"
    by_name = {copy.name: copy for copy in copies}
    for original in originals:
        copy = by_name.get(original.name)
        for fault in _changes(original, copy, image_format) if copy else ["is missing"]:
            yield f"{original.name}: {fault}"


def _changes(original: Sample, copy: Sample, image_format: str | None) -> Iterator[str]:
    if copy.picture.format != (expected := image_format or original.picture.format):
        yield f"is {copy.picture.format}, not {expected}"
    if copy.captions != original.captions:
        yield f"says {copy.captions}, not {original.captions}"
    for before, after in zip(original.masks, copy.masks, strict=False):
        if after.image.mode != before.image.mode:
            yield f"a mask of mode {before.image.mode} became {after.image.mode}"
        elif gained := _classes(after) - _classes(before):
            yield f"a mask gained {len(gained)} classes, such as {max(gained)}"


def _classes(mask: Mask) -> set:
    """Its pixel values, other than padding."""
    padding = Image.new(mask.image.mode, (1, 1)).getpixel((0, 0))
    return set(mask.image.get_flattened_data()) - {padding}


def _misplaced(sample: Sample) -> Iterator[str]:
    picture = sample.picture
    for size in sample.stated_sizes:
        if size != picture.size:
            yield f"is said to be {size}, and is {picture.size}"
    for colour, box in sample.boxes:
        bounds = Image.fromarray(pixels_of(colour, picture)).getbbox()
        if not bounds or np.abs(np.subtract(box, bounds)).max() > BOX_TOLERANCE:
            yield f"the {colour} box is at {tuple(map(round, box))}, and its shape at {bounds}"
    for colour, region in sample.regions:
        if not _covers(region, pixels_of(colour, picture)):
            yield f"the {colour} region is off its shape"
    for colour, (x, y) in sample.keypoints:
        inside = 0 <= x < picture.width and 0 <= y < picture.height
        if not (inside and pixels_of(colour, picture)[int(y), int(x)]):
            yield f"a {colour} keypoint is off its shape"
    for mask in sample.masks:
        for colour, value in mask.values.items():
            region = (np.atleast_3d(mask.image) == value).all(axis=2)
            if not _covers(region, pixels_of(colour, picture)):
                yield f"{colour} in a mask is off its shape"


def _covers(region: np.ndarray, shape: np.ndarray) -> bool:
    if region.shape != shape.shape:
        return False
    return np.logical_and(region, shape).sum() >= LEAST_OVERLAP * np.logical_or(region, shape).sum()
