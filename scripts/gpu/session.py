"""Run commands in a scratch folder, within a limit on time for each stage."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple, TextIO

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


class Scale(NamedTuple):
    photos: int
    camera_photos: int
    shrink: int  # made-up pictures have sides this many times shorter


FULL = Scale(50_000, 4_000, 1)
REHEARSAL = Scale(48, 8, 4)


class Output(NamedTuple):
    stdout: str
    stderr: str


class Failed(Exception):
    """A command gave no result."""


class Missing(Failed):
    """Something optional is not installed."""


class Session:
    def __init__(self, scale: Scale, folder: Path, log: TextIO) -> None:
        self.scale, self.folder, self._log = scale, folder, log
        self.cores = min(16, len(os.sched_getaffinity(0)))
        self._deadline = 0.0
        # From here the tests import the installed imgbatch, and not the checkout's folder.
        for name in ("tests", "pyproject.toml"):
            (folder / name).symlink_to(ROOT / name)

    def allow(self, seconds: float) -> None:
        """For all the commands from now on, together."""
        self._deadline = time.monotonic() + seconds

    def require(self, module: str) -> None:
        code = f"import importlib.util; print(importlib.util.find_spec('{module}') is None)"
        if self.python("-c", code).stdout == "True":
            raise Missing(f"no {module}")

    def python(self, *arguments: object) -> Output:
        return self.run(sys.executable, *arguments)

    def run(self, *command: object) -> Output:
        words = [str(word) for word in command]
        with subprocess.Popen(
            words, cwd=self.folder, text=True, process_group=0,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        ) as child:  # fmt: skip
            try:
                output, errors = child.communicate(timeout=self._deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                raise Failed("out of time") from None
            finally:
                if child.returncode is None:
                    os.killpg(child.pid, signal.SIGKILL)  # its workers too
        print("$", *words, f"\n{output}{errors}", file=self._log, flush=True)
        if child.returncode:
            said = errors.strip() or output.strip() or f"exit status {child.returncode}"
            raise Failed(said.splitlines()[-1])
        return Output(output.strip(), errors)
