"""Tone-map HDR pictures: PQ and HLG, as ITU-R BT.2100 defines them."""

from functools import cache

import numpy as np

from imgbatch.codecs.arithmetic import map_pixels
from imgbatch.codecs.picture import Metadata, Pixels
from imgbatch.errors import SampleError

_PQ, _HLG = HDR_CURVES = (16, 18)  # their codes in ITU-T H.273
_SRGB = 1  # the code of its primaries
_PAPER_WHITE = 203  # cd/m², which is 1 below
_HLG_PEAK = 1000  # cd/m² of the display that HLG is rendered for
_KNEE = 0.5  # light below this is kept as it is
_STEPS = 1 << 18  # of linear light, in the table of sRGB's curve


def is_hdr(metadata: Metadata) -> bool:
    return any(kind == b"cICP" and body[1] in HDR_CURVES for kind, body in metadata.color_chunks)


def to_srgb(pixels: Pixels, metadata: Metadata) -> Pixels:
    """One curve for every picture, so that a crop has the tones that it has in the whole."""
    from imgbatch.codecs.profiles import PRIMARIES

    primaries, curve, _, full_range = dict(metadata.color_chunks)[b"cICP"]
    channels, dtype = pixels.shape[-1], pixels.dtype.name
    if dtype not in ("uint8", "uint16"):
        raise SampleError(f"is HDR, which cannot be tone-mapped as {dtype}", "add --to-srgb")
    if primaries not in PRIMARIES:
        raise SampleError("is HDR in a rare colour space", "keep it as PNG or AVIF")
    to_xyz = _to_xyz(PRIMARIES[primaries])
    to_target = np.linalg.solve(_to_xyz(PRIMARIES[_SRGB]), to_xyz)
    to_light, to_level = _light_table(curve, dtype, bool(full_range)), _srgb_table(dtype)
    colors = 1 if channels < 3 else 3

    def convert(piece: Pixels) -> Pixels:
        light = np.broadcast_to(to_light[piece[:, :colors].T], (3, len(piece)))
        if curve == _HLG:  # which stores the scene's light, not the display's
            light = light * _mix(to_xyz[1], light) ** 0.2 * (_HLG_PEAK / _PAPER_WHITE)
        light = np.maximum([_mix(weights, light) for weights in to_target], 0)
        # Highlights approach white smoothly. Scaling the channels alike keeps their hue.
        brightest = np.maximum(light.max(axis=0), _KNEE)
        excess = (brightest - _KNEE) / (1 - _KNEE)
        light *= (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / brightest
        levels = to_level[(light[:colors] * _STEPS + 0.5).astype(np.intp)]
        return np.column_stack((*levels, piece[:, colors:]))

    return map_pixels(pixels, channels, dtype, convert)


def _mix(weights: Pixels, light: Pixels) -> Pixels:
    """Not a matrix product, whose library may start threads."""
    red, green, blue = weights.tolist()
    mixed: Pixels = red * light[0] + green * light[1] + blue * light[2]
    return mixed


def _to_xyz(chromaticities: tuple[float, ...]) -> Pixels:
    x, y = np.reshape(chromaticities, (4, 2)).T
    points = np.array([x, y, 1 - x - y]) / y
    white, primaries = points[:, 0], points[:, 1:]
    matrix: Pixels = primaries * np.linalg.solve(primaries, white)
    return matrix


@cache
def _light_table(curve: int, dtype: str, full_range: bool) -> Pixels:
    signal = np.linspace(0, 1, np.iinfo(dtype).max + 1)
    if not full_range:
        signal = np.clip((255 * signal - 16) / 219, 0, 1)
    if curve == _PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        light = ratio ** (1 / 0.1593017578125) * (10_000 / _PAPER_WHITE)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(light, np.float32)


@cache
def _srgb_table(dtype: str) -> Pixels:
    light = np.linspace(0, 1, _STEPS + 1)
    level = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(level * np.iinfo(dtype).max), dtype)
