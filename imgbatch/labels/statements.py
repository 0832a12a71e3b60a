"""What a label says of its picture, besides shapes: the size and the file's name."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from imgbatch.labels.json_text import Json, as_number, numbers
from imgbatch.plan.geometry import Size

_ABSOLUTE = re.compile(r"/|\w+:/")  # a path, a drive or a URL
_SIZE_FIELDS = (
    ("width", "height"),
    ("image_width", "image_height"),
    ("imageWidth", "imageHeight"),
    ("img_width", "img_height"),
    ("imgWidth", "imgHeight"),
    ("Width", "Height"),
)


def declared_size(width: object, height: object) -> Size | None:
    """Labelling tools write nothing, 0 or -1 when they do not know."""
    if not (width and height):
        return None
    sides = [round(side) for side in numbers([width, height], "its size")]
    return Size(*sides) if min(sides) > 0 else None


def true_size(fields: Mapping[str, Any], old: Size, new: Size, as_is: Sequence[str] = ()) -> Json:
    """The fields to change, if they state the picture's size and not some other thing's."""
    changes = {}
    for names in _SIZE_FIELDS:
        if names[0] not in fields or names[1] not in fields:
            continue
        stated = as_number(fields[names[0]]), as_number(fields[names[1]])
        # Either way round, since they may be from before the EXIF orientation.
        if old[:2] in (stated, stated[::-1]):
            for name, said, side in zip(names, stated, new[:2], strict=True):
                if said != side and name not in as_is:
                    changes[name] = type(fields[name])(side)
    return changes


def with_slashes(path: str) -> str:
    return path.replace("\\", "/")


def base_name(path: str) -> str:
    return with_slashes(path).rpartition("/")[2]


def is_absolute(path: str) -> bool:
    """Such a name would go on leading to the input image."""
    return bool(_ABSOLUTE.match(with_slashes(path)))


def with_base_name(path: str, image_name: str) -> str:
    """The folders of `path`, and the base name of `image_name`."""
    folder, slash, _ = with_slashes(path).rpartition("/")
    return folder + slash + base_name(image_name)


def path_from_label(path: str, image_name: str) -> str:
    """For a label that names its image from where it lies itself, as a rule beside it."""
    return base_name(image_name) if is_absolute(path) else with_base_name(path, image_name)
