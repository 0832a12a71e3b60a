"""Tell a picture of class numbers from a picture of things."""

from typing import Any

import numpy as np

from imgbatch.codecs.picture import Header, Picture, Pixels

_LOSSLESS = ("png", "tiff", "bmp", "npy")
# Real class maps have at least 0.95 and 0.67. No grey or palette photo tried came near both.
_LEAST_FLAT_BLOCKS, _LEAST_VALUES_THAT_FILL_ONE = 0.8, 0.5
_ROWS_GLANCED_AT, _BEYOND_DOUBT = 32, 0.9
_FEW_GREYS, _FEW_COLOURS = 32, 8
_RINGING = 24  # levels by which JPEG blurs a flat area near an edge
_SCANNER_DPI = 150
_WHITE = 232  # above VOC's colour for "void"
# Of masks and their own photos, nine in ten reached this. Of masks and other photos, under one.
_LEAST_AGREEMENT, _THUMBNAIL = 0.1, (64, 64)


def may_be_class_map(header: Header) -> bool:
    is_integer = not header.mode.dtype.startswith("float")
    return header.format in _LOSSLESS and header.mode.channels == 1 and is_integer


def is_class_map(picture: Picture, file: bytes) -> bool:
    """For one whose name says nothing: it has flat areas, and no blended edges."""
    planes = _as_one_channel(picture.pixels)
    if min(planes.shape[1:3]) < 2:
        return False
    # Some rows settle nearly every picture, one way or the other.
    flat, filling = _shares(planes, max(1, planes.shape[1] // _ROWS_GLANCED_AT))
    if flat < _LEAST_FLAT_BLOCKS / 2:
        return False
    if min(flat, filling) < _BEYOND_DOUBT:
        flat, filling = _shares(planes, 1)
    if flat < _LEAST_FLAT_BLOCKS or filling < _LEAST_VALUES_THAT_FILL_ONE:
        return False
    return not (_is_black_and_white(picture) and _is_scan(file))


def looks_like_mask(picture: Picture, *, any_grey: bool, has_image: bool) -> bool:
    """For one whose name says so. It may have JPEG's noise and, beside its image, soft edges."""
    planes = picture.pixels[:1]
    colours = planes[..., :3]
    if is_grey(picture) and (any_grey or (has_image and planes.dtype != np.uint8)):
        return True
    if min(planes.shape[1:3]) < 2:
        return picture.source_format in _LOSSLESS
    if picture.source_format in ("jpeg", "avif", "heif"):
        return _is_stark(colours[:, ::2, ::2])
    most = _FEW_GREYS if is_grey(picture) else _FEW_COLOURS
    if all(_count_values(channel) <= most for channel in np.moveaxis(planes, -1, 0)):
        return True
    flat, filling = _shares(_as_one_channel(planes), 1)
    return flat >= _LEAST_FLAT_BLOCKS and (has_image or filling >= _LEAST_VALUES_THAT_FILL_ONE)


def is_matte_of(mask: Picture, photo: Picture) -> bool:
    """Black and white, perhaps with soft edges, where the photo is neither: so no copy of it."""
    if mask.mode.has_alpha or not is_grey(mask) or photo.mode.indexed:
        return False
    ours, theirs = (_colours_of(each.pixels[0])[None, ::2, ::2] for each in (mask, photo))
    return _is_stark(ours) and theirs.dtype == np.uint8 and _share_at_ends(theirs) < 0.5


def is_grey(picture: Picture) -> bool:
    plane = picture.pixels[0]
    return not picture.mode.indexed and bool((_colours_of(plane) == plane[..., :1]).all())


def is_on_paper(picture: Picture) -> bool:
    """It is mostly white, as a drawing is."""
    plane = picture.pixels[0]
    if plane.dtype != np.uint8:
        return False
    if picture.palette:
        plane = np.array(picture.palette, np.uint8).take(plane[..., 0], axis=0, mode="clip")
    return bool((_colours_of(plane) >= _WHITE).all(axis=-1).mean() > 0.5)


def traces(mask: Picture, photo: Picture) -> bool:
    """Its edges lie on the photo's, and more so than when it is turned upside down."""
    ours, theirs = _edges(mask), _edges(photo)
    agreement, by_chance = float(ours @ theirs), float(ours[::-1] @ theirs)
    return agreement - max(by_chance, 0) >= _LEAST_AGREEMENT


def _edges(picture: Picture) -> Pixels:
    """Their strengths in a thumbnail, scaled so that a product is a correlation."""
    from PIL import Image

    channels = np.moveaxis(np.nan_to_num(_colours_of(picture.pixels[0]), posinf=0, neginf=0), -1, 0)
    images = (Image.fromarray(channel.astype(np.float32)) for channel in channels)
    small = np.array([image.resize(_THUMBNAIL, Image.Resampling.BOX) for image in images])
    steps = abs(np.diff(small, axis=1))[:, :, 1:] + abs(np.diff(small, axis=2))[:, 1:]
    edges = np.sqrt(steps.sum(axis=0)).ravel()
    edges -= edges.mean()
    return np.asarray(edges / (np.linalg.norm(edges) or 1))


def _colours_of(plane: Pixels) -> Pixels:
    return plane[..., : 3 if plane.shape[-1] > 2 else 1]


def _as_one_channel(planes: Pixels) -> Pixels:
    if planes.shape[-1] == 1:
        return planes
    weights = 1 << 16 * np.arange(min(planes.shape[-1], 3))
    return np.asarray(planes[..., : len(weights)] @ weights)[..., None]


def _shares(planes: Pixels, row_step: int) -> tuple[float, float]:
    """Of the 2x2 blocks that are flat and, if many are, of the values that fill one."""
    flat = _flat_blocks(planes, row_step)
    if (share := np.count_nonzero(flat) / flat.size) < _LEAST_FLAT_BLOCKS / 2:
        return share, 0.0
    rows = planes[:, :-1:row_step, :, 0]
    return share, _count_values(rows[..., :-1][flat]) / _count_values(rows)


def _flat_blocks(planes: Pixels, row_step: int = 1) -> Pixels:
    """Whether each 2x2 block has one value."""
    upper, lower = planes[:, :-1:row_step], planes[:, 1::row_step]
    columns = upper == lower
    same: Pixels = columns[:, :, :-1] & columns[:, :, 1:] & (upper[:, :, :-1] == upper[:, :, 1:])
    return same[..., 0]


def _count_values(values: Pixels) -> int:
    flat = values.ravel()
    # Only the starts of runs need counting, and class maps have few.
    return len({*flat[:1].tolist(), *flat[1:][flat[1:] != flat[:-1]].tolist()})


def _is_stark(colours: Pixels) -> bool:
    """Mostly black or white, and nearly all of each channel around three levels at most."""
    if colours.dtype != np.uint8 or _share_at_ends(colours) < 0.5:
        return False
    for channel in np.moveaxis(colours, -1, 0):
        counts = np.bincount(channel.ravel(), minlength=256)
        for _ in range(3):
            level = int(counts.argmax())
            counts[max(0, level - _RINGING) : level + _RINGING + 1] = 0
        if counts.sum() > 0.1 * channel.size:
            return False
    return True


def _share_at_ends(colours: Pixels) -> float:
    black, white = (colours <= _RINGING).all(axis=-1), (colours >= 255 - _RINGING).all(axis=-1)
    return float((black | white).mean())


def _is_black_and_white(picture: Picture) -> bool:
    palette = picture.palette or ()
    return len(palette) == 2 and all(red == green == blue for red, green, blue, _ in palette)


def _is_scan(file: bytes) -> bool:
    from PIL import BmpImagePlugin, PngImagePlugin, TiffImagePlugin

    from imgbatch.codecs import pillow_bridge
    from imgbatch.codecs.signatures import format_of_content
    from imgbatch.errors import SampleError

    plugins: dict[str, Any] = {
        "png": PngImagePlugin.PngImageFile,
        "tiff": TiffImagePlugin.TiffImageFile,
        "bmp": BmpImagePlugin.BmpImageFile,
    }
    try:
        info = pillow_bridge.open_as(plugins[str(format_of_content(file))], file, "image").info
    except KeyError, SampleError:
        return False
    is_fax = info.get("compression") in ("group3", "group4", "tiff_ccitt")
    return is_fax or round(max(info.get("dpi", [0]))) >= _SCANNER_DPI
