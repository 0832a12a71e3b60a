import math
import random

import pytest
from PIL import Image

from imgbatch import Bucket, Pipeline, SampleError, UsageError
from imgbatch.plan.geometry import Size
from tests.labels import datasets as data
from tests.steps.model_cases import sizes_by
from tests.support import assert_same, noise, tree


def random_sizes(low, high):
    rng = random.Random(0)
    return [(rng.randint(low, high), rng.randint(low, high)) for _ in range(60)]


def bucket_of(size, **options):
    [result] = Pipeline(Bucket(**options)).apply([Image.new("L", size)])
    return result.size


@pytest.mark.parametrize(
    ("size", "bucket"),
    [
        ((50, 50), (1024, 1024)),
        ((192, 108), (1344, 768)),
        ((200, 300), (832, 1216)),
        ((400, 300), (1152, 896)),
    ],
)
def test_the_usual_photographs_get_the_usual_buckets(size, bucket):
    assert bucket_of(size) == bucket


def test_the_nearest_bucket_is_covered_and_cropped_as_pillow_would():
    sides = range(8, 64 * 64 // 8 + 1, 8)
    longest = {max((s, t) for t in sides if s * t <= 64 * 64) for s in range(8, 65, 8)}
    buckets = longest | {bucket[::-1] for bucket in longest}
    for width, height in random_sizes(5, 150):
        image = noise(width, height)
        [result] = Pipeline(Bucket(area=64, multiple=8)).apply([image])
        misfits = {b: abs(math.log(b[0] / b[1] * height / width)) for b in buckets}
        assert misfits[result.size] == pytest.approx(min(misfits.values()))
        scale = max(result.width / width, result.height / height)
        cover = image.resize((int(width * scale + 0.5), int(height * scale + 0.5)))
        left, top = (cover.width - result.width) // 2, (cover.height - result.height) // 2
        assert_same(result, cover.crop((left, top, left + result.width, top + result.height)))


def test_no_upscale_gives_a_small_image_a_smaller_bucket():
    for size in random_sizes(8, 150):
        width, height = bucket_of(size, area=64, multiple=8, upscale=False)
        assert (width % 8, height % 8) == (0, 0)
        assert width <= size[0]
        assert height <= size[1]
        assert width * height <= 64 * 64
    assert bucket_of((512, 320), upscale=False) == (512, 320)
    with pytest.raises(SampleError, match="smaller than any bucket"):
        bucket_of((63, 500), upscale=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"area": 32}, "--multiple"),
        ({"area": "1e6"}, "count of pixels"),
        ({"buckets": "flux"}, "kohya, sdxl"),
        ({"buckets": (512, 768)}, "such as"),
        ({"buckets": []}, "such as"),
        ({"buckets": "sdxl", "area": 512}, "--area cannot"),
        ({"buckets": "8x8", "multiple": 8}, "--multiple cannot"),
        ({"buckets": "kohya", "upscale": False}, "--no-upscale cannot"),
    ],
)
def test_options_that_name_no_buckets_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        Bucket(**options)


@pytest.mark.parametrize(
    ("area", "bucket"),
    [(96, (96, 96)), ("64x256", (128, 128)), ("50176", (224, 224)), (1003520, (992, 1008))],
)
def test_a_small_number_is_a_side_and_a_large_one_an_area(area, bucket):
    step = Bucket(area=area, multiple=16)
    assert sizes_by(step, [(500, 500)]) == [bucket]
    assert Bucket(**step.changed()) == step


def test_an_earlier_runs_options_keep_their_identity():
    assert Bucket(area="1024").identity() == ("bucket", {})
    assert Bucket(area="96").identity() == ("bucket", {"area": Size(96, 96)})


@pytest.mark.parametrize(
    ("options", "size", "bucket"),
    [
        ({"buckets": "sdxl"}, (1920, 1080), (1344, 768)),
        ({"buckets": "sdxl"}, (100, 900), (512, 2048)),
        ({"buckets": "sdxl"}, (1060, 1000), (1024, 960)),
        ({"buckets": "32x32,64x64,64x32"}, (20, 50), (64, 64)),
        ({"buckets": "32x32,64x64,64x32"}, (32, 32), (32, 32)),
        ({"buckets": [(32, 32), "64x64"], "upscale": False}, (63, 70), (32, 32)),
    ],
)
def test_a_fixed_list_gives_its_nearest_size(options, size, bucket):
    assert sizes_by(Bucket(**options), [size]) == [bucket]


@pytest.mark.parametrize(("anchor", "top"), [("top", 0), ("center", 10), ("bottom", 20)])
def test_the_anchor_chooses_what_is_kept(anchor, top):
    image = noise(16, 36)
    [result] = Pipeline(f"bucket --buckets 16x16 --anchor {anchor}").apply([image])
    assert_same(result, image.crop((0, top, 16, top + 16)))


def test_a_dry_run_counts_each_bucket(imgbatch):
    for number, size in enumerate(
        [(64, 64), (32, 32), (90, 45), (45, 90), (9, 36), (36, 9), (63, 7)]
    ):
        data.images(number, size=size)
    summary = imgbatch("bucket --area 64 --multiple 8 --dry-run images out").stderr
    counts = [line.split() for line in summary.splitlines()[1:-1]]
    assert summary.splitlines()[-1].split(maxsplit=1) == ["3", "enlarged more than twice"]
    assert counts[0] == ["2", "64x64"]
    assert [count for count, _ in counts[1:]] == ["1"] * 5
    assert not tree("out")
