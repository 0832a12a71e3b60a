"""Run the command beside the test, to act on it in mid-run."""

import contextlib
import shlex
import subprocess
import sys
import time
from pathlib import Path

from tests.support import COMMAND, start_imgbatch


@contextlib.contextmanager
def running(line, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with start_imgbatch(line, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def peak_kilobytes(line, **options):
    """Of the largest of its processes."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, *COMMAND, *shlex.split(line)]
    return int(subprocess.check_output(command, **options).split()[-1])


def ending(process):
    """Its exit status and its messages."""
    _, messages = process.communicate(timeout=200)
    assert b"Traceback" not in messages, messages.decode()
    return process.returncode, messages.decode()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def side_by_side(lines):
    with contextlib.ExitStack() as stack:
        for process in [stack.enter_context(running(line)) for line in lines]:
            status, messages = ending(process)
            assert status == 0, messages
