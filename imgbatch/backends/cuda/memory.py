"""Buffers that are allocated once, and again only to grow. All need an active context."""

import numpy as np
import pycuda.driver as cuda
from numpy.typing import NDArray

from imgbatch.backends.cuda.context import Stream
from imgbatch.backends.cuda.tables import Tables

# What one huge image made a buffer grow to is given back afterwards.
KEPT_BYTES = 512 << 20


def _capacity_for(size: int, capacity: int, usual: int) -> int:
    if size <= capacity <= max(KEPT_BYTES, 2 * size):
        return capacity
    return usual if size <= usual else size + size // 4


class DeviceBuffer:
    """When the GPU is full this lies in host memory instead, which kernels reach over the bus."""

    def __init__(self, usual: int) -> None:
        self._usual = usual
        self._memory: object = None
        self._on_host = False
        self.address = self.capacity = 0
        self.reserve(usual)

    def reserve(self, size: int) -> None:
        """Make room for `size` bytes. The contents are lost, and nothing may be using them."""
        capacity = _capacity_for(size, self.capacity, self._usual)
        resized = capacity != self.capacity
        if resized:
            self._memory, self.capacity = None, capacity
        if resized or self._on_host:
            try:
                self._memory = on_device = cuda.mem_alloc(capacity)
                self.address, self._on_host = int(on_device), False
            except cuda.MemoryError:
                if resized:
                    flags = cuda.host_alloc_flags.DEVICEMAP
                    self._memory = mapped = cuda.pagelocked_empty(
                        capacity, np.uint8, mem_flags=flags
                    )
                    self.address, self._on_host = mapped.base.get_device_pointer(), True


class Mirror:
    """Pinned memory, and device memory of the same size to copy it to or from."""

    def __init__(self, usual: int) -> None:
        self.device = DeviceBuffer(usual)
        self.host = _pinned(usual)

    def reserve(self, size: int) -> None:
        """As `DeviceBuffer.reserve`."""
        self.device.reserve(size)
        if len(self.host) != self.device.capacity:
            self.host = _pinned(self.device.capacity)

    def upload(self, size: int, stream: Stream) -> None:
        if size:
            cuda.memcpy_htod_async(self.device.address, self.host[:size], stream.queue)

    def send(self, tables: Tables, stream: Stream) -> int:
        """Upload `tables`, and return the device address that their offsets count from."""
        self.reserve(tables.size)
        tables.write(self.host)
        self.upload(tables.size, stream)
        return self.device.address

    def download(self, size: int, stream: Stream) -> None:
        if size:
            cuda.memcpy_dtoh_async(self.host[:size], self.device.address, stream.queue)


def _pinned(size: int) -> NDArray[np.uint8]:
    try:
        memory: NDArray[np.uint8] = cuda.pagelocked_empty(size, np.uint8)
    except cuda.MemoryError:
        memory = np.empty(size, np.uint8)  # copies still work, but no longer overlap
    return memory
