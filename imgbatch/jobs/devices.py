"""Choose the device and the number of workers, and open a backend."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING

from imgbatch.backends.cuda.devices import WORKER_BYTES, driver_present, list_gpus
from imgbatch.errors import DeviceError, UsageError
from imgbatch.options.settings import Settings

if TYPE_CHECKING:
    from imgbatch.backends.base import Backend

log = logging.getLogger(__name__)
# The kernels are about an eighth of an exact JPEG job. With less input than this for each worker,
# some 30 seconds' worth, moving them would save less than the seconds that a GPU takes to start.
_GPU_WORTH_BYTES = 1 << 30


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def insists_on_gpu(settings: Settings) -> bool:
    return settings.device.startswith("cuda") or settings.codec == "nvjpeg"


def repays_gpu(settings: Settings, input_bytes: int, workers: int) -> bool:
    return settings.device == "auto" and input_bytes >= workers * _GPU_WORTH_BYTES


def choose(settings: Settings, input_bytes: int) -> tuple[str, int]:
    """The device of this machine to use, and how many workers it can serve."""
    jobs = settings.jobs or cores()
    insists = insists_on_gpu(settings)
    if not (insists or (repays_gpu(settings, input_bytes, jobs) and driver_present())):
        return "cpu", jobs
    index = int(settings.device.partition(":")[2] or 0)
    try:
        gpus = list_gpus()
        if index >= len(gpus):
            raise DeviceError(f"there is no cuda:{index}", "see `imgbatch devices`")
    except DeviceError as error:
        if insists:
            raise UsageError(f"cannot use the GPU: {error.cause}", error.remedy) from None
        log.warning(f"going on with the CPU: {error}")
        return "cpu", jobs
    served = max(1, gpus[index].memory_bytes // WORKER_BYTES)
    # With fewer workers than cores, the codecs would lose more than the GPU gains.
    return (f"cuda:{index}", min(jobs, served)) if insists or served >= jobs else ("cpu", jobs)


def open_backend(device: str, settings: Settings) -> Backend:
    if device != "cpu":
        from imgbatch.backends.cuda.backend import CudaBackend

        try:
            index = int(device.partition(":")[2])
            return CudaBackend(index, settings.batch_size, nvjpeg=settings.codec == "nvjpeg")
        except DeviceError as error:
            if insists_on_gpu(settings):
                raise DeviceError(f"cannot use the GPU: {error.cause}", error.remedy) from None
            log.warning(f"going on with the CPU: {error}")
    from imgbatch.backends.cpu.backend import CpuBackend

    return CpuBackend()
