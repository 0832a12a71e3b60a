"""Fit a picture to a format, changing only what the format cannot hold, and encode it."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from imgbatch.codecs import convert
from imgbatch.codecs.arithmetic import widen_to_16_bits
from imgbatch.codecs.formats import FORMATS, Format, check_writable
from imgbatch.codecs.hdr import is_hdr
from imgbatch.codecs.picture import FIRST_FRAME_ONLY, NO_METADATA, Encoded, Picture, WriteOptions
from imgbatch.errors import SampleError
from imgbatch.plan.mode import Mode

_Write = Callable[[Picture, WriteOptions], Encoded]
_PLAIN = (Mode("rgb", 3), Mode("gray", 1))

# Loaded on first use, like the readers.
_WRITERS = {
    "jpeg": "jpeg.writing",
    "png": "png.writing",
    "webp": "webp",
    "avif": "avif",
    "tiff": "tiff.writing",
    "gif": "gif",
    "bmp": "bmp",
    "npy": "npy",
}


def encode(picture: Picture, format_name: str, options: WriteOptions) -> Encoded:
    """The result's notes name the conversions made here, not those already in `picture.notes`."""
    check_writable(format_name, picture.size, picture.mode)
    target = FORMATS[format_name]
    if options.lossless:
        _check_lossless(picture, target)
    if picture.mode in _PLAIN and picture.metadata == NO_METADATA and len(picture.pixels) == 1:
        return _writer_of(format_name)(picture, options)  # every format holds it as it is
    if picture.notes:
        picture = picture._replace(notes=())
    picture = fit_light(picture, format_name, lossless=options.lossless)
    if format_name != "npy":
        picture = _fit(picture, target, options)
    encoded = _writer_of(format_name)(picture, options)
    return Encoded(encoded.data, picture.notes + encoded.notes)


def fit_range(picture: Picture, format_name: str) -> Picture:
    """12-bit values look nearly black in a format that does not keep numbers as they are."""
    keeps_values = FORMATS[format_name].holds_16_bits and format_name != "avif"
    if keeps_values or picture.bits <= 8 or picture.mode.dtype != "uint16":
        return picture
    pixels = picture.pixels.copy()
    widen_to_16_bits(pixels, picture.bits)
    return picture._replace(pixels=pixels, bits=8).noting(f"{picture.bits}-bit range stretched")


def fit_light(picture: Picture, format_name: str, *, lossless: bool) -> Picture:
    """HDR values look flat and grey wherever nothing says what they are."""
    target = FORMATS[format_name]
    if target.holds_color_codes or not is_hdr(picture.metadata):
        return picture
    if lossless:
        raise SampleError(f"is HDR, which {target.title} cannot hold", "use --format png")
    return convert.tone_map(picture)


@cache
def _writer_of(format_name: str) -> _Write:
    write: _Write = import_module(f"imgbatch.codecs.{_WRITERS[format_name]}").write
    return write


def _check_lossless(picture: Picture, target: Format) -> None:
    remedy = "use --format webp or --format png, or leave out --lossless"
    if not target.can_be_lossless:
        raise SampleError(f"would be a {target.title}, which cannot be lossless", remedy)
    if not target.holds_frames and (len(picture.pixels) > 1 or FIRST_FRAME_ONLY in picture.notes):
        raise SampleError(f"has frames, which {target.title} cannot hold", remedy)


def _fit(picture: Picture, target: Format, options: WriteOptions) -> Picture:
    if len(picture.pixels) > 1 and not target.holds_frames:
        picture = picture._replace(pixels=picture.pixels[:1]).noting(FIRST_FRAME_ONLY)
    if picture.mode.indexed and not _holds_palette(target, picture):
        picture = convert.expand(picture)
    # A TIFF's extra bands are measurements, such as infrared: they must not turn into alpha.
    if picture.mode.channels <= 4 and not picture.source_format == target.name == "tiff":
        picture = convert.as_image(picture)
    if picture.mode.has_alpha and not target.holds_alpha:
        picture = _flatten(picture, options)
    if picture.mode.dtype == "uint16" and not target.holds_16_bits:
        if options.lossless:
            raise SampleError(
                f"has 16-bit values, which {target.title} cannot hold", "store it as PNG or TIFF"
            )
        picture = convert.to_dtype(picture, "uint8")
    if options.lossless and target.name in ("webp", "avif"):
        picture = _keep_colors(picture, target)
    return _fit_metadata(picture, target)


def _keep_colors(picture: Picture, target: Format) -> Picture:
    """Describe the colours in a way that WebP or AVIF can hold."""
    picture = convert.drop_unfit_profile(picture)
    metadata, channels = picture.metadata, picture.mode.channels
    stays_gray = channels == 1 and target.name == "avif"
    if metadata.profile and channels < 3 and not stays_gray:
        raise SampleError(
            f"has a grey colour profile, which {target.title} cannot hold",
            "use --format png, or --to-srgb",
        )
    chunks = dict(metadata.color_chunks)
    if not chunks or (b"cICP" in chunks and target.holds_color_codes):
        return picture
    from imgbatch.codecs.profiles import source_profile

    picture = convert.promote(picture, rgb=not stays_gray, alpha=False)
    profile = source_profile(metadata, gray=stays_gray)
    return picture._replace(metadata=metadata._replace(profile=profile, color_chunks=()))


def _holds_palette(target: Format, picture: Picture) -> bool:
    transparent = any(color[3] < 255 for color in picture.palette or ())
    return target.holds_indices and (target.name == "png" or not transparent)


def _flatten(picture: Picture, options: WriteOptions) -> Picture:
    # Nobody chose JPEG for a HEIF: it only stands in for a format that cannot be written.
    unasked = picture.source_format == "heif" and not options.flatten_asked
    if unasked and not convert.is_opaque(picture.pixels):
        raise SampleError(
            "has transparency, which JPEG cannot hold",
            "use --format png, or --background to flatten it",
        )
    stays_gray = picture.mode.color == "gray" and len(set(options.background)) == 1
    return convert.to_color(picture, "gray" if stays_gray else "rgb", options.background)


def _fit_metadata(picture: Picture, target: Format) -> Picture:
    picture = convert.drop_unfit_profile(picture)
    metadata = picture.metadata
    if target.name in ("gif", "bmp") and (metadata.exif or metadata.xmp):
        picture = picture.noting("EXIF and XMP dropped")
    if target.name in ("webp", "avif", "bmp") and metadata.comments:
        picture = picture.noting("comments dropped")
    if metadata.profile:
        lost = target.name == "gif"
    else:
        # sRGB is what a file without a description is taken for, so only other codes are a loss.
        codes = dict(metadata.color_chunks).get(b"cICP", b"\1\x0d")
        lost = codes[:2] != b"\1\x0d" and not target.holds_color_codes
    return picture.noting(convert.PROFILE_DROPPED) if lost else picture
