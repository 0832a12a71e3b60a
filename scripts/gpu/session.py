"""Run commands in a scratch folder, within one limit on time."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple, TextIO

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TIME_LIMIT = 460  # seconds: leaves enough of 8 minutes to clean up and print


class Scale(NamedTuple):
    photos: int
    camera_photos: int
    photos_per_job: int  # when measuring how the speed grows with --jobs
    shrink: int  # made-up pictures have sides this many times shorter


FULL = Scale(50_000, 2_000, 2_500, 1)
REHEARSAL = Scale(48, 8, 16, 4)


class Failed(Exception):
    """A command gave no result."""


class Missing(Failed):
    """Something optional is not installed."""


class Session:
    def __init__(self, scale: Scale, folder: Path, log: TextIO) -> None:
        self.scale, self.folder, self._log = scale, folder, log
        self.cores = min(16, len(os.sched_getaffinity(0)))
        self._deadline = time.monotonic() + TIME_LIMIT
        # From here the tests import the installed imgbatch, and not the checkout's folder.
        for name in ("tests", "pyproject.toml"):
            (folder / name).symlink_to(ROOT / name)

    def require(self, module: str) -> None:
        code = f"import importlib.util; print(importlib.util.find_spec('{module}') is None)"
        if self.python("-c", code) == "True":
            raise Missing(f"no {module}")

    def python(self, *arguments: object) -> str:
        return self.run(sys.executable, *arguments)

    def run(self, *command: object) -> str:
        """The command's standard output."""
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
        return output.strip()
