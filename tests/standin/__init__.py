"""A stand-in CUDA driver, on which the real PyCUDA runs the real kernels with no GPU.

`driver.cpp` lists the environment variables that make it fail on purpose.
"""

import ctypes
import functools
import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
REAL_GPU = os.environ.get("IMGBATCH_TEST_GPU") == "1"
_OF_CUDA_12 = {"cuCtxCreate_v2", "cuEventElapsedTime"}  # conda-forge's PyCUDA binds them


@functools.cache
def activate() -> str | None:
    """Make this process and its children use the stand-in, or say why CUDA tests cannot run."""
    if importlib.util.find_spec("pycuda") is None:
        return "PyCUDA is not installed; scripts/build-pycuda installs it"
    if REAL_GPU:
        return None
    if not (TOOLKIT / "include/cuda.h").exists():
        return f"there is no CUDA toolkit in {TOOLKIT}; set CUDA_HOME"
    if shutil.which("g++") is None:
        return "g++ is not installed"
    build = _built()
    os.environ["STANDIN_BUILD"] = str(build)
    os.environ["STANDIN_PYTHON"] = sys.executable
    _put_first("LD_LIBRARY_PATH", build)
    _put_first("PATH", HERE / "bin")
    # The loader has read LD_LIBRARY_PATH already, but it prefers a library that is loaded.
    ctypes.CDLL(str(build / "libcuda.so.1"))
    return None


def count(name: str) -> int:
    """One of the driver's counters for this process, such as "launches"."""
    counter = ctypes.CDLL("libcuda.so.1").standin_count
    counter.restype = ctypes.c_size_t
    return counter(name.encode())


def _put_first(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def _built() -> Path:
    inputs = [*HERE.glob("*.*"), TOOLKIT / "include/cuda.h"]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(inputs))).hexdigest()[:7]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    build = cache / "imgbatch-dev" / f"standin-{digest}"
    if not (build / "libcuda.so.1").exists():
        build.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=build) as scratch:
            _compile(Path(scratch), version=int(digest, 16)).replace(build / "libcuda.so.1")
    return build


def _compile(scratch: Path, version: int) -> Path:
    include = f"-I{TOOLKIT / 'include'}"
    # PyCUDA binds every function at import, so those that we lack answer "not supported".
    header = subprocess.check_output(
        ["g++", "-E", "-x", "c", include, TOOLKIT / "include/cudaProfiler.h"], text=True
    )
    names = set(re.findall(r"\b(cu[A-Z]\w+)\s*\(", header)) | _OF_CUDA_12
    rest = scratch / "rest.cpp"
    rest.write_text(
        "".join(
            f'extern "C" __attribute__((weak)) int {name}() {{ return 801; }}\n'
            for name in sorted(names)
        )
    )
    library = scratch / "libcuda.so.1"
    options = ["-std=c++17", "-O2", "-Wall", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    options += [include, f"-DSTANDIN_VERSION={version}", "-o", library]
    subprocess.run(["g++", *options, *HERE.glob("*.cpp"), rest], check=True)
    return library
