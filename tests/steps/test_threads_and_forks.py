"""Calls on several threads, and children forked in the middle of one."""

import subprocess
import sys
import threading
import warnings

import pytest
from PIL import Image

from imgbatch import Pipeline
from imgbatch.codecs import pillow_bridge
from tests.support import assert_same, make_photos


def test_files_are_decoded_at_the_same_time(tmp_path, monkeypatch):
    both_inside, load_into = threading.Barrier(2, timeout=20), pillow_bridge.load_into

    def load_together(*arguments):
        with pillow_bridge.decoding("BMP"):
            both_inside.wait()
            load_into(*arguments)

    monkeypatch.setattr(pillow_bridge, "load_into", load_together)
    paths = make_photos(tmp_path, 8, "bmp")
    arrays = Pipeline("resize --size 9", jobs=2).to_arrays(paths)
    for array, path in zip(arrays, paths, strict=True):
        assert_same(array, Image.open(path).resize((9, 9)))


def test_pillows_settings_come_back_when_the_last_thread_leaves():
    before = Image.MAX_IMAGE_PIXELS, list(warnings.filters)
    first, second = pillow_bridge.decoding("BMP"), pillow_bridge.decoding("BMP")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert Image.MAX_IMAGE_PIXELS is None
    second.__exit__(None, None, None)
    assert (Image.MAX_IMAGE_PIXELS, warnings.filters) == before


# The other thread is held up inside one function, at its first call, while the fork is asked for.
FORK_INSIDE = """
import io, os, signal, sys, threading, time
import PIL.Image, imgbatch, imgbatch.in_memory.calls
PIL.Image.new("RGB", (90, 90)).save(file := io.BytesIO(), "bmp")
crop, inside = imgbatch.Pipeline("random-resized-crop --size 50"), threading.Event()
before = PIL.Image.MAX_IMAGE_PIXELS
def work():
    crop(file.getvalue()), crop(PIL.Image.open(io.BytesIO(file.getvalue())))
def hold_up(frame, event, _):
    if event == "call" and frame.f_code.co_qualname == sys.argv[1] and not inside.is_set():
        inside.set(), time.sleep(0.3)
threading.setprofile(hold_up)
threading.Thread(target=work).start()
assert inside.wait(120)
if not (child := os.fork()):
    signal.alarm(60), work(), os._exit(PIL.Image.MAX_IMAGE_PIXELS != before)
sys.exit(bool(os.waitpid(child, 0)[1]))
"""


@pytest.mark.parametrize(
    "function",
    [
        "_PillowReader._decode",
        "cached",
        "Draws._generator",
        "Plan.source_box",
        "BmpImageFile._open",
        "catch_warnings.__enter__",
    ],
)
def test_a_child_forked_inside_a_call_works(function):
    command = [sys.executable, "-W", "ignore", "-c", FORK_INSIDE, function]
    assert subprocess.run(command).returncode == 0
