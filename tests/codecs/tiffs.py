"""TIFFs made by GDAL, by tifffile, and byte by byte."""

import io
import struct
import warnings
from itertools import accumulate
from pathlib import Path

import numpy as np
import rasterio
import tifffile
from rasterio.io import MemoryFile
from rasterio.transform import Affine

ON_THE_MAP = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -20, 4_000_000)}


def by_gdal(array, then=None, roles=None, **profile):
    """`array` is (height, width, bands). `then` may change the dataset before it is closed."""
    height, width, count = array.shape
    shape = {"height": height, "width": width, "count": count, "dtype": array.dtype}
    with warnings.catch_warnings(action="ignore"), MemoryFile() as file:
        with file.open(driver="GTiff", **shape, **profile) as dataset:
            if roles:  # GDAL ignores them once there are pixels
                dataset.colorinterp = roles
            dataset.write(array.transpose(2, 0, 1))
            if then:
                then(dataset)
        return file.read()


def read_by_gdal(source):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    with warnings.catch_warnings(action="ignore"), rasterio.open(source) as dataset:
        return dataset.read().transpose(1, 2, 0)


def by_tifffile(array, **options):
    tifffile.imwrite(stream := io.BytesIO(), array, **options)
    return stream.getvalue()


def by_hand(strips, width, height, more=(), following=0):
    """One page of 8-bit grey. `more` adds or replaces tags, each a list of 32-bit numbers."""
    starts = list(accumulate(map(len, strips[:-1]), initial=8))
    tags = {256: [width], 257: [height], 258: [8], 262: [1], 273: starts, 278: [height]}
    tags |= {279: list(map(len, strips))} | dict(more)
    body, entries = b"".join(strips), []
    for tag, values in sorted(item for item in tags.items() if item[1]):
        packed = np.array(values, "<u4").tobytes()
        if len(packed) > 4:
            packed, body = struct.pack("<I", 8 + len(body)), body + packed
        entries.append(struct.pack("<HHI", tag, 4, len(values)) + packed)
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + struct.pack("<I", following)
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory


def segments_of(data):
    page = tifffile.TiffFile(io.BytesIO(data)).pages.first
    return [slice(at, at + n) for at, n in zip(page.dataoffsets, page.databytecounts, strict=True)]


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
