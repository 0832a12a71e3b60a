"""The JSON file that has an image's name, whatever it holds."""

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import SampleError, UsageError
from imgbatch.labels.cityscapes import is_cityscapes, move_cityscapes
from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_text import Json, NotJsonError, dump_like, load
from imgbatch.labels.labelme import is_labelme, move_labelme
from imgbatch.labels.output import Output
from imgbatch.labels.statements import base_name, is_absolute, path_from_label, true_size
from imgbatch.samples.naming import split_extension

_NAME_FIELDS = ("file_name", "filename", "fileName", "image", "image_name", "image_path")
_ABOUT_THE_PICTURE = ("image", "size")  # objects that may hold the same fields


def move_json(data: bytes, output: Output) -> bytes:
    """The very same bytes, if nothing in them has to change."""
    try:
        document = load(data)
    except NotJsonError:
        if b'"shapes"' in data and b'"points"' in data:  # labelme's, but damaged
            raise
        return data
    if is_labelme(document):
        return move_labelme(data, output)
    if is_cityscapes(document):
        moved = move_cityscapes(document, output)
        return data if moved is document else dump_like(moved, data)
    if _is_coco_of_one_image(document):
        from imgbatch.labels.coco import move_coco
        from imgbatch.labels.coco_file import CocoFile

        try:
            file = CocoFile(data, "it", output.settings.flip_idx)
        except UsageError as error:
            raise SampleError(error.cause) from None
        moved = move_coco(file.images[0][1], output)
        return b"".join(file.assemble(lambda: [moved]))
    refuse_coordinates(document, output.mover(), output.settings.as_is)
    changes = true_statements(document, output) if isinstance(document, dict) else None
    return dump_like(document | changes, data) if changes else data


def _is_coco_of_one_image(document: object) -> bool:
    """As a sample has in a tar."""
    images = (
        document.get("images") if isinstance(document, dict) and "annotations" in document else None
    )
    return (
        isinstance(images, list)
        and len(images) == 1
        and isinstance(images[0], dict)
        and "id" in images[0]
    )


def true_statements(fields: Json, output: Output) -> Json:
    as_is = output.settings.as_is
    changes = true_size(fields, output.plan.upright, output.plan.size, as_is)
    for key in _NAME_FIELDS:
        if key not in as_is and _is_old_name(path := fields.get(key), output):
            changes[key] = path_from_label(str(path), output.image_name)
    for key in _ABOUT_THE_PICTURE:
        inner = fields.get(key)
        if (
            key not in as_is
            and isinstance(inner, dict)
            and (more := true_statements(inner, output))
        ):
            changes[key] = inner | more
    return changes


def _is_old_name(path: object, output: Output) -> bool:
    """Whether it named this image, and no longer does. A URL says where the image came from."""
    if not isinstance(path, str) or "://" in path or not format_of_name(path):
        return False
    old, new = base_name(path), base_name(output.image_name)
    if old == new:
        return is_absolute(path)
    old_stem, new_stem = split_extension(old)[0], split_extension(new)[0]
    untagged = "".join(new_stem.rsplit(output.tag, 1)) if output.tag else new_stem
    return untagged in (old_stem, old_stem.replace(".", "_"))  # as in a tar
