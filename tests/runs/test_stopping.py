"""Real signals and real write failures."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import COMMAND, make_photos, noise, save, tree
from tests.systems import WINDOWS, needs_posix, needs_windows

JOB = "resize --size 400 --save-attrs"
COUNT = 240
INTERRUPTED = "imgbatch: interrupted; run the same command to finish\n"
PRESSING_CTRL_C = """import ctypes, glob, os, signal, subprocess, sys, time
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # a background job ignores it
signal.signal(signal.SIGINT, lambda *_: None)
child = subprocess.Popen(sys.argv[1:], stderr=sys.stderr)
while not glob.glob("out/*/*.jpg") and child.poll() is None:
    time.sleep(0.001)
os.kill(0, signal.CTRL_C_EVENT)
sys.exit(child.wait())"""
OWN_GROUP = (
    {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP} if WINDOWS else {"process_group": 0}
)


@pytest.fixture
def unbroken(imgbatch):
    originals = make_photos("photos", 6)
    for number in range(COUNT):
        path = Path(f"in/{number % 3}/{number}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(originals[number % 6])
    imgbatch(f"{JOB} in unbroken")
    return tree("unbroken")


@contextlib.contextmanager
def started_and_past(outputs):
    words = [*COMMAND, *JOB.split(), "in", "out"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, **OWN_GROUP) as child:
        while sum(1 for _ in Path("out").glob("*/[0-9]*.jpg")) < outputs:
            assert child.poll() is None
            time.sleep(0.001)
        yield child


def leftovers():
    return [name for name in tree("out", hidden=True) if ".imgbatch-tmp" in name]


@pytest.mark.parametrize("whom", [pytest.param("all", marks=needs_posix), "only the parent"])
def test_kill_9_shows_no_partial_file_and_a_rerun_finishes(imgbatch, unbroken, whom):
    for outputs in (1, 50, 110):
        with started_and_past(outputs) as child:
            if whom == "all":
                os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            child.stderr.read()  # ends when the last worker has
        assert tree("out").items() < unbroken.items()
    Path("out/1/.imgbatch-tmp-all-0123").write_bytes(b"half")
    assert "skipped" in imgbatch(f"{JOB} in out").stderr
    assert tree("out") == unbroken
    assert not leftovers()


@needs_windows
def test_ctrl_c_in_a_console_stops_tidily(imgbatch, unbroken):
    """The event reaches every process of a console, so the command gets one of its own."""
    words = [sys.executable, "-c", PRESSING_CTRL_C, *COMMAND, *JOB.split(), "in", "out"]
    done = subprocess.run(words, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    assert (done.returncode, done.stderr.decode()) == (130, INTERRUPTED)
    assert tree("out").items() < unbroken.items()
    assert not leftovers()
    imgbatch(f"{JOB} in out")
    assert tree("out") == unbroken


@needs_posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_tidily(imgbatch, unbroken, number):
    with started_and_past(5) as child:
        os.killpg(child.pid, number)
        said = child.stderr.read()
    assert (child.returncode, said) == (130, INTERRUPTED)
    assert tree("out").items() < unbroken.items()
    assert not leftovers()
    imgbatch(f"{JOB} in out")
    assert tree("out") == unbroken


@needs_posix
@pytest.mark.parametrize(("source", "status"), [("in", 0), ("absent", 2)])
def test_no_worker_outlives_the_command(imgbatch, source, status):
    make_photos("in", 1)
    words = [*COMMAND, "pad-square", "-j", "6", source, "out"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL, process_group=0) as child:
        assert child.wait() == status
    with pytest.raises(ProcessLookupError):
        os.killpg(child.pid, 0)


@needs_posix
def test_a_write_failure_stops_the_run_with_one_message(imgbatch):
    import resource

    for number in range(8):
        save(noise(20 if number < 3 else 200, 20, seed=number), f"in/{number}.png")
    imgbatch("pad-square in unbroken")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    said = imgbatch("pad-square in out", status=1, preexec_fn=limit_files).stderr
    assert said.startswith("imgbatch: cannot write 'out/3.png': File too large; make room")
    assert said.count("\n") == 1
    assert not leftovers()
    assert tree("out").items() < tree("unbroken").items()
    imgbatch("pad-square in out")
    assert tree("out") == tree("unbroken")


@needs_posix
def test_a_full_standard_output(imgbatch):
    save(noise(9, 5), "a.png")
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [*COMMAND, "pad-square", "a.png"], stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 1
    assert done.stderr == b"imgbatch: cannot write to standard output: No space left on device\n"
