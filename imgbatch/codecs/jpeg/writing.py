"""Encode JPEG, and put metadata into it."""

import imagecodecs

from imgbatch.codecs.formats import DEFAULT_QUALITY, DEFAULT_SUBSAMPLING
from imgbatch.codecs.jpeg import segments
from imgbatch.codecs.metadata import EXIF_PREFIX
from imgbatch.codecs.picture import NO_METADATA, Encoded, Metadata, Picture, WriteOptions

_PROFILE_PART = segments.LONGEST_BODY - len(segments.PROFILE_PREFIX) - 2


def write(picture: Picture, options: WriteOptions) -> Encoded:
    subsampling = options.subsampling or DEFAULT_SUBSAMPLING
    # Not simplejpeg: below quality 96 it always takes the fast DCT, whose pixels are not Pillow's.
    bare = imagecodecs.jpeg8_encode(
        picture.pixels[0],
        options.quality or DEFAULT_QUALITY,
        subsampling=subsampling if picture.mode.channels == 3 else None,
        optimize=False,
    )
    return _add_metadata(bytes(bare), picture.metadata)


def _add_metadata(bare: bytes, metadata: Metadata) -> Encoded:
    if metadata == NO_METADATA:
        return Encoded(bare)
    extra = pack_metadata(metadata)
    # JFIF's own segment has to stay first.
    marker, _, end = segments.read_head(bare)[0]
    split = end if marker == segments.APP0 else len(segments.START)
    return Encoded(b"".join((bare[:split], extra.data, memoryview(bare)[split:])), extra.notes)


def pack_metadata(metadata: Metadata) -> Encoded:
    bodies = []
    if metadata.exif:
        bodies.append((segments.APP1, EXIF_PREFIX + metadata.exif))
    if metadata.xmp:
        bodies.append((segments.APP1, segments.XMP_PREFIX + metadata.xmp))
    profile = metadata.profile or b""
    count = -(-len(profile) // _PROFILE_PART)
    for index in range(count if count <= 255 else 0):
        part = profile[index * _PROFILE_PART : (index + 1) * _PROFILE_PART]
        bodies.append((segments.APP2, segments.PROFILE_PREFIX + bytes((index + 1, count)) + part))
    bodies += [(segments.COMMENT, text) for _, text in metadata.comments]
    packed = [
        segments.pack_segment(*entry) for entry in bodies if len(entry[1]) <= segments.LONGEST_BODY
    ]
    lost = count > 255 or len(packed) < len(bodies)
    return Encoded(b"".join(packed), ("metadata too long for JPEG dropped",) if lost else ())
