"""A pipeline called on one image, and on files' bytes and paths."""

import io
import pickle
import random
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from imgbatch import Pipeline, SampleError, UsageError
from tests.support import assert_same, make_photos, noise, photo, run_here, save, tree


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encoded(image, format="png", **options):
    image.save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def decoded(data):
    return Image.open(io.BytesIO(data))


def class_map():
    return Image.fromarray(np.kron([[1, 9], [20, 3]], np.ones((30, 40))).astype(np.uint8))


def test_each_kind_of_image_gives_its_own_kind(device):
    shrink, image = Pipeline("resize --size 9x7", device=device), noise(20, 10)
    path, expected = save(image, "a.png"), image.resize((9, 7))
    data = path.read_bytes()
    assert shrink(image) == expected
    assert_same(shrink(np.asarray(image))[...], expected)
    files = [data, bytearray(data), memoryview(data), path, str(path)]
    rows = [{"bytes": data, "path": "gone.jpg"}, {"bytes": data}, {"bytes": None, "path": "a.png"}]
    result = shrink(data)
    assert_same(decoded(result), expected)
    assert [*map(shrink, files)] == shrink.apply(files) == [result] * 5
    assert [*map(shrink, rows)] == shrink.apply(rows) == [{"bytes": result, "path": None}] * 3
    given = [image, np.asarray(image), *files, *rows]
    assert_same(np.stack([*map(shrink.to_array, given)]), np.stack([expected] * 10))
    assert_same(np.stack(shrink.to_arrays(given)), np.stack([expected] * 10))


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ("resize --shorter 21", {}),
        ("resize --max-size 999", {}),
        ("resize --shorter 21", {"quality": 40, "subsampling": "444", "keep_metadata": True}),
        ("resize --shorter 21", {"images_only": True}),
        ("resize --shorter 21", {"fast": True}),
        ("pad-square", {"format": "png"}),
        ("pad-square", {"color": "rgb", "images_only": True}),
        ("random-resized-crop --size 16", {"format": "webp", "images_only": True, "seed": 3}),
        ("resize --shorter 21", {"format": "npy", "images_only": True}),
    ],
)
def test_files_give_the_bytes_of_a_folder_run(steps, options):
    paths = [
        save(photo(60, 40), "in/a.jpg", orientation=6),
        save(noise(50, 30, "RGBA"), "in/b.png"),
        save(noise(50, 30).quantize(64), "in/c.png"),
        save(class_map(), "in/d.png"),
        save(photo(2100, 1100), "in/e.jpg"),
        save(photo(60, 40), "in/f.gif", save_all=True, append_images=[photo(60, 40, 1)]),
        *(save(photo(60, 40), f"in/g-{end}.{end}") for end in ("webp", "tiff", "bmp", "avif")),
    ]
    run_here(steps, **options)
    written = {Path(name).stem: data for name, data in tree("out").items()}
    pipeline = Pipeline(steps, **options)
    for path in paths:
        assert pipeline(path.read_bytes(), name=path.name) == written[path.stem], path
        assert pipeline(path, name=path.name) == written[path.stem], path
        if options.get("format") == "npy":
            assert_same(pipeline.to_array(path), np.load(io.BytesIO(written[path.stem])))


def test_a_path_keeps_the_format_of_its_extension_as_in_a_run():
    path, flip = save(photo(30, 20), "misnamed.jpg", format="png"), Pipeline("flip --vertical")
    assert (decoded(flip(path)).format, decoded(flip(path.read_bytes())).format) == ("JPEG", "PNG")


@pytest.mark.parametrize("image", [photo(60, 40), class_map()], ids=["photo", "class map"])
def test_format_and_quality_are_honoured(image):
    result = Pipeline("flip --vertical", format="jpeg", quality=30)(encoded(image))
    expected = encoded(ImageOps.flip(image), "jpeg", quality=30)
    assert_same(decoded(result), decoded(expected))


@pytest.mark.parametrize("option", [{"format": "jpeg"}, {"quality": 50}, {"subsampling": "444"}])
def test_lossy_options_are_refused_where_nothing_is_encoded(option):
    pipeline, image = Pipeline("flip --vertical", **option), noise(8, 8)
    for call in (
        lambda: pipeline(image),
        lambda: pipeline.apply([np.asarray(image)]),
        lambda: pipeline.to_array(encoded(image)),
    ):
        with pytest.raises(UsageError, match=f"--{next(iter(option))} cannot apply.*bytes"):
            call()


def test_a_pillow_result_carries_its_lossless_format():
    assert Pipeline("flip --vertical", format="tiff")(noise(8, 8)).format == "TIFF"


def test_a_jpeg_becomes_a_models_input(device):
    data = encoded(photo(300, 260), "jpeg")
    steps = "normalize --mean 0.5 --std 0.25", "permute --to CHW"
    array = Pipeline.preset("clip", *steps, device=device).to_array(data)
    crop = np.asarray(decoded(data).resize((258, 224)).crop((17, 0, 241, 224)), np.float32)
    assert_same(array, ((crop / 255 - 0.5) / 0.25).transpose(2, 0, 1))
    assert array.flags.c_contiguous
    assert array.flags.writeable
    with pytest.raises(SampleError, match="call to_array"):
        Pipeline(steps)(data)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float32", "float64"])
def test_three_planes_come_back_in_any_type(dtype):
    array = np.random.default_rng(0).integers(0, 200, (3, 9, 37)).astype(dtype)
    assert_same(Pipeline("flip --horizontal")(array), array[..., ::-1])


def test_an_array_is_never_taken_for_a_class_map():
    assert_same(
        Pipeline("resize --size 9").to_array(encoded(class_map())), class_map().resize((9, 9))
    )


def test_a_palette_file_gives_an_array_of_colours():
    image = noise(30, 20).quantize(64)
    array = Pipeline("resize --size 9").to_array(encoded(image))
    assert_same(array, image.convert("RGB").resize((9, 9)))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("gone.jpg", "image gone.jpg: cannot be read: No such file"),
        (Path(), "image .: cannot be read: Is a directory"),
        ("s3://bucket/a.jpg", "give the bytes of a remote file"),
        (b"", "image: is empty"),
        (encoded(noise(64, 64), "jpeg")[:-900], "image: is a truncated JPEG"),
        ({"bytes": b"<html>", "path": "cat.jpg"}, "image cat.jpg: is an HTML page"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_with_the_cause(image, message):
    pipeline = Pipeline("resize --max-size 99")
    for call in (pipeline, pipeline.to_array):
        with pytest.raises(SampleError, match=re.escape(message)):
            call(image)
    assert pipeline(noise(5, 5)) == noise(5, 5)


@pytest.mark.parametrize(
    "image", [None, [noise(4, 4)], {"bytes": None, "path": None}, {"jpg": b""}]
)
def test_what_is_no_image_is_a_type_error(image):
    with pytest.raises(TypeError, match="image"):
        Pipeline("pad-square")(image)


@pytest.mark.parametrize(
    "pipeline", [Pipeline("tile --size 4 --overlap 0"), Pipeline("pad-square", copies=2)]
)
def test_several_results_need_apply(pipeline):
    data = encoded(noise(8, 4))
    with pytest.raises(UsageError, match="use apply"):
        pipeline(data)
    assert len(pipeline.apply([data])) == 2


def test_rules_that_leave_images_out_are_refused():
    with pytest.raises(UsageError, match="--drop"):
        Pipeline("pad-square", drop="unlabelled")(noise(4, 4))


def test_a_path_draws_afresh_unless_it_is_named():
    [path], crop = make_photos("in", 1), Pipeline("random-resized-crop --size 8")
    random.seed(0)
    results = [crop(path) for _ in range(9)]
    assert len(set(results)) == 9
    random.seed(0)
    assert pickle.loads(pickle.dumps(crop))(path) == results[0]
    assert crop(path, name="a") == crop(path, name="a") != crop(path, name="b")


def test_pipelines_may_alternate_and_nest():
    image, pipelines = noise(30, 20), [Pipeline(f"resize --size {n}") for n in range(5, 17)]
    for _ in range(2):
        assert [each(image) for each in pipelines] == [image.resize((n, n)) for n in range(5, 17)]
    [result] = pipelines[0].apply(each(image) for each in pipelines[-1:])
    assert result == image.resize((16, 16)).resize((5, 5))
