"""Layouts and volumes."""

import numpy as np
import pytest
from PIL import Image

from imgbatch import Pipeline, SampleError
from imgbatch.codecs.formats import LAYOUTS
from tests.steps.oracles import transformed
from tests.support import assert_same, noise, save

SIDES = {"F": 2, "D": 6, "H": 9, "W": 11, "C": 5}


def resized_along(array, axis, length):
    """Pillow's filter on one axis, as the columns of a grey image."""
    moved = np.moveaxis(array, axis, -1)
    image = Image.fromarray(moved.reshape(-1, moved.shape[-1]))
    result = np.asarray(image.resize((length, image.height)))
    return np.moveaxis(result.reshape(*moved.shape[:-1], length), -1, axis)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_resized_plane_by_plane_and_kept(device, layout):
    values = np.random.default_rng(0).uniform(0, 255, [SIDES[axis] for axis in layout])
    arrays = [values.astype(dtype) for dtype in ("uint8", "uint16", "float32")]
    pipeline = Pipeline("resize --size 7x13 --mode stretch", layout=layout, device=device)
    for array, ours in zip(arrays, pipeline.apply(arrays), strict=True):
        narrow = resized_along(array, layout.index("W"), 7)
        assert_same(ours, resized_along(narrow, layout.index("H"), 13))


def test_depth_is_filtered_last_with_its_edge_repeated(device):
    volume = np.random.default_rng(0).uniform(0, 255, (2, 6, 9, 11, 2)).astype(np.float32)
    ours = transformed("resize --size 7x13x3", volume, layout="FDHWC", device=device)
    flat = resized_along(resized_along(volume, 3, 7), 2, 13)
    extended = np.pad(flat, ((0, 0), (6, 6), (0, 0), (0, 0), (0, 0)), "edge")
    np.testing.assert_allclose(ours, resized_along(extended, 1, 9)[:, 3:6], atol=1e-3)


def test_a_region_can_cut_and_flip_depth(device):
    volume = np.random.default_rng(0).integers(-999, 999, (6, 9, 11, 1), np.int16)
    steps = ["flip --vertical", "resize --roi 1,2,5,8,7,1", "crop --size 5x3"]
    ours = transformed(steps, volume, layout="DHWC", device=device)
    assert_same(ours, volume[:, ::-1][4:0:-1, 3:6, 2:7])


def test_an_ambiguous_array_is_not_guessed():
    with pytest.raises(SampleError, match="--layout HWC or CHW"):
        transformed("resize --size 4", np.zeros((3, 8, 3), np.uint8))


def test_npy_files_keep_their_layout(imgbatch):
    clip = np.random.default_rng(0).integers(0, 256, (2, 3, 9, 11), np.uint8)
    np.save("clip.npy", clip)
    imgbatch("resize --size 7x9 --layout FCHW --dtype float32 clip.npy small.npy")
    assert_same(np.load("small.npy"), resized_along(clip.astype(np.float32), 3, 7))


def test_permute_orders_the_axes_of_arrays_only(imgbatch):
    save(image := noise(7, 5), "in/a.png")
    imgbatch("permute --to CHW --format npy in out")
    assert_same(np.load("out/a.npy"), np.moveaxis(np.asarray(image), 2, 0))
    assert "use --format npy" in imgbatch("permute --to CHW in refused", status=1).stderr
