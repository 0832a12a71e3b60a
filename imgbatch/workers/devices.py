"""Choose the device, and open a backend."""

import logging
from typing import TYPE_CHECKING

from imgbatch import machine
from imgbatch.backends.cuda.devices import driver_present, list_gpus, room_for_workers
from imgbatch.errors import DeviceError, UsageError
from imgbatch.options.settings import Settings

if TYPE_CHECKING:
    from imgbatch.backends.base import Backend

log = logging.getLogger(__name__)
# Of JPEGs for each worker. A core takes some 8 s over them, of which a GPU saves 5 or more: enough
# to repay a start of a few seconds. Other formats gain too little, as the host decodes them.
_GPU_WORTH_BYTES = 512 << 20


def insists_on_gpu(settings: Settings) -> bool:
    return settings.device.startswith("cuda")


def repays_gpu(settings: Settings, jpeg_bytes: int, workers: int) -> bool:
    """--fast shrinks JPEGs in the host's decoder, which leaves a GPU little to do."""
    chooses = settings.device == "auto" and not settings.fast
    return chooses and jpeg_bytes >= workers * _GPU_WORTH_BYTES


def choose(settings: Settings, jpeg_bytes: int) -> tuple[str, int]:
    """The device of this machine to use, and by how many workers. Any others use the CPU."""
    jobs = machine.workers(settings.jobs)
    insists = insists_on_gpu(settings)
    if not (insists or (repays_gpu(settings, jpeg_bytes, jobs) and driver_present())):
        return "cpu", jobs
    index = int(settings.device.partition(":")[2] or 0)
    try:
        if index >= len(list_gpus()):
            raise DeviceError(f"there is no cuda:{index}", "see `imgbatch devices`")
        room = room_for_workers(index)
        if not (room or insists):
            raise DeviceError(f"cuda:{index} has too little free memory")
    except DeviceError as error:
        if insists:
            raise UsageError(f"cannot use the GPU: {error.cause}", error.remedy) from None
        log.warning(f"going on with the CPU: {error}")
        return "cpu", jobs
    return f"cuda:{index}", max(1, min(jobs, room))


def open_backend(device: str, settings: Settings) -> Backend:
    if device != "cpu":
        from imgbatch.backends.cuda.backend import CudaBackend

        try:
            index = int(device.partition(":")[2])
            return CudaBackend(index, settings.batch_size)
        except DeviceError as error:
            if insists_on_gpu(settings):
                raise DeviceError(f"cannot use the GPU: {error.cause}", error.remedy) from None
            log.warning(f"going on with the CPU: {error}")
    from imgbatch.backends.cpu.backend import CpuBackend

    return CpuBackend()
