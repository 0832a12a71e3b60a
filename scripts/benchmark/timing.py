"""Time whole commands, start-up included."""

import contextlib
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Command(NamedTuple):
    words: list
    out: Path | None = None  # cleared before each run
    environment: dict | None = None


def imgbatch(options, *places, out=None, environment=None):
    words = [sys.executable, "-P", "-m", "imgbatch", *shlex.split(options), *places]
    return Command(words, out, environment)


@contextlib.contextmanager
def _running(command, stdout=subprocess.DEVNULL):
    if command.out:
        shutil.rmtree(command.out, ignore_errors=True)
    os.sync()  # so that no command pays for the writes of the one before
    environment = os.environ | (command.environment or {})
    words = list(map(str, command.words))
    start = time.perf_counter()
    with subprocess.Popen(words, stdout=stdout, stderr=subprocess.PIPE, env=environment) as child:
        yield child, start
        errors = child.communicate()[1]
    if child.returncode:
        raise SystemExit(f"{shlex.join(words)} failed:\n{errors.decode()[-2000:]}")


def seconds(command, stdout=subprocess.DEVNULL):
    with _running(command, stdout) as (_, start):
        pass
    return time.perf_counter() - start


def interleaved(commands, rounds):
    """The median time of each, taking turns so that a slow spell hits all alike."""
    times = [{name: seconds(command) for name, command in commands.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in commands}


def seconds_and_bytes(command):
    """Also the peak resident memory of all its processes together, shared pages counted in each."""
    peak = 0
    with _running(command) as (child, start):
        while child.poll() is None:
            with contextlib.suppress(OSError):
                peak = max(peak, _resident(child.pid))
            time.sleep(0.02)
    return time.perf_counter() - start, peak


def _resident(process):
    folder = Path(f"/proc/{process}")
    pages = int((folder / "statm").read_text().split()[1])
    children = (
        child for task in folder.glob("task/*/children") for child in task.read_text().split()
    )
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(map(_resident, children))


def table(header, rows):
    """Print in Markdown, each row as soon as it is known."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
