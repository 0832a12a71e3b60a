"""Compile the kernels once for each kind of GPU."""

import os
import shutil
from importlib import resources

import pycuda.compiler
import pycuda.driver as cuda

from imgbatch.errors import DeviceError
from imgbatch.jit.cache import cached

# A fused multiply-add rounds once where the CPU rounds twice.
OPTIONS = ("-std=c++17", "--fmad=false")


def load_module(device: cuda.Device) -> cuda.Module:
    architecture = "sm_{}{}".format(*device.compute_capability())
    files = sorted(resources.files("imgbatch.kernels").iterdir(), key=lambda file: file.name)
    sources = {file.name: file.read_text("utf-8") for file in files if ".cu" in file.name}
    key = [architecture, str(cuda.get_driver_version()), *OPTIONS, *sources.values()]
    unit = "".join(f'#include "{name}"\n' for name in sources if name.endswith(".cu"))
    return cuda.module_from_buffer(cached("cuda", key, lambda: _compile(unit, architecture)))


def _compile(unit: str, architecture: str) -> bytes:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=os.path.join(toolkit, "bin"))
    if nvcc is None:
        raise DeviceError(
            "the GPU's kernels need compiling, and there is no nvcc",
            "install the CUDA toolkit, and put nvcc on PATH or set CUDA_HOME",
        )
    folder = str(resources.files("imgbatch.kernels"))
    try:
        cubin: bytes = pycuda.compiler.compile(
            unit,
            nvcc,
            list(OPTIONS),
            no_extern_c=True,
            arch=architecture,
            include_dirs=[folder],
            cache_dir=False,  # PyCUDA's own cache runs nvcc at every start, and is not atomic
        )
    except cuda.CompileError as error:
        raise DeviceError(
            f"nvcc cannot compile the kernels for {architecture}: {error.stderr.strip()[:500]}",
            "install a CUDA toolkit that supports this GPU, and a g++ that it accepts",
        ) from error
    return cubin
