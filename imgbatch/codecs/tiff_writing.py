"""Encode TIFF in strips: deflated, unless the source was an uncompressed TIFF."""

import io

import numpy as np

from imgbatch.codecs import ifd
from imgbatch.codecs import tiff_tags as tags
from imgbatch.codecs.deflate import deflate
from imgbatch.codecs.ifd import LONG, SHORT, Field, Fields
from imgbatch.codecs.metadata import exif_fields
from imgbatch.codecs.packing import Packing, choose_packing
from imgbatch.codecs.picture import Encoded, Picture, Pixels, WriteOptions
from imgbatch.codecs.samples import pack_bits, strips
from imgbatch.errors import SampleError

_HORIZONTAL_DIFFERENCES = 2
_LONGEST_FILE = 2**32 - 2**26  # leaves room for the last directory


def write(picture: Picture, options: WriteOptions) -> Encoded:
    packing = choose_packing(picture)
    fields = _describe(picture, packing)
    stream = io.BytesIO()
    stream.write(ifd.pack_header("<", 0))
    link = 4
    for plane in packing.values:
        offsets, sizes = [], []
        runs = list(strips(len(plane), plane[0].nbytes))
        for rows in runs:
            samples = _stored_samples(plane[rows], packing.bits, tags.PREDICTOR in fields).data
            offsets.append(stream.tell())
            sizes.append(stream.write(samples if picture.uncompressed else deflate(samples)))
            if stream.tell() > _LONGEST_FILE:
                raise SampleError("would be larger than TIFF's 4 GB", "use --format npy")
        fields[tags.ROWS_PER_STRIP] = Field(LONG, (runs[0].stop,))
        fields[tags.STRIP_OFFSETS] = Field(LONG, tuple(offsets))
        fields[tags.STRIP_SIZES] = Field(LONG, tuple(sizes))
        stream.write(bytes(stream.tell() % 2))
        offset = stream.tell()
        stream.write(ifd.pack_directory(fields, "<", offset))
        stream.seek(link)
        stream.write(offset.to_bytes(4, "little"))
        stream.seek(0, io.SEEK_END)
        link = offset + ifd.link_position(fields)
    untimed = picture.timing is not None and len(picture.pixels) > 1
    return Encoded(stream.getvalue(), ("frame timing dropped",) if untimed else ())


def _describe(picture: Picture, packing: Packing) -> Fields:
    values, bits, palette = packing
    _, height, width, channels = values.shape
    colors = 3 if channels in (3, 4) else 1
    shorts = {
        tags.BITS: (bits,) * channels,
        tags.COMPRESSION: (tags.UNCOMPRESSED if picture.uncompressed else tags.DEFLATE,),
        tags.PHOTOMETRIC: (tags.RGB if colors == 3 else tags.BLACK_IS_ZERO,),
        tags.SAMPLES: (channels,),
        tags.PLANAR: (1,),
        tags.SAMPLE_FORMAT: (tags.SAMPLE_FORMATS[values.dtype.kind],) * channels,
    }
    if channels > colors:
        extra = tags.STRAIGHT_ALPHA if picture.mode.has_alpha else tags.UNSPECIFIED
        shorts[tags.EXTRA_SAMPLES] = (extra,) * (channels - colors)
    if palette:
        levels = np.zeros((3, 2**bits), int)
        levels[:, : len(palette)] = np.array(palette).T[:3] * 257
        shorts[tags.PHOTOMETRIC] = (tags.PALETTE,)
        shorts[tags.COLOR_MAP] = tuple(levels.ravel().tolist())
    elif bits in (8, 16) and not picture.uncompressed:
        shorts[tags.PREDICTOR] = (_HORIZONTAL_DIFFERENCES,)
    metadata = picture.metadata
    fields = exif_fields(metadata.exif)
    fields.update({tag: Field(SHORT, numbers) for tag, numbers in shorts.items()})
    fields[tags.WIDTH], fields[tags.HEIGHT] = Field(LONG, (width,)), Field(LONG, (height,))
    if metadata.profile:
        fields[tags.PROFILE] = Field(ifd.UNDEFINED, metadata.profile)
    if metadata.xmp:
        fields[tags.XMP] = Field(ifd.BYTE, metadata.xmp)
    if metadata.comments:
        text = b"\n".join(text for _, text in metadata.comments)
        fields.setdefault(tags.DESCRIPTION, Field(ifd.ASCII, text + b"\0"))
    return fields


def _stored_samples(rows: Pixels, bits: int, predicted: bool) -> Pixels:
    if bits < 8:
        return pack_bits(rows[..., 0], bits).reshape(-1)
    if predicted:
        differences = rows.copy()
        np.subtract(rows[:, 1:], rows[:, :-1], out=differences[:, 1:])
        rows = differences
    return np.ascontiguousarray(rows, rows.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
