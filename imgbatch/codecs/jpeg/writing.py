"""Encode JPEG, and put metadata into it."""

import imagecodecs

from imgbatch.codecs.formats import DEFAULT_QUALITY, DEFAULT_SUBSAMPLING
from imgbatch.codecs.jpeg import segments as jpeg
from imgbatch.codecs.metadata import EXIF_PREFIX
from imgbatch.codecs.picture import Encoded, Metadata, Picture, WriteOptions

_PROFILE_PART = jpeg.LONGEST_BODY - len(jpeg.PROFILE_PREFIX) - 2
_NO_METADATA = Metadata()


def write(picture: Picture, options: WriteOptions) -> Encoded:
    subsampling = options.subsampling or DEFAULT_SUBSAMPLING
    # Not simplejpeg: below quality 96 it always takes the fast DCT, whose pixels are not Pillow's.
    bare = imagecodecs.jpeg_encode(
        picture.pixels[0],
        options.quality or DEFAULT_QUALITY,
        subsampling=subsampling if picture.mode.channels == 3 else None,
        optimize=False,
    )
    return _add_metadata(bytes(bare), picture.metadata)


def _add_metadata(bare: bytes, metadata: Metadata) -> Encoded:
    if metadata == _NO_METADATA:
        return Encoded(bare)
    segments = pack_metadata(metadata)
    # JFIF's own segment has to stay first.
    split = 4 + int.from_bytes(bare[4:6]) if bare[3] == jpeg.APP0 else 2
    return Encoded(
        b"".join((bare[:split], segments.data, memoryview(bare)[split:])), segments.notes
    )


def pack_metadata(metadata: Metadata) -> Encoded:
    bodies = []
    if metadata.exif:
        bodies.append((jpeg.APP1, EXIF_PREFIX + metadata.exif))
    if metadata.xmp:
        bodies.append((jpeg.APP1, jpeg.XMP_PREFIX + metadata.xmp))
    profile = metadata.profile or b""
    count = -(-len(profile) // _PROFILE_PART)
    for index in range(count if count <= 255 else 0):
        part = profile[index * _PROFILE_PART : (index + 1) * _PROFILE_PART]
        bodies.append((jpeg.APP2, jpeg.PROFILE_PREFIX + bytes((index + 1, count)) + part))
    bodies += [(jpeg.COMMENT, text) for _, text in metadata.comments]
    packed = [jpeg.pack_segment(*entry) for entry in bodies if len(entry[1]) <= jpeg.LONGEST_BODY]
    lost = count > 255 or len(packed) < len(bodies)
    return Encoded(b"".join(packed), ("metadata too long for JPEG dropped",) if lost else ())
