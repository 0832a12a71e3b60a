"""Look into a few pictures. A bad one is no evidence; its sample will report it."""

from imgbatch.codecs.picture import Reader, ReadOptions
from imgbatch.errors import SampleError
from imgbatch.labels.class_maps import is_class_map, looks_like_mask, may_be_class_map
from imgbatch.labels.masks import open_mask
from imgbatch.options.settings import Settings


def holds_mask(data: bytes, settings: Settings, *, of_depth: bool) -> bool | None:
    try:
        if (reader := _open(data, settings)) is None:
            return None
        picture = reader.decode()
    except SampleError:
        return None
    first = picture.pixels[0, 0, 0]
    if picture.mode.channels > 1 and first[:3].any() and (picture.pixels == first).all():
        return None  # one colour all over says nothing
    return looks_like_mask(picture, of_depth=of_depth)


def fits_image(mask: bytes, image: bytes, settings: Settings, is_named_as_image: bool) -> bool:
    """They have one size, in either orientation, and are not merely two of a kind."""
    of_mask, of_image = _open(mask, settings), _open(image, settings)
    if not (of_mask and of_image):
        return False
    if sorted(of_mask.header.size[:2]) != sorted(of_image.header.size[:2]):
        return False
    if is_named_as_image or of_mask.header.mode != of_image.header.mode:
        return True
    # Two classes of drawings, say, or of 16-bit X-rays.
    return not holds_mask(image, settings, of_depth=False) or (
        holds_photo(image, settings) and not holds_photo(mask, settings)
    )


def holds_photo(data: bytes, settings: Settings) -> bool:
    try:
        if (reader := _open(data, settings)) is None:
            return False
        return not (may_be_class_map(reader.header) and is_class_map(reader.decode(), data))
    except SampleError:
        return False


def _open(data: bytes, settings: Settings) -> Reader | None:
    try:
        reader = open_mask(data, ReadOptions(settings.layout))
    except SampleError:
        return None
    header = reader.header
    return reader if header.size.pixels * header.frames <= settings.max_pixels else None
