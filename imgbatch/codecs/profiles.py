"""Colour management: CMYK, and any described RGB or grey, to sRGB."""

import io
import struct
from collections.abc import Callable
from functools import lru_cache

import imagecodecs
import numpy as np
from PIL import Image, ImageCms

from imgbatch.codecs.arithmetic import map_pixels, pick_channels
from imgbatch.codecs.picture import Metadata, Picture, Pixels, direct_mode
from imgbatch.errors import SampleError

_PILLOW_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_DATE = slice(24, 36)  # of a profile's making, which must not change an output's bytes
_FIXED_DATE = struct.pack(">6H", 1980, 1, 1, 0, 0, 0)

# The x and y of white, red, green and blue, by their code in ITU-T H.273.
PRIMARIES = {
    1: (0.3127, 0.3290, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    5: (0.3127, 0.3290, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (0.3127, 0.3290, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    9: (0.3127, 0.3290, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    12: (0.3127, 0.3290, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
# The video curves (1, 6, 14, 15) are shown with sRGB's (13) by viewers of still pictures.
_GAMMAS = {1: None, 4: 2.2, 5: 2.8, 6: None, 8: 1.0, 13: None, 14: None, 15: None}


def from_cmyk(picture: Picture, *, inverted: bool = False) -> Picture:
    """`picture.pixels` are four inks, and perhaps alpha. Inverted, 0 is full ink."""
    pixels, profile = picture.pixels, picture.metadata.profile
    dtype, has_alpha = pixels.dtype.name, pixels.shape[-1] == 5
    picture = picture.noting("CMYK converted to RGB")
    transform: Callable[[Pixels], Pixels] = _plain_inks_to_rgb
    if profile and picture.metadata.has_profile_for(b"CMYK"):
        try:
            transform = _transform(profile, 4, dtype)
        except SampleError:
            picture = picture.noting("damaged colour profile ignored")

    def convert(piece: Pixels) -> Pixels:
        colors = transform(~piece[:, :4] if inverted else piece[:, :4])
        return np.column_stack((colors, piece[:, 4])) if has_alpha else colors

    return picture._replace(
        pixels=map_pixels(pixels, 3 + has_alpha, dtype, convert),
        mode=direct_mode(3 + has_alpha, dtype),
        metadata=picture.metadata._replace(profile=None),
    )


def source_profile(metadata: Metadata, *, gray: bool) -> bytes | None:
    """The ICC profile, or one built from PNG's colour chunks. None if they say sRGB."""
    if metadata.profile:
        return metadata.profile
    chunks = dict(metadata.color_chunks)
    primaries: tuple[float, ...] = PRIMARIES[1]
    gamma = None
    if codes := chunks.get(b"cICP"):
        if codes[0] not in PRIMARIES or codes[1] not in _GAMMAS:
            raise SampleError(
                "is in a rare colour space, which imgbatch cannot convert",
                "keep it as PNG or AVIF, without --to-srgb",
            )
        primaries, gamma = PRIMARIES[codes[0]], _GAMMAS[codes[1]]
    elif b"sRGB" not in chunks:
        if b"cHRM" in chunks:
            primaries = tuple(value / 1e5 for value in struct.unpack(">8I", chunks[b"cHRM"]))
        exponent = int.from_bytes(chunks.get(b"gAMA", b""))
        # Writers put 1/2.2 to mean sRGB.
        if exponent and abs(exponent - 45455) > 100:
            gamma = 1e5 / exponent
    if gamma is None and (gray or np.allclose(primaries, PRIMARIES[1], atol=1e-3)):
        return None
    return _build_profile(primaries, gamma, gray=gray)


def to_srgb(pixels: Pixels, profile: bytes) -> Pixels:
    """Grey stays grey, with sRGB's curve. Alpha is left alone."""
    channels, dtype = pixels.shape[-1], pixels.dtype.name
    if dtype not in ("uint8", "uint16") or channels > 4:
        raise SampleError(
            f"has {dtype} samples in {channels} channels, which --to-srgb cannot convert",
            "leave out --to-srgb",
        )
    colors = 1 if channels < 3 else 3
    transform = _transform(profile, colors, dtype)

    def convert(piece: Pixels) -> Pixels:
        if colors == channels:
            return transform(piece)
        return np.column_stack((transform(pick_channels(piece, [*range(colors)])), piece[:, -1]))

    return map_pixels(pixels, channels, dtype, convert)


def _plain_inks_to_rgb(inks: Pixels) -> Pixels:
    peak = np.iinfo(inks.dtype).max
    paper = (~inks[:, 3]).astype(np.uint32)
    return np.column_stack([(~inks[:, ink] * paper + peak // 2) // peak for ink in range(3)])


def _build_profile(primaries: tuple[float, ...], gamma: float | None, *, gray: bool) -> bytes:
    levels = np.linspace(0, 1, 4096)
    if gamma is None:
        curve = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    else:
        curve = levels**gamma
    points = [(*primaries[start : start + 2], 1.0) for start in range(0, 8, 2)]
    try:
        profile = imagecodecs.cms_profile(
            "gray" if gray else "rgb",
            whitepoint=points[0],
            primaries=None if gray else [value for point in points[1:] for value in point],
            transferfunction=np.rint(curve * 65535).astype(np.uint16),
        )
    except imagecodecs.CmsError as error:
        raise _bad_profile() from error
    return profile[: _DATE.start] + _FIXED_DATE + profile[_DATE.stop :]


# Linking two profiles can take longer than converting a picture, and a dataset repeats a few.
@lru_cache(maxsize=8)
def _transform(profile: bytes, channels: int, dtype: str) -> Callable[[Pixels], Pixels]:
    """A function from (count, channels) samples to sRGB."""
    if channels == 1:
        target = _build_profile(PRIMARIES[1], None, gray=True)
    else:
        target = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source_mode, target_mode = _PILLOW_MODES[channels], _PILLOW_MODES[min(channels, 3)]
    try:
        linked = ImageCms.buildTransform(
            io.BytesIO(profile), io.BytesIO(target), source_mode, target_mode
        )
    except ImageCms.PyCMSError as error:
        raise _bad_profile() from error

    def convert_8_bits(piece: Pixels) -> Pixels:
        row = Image.frombytes(source_mode, (len(piece), 1), piece.tobytes())
        return np.asarray(linked.apply(row)).reshape(len(piece), -1)

    def convert_16_bits(piece: Pixels) -> Pixels:
        spaces = {"L": "gray", "RGB": "rgb", "CMYK": "cmyk"}
        row = np.ascontiguousarray(piece).reshape((1, -1, channels) if channels > 1 else (1, -1))
        converted = imagecodecs.cms_transform(
            row,
            profile,
            target,
            colorspace=spaces[source_mode],
            outcolorspace=spaces[target_mode],
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE,  # its tables are too coarse for 16 bits
        )
        return np.asarray(converted).reshape(len(piece), -1)

    return convert_8_bits if dtype == "uint8" else convert_16_bits


def _bad_profile() -> SampleError:
    return SampleError("has a damaged colour profile", "leave out --to-srgb")
