"""Files made by other libraries, or byte by byte, and short ways through the codecs."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pyvips
from PIL import Image, ImageCms

from imgbatch.codecs.picture import Picture, ReadOptions, WriteOptions, direct_mode
from imgbatch.codecs.reading import open_image
from imgbatch.codecs.writing import encode

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def noise(channels=3, dtype="uint8", *, height=29, width=37, seed=0):
    rng = np.random.default_rng(seed)
    shape = (height, width, channels)
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 1000, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def photo(width=80, height=64, seed=0):
    """Smooth enough for lossy formats, and with no symmetry."""
    coarse = Image.fromarray(noise(height=4, width=5, seed=seed))
    return np.array(coarse.resize((width, height), Image.Resampling.BICUBIC))


def as_pillow(array):
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def saved(image, format_name, **settings):
    image = as_pillow(image) if isinstance(image, np.ndarray) else image
    stream = io.BytesIO()
    if format_name == "heif":
        pillow_heif.from_pillow(image).save(stream, **settings)
    else:
        image.save(stream, format_name, **settings)
    return stream.getvalue()


def saved_by_vips(array, suffix, interpretation=None):
    deep = array.dtype == np.uint16
    names = ("grey16", "rgb16") if deep else ("b-w", "srgb")
    interpretation = interpretation or names[array.shape[2] > 2]
    image = pyvips.Image.new_from_array(array, interpretation=interpretation)
    return image.write_to_buffer(suffix)


def saved_array(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def builtin_profile(name):
    """One of the profiles that libvips carries: "cmyk" or "p3"."""
    image = pyvips.Image.new_from_array(photo(), interpretation="srgb")
    return image.icc_transform(name).get("icc-profile-data")


def by_pillow(data):
    return Image.open(io.BytesIO(data))


def by_vips(data, options=""):
    return np.atleast_3d(pyvips.Image.new_from_buffer(data, options).numpy())


def png_chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def with_png_chunk(data, kind, body):
    return data[:33] + png_chunk(kind, body) + data[33:]


def with_jpeg_segment(data, marker, body):
    return data[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + data[2:]


def exif_with(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    exif[271] = "SecretMaker"
    exif.get_ifd(34853)[18] = "SecretDatum"
    exif.get_ifd(34665)[36867] = "2001:02:03 04:05:06"
    return exif.tobytes()


def opened(data, **options):
    return open_image(data, ReadOptions(**options))


def decoded(data, **options):
    return opened(data, **options).decode()


def picture_of(array, **fields):
    pixels = array if array.ndim == 4 else array[None]
    return Picture(pixels, direct_mode(array.shape[-1], array.dtype.name), "png", **fields)


def encoded(picture, format_name, **options):
    return encode(picture, format_name, WriteOptions(**options))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, np.atleast_3d(np.asarray(expected)), strict=True)


def distance(actual, expected):
    expected = np.atleast_3d(np.asarray(expected))
    assert actual.shape == expected.shape
    return np.abs(actual.astype(float) - expected).mean()
