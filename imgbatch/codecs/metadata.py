"""EXIF and XMP: the orientation, and what `--keep-metadata` keeps.

Broken metadata never fails a picture: what cannot be read is left out.
"""

import re
from contextlib import suppress

from imgbatch.codecs import ifd
from imgbatch.codecs.ifd import BrokenDirectoryError, Directory, Field, Fields
from imgbatch.codecs.picture import Metadata

EXIF_PREFIX = b"Exif\0\0"

_CAMERA, _GPS, _INTEROPERABILITY = 34665, 34853, 40965

# Of the first directory: names, make, dates, resolution, copyright, rating and Windows' captions.
# Its other tags describe how the old pixels were stored.
_DESCRIPTIVE_TAGS = {
    269, 270, 271, 272, 282, 283, 285, 296, 305, 306, 315, 316, 18246, 18249, 33432,
    40091, 40092, 40093, 40094, 40095, _CAMERA, _GPS,
}  # fmt: skip
# The maker's note holds previews and offsets that cannot be moved; the next two are the old size.
_STALE_TAGS = {37500, 40962, 40963, 513, 514, 59932, 59933}

_LONGEST_KEPT_FIELD = 1 << 16

# Properties that hold a thumbnail, an original or a depth map, or point to one that is gone.
_XMP_PICTURES = (
    rb"[\w.-]+:(?:Thumbnails|PageInfo|HasExtendedXMP)|x[am]pGImg:image|Container:Directory"
    rb"|G(?:Image|Depth|Audio):\w+|G?Camera:(?:MotionPhoto|MicroVideo)\w*|hdrgm:\w+"
)
_XMP_PICTURE = re.compile(
    rb"<(?:%b)\b[^<>]*/>|<(%b)\b.*?(?:</\1\s*>|\Z)|\s(?:%b)\s*=\s*(?:\"[^\"]*\"|'[^']*')"
    % ((_XMP_PICTURES,) * 3),
    re.DOTALL,
)
_XMP_ORIENTATION = re.compile(rb"((?:tiff|exif):Orientation\s*(?:=\s*[\"']|>)\s*)\d")


def orientation_of(exif: bytes | None) -> int:
    directory = _first_directory(exif)
    with suppress(BrokenDirectoryError):
        if directory is not None and 1 <= (orientation := directory.number(ifd.ORIENTATION)) <= 8:
            return orientation
    return 1


def kept_metadata(
    base: Metadata,
    exif: bytes | Directory | None,
    xmp: bytes | None,
    comments: tuple[tuple[bytes, bytes], ...] = (),
) -> Metadata:
    """Add what `--keep-metadata` keeps: all but the orientation and embedded pictures."""
    directory = exif if isinstance(exif, Directory) else _first_directory(exif)
    rebuilt = None
    if directory is not None and (fields := _kept_fields(directory)):
        order = directory.order
        rebuilt = ifd.pack_header(order, 8) + ifd.pack_directory(fields, order, 8)
    # XMP in UTF-16 or UTF-32 would hide its thumbnails from these patterns.
    if xmp and b"\0" not in (xmp := xmp.rstrip(b"\0")):
        xmp = _XMP_ORIENTATION.sub(rb"\g<1>1", _XMP_PICTURE.sub(b"", xmp))
    else:
        xmp = None
    return base._replace(exif=rebuilt, xmp=xmp, comments=comments)


def exif_fields(exif: bytes | None) -> Fields:
    directory = _first_directory(exif)
    return {} if directory is None else _kept_fields(directory)


def _first_directory(exif: bytes | None) -> Directory | None:
    if not exif:
        return None
    exif = exif.removeprefix(EXIF_PREFIX)
    if exif.startswith((b"II*\0", b"MM\0*")):
        with suppress(BrokenDirectoryError):
            return Directory(exif)
    return None


def _kept_fields(directory: Directory) -> Fields:
    fields = _read_fields(directory, _DESCRIPTIVE_TAGS & {*directory}, (_CAMERA, _GPS))
    if ifd.ORIENTATION in directory:
        fields[ifd.ORIENTATION] = Field(ifd.SHORT, (1,))
    return fields


def _read_fields(directory: Directory, tags: set[int], branches: tuple[int, ...]) -> Fields:
    fields: Fields = {}
    # Fields may overlap, so a small file could otherwise unfold to gigabytes.
    room = 16 * _LONGEST_KEPT_FIELD
    for tag in sorted(tags):
        with suppress(BrokenDirectoryError):
            if tag in branches:
                branch = Directory(directory.data, directory.number(tag, -1))
                twigs = (_INTEROPERABILITY,) if tag == _CAMERA else ()
                if found := _read_fields(branch, {*branch} - _STALE_TAGS, twigs):
                    fields[tag] = found
            elif tag not in (_CAMERA, _GPS, _INTEROPERABILITY) and (
                extent := directory.locate(tag)
            ):
                kind, count, _ = extent
                fits = kind <= 12 and count <= min(room, _LONGEST_KEPT_FIELD)
                if fits and (field := directory.field(tag)):
                    fields[tag] = field
                    room -= count
    return fields
