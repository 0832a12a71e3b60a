"""Conversions between modes. Each returns the same picture if there is nothing to do."""

from typing import Literal

import numpy as np

from imgbatch.codecs import hdr
from imgbatch.codecs.arithmetic import map_pixels, pick_channels
from imgbatch.codecs.picture import BLACK_AND_WHITE, Picture, Pixels, as_palette, direct_mode
from imgbatch.errors import SampleError
from imgbatch.jit.native import address, kernel
from imgbatch.plan.mode import INTEGER_RANGE

PROFILE_DROPPED = "colour profile dropped"

LUMA = (19595, 38470, 7471)  # Pillow's weights, which add up to 2**16


def expand(picture: Picture) -> Picture:
    """Indices to real colours: grey if the whole palette is, RGBA if it has transparency."""
    if not picture.mode.indexed:
        return picture
    palette = picture.palette or BLACK_AND_WHITE
    table = np.full((256, 4), (0, 0, 0, 255), np.uint8)
    table[: len(palette)] = palette
    if table[:, 3].min() < 255:
        channels = 4
    else:
        gray = (table[:, :3] == table[:, :1]).all() and not picture.metadata.has_profile_for(
            b"RGB "
        )
        channels = 1 if gray else 3
    table = np.ascontiguousarray(table[:, :channels])
    pixels = map_pixels(picture.pixels, channels, "uint8", lambda piece: table.take(piece, axis=0))
    note = "1-bit expanded" if picture.mode.color == "bilevel" else "palette expanded"
    return _with_pixels(picture._replace(palette=None, bits=8), pixels, note)


def as_image(picture: Picture) -> Picture:
    """Take an array's 1 to 4 bands for grey, grey and alpha, RGB or RGBA."""
    mode = picture.mode
    if mode.color != "bands":
        return picture
    if mode.channels > 4:
        raise SampleError(f"has {mode.channels} channels, which cannot be taken for colours")
    return picture._replace(mode=direct_mode(mode.channels, mode.dtype))


def is_opaque(pixels: Pixels) -> bool:
    alpha = pixels[..., -1]
    return bool(alpha.min() >= _full_alpha(alpha))


def to_color(
    picture: Picture,
    color: Literal["rgb", "gray", "rgba"],
    background: tuple[int, int, int] = (255, 255, 255),
) -> Picture:
    """Keeps the depth. Alpha that `color` lacks is flattened on `background`."""
    picture = as_image(expand(picture))
    if color == "rgba":
        return promote(picture, rgb=True, alpha=True)
    if picture.mode.has_alpha:
        picture = _flatten(picture, background)
    if color == "rgb":
        return promote(picture, rgb=True, alpha=False)
    if picture.mode.color == "gray":
        return picture
    return _with_pixels(picture, _luma(picture.pixels), "colour converted to grey")


def promote(picture: Picture, *, rgb: bool, alpha: bool) -> Picture:
    """Only widens: grey to RGB if `rgb`, and opaque alpha added if `alpha`."""
    if not (rgb or alpha):
        return picture
    image = as_image(expand(picture))
    mode = image.mode
    add_colors = rgb and mode.color == "gray"
    add_alpha = alpha and not mode.has_alpha
    if not (add_colors or add_alpha):
        return image if picture.mode.indexed else picture
    channels = [0, 0] * add_colors + list(range(mode.channels))
    opaque = INTEGER_RANGE.get(mode.dtype, (0, 1))[1] if add_alpha else None
    pixels = pick_channels(image.pixels, channels, alpha=opaque)
    if add_colors and add_alpha:
        image = image.noting("grey converted to RGB")
    return _with_pixels(image, pixels, "alpha added" if add_alpha else "grey converted to RGB")


def to_dtype(picture: Picture, dtype: str) -> Picture:
    """uint8 and uint16 scale by 257 between them; other values are kept, rounded and clamped."""
    if picture.mode.dtype == dtype:
        return picture
    picture = expand(picture)
    source, mode = picture.pixels, picture.mode
    note = f"{mode.dtype} converted to {dtype}"
    if (mode.dtype, dtype) == ("uint8", "uint16"):
        pixels = np.multiply(source, 257, dtype=np.uint16)
    elif (mode.dtype, dtype) == ("uint16", "uint8"):
        pixels = map_pixels(source, mode.channels, dtype, lambda v: (v + np.uint32(128)) // 257)
        note = "16-bit reduced to 8-bit"
    elif dtype not in INTEGER_RANGE:
        with np.errstate(over="ignore"):
            pixels = source.astype(dtype)
    else:
        low, high = INTEGER_RANGE[dtype]
        pixels = map_pixels(source, mode.channels, dtype, lambda v: _rounded(v, low, high))
        if not (low - 0.5 < float(source.min()) and float(source.max()) < high + 0.5):
            picture = picture.noting(f"values clipped to {dtype}")
    mode = mode._replace(dtype=dtype)
    return picture._replace(pixels=pixels, mode=mode, source_dtype=None).noting(note)


def to_srgb(picture: Picture) -> Picture:
    """Convert through the picture's colour description, and drop it. Without one, it is sRGB."""
    if hdr.is_hdr(picture.metadata):
        return tone_map(picture)
    picture = drop_unfit_profile(picture)
    metadata = picture.metadata
    if not (metadata.profile or metadata.color_chunks):
        return picture
    from imgbatch.codecs import profiles

    profile = profiles.source_profile(metadata, gray=picture.mode.color in ("gray", "bilevel"))
    picture = picture._replace(metadata=metadata._replace(profile=None, color_chunks=()))
    if profile is None or picture.mode.color == "bilevel":
        return picture
    if picture.palette is None:
        picture = picture._replace(pixels=profiles.to_srgb(picture.pixels, profile))
    else:
        colors = profiles.to_srgb(np.array(picture.palette, np.uint8), profile)
        picture = picture._replace(palette=as_palette(colors))
    return picture.noting("converted to sRGB")


def tone_map(picture: Picture) -> Picture:
    """HDR to sRGB, at the same depth."""
    picture = expand(picture)
    pixels = hdr.to_srgb(picture.pixels, picture.metadata)
    metadata = picture.metadata._replace(profile=None, color_chunks=())
    return picture._replace(pixels=pixels, metadata=metadata).noting("HDR tone-mapped to sRGB")


def drop_unfit_profile(picture: Picture) -> Picture:
    """A grey profile cannot describe colour pixels, nor the reverse."""
    gray = picture.mode.color != "palette" and picture.mode.channels < 3
    if not picture.metadata.profile or picture.metadata.has_profile_for(
        b"GRAY" if gray else b"RGB "
    ):
        return picture
    return picture._replace(metadata=picture.metadata._replace(profile=None)).noting(
        PROFILE_DROPPED
    )


def _with_pixels(picture: Picture, pixels: Pixels, note: str) -> Picture:
    mode = direct_mode(pixels.shape[-1], picture.mode.dtype)
    return drop_unfit_profile(picture._replace(pixels=pixels, mode=mode).noting(note))


def _rounded(values: Pixels, low: float, high: float) -> Pixels:
    """Half away from zero, once the caller's cast to an integer has truncated it."""
    exact = np.nan_to_num(values.astype(np.float64))
    rounded: Pixels = np.clip(exact + np.copysign(0.5, exact), low, high)
    return rounded


def _store(values: Pixels, dtype: str) -> Pixels:
    return _rounded(values, *INTEGER_RANGE[dtype]) if dtype in INTEGER_RANGE else values


def _luma(pixels: Pixels) -> Pixels:
    dtype = pixels.dtype.name
    if dtype not in ("uint8", "uint16"):
        weights = np.array(LUMA) / 0x10000
        return map_pixels(pixels, 1, dtype, lambda rgb: _store((rgb * weights).sum(axis=1), dtype))
    source, result = np.ascontiguousarray(pixels), np.empty((*pixels.shape[:-1], 1), dtype)
    luma = kernel("imgbatch.codecs.luma", "luma", dtype)
    luma(address(source), address(result), result.size)
    return result


def _full_alpha(alpha: Pixels) -> int:
    if alpha.dtype.kind == "u" and alpha.itemsize <= 2:
        return int(np.iinfo(alpha.dtype).max)
    # Other types keep the range of whatever they were converted from.
    top = float(alpha.max())
    return next((peak for peak in (1, 255, 32767, 65535, 2**31 - 1) if top < 2 * peak), 2**32 - 1)


def _flatten(picture: Picture, background: tuple[int, int, int]) -> Picture:
    if is_opaque(picture.pixels):
        pixels = pick_channels(picture.pixels, list(range(picture.mode.channels - 1)))
        return _with_pixels(picture, pixels, "opaque alpha dropped")
    picture = promote(picture, rgb=len(set(background)) > 1, alpha=False)
    dtype, colors = picture.mode.dtype, picture.mode.channels - 1
    peak = _full_alpha(picture.pixels[..., -1])
    work = {"uint8": np.uint16, "uint16": np.uint32}.get(dtype, np.float64)

    def blend(piece: Pixels) -> Pixels:
        alpha = piece[:, -1].astype(work)
        rest = peak - alpha
        result = np.empty((len(piece), colors), dtype)
        for channel in range(colors):
            total = piece[:, channel] * alpha + rest * work(background[channel] * peak / 255)
            exact = work is np.float64
            result[:, channel] = (
                _store(total / peak, dtype) if exact else (total + peak // 2) // peak
            )
        return result

    pixels = map_pixels(picture.pixels, colors, dtype, blend)
    return _with_pixels(picture, pixels, "alpha flattened")
