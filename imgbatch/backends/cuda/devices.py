"""Which GPUs there are. This asks the driver itself, so it needs neither PyCUDA nor NumPy."""

import ctypes
import importlib.util
from typing import NamedTuple

from imgbatch.errors import DeviceError

# A context, and two slots full of camera files.
WORKER_BYTES = 1536 << 20

_DRIVER = "libcuda.so.1"
_INSTALL_DRIVER = "install the NVIDIA driver (in a container, start it with --gpus all)"
_COMPUTE_MODE, _EXCLUSIVE_PROCESS = 20, 3
_FAILURES = {
    2: ("the GPU's memory is full", "check nvidia-smi"),
    34: (f"{_DRIVER} is the toolkit's stub, not a driver", "take its folder off LD_LIBRARY_PATH"),
    46: ("another process has the GPU to itself", "check nvidia-smi"),
    100: ("the NVIDIA driver finds no GPU", "check nvidia-smi and CUDA_VISIBLE_DEVICES"),
}


class Gpu(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index
    name: str
    memory_bytes: int


def driver_present() -> bool:
    """Whether there is a driver to ask. It is not started, which can take a second."""
    try:
        ctypes.CDLL(_DRIVER)
    except OSError:
        return False
    return True


def list_gpus() -> list[Gpu]:
    """At least one GPU, or a DeviceError that says why none can be used."""
    if not driver_present():
        raise DeviceError("there is no NVIDIA driver", _INSTALL_DRIVER)
    # Before PyCUDA is asked anything: it crashes on the stub's errors, which have no text.
    _call("cuInit", 0)
    if importlib.util.find_spec("pycuda") is None:
        raise DeviceError("PyCUDA is not installed", "install imgbatch's cuda extra")
    count = ctypes.c_int()
    _call("cuDeviceGetCount", ctypes.byref(count))
    if count.value == 0:
        raise DeviceError(*_FAILURES[100])
    return [_describe(index) for index in range(count.value)]


def room_for_workers(index: int) -> int:
    """How many a listed GPU can serve now. Only a context can ask what memory is free."""
    device, mode, context = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    _call("cuDeviceGet", ctypes.byref(device), index)
    _call("cuDeviceGetAttribute", ctypes.byref(mode), _COMPUTE_MODE, device)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    try:
        _call("cuCtxPushCurrent_v2", context)
        _call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        _call("cuCtxPopCurrent_v2", ctypes.byref(context))
    finally:
        _call("cuDevicePrimaryCtxRelease_v2", device)
    room = free.value // WORKER_BYTES
    return min(room, 1) if mode.value == _EXCLUSIVE_PROCESS else room


def _describe(index: int) -> Gpu:
    device, name, memory = ctypes.c_int(), ctypes.create_string_buffer(256), ctypes.c_size_t()
    _call("cuDeviceGet", ctypes.byref(device), index)
    _call("cuDeviceGetName", name, len(name), device)
    _call("cuDeviceTotalMem_v2", ctypes.byref(memory), device)
    return Gpu(index, name.value.decode(), memory.value)


def _call(function: str, *arguments: object) -> None:
    if status := ctypes.CDLL(_DRIVER)[function](*arguments):
        unknown = (f"the NVIDIA driver fails ({function}: error {status})", "check nvidia-smi")
        raise DeviceError(*_FAILURES.get(status, unknown))
