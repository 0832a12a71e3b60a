""".npy files, and the arrays and Pillow images of the Python API."""

import io

import numpy as np
import pytest
from PIL import Image

from imgbatch.codecs import convert, memory
from imgbatch.codecs.formats import LAYOUTS
from imgbatch.codecs.picture import ReadOptions
from imgbatch.errors import SampleError
from tests.codecs.files import (
    SRGB,
    as_pillow,
    assert_same,
    by_pillow,
    decoded,
    encoded,
    exif_with,
    noise,
    opened,
    picture_of,
    saved,
    saved_array,
)

SIDES = {"F": 2, "D": 3, "H": 7, "W": 6, "C": 5}


def loaded(picture, **options):
    return np.load(io.BytesIO(encoded(picture, "npy", **options).data))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_and_written_back(layout):
    shape = [SIDES[axis] for axis in layout]
    array = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    picture = decoded(saved_array(array), layout=layout)
    in_order = np.einsum(f"{layout}->{''.join(a for a in 'FDHWC' if a in layout)}", array)
    assert picture.pixels.ravel().tolist() == in_order.ravel().tolist()
    assert picture.size == (6, 7, 3 if "D" in layout else None)
    np.testing.assert_array_equal(loaded(picture), array, strict=True)
    through_memory = memory.to_array(memory.open_array(array, ReadOptions(layout)).decode())
    np.testing.assert_array_equal(through_memory, array, strict=True)
    assert not np.shares_memory(through_memory, array)


def test_fortran_order_and_swapped_bytes():
    array = noise(3, "int16")
    assert_same(decoded(saved_array(np.asfortranarray(array.astype(">i2")))).pixels[0], array)


@pytest.mark.parametrize(
    ("shape", "layout"), [((3, 3), "HW"), ((9, 2, 4), "HWC"), ((1, 9, 9), "CHW")]
)
def test_evident_layouts(shape, layout):
    assert decoded(saved_array(np.zeros(shape))).layout == layout


@pytest.mark.parametrize("shape", [(), (9,), (3, 9, 3), (9, 9, 9), (2, 9, 9, 3)], ids=str)
def test_other_shapes_ask_for_a_layout(shape):
    with pytest.raises(SampleError, match="--layout"):
        opened(saved_array(np.zeros(shape)))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "int64", "uint64"])
def test_other_types_are_read_without_loss_and_restored_for_masks(dtype):
    array = (noise(1)[..., 0] % 100).astype(dtype)
    picture = decoded(saved_array(array))
    np.testing.assert_array_equal(loaded(picture), array)
    np.testing.assert_array_equal(loaded(picture, lossless=True), array, strict=True)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}]]), "array of object"),
        (np.zeros((2, 2), complex), "array of complex"),
        (np.zeros((0, 2)), "empty"),
        (np.array([[2**40]]), "32 bits"),
    ],
)
def test_arrays_that_are_not_pixels_fail(array, message):
    with pytest.raises(SampleError, match=message):
        decoded(saved_array(array))


@pytest.mark.parametrize("shape", [(2, True, 3), (0, 2**30, 2**30, 2**30)], ids=str)
def test_a_shape_that_no_array_can_have_fails(shape):
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    with pytest.raises(SampleError, match="damaged"):
        opened(stream.getvalue() + bytes(6))


def test_an_image_gets_the_axes_that_it_needs():
    assert loaded(picture_of(noise(1))).shape == (29, 37)
    assert loaded(picture_of(noise(3))).shape == (29, 37, 3)
    assert loaded(picture_of(np.stack([noise(1)] * 2))).shape == (2, 29, 37, 1)
    assert_same(loaded(picture_of(noise(3), layout="CHW")), noise(3).transpose(2, 0, 1))
    flat = decoded(saved_array(noise(1)[..., 0]))
    assert loaded(convert.to_color(flat, "rgb", (0, 0, 0))).shape == (29, 37, 3)


def test_bands_become_an_image():
    assert_same(noise(4), by_pillow(encoded(decoded(saved_array(noise(4))), "png").data))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I", "F"])
def test_pillow_images_come_back_the_same(mode):
    image = as_pillow(noise(1, "uint16")) if mode == "I;16" else as_pillow(noise(4)).convert(mode)
    picture = memory.open_pillow(image, ReadOptions()).decode()
    result = memory.to_pillow(picture)
    picture.pixels[...] = 0
    assert (result.mode, result.tobytes()) == (mode, image.tobytes())
    assert result.convert("RGBA").tobytes() == image.convert("RGBA").tobytes()


def test_big_endian_pillow_image():
    array = noise(1, "uint16")
    image = Image.frombytes("I;16B", (37, 29), array.astype(">u2").tobytes())
    assert_same(memory.open_pillow(image, ReadOptions()).decode().pixels[0], array)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_other_pillow_modes_become_rgb(mode):
    image = as_pillow(noise()).convert(mode)
    assert_same(memory.open_pillow(image, ReadOptions()).decode().pixels[0], image.convert("RGB"))


@pytest.mark.parametrize(("format_name", "left_to_apply"), [("jpeg", 6), ("tiff", 1)])
def test_a_pillow_image_is_turned_exactly_once(format_name, left_to_apply):
    data = saved(noise(), format_name, exif=exif_with(6), icc_profile=SRGB)
    reader = memory.open_pillow(by_pillow(data), ReadOptions())
    assert reader.header.orientation == left_to_apply
    assert_same(reader.decode().pixels[0], by_pillow(data))
    assert memory.to_pillow(reader.decode()).info == {"icc_profile": SRGB}


def test_what_pillow_cannot_hold_is_refused():
    with pytest.raises(SampleError, match="array"):
        memory.to_pillow(picture_of(noise(3, "float32")))
