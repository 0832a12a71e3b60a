"""Encode TIFF in strips: deflated, unless the source was an uncompressed TIFF."""

import io
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import tifffile

from imgbatch.codecs import ifd
from imgbatch.codecs.arithmetic import pack_bits, strips
from imgbatch.codecs.calibration import Calibration
from imgbatch.codecs.deflate import deflate
from imgbatch.codecs.ifd import Field, Fields
from imgbatch.codecs.metadata import exif_fields
from imgbatch.codecs.packing import Packing, choose_packing
from imgbatch.codecs.picture import Encoded, Picture, Pixels, WriteOptions
from imgbatch.codecs.tiff import tags
from imgbatch.codecs.tiff.file import read_pages

_MOST_CLASSIC_BYTES = 2**32 - 2**28  # of pixels; leaves room for tags, and for deflate to lose
_LARGEST_TERM = 2**32 - 1  # of a rational
_ON_EVERY_PAGE = (tags.COLOR_MAP, tags.NO_DATA, tags.PROFILE, *tags.GEOTIFF)


def write(picture: Picture, options: WriteOptions) -> Encoded:
    packing = choose_packing(picture)
    calibration = picture.calibration or Calibration()
    fields = _describe(picture, packing) | _calibrate(picture, packing, calibration)
    branches = {tag: field for tag, field in fields.items() if isinstance(field, dict)}
    big = packing.values.nbytes > _MOST_CLASSIC_BYTES
    notes = ["frame timing dropped"] if picture.timing and len(picture.pixels) > 1 else []
    if big and branches:
        branches.clear()
        notes.append("camera and GPS data dropped")
    leaves = {tag: field for tag, field in fields.items() if isinstance(field, Field)}
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream, bigtiff=big, byteorder="<") as writer:
        # tifffile writes no pointer to a directory, so each gets a stand-in with the tag before.
        tagged = _tagged(leaves | {tag - 1: Field(ifd.LONG, (0,)) for tag in branches})
        _write_pages(writer, picture, packing, calibration, tagged)
        if picture.missing is not None:
            valid = ~picture.missing[0, ..., 0]
            writer.write(
                iter([deflate(np.packbits(valid, axis=1).data)]),
                shape=valid.shape,
                dtype=bool,
                rowsperstrip=len(valid),
                compression=tags.DEFLATE,
                subfiletype=tags.MASK,
                software=False,
                metadata=None,
            )
    if packing.bits < 8 and not picture.uncompressed:
        _mark_as_deflated(stream)
    if branches:
        _append_branches(stream, branches)
    return Encoded(stream.getvalue(), tuple(notes))


def _write_pages(
    writer: tifffile.TiffWriter,
    picture: Picture,
    packing: Packing,
    calibration: Calibration,
    tagged: dict[str, Any],
) -> None:
    values, bits, palette = packing
    planes, height, width, channels = values.shape
    extras = calibration.extra_samples
    if extras is None or picture.mode.color != "bands":
        mark = tags.STRAIGHT_ALPHA if picture.mode.has_alpha else tags.UNSPECIFIED
        extras = (mark,) * (channels - (3 if channels in (3, 4) else 1))
    direct = tags.RGB if channels - len(extras) == 3 else tags.BLACK_IS_ZERO
    shape: tuple[int, ...] = values.shape if channels > 1 else values.shape[:3]
    planar = channels > 1 and calibration.stack is not None and calibration.stack.planar
    if planar:
        values = np.moveaxis(values, -1, 1).reshape(-1, height, width, 1)
        shape = (planes, channels, height, width)
    compressed = not picture.uncompressed
    predicted = compressed and bits in (8, 16) and not palette
    runs = list(strips(height, values[0, 0].nbytes))
    samples: Pixels | Iterator[bytes] = values.reshape(shape)
    if compressed or bits < 8:
        stored = (_stored(plane[rows], bits, predicted) for plane in values for rows in runs)
        samples = (deflate(strip) if compressed else bytes(strip) for strip in stored)
    writer.write(
        samples,
        shape=shape,
        dtype=values.dtype,
        bitspersample=bits if bits < 8 else None,
        photometric=tags.PALETTE if palette else direct,
        planarconfig=None if channels == 1 else "separate" if planar else "contig",
        extrasamples=extras or None,
        rowsperstrip=runs[0].stop,
        compression=tags.DEFLATE if compressed and bits >= 8 else None,
        predictor=predicted,
        metadata=None,
        maxworkers=1,
        **tagged,
    )


def _stored(rows: Pixels, bits: int, predicted: bool) -> memoryview:
    if bits < 8:
        rows = pack_bits(rows[..., 0], bits)
    elif predicted:
        differences = rows.copy()
        np.subtract(rows[:, 1:], rows[:, :-1], out=differences[:, 1:])
        rows = differences
    return np.ascontiguousarray(rows, rows.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data


def _describe(picture: Picture, packing: Packing) -> Fields:
    metadata = picture.metadata
    fields = exif_fields(metadata.exif)
    if packing.palette:
        levels = np.zeros((3, 2**packing.bits), int)
        levels[:, : len(packing.palette)] = np.array(packing.palette).T[:3] * 257
        fields[tags.COLOR_MAP] = Field(ifd.SHORT, tuple(levels.ravel().tolist()))
    if metadata.profile:
        fields[tags.PROFILE] = Field(ifd.UNDEFINED, metadata.profile)
    if metadata.xmp:
        fields[tags.XMP] = Field(ifd.BYTE, metadata.xmp)
    if metadata.comments:
        text = b"\n".join(text for _, text in metadata.comments)
        fields.setdefault(tags.DESCRIPTION, Field(ifd.ASCII, text))
    return fields


def _calibrate(picture: Picture, packing: Packing, calibration: Calibration) -> dict[int, Field]:
    fields = calibration.georeference.fields() if calibration.georeference else {}
    if calibration.stack:
        fields |= calibration.stack.fields(packing.values)
    if calibration.gdal_items:
        fields[tags.GDAL_METADATA] = Field(ifd.ASCII, calibration.gdal_items)
    if calibration.no_data is not None:
        value = calibration.no_data.item()
        if packing.bits < 8 and not picture.mode.indexed:
            value //= 255 // (2**packing.bits - 1)
        fields[tags.NO_DATA] = Field(ifd.ASCII, repr(value).encode())
    if resolution := calibration.resolution:
        fields[tags.X_RESOLUTION] = Field(ifd.RATIONAL, _rational(resolution.across))
        fields[tags.Y_RESOLUTION] = Field(ifd.RATIONAL, _rational(resolution.down))
        fields[tags.RESOLUTION_UNIT] = Field(ifd.SHORT, (resolution.unit,))
    return fields


def _rational(value: float) -> tuple[int, int]:
    value = min(max(value, 1 / _LARGEST_TERM), _LARGEST_TERM)
    return Fraction(value).limit_denominator(int(_LARGEST_TERM / max(value, 1))).as_integer_ratio()


def _tagged(fields: dict[int, Field]) -> dict[str, Any]:
    """tifffile's arguments for these tags, some of which it takes only by name."""
    across, down, unit = (
        fields.pop(tag, None)
        for tag in (tags.X_RESOLUTION, tags.Y_RESOLUTION, tags.RESOLUTION_UNIT)
    )
    arguments: dict[str, Any] = {"software": False}
    if across and down and all(_is_ratio(field) for field in (across, down)):
        known = unit and unit.type == ifd.SHORT and unit.values in [(n,) for n in range(1, 6)]
        arguments["resolution"] = (across.values, down.values)
        arguments["resolutionunit"] = unit.values[0] if unit and known else tags.INCH
    arguments["extratags"] = [
        (tag, field.type, field.count_of_values, field.values, tag not in _ON_EVERY_PAGE)
        for tag, field in fields.items()
        if field.values
    ]
    return arguments


def _is_ratio(field: Field) -> bool:
    return field.type == ifd.RATIONAL and len(field.values) == 2 and all(field.values)


def _mark_as_deflated(stream: io.BytesIO) -> None:
    """tifffile will not compress samples of under 8 bits, so it took our strips for plain ones."""
    for page in read_pages(stream.getvalue()):
        stream.seek(page.tags[tags.COMPRESSION].valueoffset)
        stream.write(struct.pack("<H", tags.DEFLATE))


def _append_branches(stream: io.BytesIO, branches: dict[int, Fields]) -> None:
    """Add the camera's and the GPS directory, and turn their stand-ins into pointers."""
    first = read_pages(stream.getvalue())[0]
    for tag, fields in branches.items():
        stream.write(bytes(stream.seek(0, io.SEEK_END) % 2))
        offset = stream.tell()
        stream.write(ifd.pack_directory(fields, "<", offset))
        stream.seek(first.tags[tag - 1].offset)
        stream.write(struct.pack("<HHII", tag, ifd.LONG, 1, offset))
