"""Rotation and colour, against float64 models."""

import colorsys

import numpy as np
import pytest

from imgbatch import Pipeline, Rotate, SampleError
from imgbatch.plan.geometry import Size
from imgbatch.steps.planner import Planner
from tests.steps.oracles import MODES, assert_same_images, random_image, transformed
from tests.support import assert_same, noise, save


def rotated(pixels, degrees, size, fill):
    """Weighs the fill and every pixel by a tent, about the centres of both canvases."""
    height, width, _ = pixels.shape
    rows, columns = np.mgrid[: size[1], : size[0]]
    offsets = (columns - (size[0] - 1) / 2) + 1j * (rows - (size[1] - 1) / 2)
    at = offsets * np.exp(1j * np.radians(degrees)) + complex(width - 1, height - 1) / 2
    across = np.maximum(0, 1 - abs(at.real[..., None] - np.arange(width)))
    down = np.maximum(0, 1 - abs(at.imag[..., None] - np.arange(height)))
    return np.einsum("yxj,yxi,jic->yxc", down, across, pixels - np.float64(fill)) + fill


@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize("angle", [30, -100.5])
def test_rotate_is_bilinear_about_the_centre(device, angle, expand):
    images, fill = [noise(21, 14), noise(1, 1), noise(2, 19)], (200, 10, 90)
    results = Pipeline([Rotate(angle=angle, expand=expand, fill=fill)], device=device).apply(images)
    for image, ours in zip(images, results, strict=True):
        assert ours.size == image.rotate(angle, expand=expand).size
        model = rotated(np.asarray(image), angle, ours.size, fill)
        assert np.abs(np.asarray(ours) - model).max() <= 0.501


@pytest.mark.parametrize("angle", [0, 90, 180, -90, 450])
def test_quarter_turns_are_exact(angle):
    images = [random_image(9, 5, mode) for mode in MODES]
    for expand in (False, True):
        ours = Pipeline([Rotate(angle=angle, expand=expand)]).apply(images)
        assert_same_images(ours, [image.rotate(angle, expand=expand) for image in images])


def test_a_rotated_palette_keeps_its_indices(device):
    image = random_image(21, 14, "P")
    assert_same_images([transformed("rotate --angle 25", image, device=device)], [image.rotate(25)])


def test_transparent_colours_do_not_bleed_into_a_rotation(device):
    pixels = np.full((12, 12, 4), (255, 0, 0, 0), np.uint8)
    pixels[3:9, 3:9] = (0, 0, 255, 255)
    ours = transformed("rotate --angle 30", pixels, color="rgba", device=device)
    assert (ours[ours[..., 3] > 0][:, :3] == (0, 0, 255)).all()


def jitters(pipeline, count):
    planner = Planner(pipeline.steps, copies=count)
    return [plan.operations[0].change for plan in planner.plan(Size(1, 1), 1, "0").plans]


def test_color_jitter_scales_saturation_and_value_in_hsv(device):
    step = "color-jitter --saturation 1.8 --exposure 1.5 --shift 0.2"
    pipeline, image = Pipeline(step, copies=8, device=device), noise(12, 9, "RGBA")
    pixels = np.asarray(image).reshape(-1, 4)
    for ours, drawn in zip(pipeline.apply([image], ["0"]), jitters(pipeline, 8), strict=True):
        hsv = np.array([colorsys.rgb_to_hsv(*pixel[:3] / 255) for pixel in pixels])
        scaled = [
            colorsys.hsv_to_rgb(*each) for each in hsv * (1, drawn.saturation, drawn.exposure)
        ]
        model = np.clip(np.clip(scaled, 0, 1) + drawn.shifts, 0, 1) * 255
        expected = np.column_stack([model, pixels[:, 3]])
        assert np.abs(np.asarray(ours).reshape(-1, 4) - expected).max() <= 0.501


def test_color_jitter_draws_within_its_bounds():
    drawn = jitters(Pipeline("color-jitter --saturation 2 --exposure 1.25 --shift 0.4"), 500)
    values = np.array([(each.saturation, each.exposure, *each.shifts) for each in drawn])
    assert values.min(axis=0) == pytest.approx([0.5, 0.8, -0.2, -0.2, -0.2], abs=0.02)
    assert values.max(axis=0) == pytest.approx([2, 1.25, 0.2, 0.2, 0.2], abs=0.02)


def test_color_jitter_refuses_bands():
    with pytest.raises(SampleError, match="takes grey or RGB"):
        transformed("color-jitter --shift 0.1", np.zeros((8, 8, 6), np.uint8), layout="HWC")


def test_normalize_divides_by_the_types_maximum(device):
    mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    pipeline = Pipeline("normalize --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225", device=device)
    images = [random_image(7, 5, mode) for mode in ("RGB", "L", "I;16", "F")]
    for image, peak, ours in zip(
        images, (255, 255, 65535, 1), pipeline.to_arrays(images), strict=True
    ):
        assert_same(ours, (np.atleast_3d(np.asarray(image, np.float32)) / peak - mean) / std)


def test_normalized_files_need_a_float_format(imgbatch):
    save(image := noise(7, 5, "L"), "in/a.png")
    assert "--format tiff" in imgbatch("normalize in refused", status=2).stderr
    imgbatch("normalize --mean 0.5 --format tiff in out")
    assert_same("out/a.tiff", np.asarray(image, np.float32) / 255 - 0.5)
    imgbatch("normalize --divisor 1 --dtype uint8 in rounded")
    assert_same("rounded/a.png", image)
