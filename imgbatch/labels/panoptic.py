"""COCO's panoptic segments, measured in the moved mask."""

import numpy as np

from imgbatch.codecs import convert
from imgbatch.codecs.picture import Pixels, ReadOptions
from imgbatch.errors import SampleError
from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_text import Json, numbers
from imgbatch.labels.masks import open_mask
from imgbatch.labels.mover import Clipped, Mover
from imgbatch.labels.output import Output
from imgbatch.labels.rasters import box_of, move_pixels
from imgbatch.labels.statements import base_name, with_base_name
from imgbatch.plan.geometry import corners
from imgbatch.samples.naming import split_extension


def move_segments(annotation: Json, mover: Mover, output: Output) -> None:
    """--min-visibility does not apply: the list must hold whatever the mask does."""
    segments = annotation["segments_info"]
    if not (isinstance(segments, list) and all(isinstance(each, dict) for each in segments)):
        raise SampleError("its segments_info is not a list of segments")
    segment_ids = numbers([segment.get("id") for segment in segments], "a segment's id")
    ids = _moved_ids(base_name(annotation["file_name"]), mover, output)
    if ids is None:
        return
    annotation["segments_info"] = []
    for segment, segment_id in zip(segments, segment_ids, strict=True):
        refuse_coordinates(segment, mover, output.settings.as_is, known=("bbox",))
        region = ids == segment_id
        left, top, right, bottom = box = box_of(region)
        area = int(np.count_nonzero(region))
        if mover.keeps(Clipped([corners(box)], float(area > 0))):
            mover.mark(corners(box))
            measured = {"bbox": [left, top, right - left, bottom - top], "area": area}
            annotation["segments_info"].append(segment | measured)


def mask_file_name(file_name: str, old_image_name: str, output: Output) -> str:
    """The tag follows the stem that the mask shares with its image, or else the mask's own."""
    name, stem = base_name(file_name), split_extension(base_name(output.image_name))[0]
    shared = stem.rpartition(output.tag)[0] if output.tag else stem
    if shared and name[: len(shared)] == base_name(old_image_name)[: len(shared)]:
        return with_base_name(file_name, shared + output.tag + name[len(shared) :])
    return with_base_name(file_name, output.tag.join(split_extension(name)))


def _moved_ids(name: str, mover: Mover, output: Output) -> Pixels | None:
    """None if there is no mask, and no need of one."""
    namesakes = [data for path, data in output.masks.items() if base_name(path) == name]
    if not namesakes:
        if mover.is_still:
            return None
        raise SampleError(
            f"its segments are measured in the mask '{name}', which was not found",
            "name its folder with --masks",
        )
    # A class map often has the same name, but only the panoptic mask is in colour.
    readers = [open_mask(data, ReadOptions()) for data in namesakes]
    reader = max(readers, key=lambda each: each.header.mode.channels)
    if reader.header.size != mover.source or reader.header.orientation != 1:
        raise SampleError(f"its mask '{name}' is not stored as a picture of {mover.source}")
    mask = reader.decode()
    moved = move_pixels(mask.pixels[0], mask.mode, output.settings.mask_fill, mover)
    if mask.palette:
        # A fill past the palette's end is white in the mask that is written.
        palette = mask.palette + ((255, 255, 255, 255),) * (256 - len(mask.palette))
        moved = convert.expand(mask._replace(pixels=moved[None], palette=palette)).pixels[0]
    digits = moved[..., : 3 if moved.shape[2] >= 3 else 1].astype(np.int32)
    ids: Pixels = digits @ np.array([1, 256, 256**2], np.int32)[: digits.shape[2]]
    return ids
