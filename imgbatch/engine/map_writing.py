"""Make the files that tell GDAL where an output lies, and which of its pixels hold no data."""

import functools
from typing import NamedTuple

import numpy as np

from imgbatch.codecs.calibration import Calibration
from imgbatch.codecs.formats import FORMATS, Format, format_of_name
from imgbatch.codecs.picture import Picture, Pixels, WriteOptions
from imgbatch.codecs.writing import encode
from imgbatch.engine import no_data
from imgbatch.engine.companions import file_of
from imgbatch.engine.map_reading import MapReader
from imgbatch.engine.pictures import Staged, expected_mode
from imgbatch.engine.probed import Probed
from imgbatch.engine.sharing import Operations
from imgbatch.labels.aux_xml import Bands
from imgbatch.labels.world_files import world_file
from imgbatch.options.settings import Settings
from imgbatch.plan.geometry import Affine
from imgbatch.plan.mode import Mode
from imgbatch.samples import map_files
from imgbatch.samples.sample import Part

_READ_WITH_WORLD_FILE = ("tiff", "jpeg", "png", "gif", "bmp")
_KEEP_VALUES = ("tiff", "png", "bmp", "npy")  # of the others, a no-data value may not survive
_MASK_FOR_ALL_BANDS = 2  # GDAL's flag


class _Raster(NamedTuple):
    """One output of an image or of a mask."""

    part: Part
    reader: MapReader
    operations: Operations
    picture: Picture  # for its calibration, and what is missing
    mode: Mode
    target: Format


def with_map_files(
    probed: Probed, images: list[Staged | bytes], masks: list[list[Staged]], settings: Settings
) -> Probed:
    """They join its labels, and its parts come to name them all."""
    parts = {(p.root, p.stem, p.tail): p for p in probed.sample.parts if p.role == "map"}
    labels = []
    for number, (tag, labelled) in enumerate(zip(probed.outline.tags, probed.labels, strict=True)):
        files = {}  # by name, since an image and its mask may share one
        for raster in _rasters(probed, number, images[number], masks, settings):
            for tail, data in _files_beside(raster, settings).items():
                part = raster.part._replace(role="map", tail=tail)
                parts.setdefault((part.root, part.stem, tail), part)
                files[part.root, part.stem, tail] = file_of(part, tag, number, data)
        labels.append(labelled._replace(files=[*labelled.files, *files.values()]))
    others = (part for part in probed.sample.parts if part.role != "map")
    sample = probed.sample._replace(parts=(*others, *parts.values()))
    return probed._replace(sample=sample, labels=labels)


def _rasters(
    probed: Probed,
    number: int,
    image: Staged | bytes,
    masks: list[list[Staged]],
    settings: Settings,
) -> list[_Raster]:
    rasters, plan = [], probed.outline.plans[number]
    if isinstance(reader := probed.reader, MapReader):
        picture = reader.decode() if isinstance(image, bytes) else image.picture
        is_converted = isinstance(image, Staged) and image.is_converted
        mode = expected_mode(picture.mode, plan, settings) if is_converted else picture.mode
        part, target = probed.sample.parts[0], FORMATS[str(probed.outline.target)]
        rasters.append(_Raster(part, reader, plan.from_stored, picture, mode, target))
    for (part, reader, each_output), staged in zip(probed.masks, masks, strict=True):
        if isinstance(reader, MapReader) and (own := format_of_name(part.tail)):
            picture = staged[number].picture
            rasters.append(_Raster(part, reader, each_output[number], picture, picture.mode, own))
    return rasters


def _files_beside(raster: _Raster, settings: Settings) -> dict[str, bytes]:
    """By their tails."""
    part, reader, operations, picture, _, target = raster
    matrix = functools.reduce(Affine.then, (each.matrix for each in operations), Affine())
    transform = reader.transform and matrix.inverse().then(reader.transform)
    contents = {each.name: world_file(transform) for each in reader.world_files if transform}
    if reader.projection:
        contents[reader.projection.name] = reader.projection.content
    files = {map_files.tail_beside(n, part.name, part.tail): data for n, data in contents.items()}
    is_tiff, bands = target.name == "tiff", _bands(raster)
    own = reader.georeference
    is_placed = bool(reader.world_files or is_tiff) and target.name in _READ_WITH_WORLD_FILE
    aux = reader.aux.moved(
        matrix,
        None if is_placed and not reader.aux.transform else transform,
        own.epsg if own and not is_tiff else None,
        bands._replace(no_data=None) if is_tiff else bands,  # which has it as a tag
        settings.keep_metadata,
    )
    if aux:
        files[part.tail + map_files.AUX] = aux
    if picture.missing is not None and picture.missing.any() and _needs_mask(raster, bands):
        files[part.tail + map_files.MASK] = _mask_file(picture.missing, bands.number)
    return files


def _bands(raster: _Raster) -> Bands:
    mode, target, calibration = raster.mode, raster.target, raster.picture.calibration
    assert calibration
    number, value = mode.channels, calibration.no_data
    if number in (2, 4) and not target.holds_alpha:
        number -= 1
    if number < 3 and target.name == "webp":  # it has no grey
        number += 2
    dtype = mode.dtype if target.holds_16_bits else "uint8"
    is_revalued = calibration.is_revalued or dtype != mode.dtype or target.name == "gif"
    if value is None or target.name == "gif":  # whose values are indices into a new palette
        return Bands(number, None, is_revalued)
    return Bands(number, no_data.in_dtype(value, dtype).item(), is_revalued)


def _needs_mask(raster: _Raster, bands: Bands) -> bool:
    """Whether the output itself, with its no-data value, cannot say what is missing."""
    mode, target = raster.mode, raster.target
    if bands.no_data is not None:
        is_narrowed = mode.dtype != "uint8" and not target.holds_16_bits
        return target.name not in _KEEP_VALUES or is_narrowed
    return not (target.holds_any_samples or (mode.has_alpha and target.name == "png"))


def _mask_file(missing: Pixels, bands: int) -> bytes:
    colors = missing[:1, ..., : 1 if missing.shape[-1] < 3 else 3]
    valid = np.where(colors.all(axis=-1, keepdims=True), np.uint8(0), np.uint8(255))
    items = "".join(
        f'<Item name="INTERNAL_MASK_FLAGS_{band + 1}">{_MASK_FOR_ALL_BANDS}</Item>'
        for band in range(bands)
    )
    calibration = Calibration(gdal_items=f"<GDALMetadata>{items}</GDALMetadata>".encode())
    picture = Picture(valid, Mode("gray", 1), "tiff", calibration=calibration)
    return encode(picture, "tiff", WriteOptions()).data
