"""The wheels that gpu-check needs on a machine that is offline."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu.session import ROOT

# A GPU machine has the first three, and the check reads no HEIC.
_LEFT_OUT = ("numpy", "numba", "llvmlite", "pillow_heif")


def make(python: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([ROOT / "scripts/build-pycuda", python, scratch], check=True)
        subprocess.run([python, "-m", "pip", "wheel", "--quiet", "-w", scratch, ROOT], check=True)
        for wheel in Path(scratch).iterdir():
            if wheel.name.partition("-")[0] not in _LEFT_OUT:
                shutil.copy(wheel, folder)
    print(f"{folder}: {sum(wheel.stat().st_size for wheel in folder.iterdir()) / 2**20:.1f} MiB")


def install(folder: Path, site: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--target", site, *folder.glob("*.whl")], check=True)
