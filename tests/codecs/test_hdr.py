"""HDR stays HDR where a format can say so, and is tone-mapped elsewhere."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest

from imgbatch.codecs import convert
from imgbatch.codecs.picture import Metadata
from tests.codecs.files import SRGB, by_pillow, decoded, encoded, picture_of

BT2020, PQ, HLG = 9, 16, 18
# ITU-R BT.2408's signals for black, an 18% grey card (26 cd/m²), and paper white (203); and peak.
SIGNALS = {PQ: (0, 0.38, 0.58, 1), HLG: (0, 0.38, 0.75, 1)}


def patches(signals, peak):
    levels = np.rint(np.array(signals) * peak).astype(np.uint16)
    return np.tile(levels.repeat(16)[None, :, None], (16, 1, 3))


def avif(curve):
    levels = patches(SIGNALS[curve], 1023)
    settings = {"bitspersample": 10, "primaries": BT2020, "transfer": curve}
    return bytes(imagecodecs.avif_encode(levels, 100, **settings))


def heif(curve):
    image = pillow_heif.from_bytes("RGB;16", (64, 16), patches(SIGNALS[curve], 65535).tobytes())
    codes = {"color_primaries": BT2020, "transfer_characteristics": curve}
    image.save(stream := io.BytesIO(), quality=-1, chroma=444, **codes)
    return stream.getvalue()


@pytest.mark.parametrize("format_name", ["jpeg", "webp", "gif", "bmp", "tiff", "npy"])
@pytest.mark.parametrize("curve", [PQ, HLG])
@pytest.mark.parametrize("source", [avif, heif])
def test_greys_look_as_they_should(source, curve, format_name):
    written = encoded(decoded(source(curve)), format_name)
    assert "HDR tone-mapped to sRGB" in written.notes
    picture = convert.to_dtype(decoded(written.data), "uint8")
    black, card, paper, peak = picture.pixels[0, 8, 8::16, 1].tolist()
    assert black <= 1
    assert card == pytest.approx(255 * (1.055 * (26 / 203) ** (1 / 2.4) - 0.055), abs=3)
    assert 215 < paper < 245 < peak


def test_wide_primaries_are_converted():
    # ITU-R BT.2087 gives BT.709's red in BT.2020; here at 60 cd/m², in PQ.
    power = (np.array([0.6274, 0.0691, 0.0164]) * 60 / 10_000) ** (2610 / 16384)
    signal = ((3424 + 32 * 2413 * power) / (4096 + 32 * 2392 * power)) ** (2523 / 32)
    pixel = np.rint(np.append(signal, 0.5) * 65535).astype(np.uint16).reshape(1, 1, 4)
    metadata = Metadata(SRGB, ((b"cICP", bytes((BT2020, PQ, 0, 1))),))
    picture = convert.to_srgb(picture_of(pixel, metadata=metadata))
    assert picture.pixels.ravel() / 257 == pytest.approx([148, 0, 0, 127.5], abs=1)
    assert picture.metadata == Metadata()


@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("format_name", ["png", "avif"])
def test_formats_that_can_say_hdr_keep_it(format_name, frames):
    source = decoded(avif(PQ))
    source = source._replace(
        pixels=source.pixels.repeat(frames, 0), metadata=source.metadata._replace(profile=SRGB)
    )
    data = encoded(source, format_name).data
    assert (b"cICP\x09\x10" if format_name == "png" else b"nclx\0\x09\0\x10") in data
    assert by_pillow(data).n_frames == frames
    again = decoded(data)
    assert again.metadata == source.metadata
    np.testing.assert_array_equal(again.pixels, source.pixels)


def test_a_fill_is_not_tone_mapped(imgbatch, tmp_path):
    (tmp_path / "a.avif").write_bytes(avif(PQ))
    imgbatch("pad-square --fill 114,114,114 a.avif a.bmp")
    assert by_pillow((tmp_path / "a.bmp").read_bytes()).getpixel((0, 0)) == (114, 114, 114)
