"""A large file that is no image is told by its start, and never read whole."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from imgbatch.codecs.signatures import LARGE_BYTES
from tests.support import COMMAND, photo, save

GIGABYTE = 1 << 30
CAUSE = "is not an image in any format that imgbatch reads"
# A child's peak starts from its parent's, so the command is started from a small process.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """in/big.jpg and in/good.jpg, and the same in a.tar. The zeros take no room on disk."""
    monkeypatch.chdir(tmp_path)
    good = save(photo(9, 5), "in/good.jpg").read_bytes()
    with open("in/big.jpg", "wb") as file:
        file.truncate(GIGABYTE)
    with open("a.tar", "wb") as file:
        for name, size, data in (("big.jpg", GIGABYTE, b""), ("good.jpg", len(good), good)):
            header = tarfile.TarInfo(name)
            header.size = size
            end = file.tell() + 512 + size + -size % 512
            file.write(header.tobuf() + data)
            file.seek(end)
        file.write(bytes(1024))


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    ("arguments", "errors"),
    [
        ("in out", [CAUSE, None]),
        ("--dry-run in out", [CAUSE, None]),
        ("a.tar out.tar", [CAUSE, None]),
        ("in/big.jpg out.jpg", [CAUSE]),
        ("- out.jpg", [CAUSE]),
    ],
)
def test_it_fails_by_name_in_little_memory(arguments, errors):
    command = [sys.executable, "-c", MEASURE, *COMMAND, "pad-square", "--json", *arguments.split()]
    with open("in/big.jpg", "rb") as big:
        *records, peak = subprocess.check_output(command, stdin=big).splitlines()
    assert [json.loads(record)["error"] for record in records] == errors
    assert int(peak) < 400_000


def test_a_large_image_is_still_read(imgbatch):
    data = save(photo(9, 5), "in/a.jpg").read_bytes()
    Path("in/a.jpg").write_bytes(data.ljust(LARGE_BYTES, b"\0"))
    with tarfile.open("a.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add("in/a.jpg", "a.jpg")
    imgbatch("pad-square in out")
    imgbatch("pad-square --unpack a.tar.gz unpacked")
    assert Image.open("out/a.jpg").size == Image.open("unpacked/a.jpg").size == (9, 9)
