import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import ImageOps, PngImagePlugin

from imgbatch.codecs.picture import Metadata
from tests.codecs.files import (
    SRGB,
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
    with_jpeg_segment,
    with_png_chunk,
)

XMP = (
    b'<x:xmpmeta><rdf:Description tiff:Orientation="6" GImage:Data="HiddenOriginal">'
    b"<dc:creator>SecretAuthor</dc:creator><xmp:Thumbnails><rdf:li>"
    b"<xmpGImg:image>HiddenThumbnail</xmpGImg:image></rdf:li></xmp:Thumbnails>"
    b"</rdf:Description></x:xmpmeta>"
)
TAGGED = ["jpeg", "png", "webp", "tiff", "avif", "heif"]


def tagged(format_name):
    settings = {"exif": exif_with(6), "xmp": XMP, "icc_profile": SRGB}
    if format_name == "png":
        settings["pnginfo"] = text = PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
        text.add_text("Comment", "SecretComment")
    return saved(photo(), format_name, comment="SecretComment", **settings)


def upright(array, orientation):
    image = as_pillow(array)
    image.getexif()[274] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format_name", [*TAGGED, "tiff of jpeg"])
def test_pixels_come_as_stored_with_their_orientation(format_name, orientation):
    array = photo(81, 66)
    if format_name == "tiff of jpeg":
        data = saved(array, "tiff", compression="jpeg", tiffinfo={274: orientation})
    elif format_name == "heif":
        stream = io.BytesIO()
        pillow_heif.encode("RGB", (81, 66), array.tobytes(), stream, exif=exif_with(orientation))
        data = stream.getvalue()
    else:
        data = saved(array, format_name, exif=exif_with(orientation))
    reader = opened(data)
    pixels = reader.decode().pixels[0]
    assert (reader.header.orientation, reader.header.size[:2]) == (orientation, (81, 66))
    assert distance(pixels, array) < 6
    if format_name == "heif":
        shown = pillow_heif.open_heif(data).to_pillow()
    else:
        shown = ImageOps.exif_transpose(by_pillow(data))
    assert distance(upright(pixels, orientation), shown) < 4


def test_png_orientation_in_imagemagicks_text_chunk():
    exif = exif_with(8)
    text = b"Raw profile type exif\0\nexif\n%8d\n%b\n" % (len(exif), exif.hex().encode())
    data = with_png_chunk(saved(photo(), "png"), b"tEXt", text)
    assert opened(data).header.orientation == by_pillow(data).getexif()[274] == 8
    assert by_pillow(opened(data, keep_metadata=True).copy()).getexif()[274] == 1


@pytest.mark.parametrize("source", TAGGED)
def test_by_default_only_the_profile_is_kept(source):
    data = tagged(source)
    assert b"Secret" in data
    picture = decoded(data)
    assert picture.metadata == Metadata(SRGB)
    for output in (opened(data).copy(), encoded(picture, source.replace("heif", "jpeg")).data):
        if output is not None:
            assert b"Secret" not in output
            assert by_pillow(output).info["icc_profile"] == SRGB
            assert by_pillow(output).getexif().get(274, 1) == 1


def assert_kept(data):
    image = by_pillow(data)
    exif = image.getexif()
    assert (exif.get(274, 1), exif[271]) == (1, "SecretMaker")
    assert exif.get_ifd(34853)[18] == "SecretDatum"
    assert exif.get_ifd(34665)[36867] == "2001:02:03 04:05:06"
    assert image.info["xmp"] == (
        b'<x:xmpmeta><rdf:Description tiff:Orientation="1">'
        b"<dc:creator>SecretAuthor</dc:creator></rdf:Description></x:xmpmeta>"
    )


@pytest.mark.parametrize("target", TAGGED[:-1])
def test_kept_metadata_reaches_every_format_and_is_read_from_it(target):
    data = encoded(decoded(tagged("heif"), keep_metadata=True), target).data
    assert_kept(data)
    assert_kept(encoded(decoded(data, keep_metadata=True), "jpeg").data)


@pytest.mark.parametrize("source", ["jpeg", "png", "webp"])
def test_a_copy_keeps_metadata_when_asked(source):
    copy = opened(tagged(source), keep_metadata=True).copy()
    assert_kept(copy)
    assert (b"SecretComment" in copy) == (source != "webp")


def test_exif_thumbnail_and_maker_note_are_dropped():
    hidden = b"HiddenThumbnail!"
    first = struct.pack("<H" + "HHII" * 2 + "I", 2, 271, 2, 2, 65, 34665, 4, 1, 38, 56)
    camera = struct.pack("<HHHIII", 1, 37500, 7, len(hidden), 86, 0)
    second = struct.pack("<H" + "HHII" * 2 + "I", 2, 513, 4, 1, 86, 514, 4, 1, len(hidden), 0)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + first + camera + second + hidden
    data = with_jpeg_segment(saved(photo(), "jpeg"), 0xE1, exif)
    assert by_pillow(data).getexif().get_ifd(34665)[37500] == hidden
    copy = opened(data, keep_metadata=True).copy()
    assert hidden not in copy
    assert dict(by_pillow(copy).getexif()) == {271: "A"}


def test_a_profile_for_other_pixels_is_dropped():
    written = encoded(picture_of(noise(1), metadata=Metadata(SRGB)), "png")
    assert "icc_profile" not in by_pillow(written.data).info
    assert written.notes == ("colour profile dropped",)


def test_bmp_keeps_its_profile():
    data = encoded(picture_of(noise(), metadata=Metadata(SRGB)), "bmp").data
    np.testing.assert_array_equal(by_pillow(data), noise())
    assert decoded(data).metadata.profile == SRGB


def test_wide_gamut_codes_are_kept_or_reported():
    metadata = Metadata(color_chunks=((b"cICP", b"\x0c\x0d\0\1"),))
    picture = picture_of(photo(), metadata=metadata)
    for format_name in ("png", "avif"):
        assert decoded(encoded(picture, format_name).data).metadata == metadata
    assert encoded(picture, "jpeg").notes == ("colour profile dropped",)
