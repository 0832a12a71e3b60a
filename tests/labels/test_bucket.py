import math
import random

import pytest
from PIL import Image

from imgbatch import Bucket, Pipeline, SampleError, UsageError
from tests.labels import datasets as data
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


def test_an_area_that_holds_no_bucket_is_refused():
    with pytest.raises(UsageError, match="--multiple"):
        Bucket(area=32)


def test_a_dry_run_counts_each_bucket(imgbatch):
    for number, size in enumerate(
        [(64, 64), (32, 32), (90, 45), (45, 90), (9, 36), (36, 9), (63, 7)]
    ):
        data.images(number, size=size)
    summary = imgbatch("bucket --area 64 --multiple 8 --dry-run images out").stderr
    counts = [line.split() for line in summary.splitlines()[1:]]
    assert counts[0] == ["2", "64x64"]
    assert [count for count, _ in counts[1:]] == ["1"] * 5
    assert not tree("out")
