"""Pillow-SIMD replaces Pillow, so it is built, once, in an environment of its own."""

import functools
import os
import subprocess
import sys
from pathlib import Path


@functools.cache
def python():
    """Its interpreter, or None if it cannot be built: that takes libjpeg's and zlib's headers."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "imgbatch-dev" / "pillow-simd"
    interpreter = folder / "bin/python"
    if not any(folder.glob("lib/*/site-packages/PIL")):
        print("bench: building Pillow-SIMD with AVX2", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [interpreter, "-m", "pip", "install", "-q", "--no-cache-dir", "pillow-simd"]
        if subprocess.run(install, env=os.environ | {"CC": "cc -mavx2"}).returncode:
            return None
    return interpreter
