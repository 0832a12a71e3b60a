"""What keeps processes out of each other's way, on any system."""

import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from imgbatch import system
from imgbatch.storage.local import LocalStore
from tests.scale.background import ending, running
from tests.support import make_photos, tree

APPENDING = """import sys
from imgbatch.storage.local import LocalStore
store = LocalStore(".")
print(flush=True)
input()
for number in range(1500):
    store.append_journal("all", b"%s %d\\n" % (sys.argv[1].encode(), number))"""
HOLDING = """import ast, sys
from imgbatch.system import SharedFile
with SharedFile(ast.literal_eval(sys.argv[1])).locking(1 << 32, 6 << 30):
    print(flush=True)
    input()"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(program, word, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = subprocess.Popen([sys.executable, "-c", program, word], **pipes, **options)
    assert child.stdout.readline()
    return child


def test_no_line_is_lost_when_processes_append_at_once():
    with contextlib.ExitStack() as stack:
        for child in [stack.enter_context(python(APPENDING, name)) for name in "abc"]:
            child.stdin.write(b"\n")
            child.stdin.flush()
    lines = Path(".imgbatch-journal-all").read_bytes().split(b"\n")[:-1]
    assert sorted(lines) == sorted(f"{name} {n}".encode() for name in "abc" for n in range(1500))


def test_a_second_run_waits_for_the_first():
    make_photos("in", 2)
    with contextlib.ExitStack() as first:
        first.enter_context(LocalStore("out").locked("all"))
        with running("flip --vertical in out") as second:
            assert b"waiting for another run" in second.stderr.readline()
            assert not tree("out")
            first.close()
            assert ending(second)[0] == 0
    assert sorted(os.listdir("out")) == [".imgbatch-journal-all", "000.jpg", "001.jpg"]


def test_memory_that_a_worker_holds_is_free_once_it_dies():
    file, is_through = system.shared_file(), threading.Event()

    def overlap():
        with file.locking(9 << 30, 5 << 30):
            is_through.set()

    with python(HOLDING, repr(file[0]), **system.worker_options()) as worker:
        with file.locking(0, 1 << 32):
            threading.Thread(target=overlap, daemon=True).start()
        assert not is_through.wait(0.2)
        worker.kill()
        assert is_through.wait(60)
