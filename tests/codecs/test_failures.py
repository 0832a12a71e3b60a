"""Whatever is wrong with a file is a SampleError, and nothing else is ever raised or printed."""

import ctypes
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from PIL import ImageSequence

from imgbatch.codecs.formats import FORMATS, check_writable, format_of_name
from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode
from tests.codecs.damage import FILES, SMALL, mutations
from tests.codecs.files import (
    as_pillow,
    by_pillow,
    decoded,
    distance,
    encoded,
    exif_with,
    noise,
    opened,
    photo,
    picture_of,
    saved,
)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><title>404</title>", "HTML page"),
        (b"Access denied\n", "is text"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (saved(SMALL, "eps"), "PostScript"),
        (saved(SMALL, "ppm"), "Netpbm"),
        (b"\x89PN", "truncated"),
        (bytes(100), "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_cause_has_its_own_words(data, message):
    with pytest.raises(SampleError, match=message):
        opened(data)


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_file_fails_or_has_lost_nothing(kind, capfd):
    data = FILES[kind]
    whole = decoded(data).pixels
    for cut in range(20, len(data), len(data) // 40):
        with suppress(SampleError):
            pixels = decoded(data[:cut]).pixels
            np.testing.assert_array_equal(pixels, whole)
    with pytest.raises(SampleError, match="truncated"):
        decoded(data[: len(data) * 7 // 8 - 4])
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FILES)
def test_mutated_files_decode_as_their_header_says_or_fail(kind, capfd, caplog):
    for data in mutations(kind):
        with suppress(SampleError):
            reader = opened(data, keep_metadata=True)
            header = reader.header
            if header.size.pixels * header.frames * header.mode.channels > 1_000_000:
                continue
            with suppress(SampleError):
                reader.copy()
            picture = reader.decode()
            assert (picture.size, len(picture.pixels)) == (header.size, header.frames)
            assert picture.pixels.shape[3] == picture.mode.channels
            assert picture.pixels.dtype == picture.mode.dtype == header.mode.dtype
            for format_name in ("tiff", "png"):
                encoded(picture, format_name)
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")


@contextmanager
def new_memory_full_of(byte):
    """Libraries have buffers of their own, which glibc can fill as it hands them out."""
    perturb, mallopt = -6, getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
    mallopt(perturb, byte)
    try:
        yield
    finally:
        mallopt(perturb, 0)


def decoded_over(byte, data):
    def allocate(buffer):
        pixels = np.empty(buffer.shape, buffer.dtype)
        pixels.view(np.uint8)[...] = byte
        return pixels

    try:
        reader = opened(data)
        if reader.header.size.pixels * reader.header.frames > 1_000_000:
            return None
        with new_memory_full_of(byte):
            return [reader.decode(allocate, reduction=by).pixels for by in reader.reductions]
    except SampleError:
        return None


@pytest.mark.parametrize("kind", FILES)
def test_nothing_shows_of_what_memory_held_before(kind):
    whole = FILES[kind]
    assert decoded_over(0x11, whole)
    cuts = [whole[:cut] for cut in range(20, len(whole), len(whole) // 20)]
    for data in (whole, *cuts, *(cut.ljust(len(whole), b"\0") for cut in cuts), *mutations(kind)):
        np.testing.assert_equal(decoded_over(0x11, data), decoded_over(0xDD, data))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [k for k in FILES if opened(FILES[k]).copy()])
def test_whatever_is_copied_loads_in_pillow(kind):
    copies = []
    for data in (FILES[kind], *mutations(kind)):
        with suppress(SampleError):
            reader = opened(data)
            if reader.header.size.pixels < 1_000_000 and (copy := reader.copy()):
                reader.verify()
                copies.append(copy)
    assert copies
    for copy in copies:
        for frame in ImageSequence.Iterator(by_pillow(copy)):
            frame.convert("RGBA")


def large_files():
    first, *rest = (
        as_pillow(photo(96, 64, seed) ^ noise(height=64, width=96) // 32) for seed in range(3)
    )
    frames = {"save_all": True, "append_images": rest}
    yield from (pytest.param(saved(first, name), id=name) for name in ("webp", "avif", "heif"))
    for name in ("webp", "avif", "gif", "png"):
        yield pytest.param(saved(first, name, **frames), id=f"animated {name}")
    yield pytest.param(saved(first, "webp", lossless=True), id="lossless webp")
    yield pytest.param(saved(first, "webp", exif=exif_with(6), **frames), id="webp with EXIF")


@pytest.mark.parametrize("whole", list(large_files()))
def test_a_download_that_ends_in_zeros_fails_or_has_lost_nothing(whole):
    expected = decoded(whole).pixels
    # WebP has no checksum: a few zeros can, by chance, code just the pixels that were left.
    for cut in range(64, len(whole) - (256 if b"VP8 " in whole else 8), len(whole) // 60):
        with suppress(SampleError):
            pixels = decoded(whole[:cut].ljust(len(whole), b"\0")).pixels
            np.testing.assert_array_equal(pixels, expected, strict=True)


def test_zeros_that_belong_to_a_file_pass():
    letterbox = np.pad(photo(), ((0, 900), (0, 400), (0, 0)))
    avif = saved(photo(), "avif")
    size = avif.index(b"mdat") - 4
    padded = avif[:size] + bytes(4) + avif[size + 4 :] + bytes(40)  # its last box has no end
    heif = saved(photo(), "heif", exif=exif_with(1) + bytes(40))
    for data in (saved(letterbox, "webp"), padded, heif):
        assert data.endswith(bytes(16))
        assert distance(decoded(data).pixels[0, :64, :80], photo()) < 8


@pytest.mark.parametrize(
    ("format_name", "size", "mode", "message"),
    [
        ("webp", Size(16384, 1), Mode("rgb", 3), "16383"),
        ("jpeg", Size(1, 65501), Mode("rgb", 3), "65500"),
        ("png", Size(1, 1), Mode("gray", 1, "float32"), "--format tiff"),
        ("jpeg", Size(1, 1), Mode("gray", 1, "int16"), "--dtype"),
        ("png", Size(1, 1), Mode("bands", 5), "5 channels"),
        ("tiff", Size(1, 1, 2), Mode("bands", 1), "volume"),
        ("heif", Size(1, 1), Mode("rgb", 3), "cannot be written"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(format_name, size, mode, message):
    with pytest.raises(SampleError, match=message):
        check_writable(format_name, size, mode)


@pytest.mark.parametrize("format_name", ["jpeg", "webp", "gif", "avif"])
def test_the_longest_side_can_be_written(format_name):
    side = FORMATS[format_name].max_side
    data = encoded(picture_of(np.zeros((2, side, 3), np.uint8)), format_name).data
    assert decoded(data).size == Size(side, 2)


@pytest.mark.parametrize("format_name", [name for name in FORMATS if FORMATS[name].writable])
def test_bytes_depend_on_the_pixels_alone(format_name):
    array = photo(90, 70) // 2 + noise(height=70, width=90) // 16
    first = encoded(picture_of(array), format_name)
    encoded(picture_of(noise()), format_name)
    shifted = np.empty(array.size + 3, np.uint8)[3:].reshape(array.shape)
    shifted[...] = array
    assert encoded(picture_of(shifted), format_name) == first


def test_format_of_name():
    names = ["a.b/C.JPEG", "x.tif", "x.HEIC", "jpg", "a.png/b", "x.txt", ""]
    found = [known and known.name for known in map(format_of_name, names)]
    assert found == ["jpeg", "tiff", "heif", None, None, None, None]
