"""A GeoTIFF's place on the map, and GDAL's notes on its bands."""

import re
from typing import NamedTuple

from tifffile import TiffPage

from imgbatch.codecs import ifd
from imgbatch.codecs.failures import damaged
from imgbatch.codecs.ifd import Field
from imgbatch.codecs.tiff import tags
from imgbatch.codecs.tiff.file import blob, numbers
from imgbatch.plan.geometry import Affine

_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2
_MODEL_TYPE, _USER_DEFINED = 1024, 32767
_SYSTEM_KEYS = {1: 3072, 2: 2048}  # by the model: projected or geographic
# From coordinates that count from the first pixel's centre to ours, which count from its corner.
_FROM_CENTRE = Affine(c=0.5, f=0.5)

# Where the numbers of a rational polynomial camera model lie, for rows and then for columns.
_RPC_LENGTH = 92
_RPC_AXES = ((2, 7, slice(12, 52)), (3, 8, slice(52, 92)))  # offset, scale, coefficients

_ITEM = re.compile(rb"<Item\b([^<>]*)>[^<]*</Item>")


class Georeference(NamedTuple):
    """Positions count from the first pixel's corner, or if `by_centre` from its centre."""

    system: dict[int, Field]  # the tags that name the coordinate system, which no plan changes
    by_centre: bool
    transform: Affine | None  # from pixels to the map
    heights: tuple[float, float]  # the scale and offset from values to heights
    control_points: tuple[tuple[float, ...], ...]  # column, row, 0, x, y, z
    camera: tuple[float, ...]  # RPC

    @property
    def from_corner(self) -> Affine | None:
        if self.transform and self.by_centre:
            return _FROM_CENTRE.inverse().then(self.transform)
        return self.transform

    @property
    def epsg(self) -> int | None:
        keys = self.system.get(tags.GEO_KEYS)
        stated = _stated(tuple(keys.values)) if keys else {}
        code = stated.get(_SYSTEM_KEYS.get(int(stated.get(_MODEL_TYPE, 1)), 0), 0)
        return int(code) if 0 < code < _USER_DEFINED else None

    @property
    def fits_beside(self) -> bool:
        """Whether a transform and an EPSG code say it all."""
        return not (self.control_points or self.camera or (self.system and not self.epsg))

    def moved(self, matrix: Affine) -> Georeference:
        between_centres = _FROM_CENTRE.then(matrix).then(_FROM_CENTRE.inverse())
        matrix = between_centres if self.by_centre else matrix
        return self._replace(
            transform=self.transform and matrix.inverse().then(self.transform),
            control_points=tuple((*matrix.apply(*p[:2]), *p[2:]) for p in self.control_points),
            camera=self.camera and _moved_camera(self.camera, between_centres),
        )

    def fields(self) -> dict[int, Field]:
        doubles: dict[int, tuple[float, ...]] = {
            tags.TIE_POINTS: tuple(number for point in self.control_points for number in point),
            tags.RPC: self.camera,
        }
        if self.transform:
            (a, b, c, d, e, f), (scale, offset) = self.transform, self.heights
            if b == d == 0 and a > 0 > e:  # north is up, which is all that many readers know
                doubles[tags.PIXEL_SCALE] = (a, -e, scale)
                doubles[tags.TIE_POINTS] = (0, 0, 0, c, f, offset)
            else:
                rows = (a, b, 0, c), (d, e, 0, f), (0, 0, scale, offset), (0, 0, 0, 1)
                doubles[tags.TRANSFORMATION] = tuple(number for row in rows for number in row)
        return self.system | {tag: Field(ifd.DOUBLE, each) for tag, each in doubles.items() if each}


# For a raster that is on the map, but does not itself say where.
ELSEWHERE = Georeference({}, False, None, (0.0, 0.0), (), ())


def read_georeference(page: TiffPage, data: bytes) -> Georeference | None:
    keys, ties, camera = (numbers(page, t) for t in (tags.GEO_KEYS, tags.TIE_POINTS, tags.RPC))
    matrix, scale = numbers(page, tags.TRANSFORMATION), numbers(page, tags.PIXEL_SCALE)
    if not (keys or ties or camera or matrix):
        return None
    if not all(isinstance(key, int) and 0 <= key < 2**16 for key in keys):
        raise damaged("TIFF", "its GeoTIFF keys are not 16-bit numbers")
    points = tuple(ties[start : start + 6] for start in range(0, len(ties) - 5, 6))
    transform, heights = None, (0.0, 0.0)
    if points and len(scale) >= 2 and all(scale[:2]):
        column, row, level, x, y, z = points[0]
        across, down, upward = (*scale, 0)[:3]
        down = abs(down)  # as GDAL does: writers that store it negative mean north up too
        transform = Affine(across, 0, x - column * across, 0, -down, y + row * down)
        heights = (upward, z - level * upward)
    elif len(matrix) == 16:
        (a, b, _, c), (d, e, _, f), (_, _, upward, z), _ = _in_fours(matrix)
        transform, heights = Affine(a, b, c, d, e, f), (upward, z)
    system = {
        tags.GEO_KEYS: Field(ifd.SHORT, keys),
        tags.GEO_NUMBERS: Field(ifd.DOUBLE, numbers(page, tags.GEO_NUMBERS)),
        tags.GEO_TEXTS: Field(ifd.ASCII, blob(page, tags.GEO_TEXTS, data) or b""),
    }
    return Georeference(
        system={tag: field for tag, field in system.items() if field.values},
        by_centre=_stated(keys).get(_RASTER_TYPE) == _PIXEL_IS_POINT,
        transform=transform,
        heights=heights,
        control_points=() if transform else points,
        camera=camera if len(camera) == _RPC_LENGTH else (),
    )


def _stated(keys: tuple[float, ...]) -> dict[float, float]:
    return {key: value for key, _, _, value in _in_fours(keys)[1:]}  # after a header


def _in_fours(values: tuple[float, ...]) -> list[tuple[float, ...]]:
    return [values[start : start + 4] for start in range(0, len(values) - 3, 4)]


def agree(pages: list[TiffPage], data: bytes) -> bool:
    """Whether the first page's georeference and no-data hold for all. Later ones may omit them."""
    return all(
        blob(page, tag, data) in (None, blob(pages[0], tag, data))
        for page in pages[1:]
        for tag in (*tags.GEOTIFF, tags.NO_DATA)
    )


def read_items(page: TiffPage, data: bytes, keep_metadata: bool) -> bytes | None:
    """Those with a role say what a band is. Statistics describe the old pixels."""
    items = [
        item[0]
        for item in _ITEM.finditer(blob(page, tags.GDAL_METADATA, data) or b"")
        if (keep_metadata or b' role="' in item[1]) and b'"STATISTICS_' not in item[1]
    ]
    return b"\n".join((b"<GDALMetadata>", *items, b"</GDALMetadata>")) if items else None


def _moved_camera(camera: tuple[float, ...], matrix: Affine) -> tuple[float, ...]:
    """Empty after a slanted turn, which its polynomials cannot express."""
    a, b, c, d, e, f = matrix
    rows, columns = _RPC_AXES
    if b == d == 0:
        moves = ((rows, rows, e, f), (columns, columns, a, c))
    elif a == e == 0:
        moves = ((rows, columns, d, f), (columns, rows, b, c))
    else:
        return ()
    moved = list(camera)
    for (offset, scale, terms), (old_offset, old_scale, old_terms), factor, shift in moves:
        moved[offset] = camera[old_offset] * factor + shift
        moved[scale] = camera[old_scale] * factor
        moved[terms] = camera[old_terms]
    return tuple(moved)
