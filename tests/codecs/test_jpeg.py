import re
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import pytest
import pyvips
from PIL import Image

from imgbatch.codecs.picture import fresh
from imgbatch.errors import SampleError
from tests.codecs.files import (
    SRGB,
    as_pillow,
    assert_same,
    builtin_profile,
    by_pillow,
    decoded,
    distance,
    encoded,
    noise,
    opened,
    photo,
    picture_of,
    saved,
    with_jpeg_segment,
)

END = b"\xff\xd9"
NOISE = noise(height=61, width=83)


def sampled(factors):
    return cv2.imencode(".jpg", NOISE, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factors])[1].tobytes()


def rarely_sampled():
    """Luma three blocks wide: 1x3 and 3x1 code the same blocks, so only the header changes."""
    data = cv2.imencode(
        ".jpg", noise(height=16, width=96), [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x221111]
    )[1].tobytes()
    frame = data.index(b"\xff\xc0") + 5
    return data[:frame] + b"\0\x20\0\x30\3\1\x14" + data[frame + 7 :]


KINDS = {
    "420": saved(NOISE, "jpeg"),
    "422": saved(NOISE, "jpeg", subsampling=1),
    "444": saved(NOISE, "jpeg", subsampling=0),
    "411": sampled(0x411111),
    "440": sampled(0x121111),
    "progressive": saved(NOISE, "jpeg", progressive=True),
    "restarts": saved(NOISE, "jpeg", restart_marker_blocks=2),
    "grey": saved(NOISE[..., :1], "jpeg"),
    "rgb": saved(NOISE, "jpeg", keep_rgb=True),
    "1x4 luma": rarely_sampled(),
}


def before_first_restart(data, extra):
    position = data.index(b"\xff\xd0", data.index(b"\xff\xda"))
    return data[:position] + extra + data[position:]


UNTIDY = {
    "no end marker": lambda data: data[:-2],
    "half an end marker": lambda data: data[:-1],
    "zeros for an end marker": lambda data: data[:-2] + bytes(500),
    "trailing bytes": lambda data: data + b"ftypmp42 Secret video" * 20,
    "a second picture": lambda data: data + KINDS["grey"],
    "bytes before the end marker": lambda data: data[:-2] + b"\1" * 40 + END,
    "bytes between segments": lambda data: data[:20] + b"junk" + data[20:],
    "unknown JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7"),
    "malformed EXIF": lambda data: with_jpeg_segment(data, 0xE1, b"Exif\0\0II*\0\xff\xff\xff\x7f"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_decodes_to_pillows_pixels(kind):
    assert_same(decoded(KINDS[kind]).pixels[0], by_pillow(KINDS[kind]))


@pytest.mark.parametrize("flaw", UNTIDY)
@pytest.mark.parametrize("kind", ["420", "progressive", "restarts"])
def test_untidy_file_decodes_and_copies_whole(kind, flaw):
    data = UNTIDY[flaw](KINDS[kind])
    assert_same(decoded(data).pixels[0], by_pillow(KINDS[kind]))
    copy = opened(data).copy()
    assert_same(decoded(data).pixels[0], by_pillow(copy))
    assert copy.endswith(END)
    assert copy.count(END) == 1


def test_zeros_in_a_sequential_scan_header_pass():
    data = KINDS["420"].replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0")
    assert data != KINDS["420"]
    assert_same(decoded(data).pixels[0], by_pillow(KINDS["420"]))


@pytest.mark.parametrize("after", [b"", END, bytes(9000), bytes(9000) + END], ids=len)
@pytest.mark.parametrize("kind", ["420", "progressive", "restarts", "grey", "1x4 luma"])
def test_cut_file_fails_whatever_follows(kind, after):
    data = KINDS[kind]
    for cut in range(data.index(b"\xff\xda") + 20, len(data) - 40, 53):
        with pytest.raises(SampleError, match=r"truncated|damaged"):
            decoded(data[:cut] + after)


def test_cut_between_progressive_scans_fails():
    data = KINDS["progressive"]
    for scan in list(re.finditer(b"\xff\xda", data))[1:]:
        cut = data[: scan.start()] + END
        with pytest.raises(SampleError, match="truncated"):
            decoded(cut)
        with pytest.raises(SampleError, match="truncated"):
            opened(cut).copy()


def test_harmless_warning_does_not_hide_a_later_cut():
    data = before_first_restart(KINDS["restarts"], b"\1" * 20)
    assert_same(decoded(data).pixels[0], by_pillow(KINDS["restarts"]))
    at_restarts = [found.start() for found in re.finditer(rb"\xff[\xd1-\xd7]", data)]
    for cut in [*at_restarts, len(data) - 30]:
        with pytest.raises(SampleError, match="truncated"):
            decoded(data[:cut] + END)


def test_copy_of_a_cut_file_fails():
    with pytest.raises(SampleError, match="truncated"):
        opened(KINDS["420"][:-200]).copy()


@pytest.mark.parametrize("kind", KINDS)
def test_the_quick_proof_has_the_decoders_verdict(kind):
    def verdict(action):
        try:
            action()
        except SampleError as error:
            return str(error)
        return None

    rng, data = np.random.default_rng(0), KINDS[kind]
    files = [data, *(data[:-cut] + END for cut in (2, 3, 4, 9, 300))]
    for at in rng.integers(data.index(b"\xff\xda"), len(data), 60):
        files.append(data[:at] + rng.bytes(2) + data[at + 2 :])
    verdicts = [verdict(lambda file=file: opened(file).verify()) for file in files]
    assert verdicts == [verdict(lambda file=file: decoded(file)) for file in files]
    assert verdicts[0] is None
    assert any(verdicts)


def test_scans_are_limited():
    data = KINDS["progressive"]
    last = data.rindex(b"\xff\xda")
    with pytest.raises(SampleError, match="more scans than the limit of 100"):
        decoded(data[:-2] + data[last : last + 14] * 100 + END)


@pytest.mark.parametrize(("marker", "words"), [(b"\xc0", "truncated"), (b"\xc9", "over the limit")])
def test_a_few_bytes_cannot_claim_a_huge_picture(marker, words):
    data = KINDS["420"]
    at = data.index(b"\xff\xc0") + 1
    data = data[:at] + marker + data[at + 1 : at + 4] + (22000).to_bytes(2) * 2 + data[at + 8 :]
    with pytest.raises(SampleError, match=words):
        opened(data).decode(lambda buffer: pytest.fail("memory was taken"))


def test_mpo_gives_its_main_picture():
    data = saved(photo(), "mpo", save_all=True, append_images=[as_pillow(photo(seed=1))])
    assert_same(decoded(data).pixels[0], by_pillow(data))
    assert by_pillow(opened(data).copy()).format == "JPEG"


@pytest.mark.parametrize("stored", ["CMYK", "YCCK"])
def test_cmyk_without_a_profile_matches_pillow(stored):
    data = bytes(imagecodecs.jpeg_encode(noise(4), 95, colorspace="CMYK", outcolorspace=stored))
    picture = decoded(data)
    assert_same(picture.pixels[0], by_pillow(data).convert("RGB"))
    assert picture.notes == ("CMYK converted to RGB",)
    assert opened(data).copy() is None


def test_cmyk_goes_through_its_profile():
    data = saved(as_pillow(photo()).convert("CMYK"), "jpeg", icc_profile=builtin_profile("cmyk"))
    expected = pyvips.Image.new_from_buffer(data, "").icc_transform("srgb", intent="perceptual")
    picture = decoded(data)
    # Releases of Little CMS differ by two levels; the plain formula is ten times as far off.
    assert distance(picture.pixels[0], expected.numpy()) < 2.5
    assert picture.metadata.profile is None


@pytest.mark.parametrize("reduction", [2, 4, 8])
@pytest.mark.parametrize("size", [(83, 61), (8, 8), (9, 200)], ids=str)
def test_reduction_matches_libjpeg_scaling(size, reduction):
    data = saved(noise(width=size[0], height=size[1]), "jpeg")
    expected = by_pillow(data)
    expected.draft(None, (size[0] // reduction, size[1] // reduction))
    assert_same(opened(data).decode(reduction=reduction).pixels[0], expected)


def test_decodes_into_the_offered_memory():
    offered = []
    picture = opened(KINDS["420"]).decode(
        lambda buffer: offered.append(fresh(buffer)) or offered[0]
    )
    assert picture.pixels is offered[0]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("size", [(1, 1), (37, 29), (64, 48)], ids=str)
@pytest.mark.parametrize(
    ("ours", "pillows"),
    [
        ({}, {"quality": 95}),
        ({"quality": 100, "subsampling": "444"}, {"quality": 100, "subsampling": 0}),
        ({"quality": 10, "subsampling": "422"}, {"quality": 10, "subsampling": 1}),
    ],
)
def test_encodes_to_pillows_pixels(channels, size, ours, pillows):
    array = noise(channels, width=size[0], height=size[1])
    actual = by_pillow(encoded(picture_of(array), "jpeg", **ours).data)
    np.testing.assert_array_equal(actual, by_pillow(saved(array, "jpeg", **pillows)))


def test_a_profile_of_several_segments_is_kept():
    profile = SRGB + bytes(150_000)
    picture = decoded(saved(photo(), "jpeg", icc_profile=profile))
    assert by_pillow(encoded(picture, "jpeg").data).info["icc_profile"] == profile


def test_a_file_that_ends_in_an_empty_scan_header_fails():
    data = KINDS["420"]
    with pytest.raises(SampleError, match="bad header"):
        decoded(data[: data.index(b"\xff\xda")] + b"\xff\xda\0\2")


def test_a_jpeg_job_loads_no_heavy_library():
    script = """if True:
        import sys
        import imgbatch.codecs.formats
        assert "numpy" not in sys.modules
        from imgbatch.codecs import picture, reading, writing
        reader = reading.open_image(sys.stdin.buffer.read(), picture.ReadOptions())
        writing.encode(reader.decode(), "jpeg", picture.WriteOptions())
        reader.copy()
        print(sorted({"PIL", "kornia_rs", "pillow_heif"} & set(sys.modules)))
    """
    data = saved(Image.new("RGB", (9, 9)), "jpeg", icc_profile=SRGB)
    result = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True)
    assert (result.stdout.strip(), result.stderr) == (b"[]", b"")
