"""The rules that judge one picture, and `convert` itself."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from imgbatch import Pipeline, UsageError
from tests.cleaning.making import FLAGS, KEPT, RULES, as_folder, dropped, scraped
from tests.scale.archives import encoded, put
from tests.support import assert_same, noise, photo, run_here, save, tree


def is_dropped(rule, image, name="a.png", **options):
    save(image, f"in/{name}", **options)
    [record] = run_here("convert", drop=rule, overwrite=True)
    assert not record.error
    return record.status == "filtered"


@pytest.mark.parametrize(
    ("rule", "size", "expected"),
    [
        ("smaller-than=20", (20, 20), False),
        ("smaller-than=20", (19, 90), True),
        ("smaller-than=20", (90, 19), True),
        ("smaller-than=30x10", (30, 10), False),
        ("smaller-than=30x10", (10, 30), True),
        ("aspect-over=3", (30, 10), False),
        ("aspect-over=3", (31, 10), True),
        ("aspect-over=1.5", (10, 16), True),
    ],
    ids=str,
)
def test_sizes(rule, size, expected):
    assert is_dropped(rule, noise(*size)) == expected


def test_a_size_is_the_upright_one():
    assert not is_dropped("smaller-than=30x10", photo(10, 30), "a.jpg", orientation=6)


def test_a_size_is_judged_with_no_decode():
    put("in/a.jpg", encoded(noise(90, 19))[:-200] + b"\xff\xd9")
    assert run_here("convert")[0].status == "failed"
    assert run_here("convert", target="other", drop="smaller-than=20")[0].status == "filtered"


@pytest.mark.parametrize("rule", ["tiny", "smaller-than", "aspect-over=0.5", "blank=1"])
def test_a_wrong_rule_is_refused_with_the_right_ones(rule):
    with pytest.raises(UsageError, match=r"--drop.*smaller-than=WxH"):
        Pipeline(drop=rule)


def grain(level, deviation):
    values = np.random.default_rng(0).normal(level, deviation, (120, 160, 3))
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))


def written_on(image, ink):
    ImageDraw.Draw(image).text((70, 60), "7", ink)
    return image


def transparent():
    image = noise(40, 30, "RGBA")
    image.putalpha(0)
    return image


def speck(dtype):
    values = np.zeros((120, 160), dtype)
    values[61, 77] = 1
    return Image.fromarray(values)


BLANK = {
    "white.png": Image.new("RGB", (50, 40), "white"),
    "red.jpg": Image.new("RGB", (50, 40), "red"),
    "palette.gif": Image.new("P", (50, 40), 3),
    "deep.png": Image.new("I;16", (50, 40), 999),
    "transparent.png": transparent(),
    "lens-cap.jpg": grain(6, 3),
    "paper.png": grain(240, 2),
}
NOT_BLANK = {
    "photo.jpg": photo(160, 120),
    "night.jpg": photo(160, 120).point(lambda level: level // 12),
    "static.png": noise(160, 120),
    "digit.jpg": written_on(Image.new("RGB", (160, 120), "white"), "black"),
    "digit-on-paper.png": written_on(grain(240, 2), "grey"),
    "class-map.png": speck(np.uint8),
    "depth.png": speck(np.uint16),
    "silhouette.png": Image.merge("LA", (Image.new("L", (60, 40)), photo(60, 40).convert("L"))),
}


@pytest.mark.parametrize("name", [*BLANK, *NOT_BLANK])
def test_blank(name):
    assert is_dropped("blank", (BLANK | NOT_BLANK)[name], name) == (name in BLANK)


def test_an_animation_that_opens_blank_is_not():
    first = Image.new("RGB", (60, 40))
    assert not is_dropped("blank", first, "a.gif", save_all=True, append_images=[photo(60, 40)])


def test_padding_is_no_content():
    save(Image.new("RGB", (50, 20), "white"), "in/a.png")
    assert list(dropped(run_here("pad-square", drop="blank"))) == ["a"]


@pytest.mark.parametrize("orientation", [1, 6])
def test_each_tile_is_judged_by_itself(orientation, device):
    upright = Image.new("RGB", (120, 80), "white")
    upright.paste(noise(40, 40), (80, 0))
    stored = upright.transpose(Image.Transpose.ROTATE_90) if orientation == 6 else upright
    save(stored, "in/a.png", orientation)
    put("in/a.txt", b"a caption")
    records = run_here("tile --size 40 --overlap 0", drop="blank", device=device)
    assert list(tree("out")) == ["a_80_0.png", "a_80_0.txt"]
    assert_same("out/a_80_0.png", noise(40, 40))
    assert [record.notes for record in records if not record.output] == [("blank",)] * 5


def test_the_summary_counts_each_rule_and_the_bytes(imgbatch):
    summary = imgbatch(f"convert {FLAGS} {as_folder()} out").stderr
    assert "5 unchanged, 5 filtered" in summary
    assert sorted(re.findall(r"^ +1  (.*)", summary, re.MULTILINE)) == sorted(RULES)
    read, written = (sum(p.stat().st_size for p in Path(f).glob("*.jpg")) for f in ("in", "out"))
    assert f"\n{read / 1000:.1f} kB in, {written / 1000:.1f} kB out\n" in summary
    dry = imgbatch(f"convert {FLAGS} --dry-run in other").stderr
    assert sorted(re.findall(r"^ +1  (.*)", dry, re.MULTILINE)) == sorted(RULES)


def test_the_summary_says_when_images_grew(imgbatch):
    save(noise(200, 150), "in/a.jpg", quality=10)
    save(noise(200, 150), "in/b.jpg", quality=100, subsampling=0)
    assert " out; 1 of 2 images grew\n" in imgbatch("resize --shorter 140 in out").stderr
    assert "grew" not in imgbatch("tile --size 140 in tiles").stderr


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.avif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_convert_copies_what_it_need_not_change(name, mode):
    path = save(noise(40, 30, "RGB" if name == "a.jpg" else mode), f"in/{name}")
    [record] = run_here("convert")
    assert record.status == "unchanged"
    assert Path("out", name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("where", ["exif", "xmp", "after"])
def test_an_avif_is_not_copied_with_its_metadata(where):
    exif = Image.Exif()
    exif[0x013B] = "a secret"
    held = {"exif": {"exif": exif}, "xmp": {"xmp": b"<x>a secret</x>"}}.get(where, {})
    path = save(photo(40, 30), "in/a.avif", **held)
    put(path, path.read_bytes() + b"a secret" * (where == "after"))
    run_here("convert")
    assert b"a secret" in path.read_bytes()
    assert b"a secret" not in Path("out/a.avif").read_bytes()


def test_convert_changes_the_format_and_no_pixel():
    path = save(photo(40, 30), "in/a.jpg")
    run_here("convert", format="png")
    assert_same("out/a.png", path)


def test_apply_leaves_out_what_one_picture_can_tell():
    files = scraped()
    made = Pipeline("convert", drop=RULES[:3]).apply(list(files.values()))
    assert made == [files[name] for name in sorted([*KEPT, "a", "i"])]
    arrays = [np.asarray(each) for each in (noise(40, 9), grain(9, 0), noise(40, 40))]
    [kept] = Pipeline(drop=RULES[:3]).to_arrays(arrays)
    assert_same(kept, arrays[-1])


@pytest.mark.parametrize("rule", ["duplicates", "near-duplicates", "unlabelled"])
def test_apply_refuses_what_needs_a_dataset(rule):
    with pytest.raises(UsageError, match=f"--drop {rule} needs a dataset"):
        Pipeline(drop=rule).apply([noise(9, 9)])


def test_a_call_refuses_every_rule():
    with pytest.raises(UsageError, match=r"--drop.*use apply"):
        Pipeline(drop="blank")(noise(9, 9))
