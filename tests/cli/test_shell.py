import io
import os
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from tests.support import COMMAND, make_photos, photo, save, tree
from tests.systems import needs_posix


def on_terminal(line, *streams):
    """The exit status, and what appears on a terminal that has those of its `streams`."""
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    places = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    child = subprocess.Popen([*COMMAND, *line.split()], **places | dict.fromkeys(streams, theirs))
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
        while True:
            shown += screen.read(4096)
    return child.wait(), shown.decode()


def test_a_pipe_a_file_and_a_folder_give_the_same_bytes(imgbatch):
    data = save(photo(30, 20), "in/a.jpg").read_bytes()
    piped = imgbatch("pad-square --fill 0,0,0", input=data).stdout
    imgbatch("pad-square in/a.jpg b.jpg")
    imgbatch("pad-square in/a.jpg one/")
    imgbatch("pad-square in out")
    assert Image.open(io.BytesIO(piped)).size == (30, 30)
    assert {Path(name).read_bytes() for name in ("b.jpg", "one/a.jpg", "out/a.jpg")} == {piped}
    assert imgbatch("pad-square --format png", input=data).stdout.startswith(b"\x89PNG")


def test_one_file_replaces_nothing_unasked(imgbatch):
    save(photo(30, 20), "a.jpg")
    imgbatch("pad-square a.jpg b.png")
    first = tree(".", hidden=True)
    assert sorted(first) == ["a.jpg", "b.png"]
    assert "1 skipped" in imgbatch("pad-square a.jpg b.png").stderr
    assert "--overwrite" in imgbatch("pad-square --fill red a.jpg -o b.png", status=2).stderr
    assert tree(".", hidden=True) == first
    imgbatch("pad-square --fill red --overwrite a.jpg b.png")
    assert Image.open("b.png").getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize("data", [b"", b"not an image"])
def test_a_bad_pipe_gives_no_bytes(imgbatch, data):
    result = imgbatch("pad-square", input=data, status=1)
    assert "failed: -: is" in result.stderr
    assert result.stdout == b""


@pytest.mark.parametrize(
    ("listing", "flag"),
    [
        (b"in/000.jpg\0in/sub/000.jpg\0", "-0"),
        (b"\xef\xbb\xbfsub/000.jpg\r\n\r\n./000.jpg \r\n000.jpg", ""),
        (b"in\nin/sub\n./in/sub/../000.jpg\n{}/in/sub/000.jpg\n", ""),
    ],
)
def test_lists_as_people_make_them(imgbatch, listing, flag):
    make_photos("in", 2)
    make_photos("in/sub", 2)
    listing = listing.replace(b"{}", os.getcwdb())
    imgbatch(f"resize --shorter 8 --files-from - {flag} in out", input=listing)
    assert sorted(tree("out")) == ["000.jpg", "sub/000.jpg"]


@pytest.mark.parametrize("entry", ["../beside.jpg", "beside.jpg", "in/../beside.jpg", "/etc/a.jpg"])
def test_a_list_never_leads_outside(imgbatch, entry):
    make_photos("in", 1)
    save(photo(9, 5), "beside.jpg")
    listing = f"000.jpg\n{entry}\n".encode()
    assert (
        "is outside 'in'"
        in imgbatch("pad-square --files-from - in out", input=listing, status=2).stderr
    )
    assert not Path("out").exists()


def test_a_listed_file_that_is_missing_fails_alone(imgbatch):
    make_photos("in", 1)
    result = imgbatch("pad-square --files-from - in out", input=b"in/000.jpg\nin/no.jpg", status=1)
    assert "failed: no.jpg: is listed, but does not exist" in result.stderr
    assert list(tree("out")) == ["000.jpg"]


def test_include_and_exclude(imgbatch):
    make_photos("in", 2)
    make_photos("in/thumbs", 1)
    make_photos("in", 1, "png")
    imgbatch("pad-square --include '*.jpg' --exclude 'thumbs/*' --exclude 001.jpg in out")
    assert list(tree("out")) == ["000.jpg"]


def test_a_closed_pipe_ends_the_run_quietly(imgbatch):
    make_photos("in", 3)
    imgbatch("pad-square in warm")
    reading, writing = os.pipe()
    os.close(reading)
    words = [*COMMAND, "pad-square", "--json", "in", "out"]
    done = subprocess.run(words, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@needs_posix
def test_the_bar_shows_only_on_a_terminal(imgbatch):
    make_photos("in", 3)
    assert "%|" not in imgbatch("pad-square in a").stderr
    assert "0/3" in on_terminal("pad-square in b", "stderr")[1]
    assert on_terminal("pad-square -q in c", "stderr") == (0, "")


@needs_posix
def test_a_terminal_gets_no_image_and_gives_none(imgbatch):
    save(photo(9, 5), "a.jpg")
    status, shown = on_terminal("pad-square a.jpg", "stdout", "stderr")
    assert (status, "redirect with >" in shown) == (2, True)
    for line in ("pad-square", "resize --size 5"):
        status, shown = on_terminal(line, "stdin", "stderr")
        assert (status, "Usage: imgbatch" in shown) == (2, True)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("pad-", "pad-square"), ("resize --min-s", "--min-size"), ("resize --filter la", "lanczos")],
)
def test_completion(imgbatch, typed, offered):
    asked = {"COMP_WORDS": f"imgbatch {typed}", "COMP_CWORD": str(len(typed.split()))}
    result = imgbatch("", env=os.environ | asked | {"_IMGBATCH_COMPLETE": "bash_complete"})
    assert result.stdout.decode().split() == [f"plain,{offered}"]


def test_help_loads_no_heavy_library(imgbatch):
    loaded = imgbatch("resize --help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in loaded
    assert not any(name in loaded for name in ("numpy", "PIL", "llvmlite", "tqdm"))


def test_devices_says_what_can_run(imgbatch):
    lines = imgbatch("devices").stdout.decode().splitlines()
    assert lines[0].startswith("cpu")
    assert lines[1].startswith("cuda")
