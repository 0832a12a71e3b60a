"""The other ways in which a shell hands over, or withholds, the standard streams."""

import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support import COMMAND, noise, save, tree
from tests.systems import needs_posix

pytestmark = needs_posix


@pytest.fixture
def bash(imgbatch):
    save(noise(9, 5), "in/a.png")
    imgbatch("pad-square in/a.png expected.png")

    def run(line):
        script = line.replace("PAD", shlex.join([*COMMAND, "pad-square"]))
        return subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=100)

    return run


@pytest.mark.parametrize(
    "line",
    [
        "PAD /dev/stdin out.png < in/a.png",
        "PAD /dev/fd/7 out.png 7< in/a.png",
        "PAD <(cat in/a.png) out.png",
        "PAD in/a.png /dev/fd/1 > out.png",
        "PAD < in/a.png > out.png 2>&-",
        "PAD in/a.png out.png <&- >&- 2>&-",
        "trap '' CHLD; exec PAD in/a.png out.png",
    ],
)
def test_one_image_arrives_whole(bash, line):
    done = bash(line)
    assert done.returncode == 0, done.stderr
    assert Path("out.png").read_bytes() == Path("expected.png").read_bytes()


def test_a_tar_from_process_substitution(bash):
    assert bash("PAD --unpack <(tar -c -C in a.png) out").returncode == 0
    assert tree("out") == {"a.png": Path("expected.png").read_bytes()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("PAD in/a.png >&-", "cannot write to standard output"),
        ("PAD --json in out >&-", "cannot write to standard output"),
        ("PAD <&- > out.png", "is empty"),
    ],
)
def test_a_closed_stream_that_is_needed(bash, line, message):
    done = bash(line)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Error" not in done.stderr
