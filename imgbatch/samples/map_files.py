"""The names under which GDAL looks beside a raster for its place on the map and its no-data."""

from imgbatch.codecs.formats import FORMATS
from imgbatch.samples.naming import split_extension

AUX, MASK, OVERVIEWS = ".aux.xml", ".msk", ".ovr"  # these follow the raster's whole name
PROJECTION = ".prj"


def _world_extensions(extension: str) -> list[str]:
    """In GDAL's order."""
    own = extension.lower()
    derived = [f".{own[1]}{own[-1]}w", f"{own}w"] if len(own) > 2 else []
    return derived + [".jpw"] * (own in FORMATS["jpeg"].extensions) + [".wld"]


_RASTERS = [extension for known in FORMATS.values() for extension in known.extensions]
_WORLD_FILES = tuple({world for own in _RASTERS for world in _world_extensions(own)})
ENDINGS = (*_WORLD_FILES, AUX, OVERVIEWS, *(own + MASK for own in _RASTERS))


def is_map_file(name: str) -> bool:
    """Whether a copy of it would be stale, as that of a .prj would not."""
    return name.lower().endswith(ENDINGS)


def is_world_file(name: str) -> bool:
    return name.lower().endswith(_WORLD_FILES)


def names_beside(raster: str) -> list[str]:
    """All that it may have. Of the world files, the first counts."""
    stem, extension = split_extension(raster)
    on_stem = (*_world_extensions(extension), PROJECTION)
    return [
        start + spelled
        for start, endings in ((stem, on_stem), (raster, (AUX, MASK, OVERVIEWS)))
        for ending in endings
        for spelled in (ending, ending.upper())
    ]


def tail_beside(name: str, raster: str, tail: str) -> str:
    """That of the file `name`, once `raster`, which it lies beside, has become one with `tail`."""
    if name.lower().endswith((AUX, MASK)):
        return tail + name.removeprefix(raster).lower()
    suffix, extension = split_extension("_" + tail)
    own = split_extension(name)[1]
    if is_world_file(name) and extension != split_extension(raster)[1]:
        own = _world_extensions(extension)[0]
    return suffix[1:] + own
