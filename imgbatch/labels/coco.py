"""Move the COCO entry and annotations of one image."""

import functools
import pickle
from typing import Any

from imgbatch.errors import SampleError
from imgbatch.labels import whole_body
from imgbatch.labels.coco_file import is_lvis, listed_name, plain_id, with_ids
from imgbatch.labels.coco_shapes import move_shape, moved_keypoints
from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_text import Json, load
from imgbatch.labels.mover import Mover
from imgbatch.labels.output import Output
from imgbatch.labels.statements import declared_size, is_absolute, true_size, with_base_name

_MOVED = frozenset(("bbox", "segmentation", "keypoints", "segments_info"))


def move_coco(data: bytes, output: Output) -> Json:
    """`data` is what `CocoFile` set aside for this image, and the result what it assembles."""
    image, annotations, swaps = _read(data)
    listed_as = listed_name(image)
    mover = output.mover(declared_size(image.get("width"), image.get("height")))
    refuse_coordinates(image, mover, output.settings.as_is)
    copies = map(_copied, mover.objects(annotations, _class_of))
    moved_ones = [each for each in copies if _move(each, mover, swaps, output)]
    annotations = list(map(_copied, annotations)) if mover.is_still else moved_ones
    image = image | {"width": mover.size.width, "height": mover.size.height}
    _rename(image, annotations, output)
    # Ids that are unique among other counts of outputs can be given only to the whole file.
    lacks_ids = output.count != output.settings.copies
    ids = (_id_of_copy(each["id"], output) for each in annotations if "id" in each)
    moved = with_ids(image, annotations, _id_of_copy(image["id"], output), ids)
    return {"listed_as": listed_as} | moved | ({"lacks_ids": True} if lacks_ids else {})


_read = functools.lru_cache(maxsize=1)(load)  # for each output in turn


def _copied(annotation: Json) -> Json:
    """Moving changes it in place."""
    copy: Json = pickle.loads(pickle.dumps(annotation))  # several times quicker than deepcopy
    return copy


def _class_of(annotation: Json) -> str | None:
    is_one = "category_id" in annotation and not annotation.get("iscrowd")
    return (
        plain_id(annotation["category_id"])
        if is_one and "segments_info" not in annotation
        else None
    )


def _id_of_copy(old: Any, output: Output) -> Any:
    if output.count == 1:
        return old
    if isinstance(old, int | float):
        return old * output.count + output.number
    return f"{old}_{output.number}"


def _rename(image: Json, annotations: list[Json], output: Output) -> None:
    for annotation in annotations:
        if "segments_info" in annotation:
            from imgbatch.labels.panoptic import mask_file_name

            name = mask_file_name(annotation["file_name"], listed_name(image), output)
            annotation["file_name"] = name
    name = output.image_name
    if is_lvis(image) and isinstance(image["coco_url"], str):
        image["coco_url"] = with_base_name(image["coco_url"], name)
    if (old := image.get("file_name")) is not None:
        image["file_name"] = name if is_absolute(old) else with_base_name(old, name)


def _move(annotation: Json, mover: Mover, swaps: dict[str, list[int]], output: Output) -> bool:
    """Change `annotation` in place, and say whether it stays."""
    try:
        has_parts = whole_body.is_whole_body(annotation)
        known = _MOVED | whole_body.FIELDS if has_parts else _MOVED
        refuse_coordinates(annotation, mover, output.settings.as_is, known)
        if not move_shape(annotation, mover):
            return False
        if annotation.get("keypoints"):
            order = swaps.get(plain_id(annotation.get("category_id")))
            keypoints = moved_keypoints(annotation["keypoints"], "its keypoints", mover, order)
            annotation["keypoints"] = keypoints
            if "num_keypoints" in annotation:
                annotation["num_keypoints"] = sum(flag > 0 for flag in keypoints[2::3])
        if has_parts:
            whole_body.move_whole_body(annotation, mover)
        if "segments_info" in annotation:
            from imgbatch.labels.panoptic import move_segments

            move_segments(annotation, mover, output)
    except SampleError as error:
        name = annotation.get("id", annotation.get("file_name"))
        raise SampleError(f"annotation {name}: {error.cause}", error.remedy) from None
    annotation |= true_size(annotation, mover.source, mover.size)  # some tools repeat it here
    return True
