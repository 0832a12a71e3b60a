"""Presets and recipes, against the Pillow calls that their libraries make."""

import json

import numpy as np
import pytest

from imgbatch import Pipeline, UsageError
from imgbatch.steps.presets import PRESETS
from tests.steps.oracles import assert_same_images, padded, random_image, resized, squared
from tests.support import assert_same, noise, save


def resized_and_cropped(image, shorter, filter, offset):
    size = tuple(int(shorter * side / min(image.size)) for side in image.size)
    left, top = (offset(side - 224) for side in size)
    return resized(image, size, filter).crop((left, top, left + 224, top + 224))


ORIGINALS = {
    "imagenet": lambda image: resized_and_cropped(image, 256, "bilinear", lambda s: round(s / 2)),
    "clip": lambda image: resized_and_cropped(image, 224, "bicubic", lambda s: s // 2),
    "dinov2": lambda image: resized_and_cropped(image, 256, "bicubic", lambda s: s // 2),
    "llava-1.5": lambda image: resized(squared(image, (122, 116, 104)), (336, 336)),
}


@pytest.mark.parametrize("name", ORIGINALS)
def test_presets_match_their_libraries(device, name):
    large = [(500, 375), (333, 500), (259, 256), (224, 224), (300, 1400)]
    sizes = [(50, 37), *large] if device == "cpu" else [(50, 37)]
    images = [random_image(*size, mode) for size in sizes for mode in ("RGB", "L", "P")]
    expected = [ORIGINALS[name](image.convert("RGB")) for image in images]
    assert_same_images(Pipeline.preset(name, device=device).apply(images), expected)


def test_yolo_letterboxes_in_rgb():
    image = noise(100, 61, "L")
    inner = resized(image.convert("RGB"), (640, 390), "bilinear")
    assert_same(
        Pipeline.preset("yolo").apply([image])[0], padded(inner, (640, 640), (0, 125), (114,) * 3)
    )


def test_help_spells_each_preset_out(imgbatch):
    text = " ".join(imgbatch("run --help-all").stdout.decode().split())
    for name, steps in PRESETS.items():
        assert " ".join([name, *(f"--step '{step}'" for step in steps)]) in text


@pytest.fixture
def recipe(tmp_path):
    def write(**transforms):
        items = [
            {"operation": {"type": kind, "attrs": attrs}} for kind, attrs in transforms.items()
        ]
        path = tmp_path / "recipe.json"
        path.write_text(json.dumps({"processor": {"name": "test", "transforms": items}}))
        return path

    return write


def test_a_whole_recipe_gives_the_models_input(imgbatch, recipe, device):
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    path = recipe(
        DecodeImage={"color_space": "BGR"},
        ConvertRGB={},
        PadToSquare={"fill": [255.0, 0, 128]},
        Resize={"width": 30, "height": 12, "interpolation": "LINEAR"},
        CenterCrop={"width": 25, "height": 9},
        Rescale={},
        Normalize={"mean": mean, "std": std},
        Permute3D={"dims": [2, 0, 1]},
    )
    save(image := noise(21, 32), "in/a.png")
    narrow = resized(squared(image, (255, 0, 128)), (30, 32), "bilinear")
    cropped = np.asarray(resized(narrow, (30, 12), "bilinear").crop((2, 1, 27, 10)), np.float32)
    expected = np.moveaxis((cropped / 255 - np.float32(mean)) / np.float32(std), 2, 0)
    for ours in Pipeline.from_recipe(path, device=device).to_arrays([image, np.asarray(image)]):
        assert_same(ours, expected)
    imgbatch(["run", "--recipe", path, "in", "out"])
    assert_same(np.load("out/a.npy"), expected)


@pytest.mark.parametrize(
    ("transforms", "dtype", "expected"),
    [
        ({"Rescale": {"rescale_factor": 1.0}}, "uint8", 51),
        ({"Rescale": {"rescale_factor": 0.5}, "Normalize": {"mean": 0.5, "std": 5}}, "uint8", 5),
        ({"Normalize": {"mean": [1, 1, 1], "std": [2, 2, 2]}}, "uint8", 25),
        ({"Normalize": {"mean": 1, "std": 2}, "Rescale": {}}, "uint8", 25 / 255),
        ({"Rescale": {"rescale_factor": 0.00392156862745098}}, "uint8", 0.2),
        ({"Rescale": {}}, "uint16", 0.2),
    ],
)
def test_rescale_and_normalize_each_do_their_part(recipe, transforms, dtype, expected):
    fifth = np.full((6, 6, 3), np.iinfo(dtype).max // 5, dtype)
    [ours] = Pipeline.from_recipe(recipe(**transforms)).apply([fifth])
    assert ours == pytest.approx(np.full(fifth.shape, expected), rel=1e-6)


@pytest.mark.parametrize(
    ("transforms", "named"),
    [
        ({"Phi3ImageTransform": {}}, "Phi3ImageTransform"),
        ({"Resize": {"smart_resize": 1}}, "smart_resize"),
        ({"Resize": {"interpolation": "CUBIC_OPENCV"}}, "CUBIC_OPENCV"),
        ({"Resize": {"width": 22.5}}, "22.5"),
        ({"PadToSquare": {"fill": [300, 0, 0]}}, "300"),
        ({"PadToSquare": {"fill": [1, 2, 3, 4]}}, "fill"),
        ({"DecodeImage": {"color_space": "BGR"}}, "BGR"),
        ({"Rescale": {"rescale_factor": 0}}, "rescale_factor"),
        ({"Normalize": {"mean": None}}, "mean"),
        ({"Normalize": {"mean": [1, 2], "std": [1, 2]}}, "mean"),
        ({"Permute3D": {"dims": [1, 0, 2]}}, "dims"),
        ({"Permute3D": {"dims": [2, 0, 1]}, "Resize": {}}, "Resize follows"),
    ],
)
def test_what_a_recipe_cannot_honour_is_refused_by_name(recipe, transforms, named):
    with pytest.raises(UsageError, match=f"cannot honour.*{named}"):
        Pipeline.from_recipe(recipe(**transforms))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"{", "not JSON"), (b"\xff\xd8\xff", "not JSON"), (b"[]", "processor")],
)
def test_other_files_are_no_recipes(tmp_path, content, message):
    (path := tmp_path / "recipe.json").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        Pipeline.from_recipe(path)
