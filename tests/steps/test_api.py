"""The Python interface, its options and its manual."""

import dataclasses
import io
import pickle
import random
import re
import shlex
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps, ImageSequence

from imgbatch import Pipeline, Resize, SampleError, UsageError
from imgbatch import __all__ as exported
from imgbatch.steps import STEPS
from imgbatch.steps.parsing import parse_step
from tests.steps.oracles import assert_same_images
from tests.support import assert_same, make_photos, noise

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("command", STEPS)
def test_the_manual_names_every_option(command):
    manual = (DOCS / "steps.md").read_text()
    names = [command, *(option.flag for option in STEPS[command].options())]
    assert [name for name in names if not re.search(rf"`{name}[` ]", manual)] == []


def test_every_step_is_exported():
    assert {step.__name__ for step in STEPS.values()} <= set(exported)


def test_steps_and_options_import_without_numpy():
    check = "import sys, imgbatch.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_step_is_a_frozen_value_however_it_is_spelled():
    step = Resize(size=(64, 48), antialias=False, roi=[0, 0, 0.5, 9])
    assert parse_step("resize --size 64x48 --no-antialias --roi 0,0,1/2,9") == step
    assert {pickle.loads(pickle.dumps(step)), dataclasses.replace(step)} == {step}
    with pytest.raises(dataclasses.FrozenInstanceError):
        step.size = 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resize", "give one of --size"),
        ("resize --size 0", "--size cannot be '0'"),
        ("resize --size 8 --shorter 8", "--size and --shorter cannot be used together"),
        ("resize --shorter 8 --mode stretch", "add --size"),
        ("resize --scale nan", "a positive factor"),
        ("resize --scale 1e300", "a positive factor"),
        ("resize --roi 1,2,1,5", "no empty side"),
        ("resize --size 8 --roi-relative", "add --roi"),
        ("resize --size 8 --filter sinc", "one of nearest"),
        ("resize --size 8 --format png", "outside the quotes"),
        ("pad-square --fill 300", "from 0 to 255"),
        ("pad-square --fill reddish", "a colour name"),
        ("pad-square --fill '1", "quotation"),
        ("crop --box 5,0,2,9", "X0 < X1"),
        ("crop --box 0,0,2,9 --random", "cannot be used together"),
        ("letterbox", "--size is needed"),
        ("random-resized-crop --size 8 --scale 0.9,0.1", "MIN <= MAX"),
        ("flip --probability 0.5", "--horizontal"),
        ("color-jitter", "--saturation"),
        ("normalize --std 0", "positive"),
        ("normalize --mean 1e39", "one number"),
        ("normalize --mean 1,2 --std 1,2,3", "differ in length"),
        ("blur", "use one of resize"),
    ],
)
def test_a_bad_step_says_what_to_type(text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        Pipeline([text])


def test_a_refused_step_writes_nothing(imgbatch):
    make_photos("in", 1)
    step = shlex.quote("pad-square --fill 300")
    assert "--fill cannot be" in imgbatch(f"run --step {step} in out", status=2).stderr
    assert not Path("out").exists()


def test_one_pair_is_not_taken_for_a_list_of_pairs():
    with pytest.raises(UsageError, match="an input and an output"):
        Pipeline(masks=("m1", "m2"))


def test_results_are_of_their_inputs_kind_and_share_no_memory():
    image = noise(20, 10)
    pixels = np.array(image)
    same, picture, again = Pipeline("resize --max-size 50").apply([pixels, image, pixels[::-1]])
    assert isinstance(picture, Image.Image)
    assert not np.shares_memory(same, pixels)
    assert_same(same, image)
    assert_same(again, pixels[::-1])


def test_an_iterator_may_reuse_its_image_or_buffer(device):
    frames = [noise(9, 5, seed=seed) for seed in range(12)]
    frames[0].save(stream := io.BytesIO(), "png", save_all=True, append_images=frames[1:])
    buffer = np.empty((5, 9, 3), np.uint8)

    def refilled():
        for frame in frames:
            buffer[...] = frame
            yield buffer

    flip = Pipeline("flip --horizontal", device=device)
    for images in (ImageSequence.Iterator(Image.open(stream)), refilled()):
        for result, frame in zip(flip.apply(images), frames, strict=True):
            assert_same(result, ImageOps.mirror(frame))


def test_an_image_that_was_closed_unread_is_named():
    noise(4, 4).save(stream := io.BytesIO(), "png")
    with Image.open(stream) as image:
        pass
    with pytest.raises(SampleError, match="image 0: was closed"):
        Pipeline("resize --size 2").apply([image])


def test_a_transparent_palette_result_can_be_saved_as_gif():
    image = noise(8, 8).quantize(4)
    image.info["transparency"] = 2
    [result] = Pipeline("flip --horizontal").apply([image])
    result.save(stream := io.BytesIO(), "gif")
    hidden = np.asarray(Image.open(stream).convert("RGBA"))[..., 3] == 0
    assert_same(hidden, np.asarray(image)[:, ::-1] == 2)


def test_a_16_bit_colour_key_becomes_alpha():
    image = Image.fromarray(np.array([[300, 7]], np.uint16))
    image.info["transparency"] = 300
    [result] = Pipeline("flip --horizontal").to_arrays([image])
    assert result.tolist() == [[[7, 65535], [300, 0]]]


def test_a_fill_takes_no_index_that_a_short_palette_leaves_in_use():
    image = Image.frombytes("P", (4, 2), bytes([0, 1, 2, 3] * 2))
    [result] = Pipeline("pad-square --fill 255").apply([image])
    assert np.asarray(result).tolist() == [[4] * 4, [0, 1, 2, 3], [0, 1, 2, 3], [4] * 4]


def test_a_result_that_pillow_cannot_hold_points_to_arrays():
    with pytest.raises(SampleError, match=r"image cat: .*use to_arrays"):
        Pipeline("normalize").apply([noise(4, 4)], ["cat"])


@pytest.mark.parametrize(
    "images", [noise(4, 4), np.zeros((8, 8, 3)), "a.jpg", b"a", {"path": "a"}, [3]]
)
def test_apply_takes_only_a_list_of_images(images):
    with pytest.raises(TypeError, match="image"):
        Pipeline("resize --size 2").apply(images)


def test_a_class_is_not_a_step():
    with pytest.raises(TypeError, match="not a step"):
        Pipeline([Resize])


def test_threads_keep_the_order_and_leave_pillows_settings_alone(tmp_path):
    paths = make_photos(tmp_path, 40)
    before = Image.MAX_IMAGE_PIXELS, list(warnings.filters)
    images = [Image.open(path) for path in paths] * 2
    ours = Pipeline("resize --size 9", jobs=4).apply(images)
    assert (Image.MAX_IMAGE_PIXELS, warnings.filters) == before
    assert_same_images(ours, [image.resize((9, 9)) for image in images])


def test_unnamed_images_draw_afresh_from_the_random_module():
    flip, pair = Pipeline("flip --horizontal --probability 0.5"), np.array([[0, 255]], np.uint8)

    def flips(names=None):
        random.seed(0)
        return [flip.apply([pair], names)[0][0, 0] == 255 for _ in range(200)]

    assert 70 < sum(flips()) < 130
    assert flips() == flips()
    assert len(set(flips(["a"]))) == 1


def test_a_forked_child_inherits_no_held_lock():
    program = """
import os, signal, threading, imgbatch, PIL.Image
shrink, image = imgbatch.Pipeline("resize --size 50"), PIL.Image.new("RGB", (900, 900))
shrink.apply([image])
def busy():
    while True:
        shrink.apply([image])
threading.Thread(target=busy, daemon=True).start()
for _ in range(24):
    if not (child := os.fork()):
        signal.alarm(20), shrink.apply([image]), os._exit(0)
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", program]).returncode == 0
