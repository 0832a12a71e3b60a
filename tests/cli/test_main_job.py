import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support import assert_same, make_photos, noise, photo, pixels, save, tree


def test_min_size_enlarges_small_images_and_leaves_the_rest(imgbatch, device):
    save(small := noise(30, 20), "in/a/small.png")
    save(large := noise(70, 64, "RGBA"), "in/b c/large.PNG")
    result = imgbatch(f"resize --min-size 64 --device {device} in out")
    assert_same("out/a/small.png", small.resize((96, 64)))
    assert_same("out/b c/large.PNG", large)
    assert "1 written, 1 unchanged in" in result.stderr
    assert f"images/s) on {device}" in result.stderr
    assert result.stdout == b""


def test_a_jpeg_comes_out_as_pillow_would_save_it(imgbatch):
    source = Image.open(save(photo(61, 40), "in/a.jpg"))
    imgbatch("pad-square --fill 0,0,0 in out")
    square, expected = Image.new("RGB", (61, 61)), io.BytesIO()
    square.paste(source, (0, 10))
    square.save(expected, "JPEG", quality=95)
    assert_same("out/a.jpg", expected)


def test_quality_and_subsampling_re_encode_even_an_unchanged_image(imgbatch):
    source = Image.open(save(photo(40, 40), "in/a.jpg"))
    [record] = imgbatch("pad-square --quality 60 --subsampling 444 --json in out").records
    source.save(expected := io.BytesIO(), "JPEG", quality=60, subsampling=0)
    assert record["status"] == "written"
    assert_same("out/a.jpg", expected)


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tiff", "avif"])
def test_every_orientation_is_applied_once(imgbatch, extension):
    for orientation in range(1, 9):
        save(photo(48, 32), f"in/{orientation}.{extension}", orientation)
    imgbatch("resize --shorter 16 --format png in out")
    imgbatch("run --no-auto-orient --format png in stored")
    for orientation in range(1, 9):
        upright = ImageOps.exif_transpose(Image.open(f"in/{orientation}.{extension}"))
        expected = upright.resize((24, 16) if orientation < 5 else (16, 24))
        difference = pixels(f"out/{orientation}.png").astype(int) - pixels(expected)
        assert np.abs(difference).max() <= (3 if extension == "avif" else 0)
        assert Image.open(f"stored/{orientation}.png").size == (48, 32)


def test_records_say_where_the_pixels_went(imgbatch):
    save(photo(40, 20), "in/a.jpg", orientation=6)
    Path("in/bad.jpg").write_text("<html>")
    steps = "--step pad-square --step 'resize --size 20'"
    result = imgbatch(f"run {steps} --format png --json --save-attrs in out", status=1)
    good, bad = result.records
    assert good.items() >= {
        "input": "a.jpg", "output": "a.png", "status": "written", "orientation": 6,
        "input_width": 20, "input_height": 40, "output_width": 20, "output_height": 20,
        "matrix": [[0.5, 0, 5], [0, 0.5, 0]], "notes": [], "error": None,
    }.items()  # fmt: skip
    assert (bad["status"], bad["output"]) == ("failed", None)
    assert "HTML" in bad["error"]
    saved = Path("out/attrs.jsonl").read_text().splitlines()
    assert list(map(json.loads, saved)) == result.records


def as_planned(records):
    return [record | {"output_bytes": None} for record in records]


def test_a_dry_run_plans_and_writes_nothing(imgbatch):
    make_photos("in", 3)
    planned = imgbatch("resize --shorter 20 --dry-run --json --save-attrs in out").records
    assert not Path("out").exists()
    assert planned == as_planned(imgbatch("resize --shorter 20 --json in out").records)


def test_jobs_batch_size_and_device_change_no_byte(imgbatch, device):
    make_photos("in", 11)
    step = "random-resized-crop --size 16 --copies 2"
    imgbatch(f"{step} --jobs 1 --device cpu in a")
    imgbatch(f"{step} --jobs 3 --batch-size 2 --device {device} in b")
    assert len(tree("a")) == 22
    assert tree("a") == tree("b")


@pytest.mark.parametrize("step", ["pad-square", "resize --size 9"])
def test_no_metadata_leaves_unless_asked(imgbatch, step):
    exif = Image.Exif()
    exif[0x010F] = "SECRET camera"
    for name in ("a.jpg", "b.png", "c.webp"):
        save(photo(32, 32), f"in/{name}", exif=exif, xmp=b"<SECRET/>", comment="SECRET")
    imgbatch(f"{step} in out")
    imgbatch(f"{step} --keep-metadata in kept")
    assert not any(b"SECRET" in data for data in tree("out", hidden=True).values())
    assert all(b"SECRET camera" in data for data in tree("kept").values())


def test_content_decides_the_reading_and_the_name_the_writing(imgbatch):
    save(photo(20, 20), "in/really-png.JPEG", format="PNG")
    imgbatch("pad-square in out")
    assert Image.open("out/really-png.JPEG").format == "JPEG"


def test_conversions_are_counted_in_the_summary(imgbatch):
    frames = [photo(20, 10, seed) for seed in range(3)]
    save(frames[0], "in/a.gif", save_all=True, append_images=frames[1:], duration=[30, 50, 70])
    save(photo(20, 10).quantize(4), "in/b.png")
    Path("in/notes.txt").touch()
    assert "1  only the first frame kept" in imgbatch("pad-square --format jpeg in one").stderr
    said = imgbatch("resize --scale 2 in out").stderr
    assert "1  palette expanded" in said
    assert "left behind: notes.txt" in said
    with Image.open("out/a.gif") as animation:
        assert (animation.n_frames, animation.size) == (3, (40, 20))


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("step", ["resize --shorter 60", "random-resized-crop --size 24"])
def test_fast_keeps_the_geometry_and_stays_close(imgbatch, orientation, step):
    save(photo(80, 50).resize((2003, 1757)), "in/a.jpg", orientation, quality=95)
    exact = imgbatch(f"{step} --format png --json in exact").records
    fast = imgbatch(f"{step} --format png --json --fast in fast").records
    assert as_planned(fast) == as_planned(exact)
    error = np.mean((pixels("fast/a.png").astype(float) - pixels("exact/a.png")) ** 2)
    assert 0 < error < 255**2 / 10**4  # above 40 dB


def test_fast_leaves_a_small_sharp_photo_to_the_exact_decoder(imgbatch):
    save(noise(500, 311), "in/a.jpg", quality=95)
    imgbatch("resize --shorter 64 in exact")
    imgbatch("resize --shorter 64 --fast in fast")
    assert tree("fast") == tree("exact")
