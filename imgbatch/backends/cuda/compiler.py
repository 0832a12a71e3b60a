"""Compile the kernels once for each kind of GPU and each compiler."""

import contextlib
import os
import re
import shutil
import subprocess
from importlib import resources

import pycuda.driver as cuda

from imgbatch.atomic import replacing
from imgbatch.errors import DeviceError
from imgbatch.jit.cache import cache_folder, cached

# A fused multiply-add rounds once where the CPU rounds twice.
OPTIONS = ("-std=c++17", "--fmad=false")
_OTHER_TOOLKIT = "install a CUDA toolkit that supports this GPU, and a g++ that it accepts"


def load_module(device: cuda.Device) -> cuda.Module:
    major, minor = device.compute_capability()
    capability = 10 * major + minor
    files = sorted(resources.files("imgbatch.kernels").iterdir(), key=lambda file: file.name)
    sources = {file.name: file.read_text("utf-8") for file in files if ".cu" in file.name}
    compiler, driver = _compiler_version(), cuda.get_driver_version()
    key = [str(capability), compiler, str(driver), *OPTIONS, *sources.values()]
    unit = "".join(f'#include "{name}"\n' for name in sources if name.endswith(".cu"))
    code = cached("cuda", key, lambda: _compile(unit, capability))
    try:
        return cuda.module_from_buffer(code)
    except cuda.Error as error:
        supported = (driver // 1000, driver % 1000 // 10)
        if supported >= tuple(map(int, compiler.split(".")[:2])):
            raise
        release = "{}.{}".format(*supported)
        raise DeviceError(
            f"the NVIDIA driver is too old: it supports CUDA {release}, and nvcc is {compiler}",
            f"update the driver, or put the nvcc of CUDA {release} on PATH",
        ) from error


def _compiler_version() -> str:
    """Where there is no nvcc, as on a cluster's nodes, that of the last which filled the cache."""
    note = cache_folder() / "nvcc-version"
    noted = note.read_text() if note.is_file() else None
    if noted and not _find_nvcc():
        return noted
    found = re.search(r"\bV(\d+\.\d+\.\d+)", _ask_nvcc("--version"))
    if found is None:
        raise DeviceError(f"{_nvcc()} does not tell its version", _OTHER_TOOLKIT)
    if found[1] != noted:
        with contextlib.suppress(OSError):  # `cached` reports a folder that cannot be written
            note.parent.mkdir(parents=True, exist_ok=True)
            with replacing(str(note)) as file:
                file.write(found[1].encode())
    return found[1]


def _compile(unit: str, capability: int) -> bytes:
    import pycuda.compiler

    target, architecture = "cubin", f"sm_{capability}"
    known = [int(number) for number in re.findall(r"_(\d+)", _ask_nvcc("--list-gpu-arch"))]
    older = [number for number in known if number < capability]
    if older and capability not in known:  # the driver finishes PTX for a card that nvcc predates
        target, architecture = "ptx", f"compute_{max(older)}"
    try:
        code: bytes = pycuda.compiler.compile(
            unit,
            _nvcc(),
            list(OPTIONS),
            no_extern_c=True,
            arch=architecture,
            include_dirs=[str(resources.files("imgbatch.kernels"))],
            target=target,
            cache_dir=False,  # PyCUDA's own cache preprocesses at every start, and is not atomic
        )
    except cuda.CompileError as error:
        raise DeviceError(
            f"nvcc cannot compile the kernels for {architecture}: {error.stderr.strip()[:500]}",
            _OTHER_TOOLKIT,
        ) from error
    return code


def _find_nvcc() -> str | None:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which("nvcc") or shutil.which("nvcc", path=os.path.join(toolkit, "bin"))


def _nvcc() -> str:
    if nvcc := _find_nvcc():
        return nvcc
    raise DeviceError(
        "the GPU's kernels need compiling, and there is no nvcc",
        "install the CUDA toolkit, and put nvcc on PATH or set CUDA_HOME",
    )


def _ask_nvcc(option: str) -> str:
    return subprocess.run([_nvcc(), option], capture_output=True, text=True).stdout
