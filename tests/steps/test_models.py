"""Sizes and arrays, against the answers that scripts/compare-models got from the real libraries."""

import json
from pathlib import Path

import numpy as np
import pytest

from imgbatch import Bucket, Pipeline, Resize, UsageError
from imgbatch.steps.hugging_face_steps import DetrResize
from tests.steps import model_cases as cases
from tests.steps.model_cases import config, digest, sizes_by
from tests.support import assert_same, noise, save

ANSWERS = json.loads(cases.ANSWERS.read_text())
SHAPES = cases.shapes(cases.SHAPES_KEPT)


@pytest.fixture
def recipe(tmp_path):
    def write(content):
        (path := tmp_path / "preprocessor_config.json").write_text(json.dumps(content))
        return path

    return write


@pytest.mark.parametrize(("multiple", "least", "most"), cases.AREAS)
def test_areas_give_smart_resizes_sizes(multiple, least, most):
    step = Resize(multiple=multiple, min_area=least, max_area=most)
    assert digest(sizes_by(step, SHAPES)) == ANSWERS[f"smart_resize {multiple} {least} {most}"]


@pytest.mark.parametrize(("side", "multiple"), cases.KOHYA)
def test_buckets_are_kohyas(side, multiple):
    step = Bucket(buckets="kohya", area=side, multiple=multiple)
    assert digest(sizes_by(step, SHAPES)) == ANSWERS[f"kohya {side} {multiple}"]


def test_sizes_are_detrs():
    assert digest(sizes_by(DetrResize(shorter=800, longest=1333), SHAPES)) == ANSWERS["detr sizes"]


@pytest.mark.parametrize("name", cases.CONFIGS)
def test_a_config_gives_its_processors_arrays(recipe, name):
    format = "png" if "qwen" in name else None
    pipeline = Pipeline.from_recipe(recipe(cases.CONFIGS[name]), format=format)
    assert digest(pipeline.to_arrays(cases.pictures())) == ANSWERS[name]


def test_the_command_writes_pixel_values_or_the_geometry(imgbatch, recipe):
    path = recipe(config("Siglip", size={"height": 12, "width": 20}))
    save(image := noise(31, 40, "L"), "in/a.png")
    resized = image.convert("RGB").resize((20, 12))
    imgbatch(["run", "--recipe", path, "in", "arrays"])
    expected = (np.asarray(resized, np.float32) / 255 - 0.5) / 0.5
    assert_same(np.load("arrays/a.npy"), np.moveaxis(expected, 2, 0))
    imgbatch(["run", "--recipe", path, "--format", "png", "in", "pictures"])
    assert_same(Path("pictures/a.png"), resized)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (config("LlavaNext"), "LlavaNextImageProcessor"),
        ({"feature_extractor_type": "WhisperFeatureExtractor"}, "Whisper"),
        ({"image_mean": 0.5, "size": 256, "crop_size": 224}, "no image_processor_type"),
        (config("Qwen2VL"), "patches.*--format png"),
        (config("Detr", pad_size={"height": 9, "width": 9}), "pad_size"),
        (config("Detr", size={"max_height": 9, "max_width": 9}), "max_height"),
        (config("CLIP", use_square_size=True), "use_square_size"),
        (config("CLIP", auto_map={"AutoImageProcessor": "own.Code"}), "auto_map"),
        (config("CLIP", crop_size={"shortest_edge": 9}), "crop_size"),
        (config("CLIP", size=22.5), "size = 22.5"),
        (config("CLIP", resample=6), "resample"),
        (config("CLIP", resample=None), "resample"),
        (config("CLIP", do_resize="no"), "do_resize"),
        (config("CLIP", image_std=[1, 0, 1]), "image_std"),
        (config("CLIP", image_mean=[1, 1]), "image_mean"),
        (config("CLIP", rescale_factor=0), "rescale_factor"),
        (config("ViT", do_center_crop=True), "crop_size"),
        (config("ConvNext", size=[9, 9]), "size"),
        (config("ConvNext", size=224, crop_pct=0), "crop_pct"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(recipe, content, named):
    with pytest.raises(UsageError, match=rf"preprocessor_config\.json: .*{named}"):
        Pipeline.from_recipe(recipe(content))
