"""A mask keeps its values, its palette and its depth."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.labels import datasets as data
from tests.labels.datasets import MASKS, errors, run
from tests.support import assert_same, noise, pixels, save, tree

SIZE = (40, 20)
PNG_DEPTH = 24  # the offset of IHDR's bit depth


def of_values(values, dtype=np.uint8, channels=()):
    return np.random.default_rng(0).choice(values, (*SIZE[::-1], *channels)).astype(dtype)


def paletted(values, entries=256):
    mask = Image.fromarray(of_values(values))
    mask.putpalette(noise(entries, 1, seed=1).tobytes())
    return mask


def add(name, mask, **options):
    data.images(name.rpartition(".")[0], size=SIZE)
    save(mask, f"masks/{name}", **options)


def by_pillow(name):
    """What `letterbox --size 92` must make of a mask."""
    with Image.open(f"masks/{name}") as mask:
        canvas = Image.new(mask.mode, (92, 92), "black" if mask.mode == "RGBA" else 0)
        canvas.paste(mask.resize((92, 46), Image.Resampling.NEAREST), (0, 23))
        return canvas, mask.getpalette()


def assert_like_pillows(outputs):
    for name, output in outputs.items():
        expected, palette = by_pillow(name)
        with Image.open(f"out/masks/{output}") as result:
            assert (name, result.mode) == (name, expected.mode)
            assert result.getpalette() == palette, name
            assert_same(result, expected)


def test_every_kind_of_mask_is_sampled_as_pillows_nearest(device):
    ids, deep = [0, 3, 15, 255], of_values([0, 1, 257, 40_000, 65_535], np.uint16)
    kinds = {
        "palette": (paletted(ids), "png", "tif", "bmp"),
        "grey": (Image.fromarray(of_values(ids)), "png", "tif", "bmp"),
        "bilevel": (Image.fromarray(of_values([0, 1], bool)), "png", "tif", "bmp"),
        "rgb": (noise(*SIZE), "png", "bmp"),
        "deep": (Image.fromarray(deep), "png", "tif"),
        "signed": (Image.fromarray(of_values([-1, 2**31 - 1], np.int32)), "tif"),
        "float": (Image.fromarray(of_values([0.1, np.inf, np.nan], np.float32)), "tif"),
        "two_bit": (paletted([0, 1, 3], 4), "png"),
    }
    for kind, (mask, *extensions) in kinds.items():
        for extension in extensions:
            add(f"{kind}_{extension}.{extension}", mask)
    add("alpha.png", Image.fromarray(of_values(ids, channels=[4])))
    add("hidden.webp", Image.fromarray(of_values(ids, channels=[4])), lossless=True, exact=True)
    add("lossy.webp", noise(*SIZE))
    add("upper.PNG", paletted(ids))
    outputs = {name: name for name in tree("masks")}
    add("photo.jpg", noise(*SIZE, "L"))
    steps = ["letterbox --size 92 --filter lanczos --fill red", "color-jitter --exposure 2"]
    options = {"format": "jpeg", "quality": 10, "color": "gray", "device": device}
    assert not errors(run(steps, masks=MASKS, **options))
    assert_like_pillows(outputs | {"photo.jpg": "photo.png"})
    before, after = tree("masks"), tree("out/masks")
    assert all(before[n][PNG_DEPTH] == after[n][PNG_DEPTH] for n in before if n.endswith("png"))


def test_a_gif_keeps_its_indices_and_a_colour_key_adds_no_channel(device):
    grey = Image.fromarray(of_values([0, 3, 15, 255]))
    add("gif.gif", paletted([0, 3, 15, 255]), optimize=False)
    add("clear_gif.gif", paletted([0, 3, 15, 255]), optimize=False, transparency=3)
    add("grey_gif.gif", grey, optimize=False, transparency=3)
    add("grey.png", grey, transparency=0)
    add("rgb.png", grey.convert("RGB"), transparency=(3, 3, 3))
    add("bilevel.png", grey.convert("1"), transparency=0)
    add("deep.png", Image.fromarray(of_values([0, 300], np.uint16)), transparency=300)
    add("palette.png", paletted([0, 3]), transparency=0)
    assert not errors(run("letterbox --size 92", masks=MASKS, device=device))
    assert_like_pillows({name: name.replace(".gif", ".png") for name in tree("masks")})


def test_an_animation_is_no_mask():
    for name in ("a.gif", "b.png"):
        add(name, paletted([0, 1]), save_all=True, append_images=[paletted([2, 3])])
    failed = errors(run("pad-square", masks=MASKS))
    assert ["animation" in error for error in failed.values()] == [True, True]


@pytest.mark.parametrize("dtype", ["bool", "int64", "float16", "float64"])
def test_an_array_keeps_its_type(dtype, device):
    data.images("a", size=SIZE)
    mask = of_values([0, 1, 7], dtype)
    data.write("masks/a.npy", b"")
    np.save("masks/a.npy", mask)
    run(["flip --horizontal", "pad-square"], masks=MASKS, device=device)
    assert_same(np.load("out/masks/a.npy"), np.pad(mask[:, ::-1], ((10, 10), (0, 0))))


def test_the_fill_is_literal_and_extends_a_short_palette(device):
    add("short.png", paletted([0, 1, 2], 3))
    add("deep.png", Image.fromarray(of_values([0, 9], np.uint16)))
    add("bilevel.png", Image.new("1", SIZE))
    failed = errors(run("pad-square --fill edge", masks=MASKS, mask_fill=255, device=device))
    assert list(failed) == ["bilevel.png"]
    assert "from 0 to 1" in failed["bilevel.png"]
    for name in ("short.png", "deep.png"):
        padded = np.pad(pixels(f"masks/{name}"), ((10, 10), (0, 0)), constant_values=255)
        assert_same(f"out/masks/{name}", padded)
    with Image.open("out/masks/short.png") as short:
        assert short.getpalette()[:9] == paletted([0], 3).getpalette()


def test_a_fill_that_never_shows_changes_nothing():
    add("a.png", paletted([0, 1, 2], 3))
    run("flip --vertical", masks=MASKS, mask_fill=2**40)
    with Image.open("out/masks/a.png") as mask:
        assert mask.getpalette() == paletted([0], 3).getpalette()
        assert_same(mask, ImageOps.flip(paletted([0, 1, 2])))


@pytest.mark.parametrize("seed", range(4))
def test_no_mask_gains_a_value_but_the_fill(seed, device):
    for name in "abcd":
        add(f"{name}.png", paletted([3, 15, 255]))
    steps = [*data.random_chain(seed, turns=True), "normalize"]
    options = {"mask_fill": 7, "copies": 2, "format": "npy", "device": device}
    assert not errors(run(steps, masks=MASKS, **options))
    values = {v for name in tree("out/masks") for v in np.unique(pixels(f"out/masks/{name}"))}
    assert values - {7} == {3, 15, 255}
