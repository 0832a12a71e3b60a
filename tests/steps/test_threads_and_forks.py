"""Calls on several threads, and children forked in the middle of one."""

import subprocess
import sys
import threading
import warnings

import pytest
from PIL import Image

from imgbatch import Pipeline
from imgbatch.codecs import pillow_bridge
from tests.support import assert_same, noise, save


def test_files_are_decoded_at_the_same_time(tmp_path, monkeypatch):
    both_inside, load_into = threading.Barrier(2, timeout=20), pillow_bridge.load_into

    def load_together(*arguments):
        with pillow_bridge.decoding("BMP"):
            both_inside.wait()
            load_into(*arguments)

    monkeypatch.setattr(pillow_bridge, "load_into", load_together)
    paths = [save(noise(40, 30, "L", n), tmp_path / f"{n}.bmp") for n in range(8)]  # for Pillow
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


# The other thread is held up once, in a function or an import, while the fork is asked for.
FORK_INSIDE = """
import io, os, signal, sys, threading, time
import PIL.Image, imgbatch
PIL.Image.new("L", (90, 90)).save(file := io.BytesIO(), "bmp")
crop, inside = imgbatch.Pipeline("random-resized-crop --size 50"), threading.Event()
before = PIL.Image.MAX_IMAGE_PIXELS
def work():
    crop(file.getvalue()), crop(PIL.Image.open(io.BytesIO(file.getvalue())))
def hold_up(frame, event, _):
    where = frame.f_code.co_qualname, frame.f_globals.get("__name__")
    if event == "call" and sys.argv[1] in where and not inside.is_set():
        inside.set(), time.sleep(0.3)
threading.setprofile(hold_up)
threading.Thread(target=work).start()
assert inside.wait(120)
if not (child := os.fork()):
    signal.alarm(60), work(), os._exit(PIL.Image.MAX_IMAGE_PIXELS != before)
sys.exit(bool(os.waitpid(child, 0)[1]))
"""


@pytest.mark.parametrize(
    "where",
    [
        "_PillowReader._decode",
        "imgbatch.in_memory.calls",
        "imgbatch.codecs.bmp",
        "cached",
        "Draws.uniform",
        "Plan.__init__",
        "BmpImageFile._open",
        "catch_warnings.__enter__",
    ],
)
def test_a_child_forked_inside_a_call_works(where):
    command = [sys.executable, "-W", "ignore", "-c", FORK_INSIDE, where]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Exception" in done.stderr) == (0, False), done.stderr


def test_an_iterator_of_images_may_wait_for_a_fork():
    program = """
import os, threading, imgbatch, PIL.Image
def loader():
    for _ in range(2):
        (thread := threading.Thread(target=lambda: os.fork() or os._exit(0))).start()
        thread.join()
        yield PIL.Image.new("L", (4, 2))
assert len(imgbatch.Pipeline("pad-square").apply(loader())) == 2
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True, timeout=120)
